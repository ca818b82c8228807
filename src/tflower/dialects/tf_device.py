"""The tf_device dialect: computations bound to devices."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.dialects.syntax import RETURN_LIKE, ensure_terminator
from tflower.ir import types
from tflower.ir.attributes import DenseArray
from tflower.ir.core import Op, Value
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.text.parser import OpState, Parser, Use
from tflower.ir.text.printer import Printer
from tflower.ir.types import Type

_SEGMENTS = "operandSegmentSizes"


def _parse_replicate(parser: Parser, state: OpState) -> None:
    """`([%a0, %a1] as %a: type, %packed as %b: type) {n = 2 : i32} { ... }`"""
    replicated: list[tuple[list[Value], tuple[Use, Type]]] = []
    packed: list[tuple[list[Value], tuple[Use, Type]]] = []

    def binding() -> None:
        group = replicated if parser.peek("[") else packed
        uses = parser.delimited("[", parser.use, "]") if group is replicated else [parser.use()]
        parser.expect_keyword("as")
        name, type = parser.argument()
        group.append((parser.resolve(uses, [type] * len(uses)), (name, type)))

    if parser.peek("("):
        parser.delimited("(", binding, ")")
    state.attrs = parser.dictionary()
    if not isinstance(count := state.attrs.get("n"), int) or not 0 < count <= len(parser.text):
        raise parser.custom_error(state, "expects a positive attribute 'n'")
    for index, (values, _) in enumerate(replicated):
        if len(values) != count:
            message = f"expects number of operands for replicated input {index} to be 'n' ({count})"
            raise parser.custom_error(state, f"{message}, got {len(values)}")
    state.operands = [value for values, _ in replicated + packed for value in values]
    state.attrs[_SEGMENTS] = DenseArray(types.i32, (len(replicated) * count, len(packed)))
    state.regions = [parser.region(state, [argument for _, argument in replicated + packed])]
    returned = ensure_terminator(parser, state, state.regions[0], "tf_device.return").operands
    state.types = [value.type.erased for value in returned for _ in range(count)]


def _print_replicate(printer: Printer, op: Op) -> None:
    count, replicated = op.attrs["n"], op.attrs[_SEGMENTS].values[0]
    groups = [
        f"[{printer.values(op.operands[i : i + count])}]" for i in range(0, replicated, count)
    ]
    groups += map(printer.value, op.operands[replicated:])
    bindings = zip(groups, op.body.arguments, strict=True)
    text = ", ".join(
        f"{group} as {printer.value(value)}: {value.type}" for group, value in bindings
    )
    printer.write(f"{f'({text})' if text else ''}{printer.attributes(op, [_SEGMENTS])} ")
    printer.region(op.regions[0], arguments=False)


def _verify_replicate(op: Op) -> Iterator[str]:
    count, segments = op.attrs.get("n"), op.attrs.get(_SEGMENTS)
    if not isinstance(count, int) or count < 1 or not isinstance(segments, DenseArray):
        yield f"requires the attributes 'n' and '{_SEGMENTS}'"
    elif len(op.regions) != 1 or len(op.regions[0].blocks) != 1:
        yield "region #0 ('body') failed to verify constraint: region with 1 blocks"
    elif (
        len(op.body.arguments)
        != len(op.operands) - segments.values[0] + segments.values[0] // count
    ):
        yield "expects one block argument for each replicated or packed input"


_OPS = {
    "return": RETURN_LIKE,
    "cluster": OpInfo(transparent=True, inherent=["policy"]),
    "launch": OpInfo(transparent=True, inherent=["device"]),
    "cluster_func": OpInfo(callee="func", inherent=["func"]),
    "launch_func": OpInfo(callee="func", inherent=["device", "func"]),
    "parallel_execute": OpInfo(),
    "replicate": OpInfo(
        inherent=["devices", "n", _SEGMENTS],
        parse=_parse_replicate,
        print=_print_replicate,
        verify=_verify_replicate,
    ),
}

register(Dialect("tf_device", _OPS.get))
