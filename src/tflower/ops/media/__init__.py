"""Ops on images, boxes and sound."""
