"""`tflower convert --to saved-model`"""

from __future__ import annotations

from tflower.cli.targets.graphdef import OPTIONS, summary

ENDINGS = ["/", "saved_model"]

__all__ = ["ENDINGS", "OPTIONS", "summary"]
