"""The Python API: a thin file for each public function.

This file imports little, so that each command pays only for what it uses.
"""

from tflower.ir.diagnostics import Diagnostic, Error, printable, render
from tflower.ir.pass_manager import STAGE_LISTENER, Pass

__all__ = ["STAGE_LISTENER", "Diagnostic", "Error", "Pass", "printable", "render"]
