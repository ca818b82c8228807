"""Our own interpreter, as a runtime."""
