"""TensorFlowOpLayer, in which TensorFlow 1.14 to 2.3 stored a graph's node, as a function call."""

from __future__ import annotations

import base64
import re
from typing import Any

from tflower.frontends.keras.values import plain

_SAME_NAME = """
    Abs Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p LogicalNot Reciprocal Round Rsqrt Sign Sin Sinh
    Sqrt Square Tan Tanh Sigmoid Relu Relu6 Elu Selu Softplus Softsign StopGradient Acos Asin Atan
    Add Maximum Minimum Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr Pow
    Atan2 SquaredDifference AddN Softmax LogSoftmax LeakyRelu BiasAdd Cast Identity ZerosLike
    OnesLike Shape Reshape BroadcastTo Transpose ExpandDims Squeeze Tile StridedSlice Slice Pad
    Split DepthToSpace SpaceToDepth
"""
FUNCTIONS = {op: re.sub(r"(?<=.)([A-Z])", r"_\1", op).lower() for op in _SAME_NAME.split()} | {
    "AddV2": "add", "Sub": "subtract", "Mul": "multiply", "RealDiv": "divide", "Neg": "negative",
    "FloorDiv": "floordiv", "FloorMod": "floormod", "DivNoNan": "divide_no_nan",
    "Sum": "reduce_sum", "Mean": "reduce_mean", "Max": "reduce_max", "Min": "reduce_min",
    "Prod": "reduce_prod", "Any": "reduce_any", "All": "reduce_all", "ArgMax": "argmax",
    "ArgMin": "argmin", "MatMul": "matmul", "BatchMatMul": "matmul", "BatchMatMulV2": "matmul",
    "ConcatV2": "concat", "Pack": "stack", "Unpack": "unstack", "SplitV": "split",
    "GatherV2": "gather", "MirrorPad": "pad", "ReverseV2": "reverse", "SelectV2": "where",
}  # fmt: skip
_KEYWORDS = {
    "keep_dims": "keepdims", "squeeze_dims": "axis", "DstT": "dtype", "adj_x": "adjoint_a",
    "adj_y": "adjoint_b",
}  # fmt: skip
_IDLE = re.compile(r"T\w*|N|Index|SrcT|num_split|incompatible_shape_error|grad_.|_.*")
_TYPES = {"float": "float32", "double": "float64", "half": "float16"}


def as_call(config: dict[str, Any], tensors: Any) -> tuple[list[Any], dict[str, Any]]:
    """The arguments for its entry in FUNCTIONS."""
    inputs = list(tensors) if isinstance(tensors, list) else [tensors]
    for index, value in sorted((int(key), x) for key, x in (config.get("constants") or {}).items()):
        inputs.insert(index, plain(value))
    attrs = config["node_def"].get("attr", {})
    keywords = {_KEYWORDS.get(k, k): _value(x) for k, x in attrs.items() if not _IDLE.fullmatch(k)}
    match config["node_def"]["op"]:
        case "ConcatV2":
            inputs = [inputs[:-1], inputs[-1]]
        case "Pack" | "AddN":
            inputs = [inputs]
        case "Split":
            inputs = [inputs[1], _value(attrs["num_split"]), inputs[0]]
    return inputs, keywords


def _value(attribute: dict[str, Any]) -> Any:
    """From an AttrValue in protobuf's JSON."""
    match attribute:
        case {"i": number}:
            return int(number)
        case {"list": items}:
            return [int(number) for number in items.get("i", ())]
        case {"type": str(name)}:
            return _TYPES.get(name[3:].lower(), name[3:].lower())
        case {"s": text}:
            return base64.b64decode(text).decode()
    [value] = attribute.values()
    return value
