"""The StableHLO back end, and running its result on XLA."""
