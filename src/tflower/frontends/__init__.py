"""Readers of each format. Each gives a `Source`, and nothing above asks which one it was."""
