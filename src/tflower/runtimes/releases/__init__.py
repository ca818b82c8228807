"""A release of TensorFlow Lite that is installed in another Python."""
