"""TensorFlow's functions in `keras.ops`, with the parameter names that a Keras 2 file passes."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from tflower.frontends.keras.values import mapped

_PREFIX = re.compile(r"^(math|nn|linalg|__operators__)\.")
_SAME_IN_VERSION_1 = ("transpose", "squeeze", "gather", "expand_dims", "shape", "pad")


def short_name(symbol: str) -> str:
    """`math.add` and `__operators__.add` are both `add`."""
    name = symbol.removeprefix("compat.v1.")
    return name if name in _SAME_IN_VERSION_1 else _PREFIX.sub("", symbol)


def tensor(x: Any, dtype: Any = None) -> Any:
    """A list may hold sizes that are symbols, or tensors."""
    if isinstance(x, list | tuple) and np.asarray(mapped(_is_number, x)).all():
        x = np.asarray(x).astype(
            dtype or ("float32" if np.asarray(x).dtype.kind == "f" else "int32")
        )
    elif isinstance(x, list | tuple):
        x = ops.stack([tensor(item, dtype) for item in x])
    return ops.convert_to_tensor(x, dtype)


def _is_number(x: Any) -> bool:
    return isinstance(x, int | float)


def _alike(*operands: Any) -> list[Any]:
    """A constant takes the type of the tensor beside it."""
    dtype = next((x.dtype for x in operands if ops.is_tensor(x)), None)
    return [x if ops.is_tensor(x) else tensor(x, dtype) for x in operands]


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(tensor(x))


def _binary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: function(*_alike(x, y))


def _axes(axis: Any) -> Any:
    return tuple(axis) if isinstance(axis, list | tuple) else axis


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis=None, keepdims=False: function(tensor(x), _axes(axis), keepdims=keepdims)


def _position(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis=0, output_type="int64": ops.cast(function(x, axis), output_type)


def _index(slice_spec: Any) -> Any:
    if isinstance(slice_spec, dict):
        return slice(slice_spec["start"], slice_spec["stop"], slice_spec["step"])
    return tuple(map(_index, slice_spec)) if isinstance(slice_spec, list | tuple) else slice_spec


def _getitem(x: Any, slice_spec: Any = None, var: Any = None) -> Any:
    return x[_index(slice_spec)]


def _strided_slice(x: Any, begin: Any, end: Any, strides: Any = None, **masks: int) -> Any:
    def entry(axis: int, start: Any, stop: Any, step: Any) -> Any:
        marks = {name.removesuffix("_mask") for name, mask in masks.items() if mask >> axis & 1}
        if marks & {"ellipsis", "new_axis"}:
            return ... if "ellipsis" in marks else None
        if "shrink_axis" in marks:
            return start
        return slice(None if "begin" in marks else start, None if "end" in marks else stop, step)

    bounds = zip(begin, end, strides or [1] * len(begin), strict=True)
    return x[tuple(entry(axis, *own) for axis, own in enumerate(bounds))]


def _slice(x: Any, begin: Any, size: Any) -> Any:
    pairs = zip(begin, size, strict=True)
    return x[tuple(slice(start, None if count == -1 else start + count) for start, count in pairs)]


def _split(x: Any, num_or_size_splits: Any, axis: int = 0, num: Any = None) -> Any:
    if isinstance(sizes := num_or_size_splits, int):
        return list(ops.split(x, sizes, axis))
    sizes = [x.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    return list(ops.split(x, np.cumsum(sizes)[:-1].tolist(), axis))


def _matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
) -> Any:
    pairs = zip(_alike(a, b), (transpose_a or adjoint_a, transpose_b or adjoint_b), strict=True)
    return ops.matmul(*(ops.swapaxes(x, -1, -2) if is_turned else x for x, is_turned in pairs))


def _gather(x: Any, indices: Any, axis: int = 0, batch_dims: int = 0, **_: Any) -> Any:
    if batch_dims:
        raise ValueError("tf.gather has batch_dims")
    return ops.take(tensor(x), tensor(indices), axis)


def _pad(x: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0) -> Any:
    is_constant = mode.lower() == "constant"
    return ops.pad(x, paddings, mode.lower(), constant_values if is_constant else None)


def _l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12) -> Any:
    return x * ops.rsqrt(ops.maximum(ops.sum(x * x, _axes(axis), keepdims=True), epsilon))


def _norm(x: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool = False) -> Any:
    if ord != "euclidean" and (ord not in (1, 2) or isinstance(axis, list | tuple)):
        raise ValueError(f"tf.norm has the order {ord}")
    total = ops.sum(ops.abs(x) if ord == 1 else x * x, _axes(axis), keepdims=keepdims)
    return total if ord == 1 else ops.sqrt(total)


def _resize(x: Any, size: Any, method: str = "bilinear", antialias: bool = False) -> Any:
    x = x if method == "nearest" else ops.cast(x, "float32")
    return ops.image.resize(x, tuple(size), method, antialias, data_format="channels_last")


def _depth_to_space(x: Any, block_size: int, data_format: str = "NHWC") -> Any:
    return ops.depth_to_space(x, block_size, {"NHWC": "channels_last"}[data_format])


def _space_to_depth(x: Any, block_size: int, data_format: str = "NHWC") -> Any:
    return ops.space_to_depth(x, block_size, {"NHWC": "channels_last"}[data_format])


def _bias_add(x: Any, bias: Any, data_format: str = "NHWC") -> Any:
    shape = (-1, *[1] * (len(x.shape) - 2)) if data_format.startswith("NC") else (-1,)
    return x + ops.reshape(tensor(bias, x.dtype), shape)


def _cast(x: Any, dtype: Any) -> Any:
    return ops.cast(tensor(x), keras.backend.standardize_dtype(dtype))


_UNARY = """
    abs ceil cos cosh erf exp expm1 floor log log1p logical_not negative reciprocal round rsqrt
    sign sin sinh sqrt square tan tanh sigmoid log_sigmoid relu relu6 elu selu silu softplus
    softsign stop_gradient
