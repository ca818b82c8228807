"""One conversion from start to end: compile, quantize, write, verify, report."""
