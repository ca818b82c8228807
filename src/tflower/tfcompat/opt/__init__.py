"""`tflower opt`: runs named passes on MLIR text."""
