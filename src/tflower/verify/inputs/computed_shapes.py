"""Inputs that must have a shape that the model computes, as a gradient's cotangent must."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tflower.dialects.gradient_marks import SHAPES_INPUT
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.types import Array
from tflower.runtimes.numpy.session import Session
from tflower.verify.inputs.budget import Budget
from tflower.verify.inputs.sizes import Shapes

_MOST_ELEMENTS = 1 << 25


def count_demands(ops: Sequence[Op]) -> int:
    return sum(SHAPES_INPUT in op.attrs for op in ops)


def demanded_shapes(
    source: Session,
    key: str,
    shapes: Shapes,
    feed: Callable[[Shapes], Mapping[str, Array]],
    budget: Budget,
    demands: int,
) -> Shapes:
    """`shapes`, corrected by running the model as far as the assertions on them."""
    found = dict(shapes)

    def guard(op: Op, operands: Sequence[Any]) -> Callable[[Sequence[Any]], None]:
        check = budget(op, operands)
        if (name := op.attrs.get(SHAPES_INPUT)) in found and op.name == "tf.Assert":
            demanded = tuple(operands[-1].ravel().tolist())
            if len(demanded) == len(found[name]) and _is_modest_shape(demanded):
                found[name] = demanded
        return check

    # Each assertion that fails ends a run, so a second derivative needs two.
    for _ in range(demands):
        before = dict(found)
        budget.start()
        with suppress(Error):
            source.fork(source.state).run(key, feed(found), guard=guard)
        if found == before:
            break
    return found


def _is_modest_shape(sizes: Sequence[Any]) -> bool:
    is_shape = all(isinstance(size, int) and size >= 0 for size in sizes)
    return is_shape and math.prod(sizes) <= _MOST_ELEMENTS
