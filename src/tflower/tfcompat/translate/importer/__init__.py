"""Imports graphs as TensorFlow's own importer does, for `tflower translate`.

Nothing is run or left out, and the result can be exported again. The other driver of the same
`BodyImporter`, `frontends/tensorflow/importer.py`, takes only what some outputs need.
"""
