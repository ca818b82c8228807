"""The StableHLO back end: lowering to the stablehlo dialect, and writing the module."""
