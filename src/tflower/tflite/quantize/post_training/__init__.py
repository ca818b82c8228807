"""Quantizes a float module of tfl ops, as the writer takes it.

`quantizer.py` has the steps in order. They run the module on LiteRT through `probes.py`.
"""
