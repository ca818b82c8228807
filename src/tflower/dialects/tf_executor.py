"""The tf_executor dialect: a dataflow graph as TensorFlow runs it, with control edges."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tflower.dialects import tf_executor_checks as checks
from tflower.dialects.syntax import (
    ensure_terminator,
    named,
    parse_holder,
    print_holder,
    print_region,
    typed_operands,
    wrapped_op,
)
from tflower.dialects.tf_executor_checks import (
    CONTROL,
    FETCH,
    GRAPH,
    ISLAND,
    SINK,
    SOURCE,
    TOKEN,
    YIELD,
)
from tflower.dialects.tf_saved_model import HANDLE_OF
from tflower.ir import types
from tflower.ir.core import Block, Op, Region, Value, captured_values, erased_types, reachable
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.literals import quote
from tflower.ir.locations import UNKNOWN, Location
from tflower.ir.rewrite import enclose
from tflower.ir.types import TensorType, Type

if TYPE_CHECKING:
    from tflower.ir.text.parser import OpState, Parser, Use
    from tflower.ir.text.printer import Printer

__all__ = ["CONTROL", "FETCH", "GRAPH", "ISLAND", "SINK", "SOURCE", "TOKEN", "YIELD", "wrapped_op"]

ENTER, EXIT, LOOP_COND = "tf_executor.Enter", "tf_executor.Exit", "tf_executor.LoopCond"
SWITCH, SWITCH_N, MERGE = "tf_executor.Switch", "tf_executor._SwitchN", "tf_executor.Merge"
TRIGGER = "tf_executor.ControlTrigger"

_PREDICATE, _INDEX = TensorType((), types.i1), TensorType((), types.i32)
_DEFAULT_PARALLEL_ITERATIONS = 10


def data(values: Iterable[Value]) -> list[Value]:
    """All but the control edges."""
    return [value for value in values if value.type is not CONTROL]


def has_dataflow_control(graph: Op) -> bool:
    """Whether it uses TensorFlow 1's Switch, Merge, Enter and Exit."""
    return any(op.name not in (ISLAND, FETCH) for op in graph.body)


def inputs_of(node: Op) -> list[Value]:
    """Of one of a graph's ops: data and control, with those that an island's ops take."""
    return [*captured_values(node), *node.operands] if node.regions else node.operands


def feeders(op: Op) -> list[Op]:
    """The ops of its own block whose results it takes."""
    return [x.op for x in inputs_of(op) if x.op and x.op.block is op.block]


def controls_of(node: Op) -> list[Value]:
    return [value for value in node.operands if value.type is CONTROL]


def add_controls(node: Op, controls: Iterable[Value]) -> None:
    present = set(node.operands)
    node.set_operands([*node.operands, *(x for x in dict.fromkeys(controls) if x not in present)])


def wrapped(node: Op) -> Op:
    """The op in a one-op island, or the node itself."""
    return node.body.first or node if node.name == ISLAND else node


def source_of(value: Value) -> Value:
    """What an island's or a graph's result stands for."""
    while holder := value.producer(GRAPH, ISLAND):
        value = holder.body.terminator.operands[value.index]
    return value


def wrap_in_island(op: Op, controls: Sequence[Value] = ()) -> Op:
    """A detached island, which takes the op out of any block."""
    result_types = [*(result.type for result in op.results), CONTROL]
    island = Op(ISLAND, controls, result_types, None, [Region(Block())], op.location)
    return enclose(op, island, YIELD)


def new_graph(nodes: Block, fetched: Sequence[Value], location: Location = UNKNOWN) -> Op:
    """Ends `nodes` with a fetch and wraps them."""
    nodes.insert(Op(FETCH, fetched, location=location))
    return Op(GRAPH, (), erased_types(data(fetched)), None, [Region(nodes)], location)


def body_graph(function: Op) -> Op:
    """Of a function that is known to be one graph."""
    graph = function.body.terminator.previous
    assert graph is not None
    return graph


def needed_nodes(graph: Op, kept: Iterable[Op]) -> set[Op]:
    """Those that lead to the fetch, or to a node that is `kept`."""

    def feeding(node: Op) -> list[Op]:
        return feeders(node) + (node.results[1].users if node.name == SOURCE else [])

    return set(reachable([graph.body.terminator, *kept], feeding))


