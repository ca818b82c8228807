"""Parses types, attributes and locations."""

from __future__ import annotations

import math
import re
from typing import Any, cast

import numpy as np

from tflower.ir import types
from tflower.ir.attributes import (
    UNIT,
    Attributes,
    DenseArray,
    FuncAttr,
    OpaqueAttr,
    ShapeAttr,
    SymbolRef,
    TypedFloat,
    TypedInt,
)
from tflower.ir.constants import Constant
from tflower.ir.definitions import find_dialect
from tflower.ir.dims import ANY, Shape
from tflower.ir.locations import UNKNOWN, CallSiteLoc, FileLoc, FusedLoc, Location, NameLoc
from tflower.ir.text.literals import to_bytes
from tflower.ir.text.scanner import NAME, Scanner
from tflower.ir.types import (
    Array,
    FunctionType,
    HandleType,
    QuantizedType,
    ScalarType,
    TensorType,
    Type,
)

_BUILTIN_SCALAR = re.compile(r"(?:[su]?i\d{1,4}|bf16|f(?:16|32|64)|f\dE\w+|index|none)\b", re.ASCII)
_DIMENSIONS = re.compile(r"(?:(?:\d{1,18}|\?|\*)\s*x\s*)*", re.ASCII)
_SHAPE = re.compile(r"<\s*(\*|(?:\d{1,18}|\?)(?:\s*x\s*(?:\d{1,18}|\?))*|)\s*>", re.ASCII)
_PLAIN_TENSOR = re.compile(r"tensor<[^<>\s]*>")
_NUMBER = re.compile(
    r"-?(?:0x[0-9A-Fa-f]+|\d{1,400}(?:\.\d*(?:[eE][-+]?\d+)?)?)|true|false", re.ASCII
)
_STORAGE = re.compile(r"([iu])(\d{1,2})", re.ASCII)


