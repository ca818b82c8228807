"""LiteRT, in a child process."""
