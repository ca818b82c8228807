"""`tflower convert --to c`"""

from __future__ import annotations

from tflower.cli.targets import tflite

ENDINGS = [".c", ".cc", ".cpp", ".cxx", ".h", ".hpp"]
OPTIONS = [option for option in tflite.OPTIONS if option.name != "allow_flex"]

presentation, summary = tflite.presentation, tflite.summary
