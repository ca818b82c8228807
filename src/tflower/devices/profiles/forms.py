"""What a kernel may tell apart in an op. Runtimes are probed, and ops looked up, by this alone."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tflower.backends.tflite.builtins import Builtin, quantization_of
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, has_bias
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.core import Op, Value

BATCH = "a first axis longer than 1"
AXES = ("the first axis", "an inner axis", "the last axis")
_PLACES = ("first", "second", "third")
_REDUCERS = ("MEAN", "SUM", "ARG_MAX", "ARG_MIN")
_AXIS_OPERANDS = {"CUMSUM": 1, "REVERSE_V2": 1, "SPLIT": 0, "SPLIT_V": 2}
_VARIADIC = ("CONCATENATION", "PACK")
_ADD_AN_AXIS = ("ONE_HOT", "PACK")
_UNIMPORTANT = ("pot_scale_int16", "begin_mask", "end_mask")


class Form(NamedTuple):
    code: str
    types: str
    """Those of the operands and of the results, each once: "q8 i32 > q8"."""
    rank: int
    traits: frozenset[str]
    """What is unusual, each worded to follow "with"."""


def data_operands(op: Op) -> list[Value]:
    return [x for x in tfl.true_operands(op) if x.type is not types.none]


def is_constant(x: Value) -> bool:
    """Narrow weights count, though an op widens them."""
    widening = x.producer("tfl.dequantize")
    return (widening.operands[0] if widening else x).constant is not None


def _stored_name(x: Value) -> str:
    return x.dtype.name


def type_name(x: Value) -> str:
    if (scheme := quantization_of(x)) is None:
        return x.dtype.name
    return f"q{'u' * (not scheme.signed)}{scheme.bits}"


def typed_operands(op: Op) -> list[Value]:
    """A layer's other operands decide the type of its bias."""
    return op.operands[: LAYERS[op.name].bias] if op.name in LAYERS else data_operands(op)


def form_of(op: Op, builtin: Builtin) -> Form:
    data = op.operands[builtin.data or 0]
    is_relabelling = builtin.code == "RESHAPE" and type_name(data) != type_name(op.result)
    name = _stored_name if builtin.code == "CAST" or is_relabelling else type_name
    sides = (" ".join(dict.fromkeys(map(name, x))) for x in (typed_operands(op), op.results))
    rank = max(x.rank for x in (data, *op.results))
    traits = {*_of_operands(op, builtin), *_of_options(op), *_of_kind(op, builtin.code, data)}
    if any(x.rank > 1 and x.shape[0] != 1 for x in (*op.operands, *op.results) if _varies(x)):
        traits.add(BATCH)
    if rank and not op.results[0].rank:
        traits.add("a scalar result")
    return Form(builtin.code, " > ".join(sides), rank, frozenset(traits))


def _varies(x: Value) -> bool:
    return x.type is not types.none and not is_constant(x)


def _of_operands(op: Op, builtin: Builtin) -> Iterator[str]:
    operands = data_operands(op)
    computed = list(filter(_varies, operands))
    if len(set(computed)) < len(computed):
        yield "one tensor twice"
    if any((scheme := quantization_of(x)) and scheme.axis is not None for x in typed_operands(op)):
        yield "a scale for each channel"
    if builtin.code in _VARIADIC:
        if len(computed) < len(operands):
            yield "a constant operand"
        if len(operands) > 10:
            yield "over 10 operands"
        return
    for index, x in enumerate(operands):
        place = _PLACES[min(index, len(_PLACES) - 1)]
        if builtin.element_wise and x.shape != op.result.shape:
            yield f"a {'constant ' * is_constant(x)}{place} operand that {_spread(x, op.result)}"
        elif builtin.element_wise or builtin.code == "BATCH_MATMUL" or index == builtin.data:
            if is_constant(x):
                yield f"a constant {place} operand"
        elif not is_constant(x):
            yield f"a {place} operand that is computed"


