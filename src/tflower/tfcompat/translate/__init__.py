"""`tflower translate`: between MLIR text and TensorFlow's formats."""
