"""Makes inputs and outputs of a signature's inner tensors, once its calls are inlined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from tflower.analysis.arithmetic import is_layer
from tflower.analysis.preprocessing import changes_something, handles_strings, needed_by
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_saved_model import (
    GLOBAL_TENSOR,
    INDEX_PATH,
    bound_inputs,
    named_inputs,
    named_outputs,
    set_outputs,
)
from tflower.ir import types
from tflower.ir.core import Op, Origin, Value, captured_values
from tflower.ir.locations import nodes
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import entry_functions, remove_arguments
from tflower.ir.types import TensorType
from tflower.ops.core.semantics import HANDLES
from tflower.passes.prune import remove_dead_ops
from tflower.passes.signatures import add_argument


class InnerTensors:
    """Those of a signature that are outside its loops and branches.

    Each is named `node` or `node:port`, after as many of the calls that lead to it as set it apart.
    """

    def __init__(self, function: Op) -> None:
        values = [x for op in function.body for x in op.results if x.origin and is_plain(x)]
        spellings = {x: list(_spellings(x.origin)) for x in values if x.origin}
        counts = Counter(name for names in spellings.values() for name in names)
        whole = Counter(names[-1] for names in spellings.values() if names)
        taken = {*named_inputs(function), *named_outputs(function)}
        self.values: dict[str, Value] = {}
        self.names: dict[Origin, str] = {}
        """The shortest."""
        for value, names in spellings.items():
            for name in names:
                if counts[name] == 1 or (name == names[-1] and whole[name] == 1):
                    self.values[name] = value
                    self.values.setdefault(with_port := name + ":0" * (":" not in name), value)
                    assert value.origin is not None
                    self.names.setdefault(value.origin, with_port if name in taken else name)


def _spellings(origin: Origin) -> Iterator[str]:
    for node in (node for node in nodes(origin.location)[:1] if node.name):
        yield (name := f"{node.name}:{origin.port}" if origin.port else node.name)
        for caller in node.callers:
            yield (name := f"{caller.name}/{name}")


def is_plain(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.dtype not in HANDLES


def make_inputs(function: Op, cuts: Mapping[str, Value], shaped: Mapping[str, TensorType]) -> None:
    """The inputs that only led to them are removed."""
    used = [x for x in named_inputs(function).values() if x.uses or x.dtype is types.string]
    for name, value in cuts.items():
        value.replace_uses(add_argument(function, shaped[name], {INDEX_PATH: (name,)}))
    ends = [function.body.terminator, *filter(changes_something, function.body)]
    _keep_only(function, ends, spare=set(used))
    remove_arguments(function, [x for x in [*used, *bound_inputs(function)] if not x.uses])


def end_at(function: Op, outputs: Mapping[str, Value]) -> None:
    """What comes after them is removed, and so is all that changes state."""
    set_outputs(function, outputs)
    _keep_only(function, [function.body.terminator], spare=set())
    remove_arguments(function, [x for x in bound_inputs(function) if not x.uses])


def _keep_only(function: Op, ends: list[Op], spare: set[Value]) -> None:
    """A check stays too, unless it alone would keep a layer or one of the `spare` inputs."""
    needed, doomed = needed_by(ends), []
    lost = spare - {x for op in needed for x in (*op.operands, *captured_values(op))}
    for op in (op for op in function.body if op not in needed):
        is_cut_off = not lost.isdisjoint([*op.operands, *captured_values(op)])
        if is_cut_off or changes_something(op) or any(map(is_layer, op.walk())):
            doomed.append(op)
            lost.update(op.results)
    for op in reversed(doomed):
        op.erase()
    assert function.parent is not None
    remove_dead_ops(function.parent)


def mixed_loops(module: Op) -> list[Op]:
    """Those that both handle strings and run layers, so that the cut lies inside them."""
    loops = (
        op for f in entry_functions(module) for op in f.body if op.name == WHILE and op.results
    )
    return [op for op in loops if handles_strings(op) and any(map(is_layer, op.walk()))]


def first_conditions(loop: Op) -> list[Value]:
    """Whether the loop takes a first step, and whether a second, as new ops before it."""
    builder, (condition, body) = Builder.preceding(loop), loop.blocks
    states = (loop.operands, builder.copy_of(body, loop.operands))
    return [builder.copy_of(condition, state)[0] for state in states]


def replace_with_body(loop: Op) -> None:
    builder = Builder.preceding(loop)
    loop.replace_with(builder.copy_of(loop.blocks[1], loop.operands))
    for x in (x for op in builder.created if not op.info.constant for x in op.results):
        assert x.op is not None
        x.origin = Origin(x.op.location, x.index)


def remove_unbound_globals(module: Op) -> None:
    bound = {name for f in entry_functions(module) for name in bound_inputs(f).values()}
    for op in module.body:
        if op.name == GLOBAL_TENSOR and op.attrs["sym_name"] not in bound:
            op.erase()