def _spread(x: Value, result: Value) -> str:
    if x.rank < result.rank and all(size == 1 for size in x.shape):
        return "is one number"
    if x.rank == result.rank:
        return "spreads along the last axis" if x.shape[-1] != result.shape[-1] else "spreads"
    return "is a vector" if x.rank == 1 else "has fewer axes"


def _of_options(op: Op) -> Iterator[str]:
    for name, value in op.attrs.items():
        is_set = value is True or (name.endswith(("_mask", "batch_dims")) and value)
        if is_set and name not in _UNIMPORTANT:
            yield name
        elif name in (tfl.ACTIVATION, "mode") and value not in ("NONE", "REFLECT"):
            yield str(value)
        elif name.startswith("dilation") and value != 1:
            yield "dilation"
        elif name.startswith("stride") and value != 1:
            yield "strides"
        elif name in ("beta", "depth_multiplier") and value != 1 and "radius" not in op.attrs:
            yield f"a {name} other than 1"


def _along(axes: Iterable[int], rank: int) -> Iterator[str]:
    for axis in (axis % rank for axis in axes if rank):
        yield AXES[2 if axis == rank - 1 else min(axis, 1)]


def _of_kind(op: Op, code: str, data: Value) -> Iterator[str]:
    result = op.results[0]
    index = 1 if code in _REDUCERS or code.startswith("REDUCE") else _AXIS_OPERANDS.get(code)
    if index is not None and op.operands[index].constant is not None:
        yield from _along(op.operands[index].ints(), data.rank)
    elif "axis" in op.attrs:
        yield from _along([op.attrs["axis"]], result.rank if code in _ADD_AN_AXIS else data.rank)
    elif code in ("PAD", "PADV2", "MIRROR_PAD", "SLICE", "TILE", "BROADCAST_TO"):
        shape = (*[1] * (result.rank - data.rank), *data.shape)
        yield from _along([i for i, n in enumerate(shape) if n != result.shape[i]], result.rank)
    if op.name in LAYERS and not has_bias(op):
        yield "no bias"
    match code:
        case "CONV_2D" if data.shape[3] != op.operands[WEIGHTS].shape[3]:
            yield "groups"
        case "TRANSPOSE_CONV" if op.attrs["padding"] == "SAME":
            strides = (op.attrs["stride_h"], op.attrs["stride_w"])
            sizes = zip(op.operands[WEIGHTS].static_shape[1:3], strides, strict=True)
            yield from ("uneven padding" for size, stride in sizes if max(size - stride, 0) % 2)
        case "SPACE_TO_BATCH_ND" if op.operands[2].filled_with() != 0:
            yield "padding"
        case "FULLY_CONNECTED" if data.rank == 1:
            yield "a vector"
        case "BATCH_MATMUL" if op.operands[0].shape[:-2] != op.operands[1].shape[:-2]:
            yield "batches that broadcast"
        case "BROADCAST_TO" | "RESHAPE" if data.rank < result.rank:
            yield "new axes" if data.rank else "a scalar"
        case "GATHER" | "GATHER_ND" | "ONE_HOT":
            indices = op.operands[code != "ONE_HOT"]
            if indices.rank != 1:
                yield "indices in several axes" if indices.rank else "one index"
        case "POW" if (power := op.operands[1].filled_with()) is not None:
            if math.isfinite(power) and power == int(power):
                yield "a whole power"
        case "STRIDED_SLICE" if (steps := op.operands[3]).constant is not None:
            yield from _along([i for i, n in enumerate(steps.ints()) if n != 1], data.rank)
            if min(steps.ints(), default=1) < 0:
                yield "a negative stride"
        case "TRANSPOSE" if (order := op.operands[1]).constant is not None:
            moved = [i for i, axis in enumerate(order.ints()) if axis != i]
            yield from _along(moved, data.rank)
