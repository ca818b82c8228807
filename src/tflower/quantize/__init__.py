"""Post-training quantization: settings, calibration, rewriting to integers, and measuring."""
