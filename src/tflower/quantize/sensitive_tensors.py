"""Finds the tensors that could be integers, but would then ruin the model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from tflower.backends.tflite.builtins import STEPS
from tflower.backends.tflite.fuse.layers import LAYERS
from tflower.backends.tflite.lower.detection import is_detection
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Op, Value
from tflower.ir.symbols import RETURN
from tflower.quantize.modules import IF, WHILE, is_computed_float
from tflower.quantize.statistics import Channels

_POLES = {"tfl.div": 1, "tfl.floor_div": 1, "tfl.log": 0, "tfl.pow": 0, "tfl.rsqrt": 0}
"""Ops whose result may have no bound as this operand nears zero."""
_NEAR_ZERO = 1 / 32
_LEARNED = (*LAYERS, "tfl.dequantize", "tfl.logistic", "tfl.softmax", "tfl.tanh")
_DECISIONS = ("tfl.arg_max", "tfl.arg_min", "tfl.shape", "tfl.topk_v2")


def sensitive_values(
    module: Op, seen: Mapping[Value, Channels], integer_only: bool
) -> dict[Value, str]:
    """The tensors that stay in float, each with the reason."""
    found = dict.fromkeys(_ending_loops(module), "the end of a loop depends on it")
    found |= dict.fromkeys(_detections(module), "it holds a detector's classes, boxes or count")
    if not integer_only:
        found |= dict.fromkeys(_becoming_whole(module), "its result is rounded to whole numbers")
        reason = "values near zero go into a logarithm or a division"
        found |= dict.fromkeys(_near_poles(module, seen), reason)
    return found


def _detections(module: Op) -> list[Value]:
    """What the detection op gives, up to the next layer. Its unused slots may hold anything."""
    found: dict[Value, None] = {}
    for op in module.walk():
        if is_detection(op) or (op.name not in LAYERS and any(x in found for x in op.operands)):
            found |= dict.fromkeys(op.results)
    return list(filter(is_computed_float, found))


def _near_poles(module: Op, seen: Mapping[Value, Channels]) -> Iterator[Value]:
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


def _becoming_whole(module: Op) -> Iterator[Value]:
    """The arithmetic between the layers and a floor or a cast, which often computes an index."""
    return _arithmetic_before([x for op in module.walk() if _is_step(op) for x in op.operands])


def _arithmetic_before(found: list[Value]) -> Iterator[Value]:
    visited: set[Value] = set()
    while found:
        x = found.pop()
        if is_computed_float(x) and x not in visited and not x.producer(*_LEARNED):
            visited.add(x)
            found += _sources(x)
    yield from visited


def _is_step(op: Op) -> bool:
    if op.name == "tfl.cast":
        return op.result.dtype.is_integer and any(u.name != RETURN for u in op.result.users)
    return op.name in STEPS


def _sources(x: Value) -> list[Value]:
    """What a value is computed from, or is passed from into a region or out of it."""
    if x.op and x.op.name == IF:
        return [region.blocks[0].terminator.operands[x.index] for region in x.op.regions]
    owner = x.op or (x.block and x.block.parent)
    if owner and owner.name == WHILE:
        return [owner.operands[x.index], owner.regions[1].blocks[0].terminator.operands[x.index]]
    if owner and owner.name == IF:
        return [owner.operands[x.index + 1]]
    return x.op.operands if x.op else []


def _ending_loops(module: Op) -> Iterator[Value]:
    """The floats that decide when loops end. Rounded or clamped, they might never."""
    for loop in (op for op in module.walk() if op.name == WHILE):
        found, visited, starts = list(loop.body.terminator.operands), set[Value](), []
        while found:
            x = found.pop()
            place = x.op or (x.block and x.block.terminator)
            if not (place and place.is_inside(loop)):
                starts.append(x)
            elif x not in visited:
                visited.add(x)
                found += [] if x.producer(*_DECISIONS) else _sources(x)
        yield from filter(is_computed_float, visited)
        yield from _arithmetic_before(starts)
