"""Brings a module to the form that is differentiated."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.pass_manager import PassManager
from tflower.ops.builder import TfBuilder
from tflower.ops.registry import SIMPLIFICATIONS
from tflower.passes import pipeline
from tflower.passes.simplify import simplify, simplify_with

BARRIERS = ("tf.StopGradient", "tf.PreventGradient")


def prepare(module: Op) -> None:
    passes = [simplify_within_barriers if p is simplify else p for p in pipeline.PASSES]
    PassManager().run(module, passes)


def simplify_within_barriers(module: Op) -> None:
    simplify_with(module, SIMPLIFICATIONS.without(BARRIERS), TfBuilder)