"""
_BINARY = """
    add subtract multiply divide divide_no_nan maximum minimum equal not_equal less less_equal
    greater greater_equal logical_and logical_or logical_xor mod
"""
_RENAMED = {
    "acos": "arccos", "asin": "arcsin", "atan": "arctan", "swish": "silu",
    "is_nan": "isnan", "is_inf": "isinf", "is_finite": "isfinite",
}  # fmt: skip
_RENAMED_BINARY = {
    "truediv": "divide", "realdiv": "divide", "floordiv": "floor_divide", "floormod": "mod",
    "pow": "power", "atan2": "arctan2",
}  # fmt: skip
_REDUCTIONS = {name: name for name in "sum mean max min prod any all std logsumexp".split()}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _unary(getattr(ops, name)) for name in _UNARY.split()},
    **{name: _unary(getattr(ops, ours)) for name, ours in _RENAMED.items()},
    **{name: _binary(getattr(ops, name)) for name in _BINARY.split()},
    **{name: _binary(getattr(ops, ours)) for name, ours in _RENAMED_BINARY.items()},
    **{f"reduce_{name}": _reduction(getattr(ops, name)) for name in _REDUCTIONS},
    "reduce_variance": _reduction(ops.var),
    "eq": lambda x, other: ops.equal(*_alike(x, other)),
    "ne": lambda x, other: ops.not_equal(*_alike(x, other)),
    "squared_difference": _binary(lambda x, y: ops.square(x - y)),
    "add_n": lambda xs: functools.reduce(ops.add, _alike(*xs)),
    "argmax": _position(ops.argmax),
    "argmin": _position(ops.argmin),
    "cumsum": lambda x, axis=0: ops.cumsum(x, axis),
    "softmax": lambda x, axis=-1: ops.softmax(x, axis),
    "log_softmax": lambda x, axis=-1: ops.log_softmax(x, axis),
    "leaky_relu": lambda x, alpha=0.2: ops.leaky_relu(x, alpha),
    "gelu": lambda x, approximate=False: ops.gelu(x, approximate),
    "clip_by_value": lambda x, clip_value_min, clip_value_max: ops.clip(
        *_alike(x, clip_value_min, clip_value_max)
    ),
    "where": lambda condition, x, y: ops.where(tensor(condition, "bool"), *_alike(x, y)),
    "l2_normalize": _l2_normalize,
    "norm": _norm,
    "matmul": _matmul,
    "tensordot": lambda a, b, axes: ops.tensordot(*_alike(a, b), axes),
    "bias_add": _bias_add,
    "cast": _cast,
    "convert_to_tensor": tensor,
    "identity": tensor,
    "zeros_like": lambda x, dtype=None: ops.zeros_like(x, dtype),
    "ones_like": lambda x, dtype=None: ops.ones_like(x, dtype),
    "zeros": lambda shape, dtype="float32": ops.zeros(shape, dtype),
    "ones": lambda shape, dtype="float32": ops.ones(shape, dtype),
    "one_hot": lambda x, depth, axis=-1, dtype="float32": ops.one_hot(x, depth, axis, dtype),
    "shape": ops.shape,
    "reshape": lambda x, shape: ops.reshape(tensor(x), tuple(shape)),
    "broadcast_to": lambda x, shape: ops.broadcast_to(tensor(x), tuple(shape)),
    "transpose": lambda x, perm=None, conjugate=False: ops.transpose(x, perm),
    "expand_dims": lambda x, axis: ops.expand_dims(tensor(x), _axes(axis)),
    "squeeze": lambda x, axis=None: ops.squeeze(x, None if axis in ([], ()) else _axes(axis)),
    "concat": lambda xs, axis: ops.concatenate(_alike(*xs), axis),
    "stack": lambda xs, axis=0: ops.stack(_alike(*xs), axis),
    "unstack": lambda x, num=None, axis=0: list(ops.unstack(x, num, axis)),
    "tile": lambda x, multiples: ops.tile(tensor(x), multiples),
    "repeat": lambda x, repeats, axis=None: ops.repeat(tensor(x), repeats, axis),
    "reverse": lambda x, axis: ops.flip(x, _axes(axis)),
    "roll": lambda x, shift, axis: ops.roll(x, shift, _axes(axis)),
    "split": _split,
    "getitem": _getitem,
    "strided_slice": _strided_slice,
    "slice": _slice,
    "gather": _gather,
    "pad": _pad,
    "image.resize": _resize,
    "depth_to_space": _depth_to_space,
    "space_to_depth": _space_to_depth,
}


def _sizes(x: Any) -> Any:
    return np.asarray(x, object)


def _on_sizes(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: function(_sizes(x), _sizes(y))


ON_SIZES: dict[str, Callable[..., Any]] = {
    "shape": lambda x, out_type=None: list(ops.shape(x if ops.is_tensor(x) else tensor(x))),
    "getitem": lambda x, **keywords: _getitem(_sizes(x), **keywords),
    "strided_slice": lambda x, *rest, **keywords: _strided_slice(_sizes(x), *rest, **keywords),
    "stack": lambda xs, axis=0: np.stack(list(map(_sizes, xs)), axis),
    "concat": lambda xs, axis: np.concatenate(list(map(_sizes, xs)), axis),
    "reduce_prod": lambda x, axis=None, keepdims=False: np.prod(
        _sizes(x), _axes(axis), keepdims=keepdims
    ),
    "add": _on_sizes(operator.add),
    "subtract": _on_sizes(operator.sub),
    "multiply": _on_sizes(operator.mul),
    "floordiv": _on_sizes(operator.floordiv),
}
"""The same functions on numbers, on symbols, and on lists of those."""
FUNCTIONS["compat.v1.floor_div"] = FUNCTIONS["floordiv"]
ON_SIZES["compat.v1.floor_div"] = ON_SIZES["floordiv"]
