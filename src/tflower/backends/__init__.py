"""From simplified tf ops to each target's own ops, and its file."""
