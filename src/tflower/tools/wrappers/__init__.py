"""`tflower generate-ops`: typed Python wrappers from op definitions."""
