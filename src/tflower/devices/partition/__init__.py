"""Target-aware conversion: chooses a device for each op of a tfl module."""
