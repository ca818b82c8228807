"""The custom forms of StableHLO's ops, and the spelling of its attributes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tflower.dialects.syntax import parse_return
from tflower.ir import types
from tflower.ir.attributes import DenseArray, OpaqueAttr, TypedInt
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Region
from tflower.ir.text.attribute_printer import format_attribute
from tflower.ir.types import ScalarType, TensorType

if TYPE_CHECKING:
    from tflower.ir.text.parser import OpState, Parser, Use
    from tflower.ir.text.printer import Printer

_LAYOUTS = re.compile(r"\[[\w, ?]*\]\s*x\s*\[[\w, ?]*\]\s*->\s*\[[\w, ?]*\]", re.ASCII)
_FLOAT_FORMAT = re.compile(r"e(\d{1,3})m(\d{1,3})", re.ASCII)
_WINDOW = {
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}
_CONV = "#stablehlo.conv<"


def integers(values: Iterable[int]) -> DenseArray:
    return DenseArray(types.i64, tuple(map(int, values)))


def pairs(values: Iterable[Any]) -> Constant:
    """A window's padding."""
    return Constant.of(np.reshape(list(values), (-1, 2)), types.i64)


def enum(kind: str, name: str) -> OpaqueAttr:
    return OpaqueAttr(f"#stablehlo<{kind} {name}>")


def numbers(kind: str, **fields: int | Iterable[int]) -> OpaqueAttr:
    """The dimension numbers of a dot, a gather or a scatter."""
    given = {name: x if isinstance(x, int) else list(x) for name, x in fields.items()}
    text = ", ".join(f"{name} = {value}" for name, value in given.items() if value != [])
    return OpaqueAttr(f"#stablehlo.{kind}<{text}>")


def conv_numbers(
    images: Sequence[int], filters: Sequence[int], result: Sequence[int]
) -> OpaqueAttr:
    """Each lists its axes: batch and features (for filters, inputs and outputs), then space."""

    def layout(axes: Sequence[int], letters: str) -> str:
        labels = dict(zip(axes, [*letters, *map(str, range(len(axes) - 2))], strict=True))
        return f"[{', '.join(labels[axis] for axis in range(len(axes)))}]"

    return OpaqueAttr(
        f"{_CONV}{layout(images, 'bf')}x{layout(filters, 'io')}->{layout(result, 'bf')}>"
    )


def _operands(parser: Parser) -> list[Use]:
    """With the comma that may follow them."""
    uses = []
    while parser.peek("%"):
        uses.append(parser.use())
        if not parser.accept(","):
            break
    return uses


def _list(parser: Parser) -> list[int]:
    return parser.delimited("[", parser.integer, "]")


def _assigned(parser: Parser, keyword: str) -> None:
    parser.expect_keyword(keyword)
    parser.expect("=")


def _finish(parser: Parser, state: OpState, uses: Sequence[Use]) -> None:
    """`{attributes} :`, then a function type, or the one type that implies it."""
    state.attrs |= parser.optional_dictionary()
    parser.expect(":")
    if parser.peek("("):
        parser.functional_type(state, uses)
        return
    *leading, type = parser.separated(parser.type)  # A select states its condition's type first.
    state.types = [type]
    if state.name == "stablehlo.complex" and isinstance(type, TensorType) and type.dtype.is_complex:
        type = TensorType(type.shape, ScalarType.of(np.zeros((), type.dtype.numpy).real.dtype))
    state.operands = parser.resolve(uses, leading + [type] * (len(uses) - len(leading)))


def parse_plain(keywords: Mapping[str, str], parser: Parser, state: OpState) -> None:
    """`%a, %b, dim = 1, sizes = [1, 2] {attributes} : type`"""
    uses = _operands(parser)
    for keyword, name in keywords.items():
        _assigned(parser, keyword)
        state.attrs[name] = integers(_list(parser)) if parser.peek("[") else parser.integer()
        parser.accept(",")
    _finish(parser, state, uses)


def _bare(value: Any) -> str:
    """An attribute without its type."""
    if isinstance(value, DenseArray):
        return json.dumps(value.values)
    if isinstance(value, Constant):
        return json.dumps(value.array().tolist())
    return str(value)


def print_plain(keywords: Mapping[str, str], has_one_type: bool, printer: Printer, op: Op) -> None:
    items = [*map(printer.value, op.operands)]
    items += (f"{keyword} = {_bare(op.attrs[name])}" for keyword, name in keywords.items())
    is_short = has_one_type and all(x.type.erased == op.result.type.erased for x in op.operands)
    printer.write(f" {', '.join(items)}{printer.attributes(op, keywords.values())}")
    printer.write(f" : {op.result.type if is_short else printer.function_type(op)}")


