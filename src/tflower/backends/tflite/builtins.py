"""TFLite's builtin ops: how each is stored, and what LiteRT's kernel for it accepts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

from tflower.formats.flatbuffer import enum_names, option_defaults
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import QuantizedType, ScalarType, TensorType, resource, string, variant
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.ops.quantized.codes import PLAIN_INTEGERS

TENSOR_TYPES = {
    ScalarType(name): stored
    for name, stored in {
        "f16": "FLOAT16", "f32": "FLOAT32", "f64": "FLOAT64", "bf16": "BFLOAT16", "i1": "BOOL",
        "i8": "INT8", "i16": "INT16", "i32": "INT32", "i64": "INT64", "ui8": "UINT8",
        "ui16": "UINT16", "ui32": "UINT32", "ui64": "UINT64", "complex<f32>": "COMPLEX64",
        "complex<f64>": "COMPLEX128", string.name: "STRING",
    }.items()
}  # fmt: skip


ANY_TYPE = " ".join(type.name.removeprefix("!tf_type.") for type in TENSOR_TYPES)

# A tensor of TensorFlow's own quantized types has its range beside it, so it is plain integers.
TENSOR_TYPES |= {quantized: TENSOR_TYPES[plain] for quantized, plain in PLAIN_INTEGERS.items()}

PACKED_BITS = {ScalarType("i4"): 4, ScalarType("ui4"): 4, ScalarType("i2"): 2}
"""Several of these share a byte, the first in its lowest bits."""
STORED_TYPES = TENSOR_TYPES | {
    ScalarType(name): stored
    for name, stored in {
        "i4": "INT4", "ui4": "UINT4", "i2": "INT2", "f8E4M3FN": "FLOAT8_E4M3FN",
        "f8E5M2": "FLOAT8_E5M2", resource.name: "RESOURCE", variant.name: "VARIANT",
    }.items()
}  # fmt: skip
"""Also what a file can hold, though most kernels take none of it."""


def quantization_of(x: Value) -> QuantizedType | None:
    element = x.type.element if isinstance(x.type, TensorType) else None
    return element if isinstance(element, QuantizedType) else None


def _plain(dtype: ScalarType) -> ScalarType:
    return PLAIN_INTEGERS.get(dtype, dtype)


Feature: TypeAlias = Callable[[Op], bool]


def _uses(op: Op, feature: Feature) -> bool:
    """A tensor of unknown rank shows no need for a later version."""
    try:
        return feature(op)
    except Unknown:
        return False


@dataclass(frozen=True)
class Builtin:
    code: str
    dtypes: Mapping[ScalarType, int]
    options: str
    most_axes: int
    data: int | None
    features: Mapping[int, Feature]
    element_wise: bool = False
    same_as: str = ""

    @property
    def table(self) -> str:
        return f"{self.options}Options" if self.options else ""

    def objection(self, operands: Sequence[Value], results: Sequence[TensorType]) -> str | None:
        """Why the kernel would reject these tensors, if it would."""
        if self.data is None:
            return None
        data = operands[self.data].tensor_type
        if isinstance(data.element, QuantizedType):
            if (self.code, bits := data.element.bits) not in _QUANTIZED_VERSIONS:
                return f"LiteRT's {self.code} does not take {bits}-bit quantized tensors"
        elif _plain(data.dtype) not in self.dtypes:
            return f"LiteRT's {self.code} does not take {data.dtype.user_name}"
        objection = None
        for type in (data, *results):
            if type.shape is None:
                return "the rank of its tensors is unknown"
            if len(type.shape) > self.most_axes:
                objection = f"LiteRT's {self.code} takes at most {self.most_axes} axes"
        return objection

    def version(self, op: Op) -> int:
        """The lowest that can run the op. A lower version runs on older runtimes."""
        lowest = 1 if self.data is None else self._version_for(op.operands[self.data].tensor_type)
        for version, feature in (*self.features.items(), *_LATER_FEATURES.get(self.code, ())):
            if version > lowest and _uses(op, feature):
                lowest = version
        return lowest

    def _version_for(self, data: TensorType) -> int:
        """For uint8 it is that of int8, which is never too low."""
        if isinstance(data.element, QuantizedType):
            return _QUANTIZED_VERSIONS.get((self.code, data.element.bits), 1)
        return self.dtypes.get(_plain(data.dtype), 1)


_UNLIKE_TABLES = {
    "L2_NORMALIZATION": "L2Norm",
    "L2_POOL_2D": "Pool2D",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
_QUANTIZED_VERSIONS: dict[tuple[str, int], int] = {}
_LATER_FEATURES: dict[str, list[tuple[int, Feature]]] = {}
BUILTINS: dict[str, Builtin] = {}
"""By tfl op name. Each file in `lower/` declares the builtins that it emits."""


def declare(
    name: str,
    dtypes: str = "",
    *,
    options: str = "",
    most_axes: int = 8,
    data: int = 0,
    code: str = "",
    features: Mapping[int, Feature] | None = None,
    element_wise: bool = False,
    same_as: str = "",
) -> None:
    """Adds the builtin `tfl.<name>`.

    Args:
        dtypes: What operand number `data` may hold when it is not quantized, each with the op
            version that added it if that is not 1: "f32 i32 i64:4". Empty if nothing is checked.
        options: The schema's table for its attributes, less the word Options.
        code: Its name in the schema, if that is not `name` in capitals.
        features: For each later op version, whether an op needs it.
        element_wise: Whether it is, in the sense of the tf ops in `ELEMENT_WISE`.
        same_as: A tf op that is this builtin on the same operands, with no attribute. Each is
            then lowered or raised to the other, and needs no rule.
    """
    assert f"tfl.{name}" not in BUILTINS, f"{name} is declared twice"
    pairs = (entry.partition(":") for entry in dtypes.split())
    versions = {
        string if type == "string" else ScalarType(type): int(since or 1)
        for type, _, since in pairs
    }
    checked = data if dtypes else None
    code, features = code or name.upper(), features or {}
    BUILTINS[f"tfl.{name}"] = Builtin(
        code, versions, options, most_axes, checked, features, element_wise, same_as
    )


MOST_DELEGATED_AXES = 6
"""XNNPACK claims some ops with more axes than this, and then fails on them."""
declare_element_wise = functools.partial(declare, element_wise=True, most_axes=MOST_DELEGATED_AXES)


STEPS = ("tfl.cast", "tfl.ceil", "tfl.floor", "tfl.floor_div", "tfl.floor_mod", "tfl.round")
"""An operand's last bit may change the result by a whole step."""


