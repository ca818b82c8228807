"""What the GPU delegate of TensorFlow Lite takes, by its source. It does not run on a PC."""

from __future__ import annotations

from collections.abc import Callable

from tflower.backends.tflite.builtins import Builtin
from tflower.backends.tflite.writer import version_of
from tflower.devices.profiles.forms import data_operands, is_constant
from tflower.devices.profiles.tables import runtime_ops
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import QuantizedType, ScalarType

_MOST_AXES = 4
_MASKS = ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_COMPARISONS = "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"
_REDUCERS = "MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"
# Besides floats: what each op may be given at run time, and what it may give.
_OTHER_INPUTS = {
    "CAST": (types.i1, types.i32),
    **dict.fromkeys(["GATHER", "ONE_HOT"], (types.i32,)),
    **dict.fromkeys(["LOGICAL_AND", "SELECT", "SELECT_V2"], (types.i1,)),
}
_OTHER_OUTPUTS = {
    "CAST": (types.i1, types.i32),
    **dict.fromkeys([*_COMPARISONS.split(), "LOGICAL_AND"], (types.i1,)),
}


def _only_first_varies(op: Op) -> bool:
    return all(map(is_constant, data_operands(op)[1:]))


def _casts_plainly(op: Op) -> bool:
    dtypes = {op.operands[0].dtype, op.result.dtype}
    return dtypes <= {types.f32, types.i32} or dtypes - {types.f16, types.f32} == {types.i1}


def _broadcasts_plainly(op: Op) -> bool:
    short, long = sorted((x.shape for x in op.operands), key=len)
    if len(short) < 2 or len(short) == len(long):
        return True
    if len(long) != _MOST_AXES:
        return False
    return (long[0] == 1 and (len(short) == 3 or short == (1, 1))) or short == long[::3]


def _selects_plainly(op: Op) -> bool:
    return all(
        x.shape in ((), (1,), op.result.shape) and (x.rank != 2 or is_constant(x))
        for x in op.operands[1:]
    )


_LIMITS: list[tuple[str, str, Callable[[Op], bool]]] = [
    (
        f"{_REDUCERS} CUMSUM MIRROR_PAD ONE_HOT PAD PADV2 RESHAPE RESIZE_BILINEAR "
        "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE STRIDED_SLICE TILE TRANSPOSE",
        "with constant axes and sizes",
        _only_first_varies,
    ),
    ("ADD MUL", "where its operands have one rank, or one is a vector", _broadcasts_plainly),
    ("ADD_N", "with two operands", lambda op: len(op.operands) == 2),
    ("CAST", "between float32 and int32 or bool", _casts_plainly),
    ("FULLY_CONNECTED", "on an input that varies", lambda op: not is_constant(op.operands[0])),
    ("GATHER", "with a vector of indices", lambda op: op.operands[1].rank == 1),
    ("GATHER", "with int32 indices", lambda op: op.operands[1].dtype is types.i32),
    ("MIRROR_PAD", "in the mode REFLECT", lambda op: op.attrs["mode"] == "REFLECT"),
    (
        "ONE_HOT",
        "along the last axis, with one index for each batch",
        lambda op: (
            op.attrs["axis"] % op.result.rank == op.result.rank - 1
            and all(size == 1 for size in op.operands[0].shape[1:])
        ),
    ),
    (
        "MIRROR_PAD PAD PADV2 SLICE STRIDED_SLICE",
        "on 3 or 4 axes",
        lambda op: op.operands[0].rank >= 3,
    ),
    ("SELECT SELECT_V2", "between whole tensors that are not matrices", _selects_plainly),
    ("SOFTMAX", "with a beta of 1", lambda op: op.attrs["beta"] == 1),
    (
        "STRIDED_SLICE",
        "where it neither adds nor drops axes",
        lambda op: not any(map(op.attrs.get, _MASKS)),
    ),
]


def _is_allowed(x: Value, others: tuple[ScalarType, ...]) -> bool:
    is_8_bit = isinstance(scheme := x.tensor_type.element, QuantizedType) and scheme.bits == 8
    return is_8_bit or x.constant is not None or x.dtype in (types.f32, types.f16, *others)


def objection(op: Op, builtin: Builtin) -> str | None:
    code, ops = builtin.code, runtime_ops("gpu")
    if code not in ops:
        return f"the GPU delegate has no {op.attrs.get('custom_code', code)}"
    kernel = f"the GPU delegate's {code}"
    for values, others in ((data_operands(op), _OTHER_INPUTS), (op.results, _OTHER_OUTPUTS)):
        for x in values:
            if x.rank > _MOST_AXES:
                return f"{kernel} takes at most {_MOST_AXES} axes"
            if not _is_allowed(x, others.get(code, ())):
                return f"{kernel} does not take {x.dtype.user_name}"
    if ops[code] and version_of(op, builtin) > ops[code]:
        return f"{kernel} goes up to version {ops[code]}, not {version_of(op, builtin)}"
    if op.attrs.get(ACTIVATION) == "SIGN_BIT":
        return f"{kernel} lacks the activation SIGN_BIT"
    unmet = (text for codes, text, holds in _LIMITS if code in codes.split() and not holds(op))
    return next((f"{kernel} works only {text}" for text in unmet), None)
