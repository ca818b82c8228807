"""Finds the ops that have integer kernels, but would ruin the model if they used them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Op, Value
from tflower.tflite.fuse.layers import LAYERS
from tflower.tflite.quantize.post_training.modules import IF, WHILE, definitions, is_computed_float
from tflower.tflite.quantize.post_training.statistics import Channels

_POLES = {"tfl.div": 1, "tfl.floor_div": 1, "tfl.log": 0, "tfl.pow": 0, "tfl.rsqrt": 0}
"""Ops whose result may have no bound as this operand nears zero."""
_NEAR_ZERO = 1 / 32
_DECISIONS = ("tfl.arg_max", "tfl.arg_min", "tfl.shape", "tfl.topk_v2")


def near_poles(module: Op, seen: Mapping[Value, Channels]) -> Iterator[Value]:
    """Tensors such as a power spectrum on its way to a logarithm, whose small values matter."""
    poles = [op for op in module.walk() if op.name in _POLES and not _is_positive_power(op)]
    found = [x for op in poles if _nears_zero(x := op.operands[_POLES[op.name]], seen)]
    visited = set(found)
    while found:
        yield (x := found.pop())
        if x.op and not (x.op.name in LAYERS and x.op.attrs[ACTIVATION] != "NONE"):
            inputs = {y: None for y in x.op.operands if y not in visited and _nears_zero(y, seen)}
            magnitudes = [y for y in inputs if seen[y].range[0] >= 0]
            visited.update(magnitudes)
            found += magnitudes


def _is_positive_power(op: Op) -> bool:
    exponent = op.operands[-1].constant
    return op.name == "tfl.pow" and exponent is not None and bool(np.all(exponent.array() > 0))


def _nears_zero(x: Value, seen: Mapping[Value, Channels]) -> bool:
    if x not in seen:
        return False
    low, high = seen[x].range
    return max(low, -high) < _NEAR_ZERO * max(-low, high)


def ending_loops(module: Op) -> Iterator[Value]:
    """The floats inside loops that decide when they end. Rounded or clamped, they might never."""
    for loop in (op for op in module.walk() if op.name == WHILE):
        condition, body = (region.blocks[0] for region in loop.regions)
        found, visited = list(condition.terminator.operands), set[Value]()
        while found:
            if (x := found.pop()) in visited:
                continue
            visited.add(x)
            if x.block in (condition, body):
                found.append(body.terminator.operands[x.index])
                visited.update([loop.results[x.index]])
            elif x.op and x.op.name not in _DECISIONS:
                found += x.op.operands
                if x.op.name in (IF, WHILE):
                    visited.update(y for op in x.op.walk() for y in definitions(op))
        yield from filter(is_computed_float, visited)