def is_element_wise(op: Op) -> bool:
    """For a tf op or a builtin."""
    return BUILTINS[op.name].element_wise if op.name in BUILTINS else op.name in ELEMENT_WISE


def builtin_named(name: str) -> Builtin | None:
    """Also for those in the schema that we never emit, and so know nothing more of."""
    return BUILTINS.get(name) or _undeclared(name)


@functools.cache
def _undeclared(name: str) -> Builtin | None:
    code = name.removeprefix("tfl.").upper()
    if not name.startswith("tfl.") or code not in enum_names("BuiltinOperator").values():
        return None
    tables = [*enum_names("BuiltinOptions").values(), *enum_names("BuiltinOptions2").values()]
    alike = {table.upper(): table for table in tables if table != "NONE" and option_defaults(table)}
    table = _UNLIKE_TABLES.get(code) or alike.get(f"{code.replace('_', '')}OPTIONS", "")
    return Builtin(code, {}, table.removesuffix("Options"), 8, None, {})


_STABLEHLO_KERNELS = """add and case composite gather maximum minimum multiply pad reduce_window
    rng_bit_generator scatter shift_left""".split()


def has_stablehlo_without_kernel(module: Op) -> bool:
    """The schema has many more StableHLO ops than LiteRT does. A custom call has no meaning."""
    names = {op.name.partition("tfl.stablehlo_")[2] for op in module.walk()}
    return "custom_call" not in names and not names <= {"", *_STABLEHLO_KERNELS}


def declare_quantized(builtins: str, bits: int = 8) -> None:
    """Lets builtins take quantized data, each from a version if that is not 1: "add:2"."""
    for name, _, since in (entry.partition(":") for entry in builtins.split()):
        _QUANTIZED_VERSIONS[name.upper(), bits] = int(since or 1)


def takes_quantized(code: str) -> bool:
    return (code, 8) in _QUANTIZED_VERSIONS


def declare_version(name: str, version: int, is_used: Feature) -> None:
    """A later version that a builtin, declared here or elsewhere, needs for one feature."""
    _LATER_FEATURES.setdefault(name.upper(), []).append((version, is_used))


def has_axes(count: int) -> Feature:
    return lambda op: op.operands[0].rank >= count


def sets(*attributes: str) -> Feature:
    return lambda op: any(op.attrs.get(name) for name in attributes)


class Scale(TypedDict, total=False):
    """Empty unless the tensor has a single scale."""

    scale: float
    zero_point: int


def describe_scale(value: Value) -> Scale:
    if (scheme := quantization_of(value)) is None or scheme.axis is not None:
        return {}
    return {"scale": scheme.scales[0], "zero_point": scheme.zero_points[0]}
