"""Parses types, attributes and locations."""

from __future__ import annotations

import functools
import re
from typing import Any, cast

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
from tflower.ir.diagnostics import Error
from tflower.ir.dims import ANY, Shape
from tflower.ir.literals import to_bytes
from tflower.ir.locations import UNKNOWN, CallSiteLoc, FileLoc, FusedLoc, Location, NameLoc
from tflower.ir.text.elements import NUMBER, Leaf, read_constant, read_numbers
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

RESOURCES = "{-#"
"""Opens the section of a file that holds the bytes of its `dense_resource`s."""
_BUILTIN_SCALAR = re.compile(r"(?:[su]?i\d{1,4}|bf16|f(?:16|32|64)|f\dE\w+|index|none)\b", re.ASCII)
_DIMENSIONS = re.compile(r"(?:(?:\d{1,18}|\?|\*)\s*x\s*)*", re.ASCII)
_SHAPE = re.compile(r"<\s*(\*|(?:\d{1,18}|\?)(?:\s*x\s*(?:\d{1,18}|\?))*|)\s*>", re.ASCII)
_PLAIN_TENSOR = re.compile(r"tensor<[^<>\s]*>")
_PLAIN_FUNCTION = re.compile(rf"\([^()\n]*\) -> (?:\([^()\n]*\)|{_PLAIN_TENSOR.pattern})")
_FLAT_DICTIONARY = re.compile(r"\{[^{}\n]{0,300}+\}")
_OTHER_CONTAINER = re.compile(r"(?:tuple|vector|memref)(?=<)")
_NUMBERS = re.compile(rf"\[((?:{NUMBER.pattern})(?:,\s*(?:{NUMBER.pattern}))*+)\]", re.ASCII)
_OF_VECTOR = re.compile(r":\s*vector<")
_BLOB = re.compile(r'([\w.$-]+)\s*:\s*"0x[0-9A-Fa-f]{8}([0-9A-Fa-f]*)"', re.ASCII)
_RANGE_END = re.compile(r"to\s*\d*:\d+", re.ASCII)
_STORAGE = re.compile(r"(s?i|ui?)(\d{1,2})", re.ASCII)


