"""What you need to write a pass or a rewrite rule of your own."""

from __future__ import annotations

import functools
from collections.abc import Callable

from tflower.ir.core import Op, Value
from tflower.ir.pass_manager import Pass
from tflower.ir.rewrite import Outcome, Rewriter, RuleSet, Skip
from tflower.ir.symbols import functions
from tflower.ops.core.builder import TfBuilder as Builder

__all__ = ["Builder", "Op", "Skip", "Value", "rule"]


def rule(*op_names: str) -> Callable[[Callable[[Builder, Op], Outcome]], Pass]:
    """Makes a pass of a function that rewrites the ops with these names, such as "tf.Relu".

    The function builds new ops and returns the values that replace the op's results, or `Skip`.
    """

    def make_pass(rewrite: Callable[[Builder, Op], Outcome]) -> Pass:
        rules: RuleSet[Builder] = RuleSet()
        rules.on(*op_names)(rewrite)

        @functools.wraps(rewrite)
        def run(module: Op) -> None:
            for function in functions(module):
                for block in function.regions[0].blocks:
                    Rewriter(rules, Builder).run(block)

        return run

    return make_pass
