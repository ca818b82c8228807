"""Checks a converted model on its real runtime against the source on the interpreter."""
