"""LiteRT's GPU accelerator, in a child process."""
