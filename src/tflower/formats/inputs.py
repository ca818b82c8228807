"""Reads the shapes and values that users give for inputs."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tflower.formats.files import UNNAMED
from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.diagnostics import error, listed, require_names
from tflower.ir.dims import ANY, Dim, Shape, Symbol
from tflower.ir.types import Array, ScalarType, TensorType

ShapeLike: TypeAlias = str | Sequence[int | str | None]
_UNKNOWN_SIZES = (None, "?", "None", "-1", -1)


def parse_shape(name: str, given: ShapeLike, symbols: dict[str, Symbol]) -> Shape:
    """`symbols` holds the sizes that have names, across all the inputs."""
    sizes = _split_shape(name, given) if isinstance(given, str) else given

    def dim(size: Any) -> Dim:
        if size in _UNKNOWN_SIZES:
            return ANY
        if re.fullmatch(r"\d{1,10}", str(size), re.ASCII) and int(size) < 2**31:
            return int(size)
        if isinstance(size, str) and size.isidentifier():
            return symbols.setdefault(size, Symbol())
        hint = "write it like 1x224x224x3, ?x80, batch,time,80 or scalar"
        raise error("bad-usage", f"'{given}' is not a shape for input '{name}'", hint=hint)

    return tuple(map(dim, sizes))


def _split_shape(name: str, given: str) -> list[str]:
    text = given.strip().strip("[]()").removesuffix(",")
    if text in ("scalar", ""):
        return []
    sizes = [size.strip() for size in re.split("," if "," in given else "[xX]", text)]
    names = [size if size.isidentifier() and size != "None" else "" for size in sizes]
    if "," not in given and any(a and b and len(a + b) > 2 for a, b in itertools.pairwise(names)):
        message = f"in the shape '{given}' for input '{name}', an x may be part of a name"
        hint = "put a comma after each name, as in batch,time,80 or max_length,"
        raise error("bad-usage", message, hint=hint)
    return sizes


def shape_text(shape: Shape | None) -> str:
    return "unknown" if shape is None else "x".join(map(str, shape)) or "scalar"


def as_constant(name: str, given: Any, type: TensorType) -> Array:
    """Text is read as a number, a boolean or a JSON list, unless the input takes strings."""
    if isinstance(given, str) and type.dtype is not types.string:
        try:
            given = (
                json.loads(given.lower()) if given.lower().strip()[:1] in "[tf" else _number(given)
            )
        except ValueError:
            hint = "write a number, true, false, or a list such as [1, 2]"
            raise error(
                "bad-usage", f"'{given}' is not a value for input '{name}'", hint=hint
            ) from None
    array = _converted(name, given, type.dtype)
    if not array.ndim and type.is_static:
        array = np.broadcast_to(array, type.shape)  # type: ignore[arg-type]
    return as_feed(name, array, type)


def _number(text: str) -> float:
    return int(text) if re.fullmatch(r"\s*[-+]?\d+\s*", text) else float(text)


def as_feed(name: str, given: Any, type: TensorType) -> Array:
    array = _converted(name, given, type.dtype)
    if not type.admits(array.shape):
        found, wanted = shape_text(array.shape), shape_text(type.shape)
        raise error("bad-input", f"input '{name}' has shape {found}, but must have {wanted}")
    return array


def _converted(name: str, given: Any, dtype: ScalarType) -> Array:
    """Floats may round. Nothing else may lose information."""
    try:
        array = np.asarray(given, object if dtype is types.string else None)
    except ValueError:
        raise error("bad-input", f"input '{name}' is not a rectangular array") from None
    if len(fields := array.dtype.names or ()) == 1:  # TensorFlow's quantized integers
        array = array[fields[0]]
    if dtype is types.string:
        if all(isinstance(item, bytes | str) for item in array.flat):
            items = [item.encode() if isinstance(item, str) else bytes(item) for item in array.flat]
            return np.array(items, object).reshape(array.shape)
    elif np.can_cast(array.dtype, np.complex128 if dtype.is_complex else np.float64, "same_kind"):
        with np.errstate(all="ignore"):
            converted = array.astype(dtype.numpy, copy=False)
        if dtype.is_float or dtype.is_complex or np.array_equal(converted, array):
            return converted
    raise error(
        "bad-input",
        f"input '{name}' takes {dtype.user_name}, "
        f"which cannot hold the {np.asarray(given).dtype} values given",
    )


def as_feeds(given: Mapping[str, Any], inputs: Mapping[str, Value]) -> dict[str, Array]:
    if UNNAMED in given and UNNAMED not in inputs:
        if len(inputs) != 1:
            message = f"an .npy file holds one array, but the inputs are {listed(inputs)}"
            raise error("bad-input", message, hint="use numpy.savez(path, name=array, ...)")
        given = dict.fromkeys(inputs, given[UNNAMED])
    require_names(given, inputs, "input")
    if missing := [name for name in inputs if name not in given]:
        raise error(
            "missing-input",
            f"no value is given for the input{'s' * (len(missing) > 1)} {listed(missing)}",
        )
    return {name: as_feed(name, given[name], value.tensor_type) for name, value in inputs.items()}