class AttributeParser(Scanner):
    def __init__(self, text: str, filename: str) -> None:
        super().__init__(text, filename)
        self.aliases: dict[str, Any] = {}

    def type(self) -> Type:
        if self.peek("tensor"):
            return self.remembering(_PLAIN_TENSOR, self._tensor_type)
        if self.peek("("):
            return self.function_type()
        if self.peek("!"):
            return self._dialect_type()
        if self.keyword("complex"):
            return ScalarType(f"complex{self.angle_bracketed()}".replace(" ", ""))
        if container := self.match(_OTHER_CONTAINER):
            return ScalarType(container[0] + self.angle_bracketed())
        return ScalarType(self.require(_BUILTIN_SCALAR, "a type")[0])

    def function_type(self) -> FunctionType:
        return self.remembering(_PLAIN_FUNCTION, self._function_type)

    def _function_type(self) -> FunctionType:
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
        self._refuse_old_name(name, start)
        prefix, dot, short = name[1:].partition(".")
        dialect = find_dialect(prefix)
        if dialect and dialect.types is not None and short not in dialect.types:
            raise self.error(f"unknown {prefix} type: {short}", start)
        if not dot and not self.peek("<"):
            raise self.error(f"undefined symbol alias id '{prefix}'", start)
        return ScalarType(name + (self.angle_bracketed() if self.peek("<") else ""))

    def _refuse_old_name(self, name: str, start: int) -> None:
        if name[1:].startswith("tf."):
            renamed = name.replace("tf.", "tf_type.", 1)
            raise self.error(f"{name} is from an old TensorFlow, and is now {renamed}", start)

    def _quantized_type(self) -> QuantizedType:
        self.expect("<")
        storage = self.require(_STORAGE, "a storage type")
        signed, bits, narrowed = storage[1][0] != "u", int(storage[2]), None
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
            start = self.position
            [scale] = self._numbers([self._number_text()], types.f64, start).tolist()
            return scale, self.integer() if self.accept(":") else 0

        pairs = [pair()] if axis is None else self.delimited("{", pair, "}")
        self.expect(">")
        scales, zero_points = tuple(p[0] for p in pairs), tuple(p[1] for p in pairs)
        return QuantizedType(signed, bits, expressed, scales, zero_points, axis, narrowed)

    def attribute(self) -> Any:
        if self.peek('"'):
            return self.string()
        if number := self.match(NUMBER):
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
        if self.keyword("dense_resource"):
            return self._dense_resource()
        if self.keyword("array"):
            return self._dense_array()
        if self.keyword("loc"):
            return self.parenthesized_location()
        return UNIT if self.keyword("unit") else self.type()

    def dictionary(self) -> Attributes:
        return dict(self.remembering(_FLAT_DICTIONARY, self._dictionary))

    def _dictionary(self) -> Attributes:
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
        [value] = self._numbers([token[0]], type, token.start()).tolist()
        if type.is_float:
            return value if type is types.f32 else TypedFloat(value, type)
        return value if type in (types.i64, types.i1) else TypedInt(value, type)

    def _number_text(self) -> str:
        return self.require(NUMBER, "a number")[0]

    def _numbers(self, texts: list[str], type: ScalarType, start: int) -> Array:
        try:
            return read_numbers(texts, type)
        except ValueError as fault:
            raise self.error(str(fault), start) from None

    def _dense_array(self) -> DenseArray:
        self.expect("<")
        type, start = self._scalar_type(), self.position
        texts = self.separated(self._number_text) if self.accept(":") else []
        self.expect(">")
        return DenseArray(type, tuple(self._numbers(texts, type, start).tolist()))

    def _dense(self) -> Constant | OpaqueAttr:
        start = self.position
        self.expect("<")
        leaves: list[Leaf] = []
        shape = None if self.peek(">") else self._literal(leaves)
        self.expect(">")
        if _OF_VECTOR.match(self.text, end := self.position):
            self.expect(":")
            return OpaqueAttr(f"dense{self.text[start:end].rstrip()}", self.type())
        return self._constant(leaves, shape, start)

    def _literal(self, leaves: list[Leaf]) -> tuple[int, ...]:
        """Collects the elements, whose type comes later, and returns the shape."""
        if row := self.match(_NUMBERS):
            leaves += (texts := row[1].replace(",", " ").split())
            return (len(texts),)
        if self.peek("["):
            start, shapes = self.position, self.delimited("[", lambda: self._literal(leaves), "]")
            if len(set(shapes)) > 1:
                raise self.error("tensor literal is invalid; ranks are not consistent", start)
            return (len(shapes), *(shapes[0] if shapes else ()))
        if self.peek("("):
            leaves.append(self.delimited("(", self._number_text, ")"))
        else:
            leaves.append(to_bytes(self.string()) if self.peek('"') else self._number_text())
        return ()

    def _constant(self, leaves: list[Leaf], shape: tuple[int, ...] | None, start: int) -> Constant:
        self.expect(":")
        type = self.type()
        if not isinstance(type, TensorType) or not type.is_static:
            raise self.error("elements literal type must have static shape", start)
        try:
            return read_constant(leaves, shape, type)
        except ValueError as mismatch:
            raise self.error(f"the elements do not match {type}: {mismatch}", start) from None

    def _dense_resource(self) -> Constant | OpaqueAttr:
        """Its bytes are at the end of the file, unless they were left out of a dump."""
        start = self.position
        name = self.angle_bracketed()
        if (digits := self._blobs.get(name[1:-1].strip())) is not None:
            return self._constant([f"0x{digits}".encode()], (), start)
        self.expect(":")
        return OpaqueAttr(f"dense_resource{name}", self.type())

    @functools.cached_property
    def _blobs(self) -> dict[str, str]:
        """Hex digits by name, less the four bytes that state an alignment."""
        return dict(_BLOB.findall(self.text.partition(RESOURCES)[2]))

    def _dialect_attribute(self) -> Any:
        start = self.position
        self.expect("#")
        name = "#" + self.require(NAME, "an attribute name")[0]
        if name in self.aliases:
            return self.aliases[name]
        if name == "#tf_type.shape":
            return ShapeAttr(_shape(self.require(_SHAPE, "a shape")[1]))
        if name == "#tf_type.func":
            return self._function_attribute()
        self._refuse_old_name(name, start)
        if "." not in name and not self.peek("<"):
            raise self.error(f"undefined symbol alias id '{name[1:]}'", start)
        text = name + (self.angle_bracketed() if self.peek("<") else "")
        return OpaqueAttr(text, self.type() if self.accept(":") else None)

    def _function_attribute(self) -> FuncAttr:
        def missing(what: str) -> Error:
            return self.error(f"expected {what} while parsing tf.func attribute")

        self.expect("<")
        if self.peek(">"):
            causes = self.error("expected attribute value"), missing("symbol")
            raise Error(*(item for cause in causes for item in cause.diagnostics))
        if self.accept('""'):
            symbol = SymbolRef("")
        elif self.peek("@"):
            symbol = self.symbol()
        else:
            raise missing("empty string or symbol" if self.peek('"') else "symbol")
        self.expect(",")
        if not self.peek("{"):
            raise missing("Dictionary attribute")
        attrs = self.dictionary()
        self.expect(">")
        return FuncAttr(symbol, attrs)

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
            metadata = None
            if self.accept("<"):
                metadata = self.attribute()
                self.expect(">")
            return FusedLoc(tuple(self.delimited("[", self.location, "]")), metadata)
        name = self.string()
        if self.accept(":"):
            line, column = self.integer(), self.integer() if self.accept(":") else 0
            self.match(_RANGE_END)
            return FileLoc(name, line, column)
        return NameLoc(name, self.parenthesized_location() if self.peek("(") else None)

    def parenthesized_location(self) -> Location:
        self.expect("(")
        location = self.location()
        self.expect(")")
        return location


def _shape(text: str) -> Shape | None:
    sizes = [size.strip() for size in text.split("x")] if text else []
    return None if "*" in sizes else tuple(ANY if size == "?" else int(size) for size in sizes)
