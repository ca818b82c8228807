"""Transformations of tf ops that suit every target, one to a file."""
