"""Types. `str()` of each is its MLIR text."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tflower.ir.dims import ANY, Dim, Shape, Symbol, better_known, may_equal
from tflower.ir.literals import format_float

Array: TypeAlias = NDArray[Any]

_NUMPY_NAMES = {
    "i1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    "!tf_type.string": "object",
}
# Stored as another type is, so a NumPy dtype never maps back to one of these.
_STORED_AS = {
    "index": "int64",
    **{f"si{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"!tf_type.{name}": name[1:] for name in ("qint8", "quint8", "qint16", "quint16", "qint32")},
}
_ML_DTYPES_NAMES = {
    "bf16": "bfloat16",
    "f8E5M2": "float8_e5m2",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f4E2M1FN": "float4_e2m1fn",
    **{f"{sign}i{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4)},
}


class Type:
    __slots__ = ()
    is_anonymous = False
    """Whether it has an unknown size with no identity."""

    @property
    def erased(self) -> Type:
        """The type as MLIR sees it, without the identities of unknown dimensions."""
        return self

    def __repr__(self) -> str:
        return str(self)


class ScalarType(Type):
    """A type that its name says all about, such as `f32` or `!tf_executor.control`. Interned."""

    _interned: ClassVar[dict[str, ScalarType]] = {}
    name: str

    def __new__(cls, name: str) -> ScalarType:
        if name not in cls._interned:
            cls._interned[name] = super().__new__(cls)
            cls._interned[name].name = name
        return cls._interned[name]

    def __str__(self) -> str:
        return self.name

    @functools.cached_property
    def is_float(self) -> bool:
        return self.name.startswith(("f", "bf"))

    @functools.cached_property
    def is_integer(self) -> bool:
        return self.name.startswith(("i", "ui", "si")) and self.name != "i1"

    @property
    def is_complex(self) -> bool:
        return self.name.startswith("complex")

    @property
    def real(self) -> ScalarType:
        """That of each part of a complex number. Any other type is its own."""
        return ScalarType(self.name[len("complex<") : -1]) if self.is_complex else self

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """How arrays store it: strings and handles are objects."""
        if self.name in _ML_DTYPES_NAMES:
            import ml_dtypes

            scalar: type[np.generic] = getattr(ml_dtypes, _ML_DTYPES_NAMES[self.name])
            return np.dtype(scalar)
        return np.dtype(_NUMPY_NAMES.get(self.name) or _STORED_AS.get(self.name, "object"))

    @property
    def user_name(self) -> str:
        """The name that users of NumPy and TensorFlow know it by."""
        known = self.name.startswith("!")
        return self.name.rpartition(".")[2] if known else self.numpy.name

    @staticmethod
    def of(dtype: DTypeLike) -> ScalarType:
        return _scalar_type_of(np.dtype(dtype))


@functools.cache
def _scalar_type_of(dtype: np.dtype[Any]) -> ScalarType:
    names = {numpy: name for name, numpy in (_NUMPY_NAMES | _ML_DTYPES_NAMES).items()}
    return ScalarType(names["object" if dtype.kind in "SU" else dtype.name])


i1, i8, i16, i32, i64, ui8, ui16, ui32, ui64 = map(
    ScalarType, ("i1", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64")
)
f16, bf16, f32, f64 = map(ScalarType, ("f16", "bf16", "f32", "f64"))
complex64, complex128 = ScalarType("complex<f32>"), ScalarType("complex<f64>")
index, none = ScalarType("index"), ScalarType("none")
string = ScalarType("!tf_type.string")
resource, variant = ScalarType("!tf_type.resource"), ScalarType("!tf_type.variant")


@dataclass(frozen=True, slots=True, repr=False)
class HandleType(Type):
    """A resource or a variant, with the types of the tensors that it holds."""

    kind: ScalarType
    subtypes: tuple[TensorType, ...]

    def __str__(self) -> str:
        return f"{self.kind}<{', '.join(map(str, self.subtypes))}>"


@dataclass(frozen=True, slots=True, repr=False)
class QuantizedType(Type):
    """real = (stored - zero point) * scale, for the whole tensor or for each slice along `axis`."""

    signed: bool
    bits: int
    expressed: ScalarType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None
    narrowed: tuple[int, int] | None = None

    @property
    def storage(self) -> ScalarType:
        return ScalarType(f"{'i' if self.signed else 'ui'}{self.bits}")

    def __str__(self) -> str:
        narrowed = "<{}:{}>".format(*self.narrowed) if self.narrowed else ""
        head = f"!quant.uniform<{'i' if self.signed else 'u'}{self.bits}{narrowed}:{self.expressed}"
        pairs = ",".join(
            format_float(np.float64(scale)) + (f":{zero}" if zero else "")
            for scale, zero in zip(self.scales, self.zero_points, strict=True)
        )
        return f"{head}, {pairs}>" if self.axis is None else f"{head}:{self.axis}, {{{pairs}}}>"


@dataclass(frozen=True, slots=True, repr=False)
class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __str__(self) -> str:
        results = ", ".join(map(str, self.results))
        if len(self.results) != 1 or isinstance(self.results[0], FunctionType):
            results = f"({results})"
        return f"({', '.join(map(str, self.inputs))}) -> {results}"


class TensorType(Type):
    """`shape` is None when even the rank is unknown. Types with no symbols are interned."""

    __slots__ = ("_text", "dtype", "element", "is_anonymous", "is_static", "shape")
    _interned: ClassVar[dict[tuple[Shape | None, Type], TensorType]] = {}
    shape: Shape | None
    element: Type
    dtype: ScalarType
    """The element type, less a handle's subtypes or a quantized type's parameters."""
    is_static: bool
    _text: str | None

    def __new__(cls, shape: Iterable[Dim] | None, element: Type) -> TensorType:
        dims = None if shape is None else tuple(shape)
        if (found := cls._interned.get((dims, element))) is not None:
            return found
        self = super().__new__(cls)
        if dims is not None:
            dims = tuple(dim if isinstance(dim, Symbol) else int(dim) for dim in dims)
        symbols = [dim for dim in dims or () if isinstance(dim, Symbol)]
        self.shape, self.element, self.dtype, self._text = dims, element, _plain(element), None
        self.is_static = dims is not None and not symbols
        self.is_anonymous = ANY in symbols
        if all(symbol is ANY for symbol in symbols):
            cls._interned[dims, element] = self
        return self

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, TensorType)
            and self.shape == other.shape
            and self.element == other.element
        )

    def __hash__(self) -> int:
        return hash((self.shape, self.element))

    def __str__(self) -> str:
        if self._text is None:
            dims = "*x" if self.shape is None else "".join(f"{dim}x" for dim in self.shape)
            self._text = f"tensor<{dims}{self.element}>"
        return self._text

    @property
    def erased(self) -> TensorType:
        if self.is_static or self.shape is None:
            return self
        return self.with_shape(dim if isinstance(dim, int) else ANY for dim in self.shape)

    def with_identities(self) -> TensorType:
        if self.shape is None or not self.is_anonymous:
            return self
        return self.with_shape(Symbol() if dim is ANY else dim for dim in self.shape)

    def with_shape(self, shape: Iterable[Dim] | None) -> TensorType:
        return TensorType(shape, self.element)

    def admits(self, shape: Shape | None) -> bool:
        """Whether one tensor could have both this type's shape and `shape`."""
        if self.shape is None or shape is None:
            return True
        return len(shape) == len(self.shape) and all(map(may_equal, self.shape, shape))

    def refined(self, other: TensorType) -> TensorType:
        """All that two compatible types say of one tensor; `other` wins ties."""
        if other is self or (self.shape is None and self.element is other.element):
            return other
        element = other.element if isinstance(other.element, HandleType) else self.element
        if self.shape is None or other.shape is None:
            return TensorType(other.shape if self.shape is None else self.shape, element)
        return TensorType(map(better_known, other.shape, self.shape), element)


def _plain(element: Type) -> ScalarType:
    if isinstance(element, HandleType):
        return element.kind
    if isinstance(element, QuantizedType):
        return element.storage
    if not isinstance(element, ScalarType):
        raise ValueError(f"a tensor cannot hold {element}")
    return element


def handle_type(kind: ScalarType, held: TensorType) -> TensorType:
    return TensorType((), HandleType(kind, (held.erased,)))


def held_type(handle: Type) -> TensorType | None:
    """The type of the one tensor that a resource or variant holds, if known."""
    element = handle.element if isinstance(handle, TensorType) else handle
    known = isinstance(element, HandleType) and len(element.subtypes) == 1
    return element.subtypes[0] if known and isinstance(element, HandleType) else None
