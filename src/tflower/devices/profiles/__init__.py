"""Fits a model to a runtime that has only some of LiteRT's ops, or names what does not fit."""
