"""The things that run a model, behind the interface in `runtime.py`."""
