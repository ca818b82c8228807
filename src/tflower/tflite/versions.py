"""The lowest version of each op that can run it. A lower number runs on older runtimes."""

from __future__ import annotations

from collections.abc import Callable

from tflower.ir import types
from tflower.ir.core import Op
from tflower.tflite.builtins import BUILTINS

_STRING = types.string.name
_INT8 = {"i8": 2}
_INT8_INT16 = {"i8": 2, "i16": 3}

# The version that added each type of data.
_BY_TYPE: dict[str, dict[str, int]] = {
    "ABS": {"i32": 5},
    "ADD": {"i64": 4},
    "ARG_MAX": {"i8": 2, "i1": 3},
    "ARG_MIN": {"i8": 2, "i1": 3},
    "BROADCAST_TO": {"i8": 3, "i16": 3},
    "DEPTH_TO_SPACE": _INT8,
    "EQUAL": {_STRING: 3},
    "FILL": {"i1": 2, "i8": 3, "i16": 3},
    "FLOOR_DIV": {"f32": 2},
    "GATHER": {"i8": 2, "i1": 3, "i16": 4},
    "GATHER_ND": {"i16": 3, "i1": 5},
    "MUL": {"i64": 5},
    "NOT_EQUAL": {_STRING: 3},
    "PACK": _INT8_INT16,
    "RANGE": {"i64": 2},
    "REVERSE_V2": {"i1": 2, "i8": 3},
    "SIGN": {"i32": 2},
    "SLICE": {"i8": 2, _STRING: 3, "i16": 4},
    "SPACE_TO_DEPTH": _INT8,
    "SPLIT": {"i8": 2, "i32": 3, "i16": 4},
    "SPLIT_V": _INT8,
    "SQUEEZE": {_STRING: 2},
    "STRIDED_SLICE": {"i8": 2, "i1": 3, _STRING: 5},
    "SUB": {"i64": 4},
    "TILE": {_STRING: 2, "i8": 3},
    "TOPK_V2": _INT8_INT16,
    "TRANSPOSE": {"i8": 2, "i1": 3, "i16": 5},
    "UNPACK": {"i8": 2, "ui8": 2, "i1": 3, "i16": 4},
    "WHERE": {"f32": 2, "i32": 2, "i64": 2},
}
_CAST_VERSIONS = {"ui32": 2, "i8": 3, "ui16": 4, "f16": 5, "f64": 5, "bf16": 7}

_Test = Callable[[Op], object]


def _has_axes(count: int) -> _Test:
    return lambda op: op.operands[0].rank >= count


def _broadcasts_five_axes(op: Op) -> bool:
    return op.result.rank > 4 and op.operands[0].shape != op.operands[1].shape


def _has(*names: str) -> _Test:
    return lambda op: any(op.attrs[name] for name in names)


# The version that added each other feature.
_BY_FEATURE: dict[str, list[tuple[int, _Test]]] = {
    "BATCH_TO_SPACE_ND": [(3, lambda op: op.result.rank != 4)],
    "BROADCAST_TO": [(2, lambda op: True)],  # Version 1 was withdrawn.
    "CONV_2D": [
        (
            6,
            lambda op: (
                op.operands[0].shape[3] != op.operands[1].shape[3]
                and isinstance(op.operands[0].shape[3], int)
            ),
        )
    ],
    "DEPTHWISE_CONV_2D": [
        (2, lambda op: (op.attrs["dilation_h_factor"], op.attrs["dilation_w_factor"]) != (1, 1))
    ],
    "DIV": [(2, _broadcasts_five_axes)],
    "FULLY_CONNECTED": [(5, _has("keep_num_dims"))],
    "GATHER": [(5, _has("batch_dims"))],
    "MAXIMUM": [(3, _broadcasts_five_axes)],
    "MINIMUM": [(3, _broadcasts_five_axes)],
    "PAD": [(4, _has_axes(5))],
    "PADV2": [(4, _has_axes(5))],
    "RESIZE_BILINEAR": [(3, _has("half_pixel_centers"))],
    "RESIZE_NEAREST_NEIGHBOR": [(3, _has("half_pixel_centers", "align_corners"))],
    "SLICE": [(5, _has_axes(5))],
    "SPACE_TO_BATCH_ND": [(3, lambda op: op.result.rank != 4)],
    "STRIDED_SLICE": [(4, _has_axes(5))],
    "SUB": [(3, _broadcasts_five_axes)],
    "TRANSPOSE": [(4, _has_axes(5)), (6, _has_axes(6))],
    "TRANSPOSE_CONV": [
        (3, lambda op: op.operands[3].type is not types.none),
        (4, lambda op: op.attrs["fused_activation_function"] != "NONE"),
    ],
}


def version_of(op: Op) -> int:
    builtin = BUILTINS[op.name]
    if builtin.code == "CAST":
        return max(_CAST_VERSIONS.get(value.dtype.name, 1) for value in (*op.operands, op.result))
    by_type = _BY_TYPE.get(builtin.code, {}).get(op.operands[builtin.data].dtype.name, 1)
    return max(
        [by_type, *(version for version, needs in _BY_FEATURE.get(builtin.code, ()) if needs(op))]
    )
