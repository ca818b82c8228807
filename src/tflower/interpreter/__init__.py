"""Runs the IR at any stage on NumPy. It knows no dialect, only a table of kernels."""