def sole_graph(function: Op) -> Op | None:
    """The graph that is a function's whole body, the handles of global tensors aside."""
    first = next(op for op in function.body if op.name != HANDLE_OF)
    is_alone = first.next is function.body.last and len(function.regions[0].blocks) == 1
    return first if first.name == GRAPH and is_alone else None


def node_holding(op: Op, graph_body: Block) -> Op:
    """The graph's own op that is `op`, or has it inside."""
    while op.block is not graph_body:
        assert op.parent is not None
        op = op.parent
    return op


def _parse_graph(parser: Parser, state: OpState) -> None:
    state.regions = [region := parser.region(state)]
    if len(region.blocks) > 1:
        raise parser.custom_error(state, "expects a single block region")
    fetch = ensure_terminator(parser, state, region, FETCH)
    if fetch.name != FETCH:
        raise parser.custom_error(state, f"expects a {FETCH} terminator")
    state.types = erased_types(data(fetch.operands))
    state.attrs = parser.optional_dictionary()


def _parse_terminator(parser: Parser, state: OpState) -> None:
    state.operands = parser.typed_uses()
    state.attrs = parser.optional_dictionary()


def _print_terminator(printer: Printer, op: Op) -> None:
    printer.write(typed_operands(printer, op) + printer.attributes(op))


_ShortForm = Callable[[Type], tuple[list[Type], list[Type]]]
"""From the one type that the short form shows: the data operands' types and the data results'."""


def _parse_types(parser: Parser, state: OpState, uses: Sequence[Use], short: _ShortForm) -> None:
    parser.expect(":")
    if parser.peek("("):
        type = parser.function_type()
        operands, state.types = list(type.inputs), list(type.results)
    else:
        shown, *extra = parser.separated(parser.type)
        if extra:
            raise parser.custom_error(state, " expects only a single data type")
        operands, results = short(shown)
        state.types = [*results, CONTROL]
    if state.name == "tf_executor.Switch" and min(len(uses), len(operands)) < 2:
        raise parser.custom_error(state, " expects a single data type and a predicate")
    state.operands = parser.resolve(uses, operands + [CONTROL] * (len(uses) - len(operands)))
    state.attrs |= parser.optional_dictionary()


def _types_text(printer: Printer, op: Op, short: _ShortForm, elided: Sequence[str] = ()) -> str:
    shown = op.results[0].type.erased
    actual = erased_types(data(op.operands)), erased_types(data(op.results))
    if op.name == MERGE and not op.results[1].uses:
        # TensorFlow leaves out the index's type even where that loses something.
        actual[1][1] = _INDEX
    text = shown if actual == short(shown) else printer.function_type(op)
    return f" : {text}{printer.attributes(op, elided)}"


def _plain_syntax(short: _ShortForm) -> dict[str, Any]:
    """`%a, %b : type {attributes}`"""

    def parse(parser: Parser, state: OpState) -> None:
        _parse_types(parser, state, parser.uses(), short)

    def print(printer: Printer, op: Op) -> None:
        operands = f" {printer.values(op.operands)}" if op.operands else ""
        printer.write(operands + _types_text(printer, op, short))

    return {"parse": parse, "print": print}


def _forwards(type: Type) -> tuple[list[Type], list[Type]]:
    return [type], [type]


def _parse_switch_n(parser: Parser, state: OpState) -> None:
    uses = parser.uses()
    parser.expect_keyword("of")
    count = state.attrs["num_outs"] = parser.integer()
    if not 0 <= count <= len(parser.text):
        raise parser.custom_error(state, "has an impossible number of outputs")
    uses += parser.delimited("(", parser.use, ")") if parser.peek("(") else []

    def short(type: Type) -> tuple[list[Type], list[Type]]:
        """The type shown is the outputs'; the operands may be known better."""
        pairs = zip(uses, (type, _INDEX), strict=False)
        return [parser.known_type(use) or stated for use, stated in pairs], [type] * count

    _parse_types(parser, state, uses, short)


def _print_switch_n(printer: Printer, op: Op) -> None:
    count, controls = len(op.results) - 1, op.operands[2:]
    printer.write(f" {printer.values(op.operands[:2])} of {count}")
    printer.write(f" ({printer.values(controls)})" if controls else "")
    operands = erased_types(op.operands[:2])
    printer.write(_types_text(printer, op, lambda type: (operands, [type] * count), ["num_outs"]))


def _parse_exit(parser: Parser, state: OpState) -> None:
    uses = parser.uses()
    known = parser.known_type(uses[0]) if uses else None
    _parse_types(parser, state, uses, lambda type: ([known or type], [type]))


