"""TFLite's builtin ops: how each is stored, and what LiteRT's kernel for it accepts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflower.ir.core import Value
from tflower.ir.types import ScalarType, TensorType, string

TENSOR_TYPES = {
    ScalarType(name): stored
    for name, stored in {
        "f16": "FLOAT16", "f32": "FLOAT32", "f64": "FLOAT64", "bf16": "BFLOAT16", "i1": "BOOL",
        "i8": "INT8", "i16": "INT16", "i32": "INT32", "i64": "INT64", "ui8": "UINT8",
        "ui16": "UINT16", "ui32": "UINT32", "ui64": "UINT64", "complex<f32>": "COMPLEX64",
        "complex<f64>": "COMPLEX128", string.name: "STRING",
    }.items()
}  # fmt: skip


class Builtin(NamedTuple):
    code: str
    options: str
    """The schema's table for its attributes, less the word Options."""
    dtypes: str
    """What the operand that carries the data may hold, when it is not quantized."""
    most_axes: int = 8
    data: int = 0
    """Which operand that is."""

    def objection(self, operands: Sequence[Value], results: Sequence[TensorType]) -> str | None:
        """Why the kernel would reject these tensors, if it would."""
        if (dtype := operands[self.data].dtype).name not in self.dtypes.split():
            return f"LiteRT's {self.code} does not take {dtype.user_name}"
        shapes = [operands[self.data].tensor_type.shape, *(type.shape for type in results)]
        if any(shape is None for shape in shapes):
            return "the rank of its tensors is unknown"
        if max(len(shape or ()) for shape in shapes) > self.most_axes:
            return f"LiteRT's {self.code} takes at most {self.most_axes} axes"
        return None


_FLOAT, _BOOL = "f32", "i1"
_NUMBERS = "f32 i32 i64"
_MOVABLE = "f32 i8 ui8 i16 i32 i64"
_CASTABLE = f"{_MOVABLE} i1 ui16 ui32 f16 f64 complex<f32>"
_ANY = " ".join(type.name for type in TENSOR_TYPES)

