"""Keras models. Only `source.py` and `live.py` may be imported where Keras must not be."""
