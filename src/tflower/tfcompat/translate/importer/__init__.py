"""Imports graphs as TensorFlow's own importer does, for `tflower translate`.

Nothing is run or left out, and the result can be exported again. `graphdef/importer.py` is the
other driver of the same `BodyImporter`: it takes only what some outputs need.
"""
