"""The front end for .tflite files: their tfl ops, and the tf ops that those mean."""
