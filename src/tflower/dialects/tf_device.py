"""The tf_device dialect: computations bound to devices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tflower.dialects import tf_device_checks as checks
from tflower.dialects.syntax import RETURN_LIKE, ensure_terminator, parse_call, print_call
from tflower.dialects.tf_device_checks import DEVICE_RETURN, LAUNCH, SEGMENTS, replica_inputs
from tflower.ir import types
from tflower.ir.attributes import DenseArray, SymbolRef, TypedInt
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.literals import quote
from tflower.ir.locations import Location
from tflower.ir.op_errors import required
from tflower.ir.types import Type

if TYPE_CHECKING:
    from tflower.ir.text.parser import OpState, Parser, Use
    from tflower.ir.text.printer import Printer

__all__ = ["DEVICE_RETURN", "LAUNCH", "replica_inputs"]

CLUSTER, CLUSTER_FUNC = "tf_device.cluster", "tf_device.cluster_func"
LAUNCH_FUNC = "tf_device.launch_func"
REPLICATE, PARALLEL_EXECUTE = "tf_device.replicate", "tf_device.parallel_execute"
_MOST_REPLICAS = 1 << 16


def new_replicate(
    count: int,
    replicated: Sequence[Sequence[Value]],
    packed: Sequence[Value],
    body: Block,
    location: Location,
) -> Op:
    """`body` takes the replicated inputs, then the packed ones, and already has its terminator."""
    operands = [*(value for group in replicated for value in group), *packed]
    results = [value.type.erased for value in body.terminator.operands for _ in range(count)]
    segments = DenseArray(types.i32, (len(operands) - len(packed), len(packed)))
    attrs = {"n": TypedInt(count, types.i32), SEGMENTS: segments}
    return Op(REPLICATE, operands, results, attrs, [Region(body)], location)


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
    count = state.attrs.get("n", 0)
    if not isinstance(count, int) or count < 2:
        raise parser.custom_error(state, f"expects 'n' to be at least 2, got {count}")
    if count > _MOST_REPLICAS:
        raise parser.custom_error(state, f"expects 'n' to be at most {_MOST_REPLICAS}, got {count}")
    for index, (values, _) in enumerate(replicated):
        if len(values) != count:
            message = f"expects number of operands for replicated input {index} to be 'n' ({count})"
            raise parser.custom_error(state, f"{message}, got {len(values)}")
    state.operands = [value for values, _ in replicated + packed for value in values]
    state.attrs.setdefault(SEGMENTS, DenseArray(types.i32, (len(replicated) * count, len(packed))))
    state.regions = [parser.region(state, [argument for _, argument in replicated + packed])]
    terminator = ensure_terminator(parser, state, state.regions[0], DEVICE_RETURN)
    if len(state.regions[0].blocks) != 1:
        raise parser.custom_error(state, "expects a single block region")
    if terminator.name != DEVICE_RETURN:
        raise parser.custom_error(state, "expects a tf_device.return terminator")
    state.types = [value.type.erased for value in terminator.operands for _ in range(count)]


def _print_replicate(printer: Printer, op: Op) -> None:
    bindings = []
    for group, argument in zip(replica_inputs(op), op.body.arguments, strict=True):
        given = f"[{printer.values(group)}]" if len(group) > 1 else printer.values(group)
        bindings.append(f"{given} as {printer.value(argument)}: {argument.type}")
    text = f"({', '.join(bindings)})" if bindings else ""
    printer.write(f"{text}{printer.attributes(op, [SEGMENTS])} ")
    printer.region(op.regions[0], arguments=False)


def _parse_remote_run(parser: Parser, state: OpState) -> None:
    """`"host" @callee(%a) {attributes} : (type) -> type`"""
    state.attrs["host"] = parser.string()
    parse_call(parser, state)


def _print_remote_run(printer: Printer, op: Op) -> None:
    printer.write(f" {quote(op.attrs['host'])}")
    print_call(printer, op, ["host"])


def _transfer(host: str, *, sends: bool) -> OpInfo:
    """`%value "key" "host" {attributes} : type`, with no value for a receive."""

    def parse(parser: Parser, state: OpState) -> None:
        uses = [parser.use()] if sends else []
        state.attrs = {"key": parser.string(), host: parser.string()} | parser.optional_dictionary()
        parser.expect(":")
        if sends:
            state.operands = parser.resolve(uses, [parser.type()])
        else:
            state.types = [parser.type()]

    def print_(printer: Printer, op: Op) -> None:
        words = [*map(printer.value, op.operands), quote(op.attrs["key"]), quote(op.attrs[host])]
        type = printer.types(op.operands + op.results)
        printer.write(f" {' '.join(words)}{printer.attributes(op, ['key', host])} : {type}")

    def verify(op: Op) -> Iterator[str]:
        yield from required(op, key=str, **{host: str})
        if (len(op.operands), len(op.results)) != (sends, not sends):
            yield f"requires one {'operand and no result' if sends else 'result and no operand'}"

    return OpInfo(inherent=["key", host], parse=parse, print=print_, verify=verify)


_OPS = {
    "return": RETURN_LIKE,
    "cluster": OpInfo(transparent=True, inherent=["policy"], verify=checks.wrapper),
    "launch": OpInfo(transparent=True, inherent=["device"], verify=checks.wrapper),
    "cluster_func": OpInfo(callee="func", inherent=["func"], verify=checks.cluster_func),
    "launch_func": OpInfo(
        callee="func",
        inherent=["device", "func"],
        verify=lambda op: required(op, device=str, func=SymbolRef),
    ),
    "parallel_execute": OpInfo(verify=checks.parallel_execute),
    "replicate": OpInfo(
        inherent=["devices", "n", SEGMENTS],
        parse=_parse_replicate,
        print=_print_replicate,
        verify=checks.replicate,
    ),
    "remote_run": OpInfo(
        callee="callee",
        inherent=["callee", "host"],
        parse=_parse_remote_run,
        print=_print_remote_run,
        verify=lambda op: required(op, host=str, callee=SymbolRef),
    ),
    "send": _transfer("dst_host", sends=True),
    "receive": _transfer("src_host", sends=False),
}

register(Dialect("tf_device", _OPS.get))
