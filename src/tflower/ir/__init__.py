"""The intermediate representation: MLIR's structure, with no knowledge of any dialect."""
