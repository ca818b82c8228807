"""`tf.lite`'s settings, and what they ask of `tflower.convert`. TensorFlow's own objects do too."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tflower.ir.diagnostics import error, suggestion


class Optimize(enum.Enum):
    DEFAULT = "DEFAULT"
    OPTIMIZE_FOR_SIZE = "OPTIMIZE_FOR_SIZE"
    OPTIMIZE_FOR_LATENCY = "OPTIMIZE_FOR_LATENCY"
    EXPERIMENTAL_SPARSITY = "EXPERIMENTAL_SPARSITY"


class OpsSet(enum.Enum):
    TFLITE_BUILTINS = "TFLITE_BUILTINS"
    SELECT_TF_OPS = "SELECT_TF_OPS"
    TFLITE_BUILTINS_INT8 = "TFLITE_BUILTINS_INT8"
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 = (
        "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"
    )


INT16_OPS = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8


@dataclass
class RepresentativeDataset:
    input_gen: Callable[[], Iterable[Any]]


@dataclass
class TargetSpec:
    supported_ops: Collection[Any] = field(default_factory=lambda: {OpsSet.TFLITE_BUILTINS})
    supported_types: Collection[Any] = field(default_factory=list)
    experimental_select_user_tf_ops: Collection[str] = field(default_factory=set)
    experimental_supported_backends: Collection[str] = field(default_factory=list)


def members(kind: type[enum.Enum], given: Iterable[Any] | None) -> set[Any]:
    names = [str(getattr(item, "value", item)) for item in given or ()]
    for name in (name for name in names if name not in kind.__members__):
        hint = suggestion(name, kind.__members__, "choices")
        raise error("bad-usage", f"tflower has no {kind.__name__} '{name}'", hint=hint)
    return set(map(kind, names))


def type_name(dtype: Any) -> str:
    """Of a type of TensorFlow's or NumPy's, or a name."""
    return str(dtype if isinstance(dtype, str) else getattr(dtype, "name", None) or np.dtype(dtype))


def quantization(
    optimizations: set[Optimize], ops: set[OpsSet], types: set[str], dataset: Any
) -> dict[str, Any]:
    """The mode, chosen as TensorFlow's converter chooses it."""
    wants_integers = bool(ops & {OpsSet.TFLITE_BUILTINS_INT8, INT16_OPS}) or types == {"int8"}
    for name in sorted(types - {"float32", "float16", "int8"}):
        raise error("bad-usage", f"supported_types cannot have {name}")
    if wants_integers and "float16" in types:
        raise error("bad-usage", "supported_types has float16, but supported_ops asks for integers")
    if not (optimizations - {Optimize.EXPERIMENTAL_SPARSITY} or wants_integers):
        return {}
    if "float16" in types:
        return {"quantize": "float16"}
    if dataset is None:
        if wants_integers:
            raise error("bad-usage", "integer ops need a representative_dataset")
        return {"quantize": "dynamic"}
    calibration = getattr(dataset, "input_gen", dataset)
    return {"quantize": "int16" if INT16_OPS in ops else "int8", "calibration": calibration}
