"""The tf_device dialect: computations bound to devices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tflower.dialects.syntax import RETURN_LIKE, ensure_terminator
from tflower.ir import types
from tflower.ir.attributes import DenseArray, SymbolRef, TypedInt
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.locations import Location
from tflower.ir.symbols import FUNCTION, MODULE
from tflower.ir.text.attribute_printer import format_attribute
from tflower.ir.text.literals import quote
from tflower.ir.text.parser import OpState, Parser, Use
from tflower.ir.text.printer import Printer
from tflower.ir.types import TensorType, Type

CLUSTER, CLUSTER_FUNC = "tf_device.cluster", "tf_device.cluster_func"
LAUNCH, LAUNCH_FUNC = "tf_device.launch", "tf_device.launch_func"
REPLICATE, PARALLEL_EXECUTE = "tf_device.replicate", "tf_device.parallel_execute"
DEVICE_RETURN = "tf_device.return"
_SEGMENTS = "operandSegmentSizes"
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
    attrs = {"n": TypedInt(count, types.i32), _SEGMENTS: segments}
    return Op(REPLICATE, operands, results, attrs, [Region(body)], location)


def replica_inputs(replicate: Op) -> list[list[Value]]:
    """For each block argument, its operand in each replica, or the one that they all share."""
    count, split = replicate.attrs["n"], replicate.attrs[_SEGMENTS].values[0]
    groups = [replicate.operands[start : start + count] for start in range(0, split, count)]
    return groups + [[value] for value in replicate.operands[split:]]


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
    state.attrs.setdefault(_SEGMENTS, DenseArray(types.i32, (len(replicated) * count, len(packed))))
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
    printer.write(f"{text}{printer.attributes(op, [_SEGMENTS])} ")
    printer.region(op.regions[0], arguments=False)


def _required(op: Op, **kinds: type) -> Iterator[str]:
    for name, kind in kinds.items():
        if not isinstance(op.attrs.get(name), kind):
            yield f"requires attribute '{name}'"


def _single_blocks(op: Op, name: str) -> Iterator[str]:
    for index, region in enumerate(op.regions):
        if len(region.blocks) != 1:
            yield f"region #{index} ('{name}') failed to verify constraint: region with 1 blocks"
        elif (last := region.blocks[0].last) is None:
            yield "expects a non-empty block"
        elif last.name != DEVICE_RETURN:
            yield f"expects regions to end with '{DEVICE_RETURN}', found '{last.name}'"


def _verify_body(op: Op) -> Iterator[str]:
    if len(op.regions) != 1:
        yield "requires one region"
    yield from _single_blocks(op, "body")


def _verify_wrapper(op: Op) -> Iterator[str]:
    if op.operands:
        yield "requires zero operands"
    if op.name == LAUNCH:
        yield from _required(op, device=str)
    yield from _verify_body(op)


def _are_compatible(a: Type, b: Type) -> bool:
    if isinstance(a, TensorType) and isinstance(b, TensorType):
        return a.element == b.element and a.admits(b.shape)
    return a == b


def _verify_replicate(op: Op) -> Iterator[str]:
    yield from _required(op, n=int, operandSegmentSizes=DenseArray)
    if (count := op.attrs["n"]) < 2:
        kind = "32-bit signless integer attribute whose minimum value is 2"
        yield f"attribute 'n' failed to satisfy constraint: {kind}"
    yield from _verify_body(op)
    yield from _verify_replica_devices(op.attrs.get("devices", {}), count)
    yield from _verify_replica_inputs(op, count)
    returned = op.body.terminator.operands
    if len(op.results) != count * len(returned):
        wanted = f"'n' * number of terminator operands ({count} * {len(returned)})"
        yield f"expects number of results ({len(op.results)}) to be equal to {wanted}"
    for result in op.results:
        if not _are_compatible(result.type, returned[index := result.index // count].type):
            yield f"incompatible types for result {result.index} and terminator operand {index}"


def _verify_replica_devices(devices: object, count: int) -> Iterator[str]:
    for names in devices.values() if isinstance(devices, dict) else [None]:
        if not isinstance(names, tuple):
            yield "expects 'devices' to be a map alias and device name list."
        elif not all(isinstance(name, str) for name in names):
            yield "expects 'devices' to be a consists of string list as values."
        elif len(names) != count:
            yield f"expects number of devices ({len(names)}) to be equal to 'n' ({count})"


def _verify_replica_inputs(op: Op, count: int) -> Iterator[str]:
    sizes, arguments = op.attrs[_SEGMENTS].values, op.body.arguments
    if len(sizes) != 2 or min(sizes) < 0 or sum(sizes) != len(op.operands):
        yield f"expects '{_SEGMENTS}' to split its {len(op.operands)} operands in two"
    inputs = f"number of replicated inputs ({sizes[0]})"
    if sizes[0] % count:
        yield f"expects {inputs} to be evenly divisible by 'n' ({count})"
    if len(arguments) != sizes[0] // count + sizes[1]:
        wanted = f"{inputs} / 'n' ({count}) + number of packed inputs ({sizes[1]})"
        yield f"expects number of block arguments ({len(arguments)}) to be equal to {wanted}"
    groups = zip(replica_inputs(op), arguments, strict=True)
    pairs = [(operand, argument) for group, argument in groups for operand in group]
    for index, (operand, argument) in enumerate(pairs):
        if not _are_compatible(operand.type, argument.type):
            both = f"('{operand.type}') and block argument {argument.index} ('{argument.type}')"
            yield f"expects operand {index} {both} to have compatible types"


def _verify_parallel_execute(op: Op) -> Iterator[str]:
    if not op.regions:
        yield "must have at least one region."
    yield from _single_blocks(op, "regions")
    returned = [value for region in op.regions for value in region.blocks[0].terminator.operands]
    if any(a.type.erased != b.type.erased for a, b in zip(returned, op.results, strict=False)):
        yield "output types must be a concatenated list of output types for each regions."
    if len(returned) != len(op.results):
        total = f"the total number of outputs from all regions ({len(returned)})"
        yield f"number of output types ({len(op.results)}) must match {total}."


def _verify_cluster_func(op: Op) -> Iterator[str]:
    yield from _required(op, func=SymbolRef)
    name, module = op.attrs["func"].name, op.parent
    while module is not None and module.name != MODULE:
        module = module.parent
    if module and not any(x.name == FUNCTION and x.attrs["sym_name"] == name for x in module.body):
        yield f"'func' attribute refers to an undefined function: {name}"


def _parse_remote_run(parser: Parser, state: OpState) -> None:
    """`"host" @callee(%a) {attributes} : (type) -> type`"""
    state.attrs = {"host": parser.string(), "callee": parser.symbol()}
    uses = parser.delimited("(", parser.use, ")")
    state.attrs |= parser.optional_dictionary()
    parser.expect(":")
    parser.functional_type(state, uses)


def _print_remote_run(printer: Printer, op: Op) -> None:
    call = f"{format_attribute(op.attrs['callee'])}({printer.values(op.operands)})"
    rest = f"{printer.attributes(op, ['host', 'callee'])} : {printer.function_type(op)}"
    printer.write(f" {quote(op.attrs['host'])} {call}{rest}")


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
        yield from _required(op, key=str, **{host: str})
        if (len(op.operands), len(op.results)) != (sends, not sends):
            yield f"requires one {'operand and no result' if sends else 'result and no operand'}"

    return OpInfo(inherent=["key", host], parse=parse, print=print_, verify=verify)


_OPS = {
    "return": RETURN_LIKE,
    "cluster": OpInfo(transparent=True, inherent=["policy"], verify=_verify_wrapper),
    "launch": OpInfo(transparent=True, inherent=["device"], verify=_verify_wrapper),
    "cluster_func": OpInfo(callee="func", inherent=["func"], verify=_verify_cluster_func),
    "launch_func": OpInfo(
        callee="func",
        inherent=["device", "func"],
        verify=lambda op: _required(op, device=str, func=SymbolRef),
    ),
    "parallel_execute": OpInfo(verify=_verify_parallel_execute),
    "replicate": OpInfo(
        inherent=["devices", "n", _SEGMENTS],
        parse=_parse_replicate,
        print=_print_replicate,
        verify=_verify_replicate,
    ),
    "remote_run": OpInfo(
        callee="callee",
        inherent=["callee", "host"],
        parse=_parse_remote_run,
        print=_print_remote_run,
        verify=lambda op: _required(op, host=str, callee=SymbolRef),
    ),
    "send": _transfer("dst_host", sends=True),
    "receive": _transfer("src_host", sends=False),
}

register(Dialect("tf_device", _OPS.get))