def parse_constant(parser: Parser, state: OpState) -> None:
    if parser.peek("("):
        parser.generic_form(state)
        return
    state.attrs = parser.optional_dictionary()
    if not isinstance(value := parser.attribute(), Constant):
        raise parser.custom_error(state, "expects a tensor")
    state.attrs["value"], state.types = value, [value.type]


def print_constant(printer: Printer, op: Op) -> None:
    """A quantized constant's value has only the type in which it is stored."""
    if op.attrs["value"].type != op.result.type:
        printer.generic_op(op, with_name=False)
    else:
        printer.write(f"{printer.attributes(op, ['value'])} {format_attribute(op.attrs['value'])}")


def parse_compare(parser: Parser, state: OpState) -> None:
    """`LT, %a, %b, FLOAT : type`"""
    state.attrs["comparison_direction"] = enum("comparison_direction", parser.name())
    parser.expect(",")
    uses = _operands(parser)
    if not parser.peek(":", "{"):
        state.attrs["compare_type"] = enum("comparison_type", parser.name())
    _finish(parser, state, uses)


def parse_slice(parser: Parser, state: OpState) -> None:
    """`%a [0:2, 1:7:2] : type`"""

    def bounds() -> tuple[int, int, int]:
        start = parser.integer()
        parser.expect(":")
        return start, parser.integer(), parser.integer() if parser.accept(":") else 1

    uses, ranges = _operands(parser), parser.delimited("[", bounds, "]")
    for index, name in enumerate(("start_indices", "limit_indices", "strides")):
        state.attrs[name] = integers(part[index] for part in ranges)
    _finish(parser, state, uses)


def parse_dot(parser: Parser, state: OpState) -> None:
    """`%a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [...]`"""
    uses, fields = _operands(parser), {}
    for kind in ("batching", "contracting"):
        if parser.keyword(f"{kind}_dims"):
            parser.expect("=")
            fields[f"lhs_{kind}_dimensions"] = _list(parser)
            parser.expect("x")
            fields[f"rhs_{kind}_dimensions"] = _list(parser)
            parser.accept(",")
    if state.name == "stablehlo.dot_general":
        state.attrs["dot_dimension_numbers"] = numbers("dot", **fields)
    if parser.keyword("precision"):
        parser.expect("=")
        names = parser.delimited("[", parser.name, "]")
        state.attrs["precision_config"] = tuple(enum("precision", name) for name in names)
        parser.accept(",")
    if parser.keyword("algorithm"):
        parser.expect("=")
        state.attrs["algorithm"] = OpaqueAttr(f"#stablehlo.dot_algorithm{parser.angle_bracketed()}")
    _finish(parser, state, uses)


def parse_convolution(parser: Parser, state: OpState) -> None:
    """`(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2]} : type`"""

    def window_entry() -> None:
        if (keyword := parser.name()) not in _WINDOW:
            raise parser.custom_error(state, f"has no window field '{keyword}'")
        parser.expect("=")
        value: Any
        if keyword == "pad":
            value = pairs(parser.delimited("[", padding, "]"))
        elif keyword == "reverse":
            flags = parser.delimited("[", parser.attribute, "]")
            value = DenseArray(types.i1, tuple(map(bool, flags)))
        else:
            value = integers(_list(parser))
        state.attrs[_WINDOW[keyword]] = value

    def padding() -> list[int]:
        if len(pair := _list(parser)) != 2:
            raise parser.custom_error(state, "expects two paddings for each axis")
        return pair

    uses = parser.delimited("(", parser.use, ")")
    _assigned(parser, "dim_numbers")
    state.attrs["dimension_numbers"] = OpaqueAttr(
        f"{_CONV}{parser.require(_LAYOUTS, 'dimension numbers')[0]}>"
    )
    parser.expect(",")
    _assigned(parser, "window")
    parser.delimited("{", window_entry, "}")
    _finish(parser, state, uses)


def print_convolution(printer: Printer, op: Op) -> None:
    layouts = op.attrs["dimension_numbers"].text.removeprefix(_CONV).removesuffix(">")
    window = ", ".join(
        f"{keyword} = {_bare(op.attrs[name])}"
        for keyword, name in _WINDOW.items()
        if name in op.attrs
    )
    printer.write(f"({printer.values(op.operands)}) dim_numbers = {layouts}, window = {{{window}}}")
    printer.write(printer.attributes(op, ["dimension_numbers", *_WINDOW.values()]))
    printer.write(f" : {printer.function_type(op)}")