def _print_exit(printer: Printer, op: Op) -> None:
    """Only the result's type, though the operand may be known better."""
    printer.write(f" {printer.values(op.operands)} : {op.results[0].type}{printer.attributes(op)}")


def _parse_enter(parser: Parser, state: OpState) -> None:
    uses = parser.uses()
    parser.expect_keyword("frame")
    state.attrs["frame_name"] = parser.string()
    given = parser.keyword("parallel_iterations")
    state.attrs["parallel_iterations"] = parser.integer() if given else _DEFAULT_PARALLEL_ITERATIONS
    state.attrs["is_constant"] = parser.keyword("constant")
    _parse_types(parser, state, uses, _forwards)


def _print_enter(printer: Printer, op: Op) -> None:
    printer.write(f" {printer.values(op.operands)} frame {quote(op.attrs['frame_name'])}")
    parallel = op.attrs.get("parallel_iterations", _DEFAULT_PARALLEL_ITERATIONS)
    printer.write(
        "" if parallel == _DEFAULT_PARALLEL_ITERATIONS else f" parallel_iterations {parallel}"
    )
    printer.write(" constant " if op.attrs.get("is_constant") else "")
    printer.write(_types_text(printer, op, _forwards, _ENTER_ATTRS))


def _parse_sink(parser: Parser, state: OpState) -> None:
    uses = parser.delimited("[", parser.use, "]") + parser.uses()
    _parse_types(parser, state, uses, lambda type: ([TOKEN, type], []))
    state.types = []


def _print_sink(printer: Printer, op: Op) -> None:
    token, *rest = op.operands
    printer.write(
        f"[{printer.value(token)}] {printer.values(rest)} : {rest[0].type}{printer.attributes(op)}"
    )


def _parse_trigger(parser: Parser, state: OpState) -> None:
    uses = parser.uses()
    state.operands, state.types = parser.resolve(uses, [CONTROL] * len(uses)), [CONTROL]
    state.attrs = parser.optional_dictionary()


def _print_trigger(printer: Printer, op: Op) -> None:
    printer.write(f" {printer.values(op.operands)}{printer.attributes(op)}")


_ENTER_ATTRS = ("frame_name", "is_constant", "parallel_iterations")
_OUTPUT = named("output", "control")
_terminator = partial(OpInfo, terminator=True, parse=_parse_terminator, print=_print_terminator)
_node = partial(OpInfo, parent=GRAPH)
_OPS = {
    "graph": OpInfo(transparent=True, parse=_parse_graph, print=print_region, verify=checks.graph),
    "fetch": _terminator(parent=GRAPH),
    "island": _node(
        transparent=True,
        result_names=named("outputs", "control"),
        parse=partial(parse_holder, "wraps", YIELD, CONTROL),
        print=partial(print_holder, "wraps"),
        verify=checks.island,
    ),
    "yield": _terminator(parent=ISLAND),
    "Switch": _node(
        result_names=named("falseOutput", "trueOutput", "control"),
        verify=checks.switch,
        **_plain_syntax(lambda type: ([type, _PREDICATE], [type, type])),
    ),
    "_SwitchN": _node(
        inherent=["num_outs"],
        result_names=named("outputs", "control"),
        parse=_parse_switch_n,
        print=_print_switch_n,
        verify=checks.switch_n,
    ),
    "Merge": _node(
        result_names=named("output", "value_index", "control"),
        verify=checks.merge,
        **_plain_syntax(lambda type: ([type, type], [type, _INDEX])),
    ),
    "Enter": _node(
        inherent=_ENTER_ATTRS,
        result_names=_OUTPUT,
        parse=_parse_enter,
        print=_print_enter,
        verify=checks.enter,
    ),
    "Exit": _node(
        result_names=_OUTPUT, parse=_parse_exit, print=_print_exit, verify=checks.forwards
    ),
    "LoopCond": _node(result_names=_OUTPUT, verify=checks.loop_cond, **_plain_syntax(_forwards)),
    "NextIteration.Source": _node(
        result_names=named("output", "token", "control"),
        verify=checks.source,
        **_plain_syntax(lambda type: ([], [type, TOKEN])),
    ),
    "NextIteration.Sink": _node(parse=_parse_sink, print=_print_sink, verify=checks.sink),
    "ControlTrigger": _node(parse=_parse_trigger, print=_print_trigger, verify=checks.trigger),
}

register(Dialect("tf_executor", _OPS.get, types={"control", "token"}))
