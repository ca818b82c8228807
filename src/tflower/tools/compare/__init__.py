"""`tflower.compare`: how far apart two models are, and where they first part."""