def parse_custom_call(parser: Parser, state: OpState) -> None:
    state.attrs["call_target_name"] = parser.symbol().name
    _finish(parser, state, parser.delimited("(", parser.use, ")"))


def parse_composite(parser: Parser, state: OpState) -> None:
    state.attrs["name"] = parser.string()
    _finish(parser, state, _operands(parser))


def parse_chlo(parser: Parser, state: OpState) -> None:
    """`%a, %b : type, type -> type`, or for top_k `(%a, k = 2) : type -> (type, type)`"""
    is_top_k = parser.accept("(")
    uses = _operands(parser)
    if is_top_k:
        _assigned(parser, "k")
        state.attrs["k"] = parser.integer()
        parser.expect(")")
    state.attrs |= parser.optional_dictionary()
    parser.expect(":")
    if parser.peek("("):
        parser.functional_type(state, uses)
        return
    state.operands = parser.resolve(uses, parser.separated(parser.type))
    parser.expect("->")
    state.types = parser.delimited("(", parser.type, ")") if parser.peek("(") else [parser.type()]


def parse_reduce_precision(parser: Parser, state: OpState) -> None:
    """`%a, format = e8m7 : type`"""
    uses = _operands(parser)
    _assigned(parser, "format")
    bits = parser.require(_FLOAT_FORMAT, "a format such as e8m7")
    state.attrs = {
        "exponent_bits": TypedInt(int(bits[1]), types.i32),
        "mantissa_bits": TypedInt(int(bits[2]), types.i32),
    }
    _finish(parser, state, uses)


def parse_fft(parser: Parser, state: OpState) -> None:
    """`%a, type = RFFT, length = [8] : type`"""
    uses = _operands(parser)
    _assigned(parser, "type")
    state.attrs["fft_type"] = enum("fft_type", parser.name())
    parser.expect(",")
    _assigned(parser, "length")
    state.attrs["fft_length"] = integers(_list(parser))
    _finish(parser, state, uses)


def parse_rng_bit_generator(parser: Parser, state: OpState) -> None:
    """`%state, algorithm = THREE_FRY : type`"""
    uses = _operands(parser)
    _assigned(parser, "algorithm")
    state.attrs["rng_algorithm"] = enum("rng_algorithm", parser.name())
    _finish(parser, state, uses)


def parse_barrier(parser: Parser, state: OpState) -> None:
    parse_return(parser, state)
    state.types = [value.type.erased for value in state.operands]


def parse_reduce(parser: Parser, state: OpState) -> None:
    """`(%x init: %zero) applies stablehlo.add across dimensions = [1] : type`, or with a region."""

    def input_and_start() -> tuple[Use, Use]:
        parser.expect("(")
        use = parser.use()
        parser.expect_keyword("init")
        parser.expect(":")
        start = parser.use()
        parser.expect(")")
        return use, start

    inputs, starts = zip(*parser.separated(input_and_start), strict=True)
    applied = parser.name() if parser.keyword("applies") else None
    parser.expect_keyword("across")
    _assigned(parser, "dimensions")
    state.attrs["dimensions"] = integers(_list(parser))
    _finish(parser, state, [*inputs, *starts])
    if applied:
        block = Block([scalar := state.operands[-1].type] * 2)
        combined = block.insert(Op(applied, block.arguments, [scalar]))
        block.insert(Op("stablehlo.return", combined.results))
        state.regions = [Region(block)]
    else:
        parser.expect_keyword("reducer")
        groups = [parser.delimited("(", parser.block_argument, ")") for _ in inputs]
        arguments = [item for side in (0, 1) for group in groups for item in group[side : side + 1]]
        state.regions = [parser.region(state, arguments)]


def parse_while(parser: Parser, state: OpState) -> None:
    """`(%i = %start) : type cond { ... } do { ... }`"""

    def binding() -> tuple[Use, Use]:
        name = parser.use()
        parser.expect("=")
        return name, parser.use()

    bindings = parser.delimited("(", binding, ")")
    state.types = parser.separated(parser.type) if parser.accept(":") else []
    state.operands = parser.resolve([start for _, start in bindings], state.types)
    if parser.keyword("attributes"):
        state.attrs = parser.dictionary()
    arguments = list(zip((name for name, _ in bindings), state.types, strict=True))
    for keyword in ("cond", "do"):
        parser.expect_keyword(keyword)
        state.regions.append(parser.region(state, arguments))