class AttributeParser(Scanner):
    def __init__(self, text: str, filename: str) -> None:
        super().__init__(text, filename)
        self.aliases: dict[str, Any] = {}
        self._tensor_types: dict[str, Type] = {}

    def type(self) -> Type:
        # Most of a module is the same few tensor types.
        if plain := _PLAIN_TENSOR.match(self.text, self.position):
            if plain[0] in self._tensor_types:
                self.advance(plain.end())
            else:
                self._tensor_types[plain[0]] = self._tensor_type()
            return self._tensor_types[plain[0]]
        if self.peek("tensor"):
            return self._tensor_type()
        if self.peek("("):
            return self.function_type()
        if self.peek("!"):
            return self._dialect_type()
        if self.keyword("complex"):
            return ScalarType(f"complex{self.angle_bracketed()}".replace(" ", ""))
        return ScalarType(self.require(_BUILTIN_SCALAR, "a type")[0])

    def function_type(self) -> FunctionType:
        inputs = self.delimited("(", self.type, ")")
        self.expect("->")
        results = self.delimited("(", self.type, ")") if self.peek("(") else [self.type()]
        return FunctionType(tuple(inputs), tuple(results))

    def _tensor_type(self) -> TensorType:
        self.expect_keyword("tensor")
        self.expect("<")
        start = self.position
        shape = _shape(self.require(_DIMENSIONS, "dimensions")[0].rstrip().removesuffix("x"))
        if shape is None and self.text[start : self.position].count("x") > 1:
            raise self.error("an unranked tensor has no other dimensions", start)
        element = self.type()
        if isinstance(element, TensorType | FunctionType):
            raise self.error("invalid tensor element type", start)
        self.expect(">")
        return TensorType(shape, element)

    def _scalar_type(self) -> ScalarType:
        start = self.position
        if not isinstance(type := self.type(), ScalarType):
            raise self.error("expected a scalar type", start)
        return type

    def _dialect_type(self) -> Type:
        start = self.position
        self.expect("!")
        name = "!" + self.require(NAME, "a type name")[0]
        if name in self.aliases:
            return cast(Type, self.aliases[name])
        if name in (types.resource.name, types.variant.name) and self.peek("<"):
            return HandleType(ScalarType(name), tuple(self.delimited("<", self._tensor_type, ">")))
        if name == "!quant.uniform":
            return self._quantized_type()
        prefix, dot, short = name[1:].partition(".")
        dialect = find_dialect(prefix)
        if dialect and dialect.types is not None and short not in dialect.types:
            raise self.error(f"unknown {prefix} type: {short}", start)
        if not dot and not self.peek("<"):
            raise self.error(f"undefined symbol alias id '{prefix}'", start)
        return ScalarType(name + (self.angle_bracketed() if self.peek("<") else ""))

    def _quantized_type(self) -> QuantizedType:
        self.expect("<")
        storage = self.require(_STORAGE, "a storage type")
        signed, bits, narrowed = storage[1] == "i", int(storage[2]), None
        if self.accept("<"):
            low = self.integer()
            self.expect(":")
            narrowed = (low, self.integer())
            self.expect(">")
            lowest = -(2**bits // 2) if signed else 0
            narrowed = None if narrowed == (lowest, lowest + 2**bits - 1) else narrowed
        self.expect(":")
        expressed = self._scalar_type()
        axis = self.integer() if self.accept(":") else None
        self.expect(",")

        def pair() -> tuple[float, int]:
            scale = float(self._convert(self.require(_NUMBER, "a scale"), types.f64))
            return scale, self.integer() if self.accept(":") else 0

        pairs = [pair()] if axis is None else self.delimited("{", pair, "}")
        self.expect(">")
        scales, zero_points = tuple(p[0] for p in pairs), tuple(p[1] for p in pairs)
        return QuantizedType(signed, bits, expressed, scales, zero_points, axis, narrowed)

    def attribute(self) -> Any:
        if self.peek('"'):
            return self.string()
        if number := self.match(_NUMBER):
            return self._number(number)
        if self.peek("["):
            return tuple(self.delimited("[", self.attribute, "]"))
        if self.peek("{"):
            return self.dictionary()
        if self.peek("@"):
            return self.symbol()
        if self.peek("#"):
            return self._dialect_attribute()
        if self.keyword("dense"):
            return self._dense()
        if self.keyword("array"):
            return self._dense_array()
        return UNIT if self.keyword("unit") else self.type()

    def dictionary(self) -> Attributes:
        attrs: Attributes = {}

        def entry() -> None:
            start, name = self.position, self.name()
            if name in attrs:
                raise self.error(f"duplicate key '{name}' in dictionary attribute", start)
            attrs[name] = self.attribute() if self.accept("=") else UNIT

        self.delimited("{", entry, "}")
        return attrs

    def optional_dictionary(self) -> Attributes:
        return self.dictionary() if self.peek("{") else {}

    def symbol(self) -> SymbolRef:
        self.expect("@")
        names = [self.name()]
        while self.accept("::@"):
            names.append(self.name())
        return SymbolRef(names[0], tuple(names[1:]))

    def _number(self, token: re.Match[str]) -> Any:
        if token[0] in ("true", "false"):
            return token[0] == "true"
        implied = types.f64 if "." in token[0] else types.i64
        type = self._scalar_type() if self.accept(":") else implied
        value = self._convert(token, type)
        if type.is_float:
            return float(value) if type is types.f32 else TypedFloat(float(value), type)
        return value if type in (types.i64, types.i1) else TypedInt(value, type)

    def _convert(self, token: re.Match[str], type: ScalarType) -> Any:
        text = {"true": "1", "false": "0"}.get(token[0], token[0])
        if type.numpy.hasobject or type.is_complex or ("." in text and not type.is_float):
            raise self.error(f"{token[0]} is not a valid {type}", token.start())
        if type.is_float and "x" not in text:
            with np.errstate(over="ignore"):
                return type.numpy.type(float(text))
        number, bits = int(text, 16 if "x" in text else 10), 8 * type.numpy.itemsize
        if not -(2 ** (bits - 1)) <= number < 2**bits:
            raise self.error(f"integer constant out of range for {type}", token.start())
        if type is types.i1:
            return bool(number)
        # Hex floats are bits, and signless integers may be written unsigned.
        value = np.frombuffer((number % 2**bits).to_bytes(bits // 8, "little"), type.numpy)[0]
        return value if type.is_float else int(value)

    def _dense_array(self) -> DenseArray:
        self.expect("<")
        type = self._scalar_type()
        tokens = (
            self.separated(lambda: self.require(_NUMBER, "a number")) if self.accept(":") else []
        )
        self.expect(">")
        return DenseArray(type, tuple(self._convert(token, type) for token in tokens))

    def _dense(self) -> Constant:
        start = self.position
        self.expect("<")
        leaves: list[Any] = []
        shape = None if self.peek(">") else self._literal(leaves)
        self.expect(">")
        self.expect(":")
        type = self.type()
        if not isinstance(type, TensorType) or not type.is_static:
            raise self.error("elements literal type must have static shape", start)
        wanted, dtype = cast(tuple[int, ...], type.shape), type.dtype
        try:
            if shape == () and isinstance(leaves[0], str) and not dtype.numpy.hasobject:
                array = _from_hex(leaves[0], dtype, wanted)
            else:
                array = np.array([self._leaf(leaf, dtype) for leaf in leaves], dtype.numpy)
                if shape and shape != wanted:
                    raise ValueError(f"the literal has shape {list(shape)}")
                array = array.reshape(() if shape == () else wanted)
            return Constant.of(np.broadcast_to(array, wanted), type.element)
        except ValueError as mismatch:
            raise self.error(f"the elements do not match {type}: {mismatch}", start) from None

    def _literal(self, leaves: list[Any]) -> tuple[int, ...]:
        """Collects the elements, whose type comes later, and returns the shape."""
        if self.peek("["):
            start, shapes = self.position, self.delimited("[", lambda: self._literal(leaves), "]")
            if len(set(shapes)) > 1:
                raise self.error("tensor literal is invalid; ranks are not consistent", start)
            return (len(shapes), *(shapes[0] if shapes else ()))
        if self.peek("("):
            leaves.append(self.delimited("(", lambda: self.require(_NUMBER, "a number"), ")"))
        else:
            leaves.append(self.string() if self.peek('"') else self.require(_NUMBER, "an element"))
        return ()

    def _leaf(self, leaf: Any, type: ScalarType) -> Any:
        if isinstance(leaf, re.Match):
            return self._convert(leaf, type)
        if isinstance(leaf, str) and type.numpy.hasobject:
            return to_bytes(leaf)
        if isinstance(leaf, list) and len(leaf) == 2 and type.is_complex:
            return complex(*(self._convert(part, ScalarType(type.name[8:-1])) for part in leaf))
        raise ValueError("an element is of another kind")

    def _dialect_attribute(self) -> Any:
        start = self.position
        self.expect("#")
        name = "#" + self.require(NAME, "an attribute name")[0]
        if name in self.aliases:
            return self.aliases[name]
        if name == "#tf_type.shape":
            return ShapeAttr(_shape(self.require(_SHAPE, "a shape")[1]))
        if name == "#tf_type.func":
            self.expect("<")
            symbol = SymbolRef(self.string()) if self.peek('"') else self.symbol()
            self.expect(",")
            attrs = self.dictionary()
            self.expect(">")
            return FuncAttr(symbol, attrs)
        if "." not in name and not self.peek("<"):
            raise self.error(f"undefined symbol alias id '{name[1:]}'", start)
        text = name + (self.angle_bracketed() if self.peek("<") else "")
        return OpaqueAttr(text, self.type() if self.accept(":") else None)

    def location(self) -> Location:
        """What stands inside `loc(...)`."""
        if self.keyword("unknown"):
            return UNKNOWN
        if self.peek("#"):
            start, found = self.position, self._dialect_attribute()
            if not isinstance(found, Location):
                raise self.error("expected a location", start)
            return found
        if self.keyword("callsite"):
            self.expect("(")
            callee = self.location()
            self.expect_keyword("at")
            caller = self.location()
            self.expect(")")
            return CallSiteLoc(callee, caller)
        if self.keyword("fused"):
            [metadata] = (
                self.delimited("<", self.attribute, ">")[:1] or [None] if self.peek("<") else [None]
            )
            return FusedLoc(tuple(self.delimited("[", self.location, "]")), metadata)
        name = self.string()
        if self.accept(":"):
            line = self.integer()
            return FileLoc(name, line, self.integer() if self.accept(":") else 0)
        return NameLoc(name, self.parenthesized_location() if self.peek("(") else None)

    def parenthesized_location(self) -> Location:
        self.expect("(")
        location = self.location()
        self.expect(")")
        return location


def _shape(text: str) -> Shape | None:
    sizes = [size.strip() for size in text.split("x")] if text else []
    return None if "*" in sizes else tuple(ANY if size == "?" else int(size) for size in sizes)


def _from_hex(text: str, dtype: ScalarType, shape: tuple[int, ...]) -> Array:
    if not text.startswith("0x"):
        raise ValueError("expected hex digits starting with 0x")
    data, size = bytes.fromhex(text[2:]), math.prod(shape)
    if dtype is types.i1 and len(data) == (size + 7) // 8:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), count=size, bitorder="little")
        return bits.astype(bool).reshape(shape)
    array = np.frombuffer(data, dtype.numpy)
    return array.reshape(() if array.size == 1 else shape)
