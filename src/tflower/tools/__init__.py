"""What stands beside conversion: looking at models, and generating wrappers."""
