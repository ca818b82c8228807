"""Which values lie on a path from a source to an output, so that they need a cotangent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from tflower.autodiff import custom
from tflower.dialects.gradient_marks import CARRIER
from tflower.dialects.tf import IF, WHILE
from tflower.ir import types
from tflower.ir.core import Value, reachable
from tflower.ops.control.control_flow import all_inputs, yielded
from tflower.ops.core.registry import WITHOUT_GRADIENT

BRANCHES = (IF, "tf.CaseRegion")


def is_differentiable(value: Value) -> bool:
    return value.dtype.is_float or value.dtype.is_complex


def active_values(
    sources: Iterable[Value], outputs: Iterable[Value], boundary: Collection[Value] = ()
) -> set[Value]:
    """The search goes back no further than `boundary`."""
    pending = list(outputs)
    needed, dependents = set(pending), defaultdict(list)
    while pending:
        value = pending.pop()
        for earlier in () if value in boundary else filter(_may_vary, _depends_on(value)):
            dependents[earlier].append(value)
            if earlier not in needed:
                needed.add(earlier)
                pending.append(earlier)
    return set(reachable((x for x in sources if x in needed), dependents.__getitem__))


def _may_vary(value: Value) -> bool:
    """A list that could not become a tensor is followed, so that it is refused and not ignored."""
    return is_differentiable(value) or value.dtype is types.variant


def _depends_on(value: Value) -> Sequence[Value]:
    op = value.op or (value.block.parent if value.block else None)
    if op is None or op.info.isolated or op.name in WITHOUT_GRADIENT:
        return ()
    if op.name == WHILE:
        return op.operands[value.index], yielded(op)[1][value.index]
    if op.name in BRANCHES:
        return [values[value.index] for values in yielded(op)]
    if op.name == CARRIER:
        return custom.receivers(op)
    return all_inputs(op)
