"""TensorFlow's own commands, and the passes that only they use."""