BUILTINS = {
    "abs": Builtin("ABS", "", "f32 i32"),
    "add": Builtin("ADD", "Add", _NUMBERS, 6),
    "arg_max": Builtin("ARG_MAX", "ArgMax", "f32 i8 ui8 i32 i1"),
    "arg_min": Builtin("ARG_MIN", "ArgMin", "f32 i8 ui8 i32 i1"),
    "atan2": Builtin("ATAN2", "", _FLOAT),
    "average_pool_2d": Builtin("AVERAGE_POOL_2D", "Pool2D", _FLOAT),
    "batch_matmul": Builtin("BATCH_MATMUL", "BatchMatMul", _FLOAT, 5),
    "batch_to_space_nd": Builtin("BATCH_TO_SPACE_ND", "", "f32 i32 i64", 4),
    "broadcast_args": Builtin("BROADCAST_ARGS", "", "i32 i64"),
    "broadcast_to": Builtin("BROADCAST_TO", "", f"{_MOVABLE} i1 complex<f32>"),
    "cast": Builtin("CAST", "Cast", _CASTABLE),
    "ceil": Builtin("CEIL", "", _FLOAT),
    "concatenation": Builtin("CONCATENATION", "Concatenation", f"{_NUMBERS} i1"),
    "conv_2d": Builtin("CONV_2D", "Conv2D", _FLOAT),
    "conv_3d": Builtin("CONV_3D", "Conv3D", _FLOAT),
    "conv_3d_transpose": Builtin("CONV_3D_TRANSPOSE", "Conv3D", _FLOAT, data=2),
    "cos": Builtin("COS", "", _FLOAT),
    "cumsum": Builtin("CUMSUM", "Cumsum", _NUMBERS),
    "depth_to_space": Builtin("DEPTH_TO_SPACE", "DepthToSpace", "f32 i8 ui8 i32 i64"),
    "depthwise_conv_2d": Builtin("DEPTHWISE_CONV_2D", "DepthwiseConv2D", _FLOAT),
    "div": Builtin("DIV", "Div", "f32 i32", 5),
    "elu": Builtin("ELU", "", _FLOAT),
    "equal": Builtin("EQUAL", "", f"{_NUMBERS} i1 {string}", 4),
    "exp": Builtin("EXP", "", _FLOAT),
    "expand_dims": Builtin("EXPAND_DIMS", "", _ANY),
    "fill": Builtin("FILL", "", f"{_NUMBERS} i8 i16 i1", data=1),
    "floor": Builtin("FLOOR", "", _FLOAT),
    "floor_div": Builtin("FLOOR_DIV", "", "f32 i32", 4),
    "floor_mod": Builtin("FLOOR_MOD", "", _NUMBERS, 4),
    "fully_connected": Builtin("FULLY_CONNECTED", "FullyConnected", _FLOAT),
    "gather": Builtin("GATHER", "Gather", f"{_MOVABLE} i1"),
    "gather_nd": Builtin("GATHER_ND", "", f"{_MOVABLE} i1"),
    "gelu": Builtin("GELU", "Gelu", _FLOAT),
    "greater": Builtin("GREATER", "", _NUMBERS, 4),
    "greater_equal": Builtin("GREATER_EQUAL", "", _NUMBERS, 4),
    "hard_swish": Builtin("HARD_SWISH", "", _FLOAT),
    "leaky_relu": Builtin("LEAKY_RELU", "LeakyRelu", _FLOAT),
    "less": Builtin("LESS", "", _NUMBERS, 4),
    "less_equal": Builtin("LESS_EQUAL", "", _NUMBERS, 4),
    "local_response_normalization": Builtin(
        "LOCAL_RESPONSE_NORMALIZATION", "LocalResponseNormalization", _FLOAT
    ),
    "log": Builtin("LOG", "", _FLOAT),
    "log_softmax": Builtin("LOG_SOFTMAX", "", _FLOAT),
    "logical_and": Builtin("LOGICAL_AND", "", _BOOL, 4),
    "logical_not": Builtin("LOGICAL_NOT", "", _BOOL),
    "logical_or": Builtin("LOGICAL_OR", "", _BOOL, 4),
    "logistic": Builtin("LOGISTIC", "", _FLOAT),
    "max_pool_2d": Builtin("MAX_POOL_2D", "Pool2D", _FLOAT),
    "maximum": Builtin("MAXIMUM", "", _NUMBERS, 5),
    "mean": Builtin("MEAN", "Reducer", _NUMBERS),
    "minimum": Builtin("MINIMUM", "", _NUMBERS, 5),
    "mirror_pad": Builtin("MIRROR_PAD", "MirrorPad", _NUMBERS),
    "mul": Builtin("MUL", "Mul", _NUMBERS, 6),
    "neg": Builtin("NEG", "", _NUMBERS),
    "not_equal": Builtin("NOT_EQUAL", "", f"{_NUMBERS} i1 {string}", 4),
    "one_hot": Builtin("ONE_HOT", "OneHot", f"{_NUMBERS} i1", data=2),
    "pack": Builtin("PACK", "Pack", _MOVABLE),
    "pad": Builtin("PAD", "", _NUMBERS, 5),
    "padv2": Builtin("PADV2", "", _NUMBERS, 5),
    "pow": Builtin("POW", "", "f32 i32", 4),
    "prelu": Builtin("PRELU", "", _FLOAT, 4),
    "range": Builtin("RANGE", "", _NUMBERS),
    "reduce_all": Builtin("REDUCE_ALL", "Reducer", _BOOL),
    "reduce_any": Builtin("REDUCE_ANY", "Reducer", _BOOL),
    "reduce_max": Builtin("REDUCE_MAX", "Reducer", _NUMBERS),
    "reduce_min": Builtin("REDUCE_MIN", "Reducer", _NUMBERS),
    "reduce_prod": Builtin("REDUCE_PROD", "Reducer", _NUMBERS),
    "relu": Builtin("RELU", "", _FLOAT),
    "relu6": Builtin("RELU6", "", _FLOAT),
    "relu_n1_to_1": Builtin("RELU_N1_TO_1", "", _FLOAT),
    "reshape": Builtin("RESHAPE", "", _ANY),
    "resize_bilinear": Builtin("RESIZE_BILINEAR", "ResizeBilinear", _FLOAT),
    "resize_nearest_neighbor": Builtin(
        "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", "f32 ui8"
    ),
    "reverse_v2": Builtin("REVERSE_V2", "", f"{_MOVABLE} i1"),
    "round": Builtin("ROUND", "", _FLOAT),
    "rsqrt": Builtin("RSQRT", "", _FLOAT),
    "select_v2": Builtin("SELECT_V2", "", f"{_MOVABLE} i1", 5, data=1),
    "shape": Builtin("SHAPE", "Shape", _ANY),
    "sign": Builtin("SIGN", "", "f32 i32"),
    "sin": Builtin("SIN", "", _FLOAT),
    "slice": Builtin("SLICE", "", f"{_MOVABLE} i1 {string}", 5),
    "softmax": Builtin("SOFTMAX", "Softmax", _FLOAT),
    "space_to_batch_nd": Builtin("SPACE_TO_BATCH_ND", "", "f32 i32 i64", 4),
    "space_to_depth": Builtin("SPACE_TO_DEPTH", "SpaceToDepth", "f32 i8 ui8 i32 i64"),
    "split": Builtin("SPLIT", "Split", "f32 i8 ui8 i16 i32", data=1),
    "split_v": Builtin("SPLIT_V", "SplitV", _MOVABLE),
    "sqrt": Builtin("SQRT", "", _FLOAT),
    "square": Builtin("SQUARE", "", _FLOAT),
    "squared_difference": Builtin("SQUARED_DIFFERENCE", "", "f32 i32", 4),
    "squeeze": Builtin("SQUEEZE", "Squeeze", _ANY),
    "strided_slice": Builtin("STRIDED_SLICE", "StridedSlice", f"{_MOVABLE} i1 {string}", 5),
    "sub": Builtin("SUB", "Sub", _NUMBERS, 6),
    "sum": Builtin("SUM", "Reducer", _NUMBERS),
    "tanh": Builtin("TANH", "", _FLOAT),
    "tile": Builtin("TILE", "", f"{_NUMBERS} i8 ui8 i1 {string}"),
    "topk_v2": Builtin("TOPK_V2", "", _MOVABLE),
    "transpose": Builtin("TRANSPOSE", "", f"{_MOVABLE} i1", 6),
    "transpose_conv": Builtin("TRANSPOSE_CONV", "TransposeConv", _FLOAT, data=2),
    "unpack": Builtin("UNPACK", "Unpack", "f32 i8 ui8 i16 i32 i1"),
    "where": Builtin("WHERE", "", f"{_NUMBERS} i1"),
}
BUILTINS = {f"tfl.{name}": builtin for name, builtin in BUILTINS.items()}
