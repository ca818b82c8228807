"""Which values vary with those that a gradient is taken with respect to."""

from __future__ import annotations

from collections.abc import Iterable

from tflower.ir.core import Value
from tflower.ops.registry import WITHOUT_GRADIENT


def is_differentiable(value: Value) -> bool:
    return value.dtype.is_float or value.dtype.is_complex


def varying(sources: Iterable[Value]) -> set[Value]:
    pending = list(sources)
    found = set(pending)
    while pending:
        for user in pending.pop().users:
            for result in () if user.name in WITHOUT_GRADIENT else user.results:
                if result not in found and is_differentiable(result):
                    found.add(result)
                    pending.append(result)
    return found
