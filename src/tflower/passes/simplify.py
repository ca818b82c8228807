"""Infers shapes, folds constants, simplifies and merges duplicates, in one sweep."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from tflower.analysis.loop_types import infer_loop_types
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_saved_model import EXPORTED_NAMES, signature_key
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.rewrite import Rewriter, RuleSet
from tflower.ir.symbols import entry_functions, update_type
from tflower.ops.core.builder import TfBuilder, infer_and_fold
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.passes.lower_lists import LIST_RULES

B = TypeVar("B", bound=TfBuilder)


def simplify(module: Op) -> None:
    simplify_with(module, SIMPLIFICATIONS, TfBuilder)


def simplify_with(module: Op, rules: RuleSet[B], builder: type[B]) -> None:
    """The same sweep, with a back end's rules."""
    rewrite_signatures(module, simplifier(rules, builder))


def simplifier(rules: RuleSet[B], builder: type[B]) -> Rewriter[B]:
    def enter(op: Op) -> None:
        if op.name == WHILE:
            infer_loop_types(op, simplifier(RuleSet(SIMPLIFICATIONS, LIST_RULES), TfBuilder).run)

    return Rewriter(rules, builder, refine=infer_and_fold, enter=enter, merge_duplicates=True)


def rewrite_signatures(module: Op, rewriter: Rewriter[B]) -> None:
    for function in entry_functions(module):
        with in_signature(function):
            rewriter.run(function.body)
        update_type(function)


def signature_label(function: Op) -> str:
    """A GraphDef's one signature is our invention, so errors do not mention it."""
    is_real = EXPORTED_NAMES in function.attrs and "tf.entry_function" not in function.attrs
    return signature_key(function) if is_real else ""


@contextmanager
def in_signature(function: Op) -> Iterator[None]:
    try:
        yield
    except Error as failure:
        failure.diagnostics = [
            replace(d, signature=signature_label(function)) for d in failure.diagnostics
        ]
        raise
