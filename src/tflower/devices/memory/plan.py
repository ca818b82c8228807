"""A model's memory plan: where each tensor lies, and how large the arena then is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.numbering import MEMORY_PLAN, layout_checksum
from tflower.backends.tflite.writer import ModelWriter
from tflower.devices.memory import costs, placing, sharing
from tflower.devices.memory.lifetimes import Lifetimes, Span, kernels
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.locations import node_name
from tflower.ir.symbols import entry_functions, functions

QUICK, THOROUGH = 100, 600
"""How many placements to try."""
_LEFT_TO_RUNTIME = -1


class Peak(NamedTuple):
    op: Op | None
    tensors: dict[str, int]
    """Bytes by the user's names, largest first. Shared bytes count once."""


@dataclass
class Plan:
    """The sizes are estimates, from `costs`."""

    function: Op
    lifetimes: Lifetimes
    groups: list[sharing.Group]
    offsets: dict[Value, int]
    """Empty if the runtime does as well by itself."""
    in_use: list[int]
    head: int
    tail: int
    loading: int

    @property
    def size(self) -> int:
        return self.tail + max(self.head, self.loading)

    @property
    def safe_size(self) -> int:
        """With room for the error of the estimate."""
        return self.size + self.tail // 20 + 256

    @property
    def rank(self) -> tuple[int, int]:
        return self.size, self.head

    def peak(self) -> Peak:
        step = self.in_use.index(max(self.in_use))
        running = (op for op, (a, b) in reversed(self.lifetimes.steps.items()) if a <= step <= b)
        op, inputs = next(running, None), {x: n for n, x in named_inputs(self.function).items()}
        sizes: dict[str, int] = {}
        for group in self.groups:
            live = [
                (span.moved(offset), inputs.get(x) or _name(x))
                for x, offset in group.offsets.items()
                for span in self.lifetimes.spans[x]
                if span.first <= step <= span.last
            ]
            reached = group.low
            for span, name in sorted(live, key=lambda item: (item[0].low, -item[0].high)):
                if span.high > reached:
                    sizes[name] = sizes.get(name, 0) + span.high - max(span.low, reached)
                    reached = span.high
        if op and (scratch := sum(costs.scratch_of(op))):
            sizes[f"{node_name(op.location) or op.name} (scratch)"] = scratch
        return Peak(op, dict(sorted(sizes.items(), key=lambda item: -item[1])))


def _name(x: Value) -> str:
    op = x.op or (x.block.parent if x.block else None)
    assert op is not None
    return node_name(x.origin.location if x.origin else op.location) or op.name


def plan_of(module: Op, tries: int = QUICK, is_offline: bool = True) -> Plan:
    """For the first signature, which is the one that the runtime runs."""
    function = entry_functions(module)[0]
    lifetimes = Lifetimes(function.body)
    scratch = [
        Span(0, size, *steps)
        for op, steps in lifetimes.steps.items()
        for size in costs.scratch_of(op)
    ]
    ops = [op for f in functions(module) for block in _blocks(f) for op in kernels(block)]
    # The runtime takes the tensors of subgraphs that it never enters to be needed all at once.
    idle = [x for op in ops if op not in lifetimes.steps for x in op.results]
    free = [*scratch, *(Span(0, costs.bytes_of(x), -1, -1) for x in idle)]
    edges = len(function.body.arguments) + len(function.body.terminator.operands)
    overheads = costs.overheads(ops, edges, len(lifetimes.spans) + len(free))
    whole = {x: lifetimes.whole(x) for x in lifetimes.spans}
    in_use = placing.bytes_in_use(([s] for s in (*whole.values(), *scratch)), lifetimes.end)
    head = placing.placed_by_runtime((), [*whole.values(), *free])
    best = Plan(function, lifetimes, sharing.separate(lifetimes), {}, in_use, head, *overheads)
    # The runtime looks up every subgraph's variable tensors among the offsets of the first.
    is_offline &= not any(op.block is not function.body and costs.states_of(op) for op in ops)
    for grouping in (sharing.shared, sharing.separate) if is_offline else ():
        groups = grouping(lifetimes)
        shapes = [[span.moved(-group.low) for span in group.spans] for group in groups]
        shapes += [[span] for span in scratch]
        if max(in_use := placing.bytes_in_use(shapes, lifetimes.end)) >= best.head:
            continue
        bases = zip(groups, placing.place(shapes, in_use, tries), strict=False)
        offsets = {x: base + at - g.low for g, base in bases for x, at in g.offsets.items()}
        head = placing.placed_by_runtime((whole[x].moved(at) for x, at in offsets.items()), free)
        if head < best.head:
            best = Plan(function, lifetimes, groups, offsets, in_use, head, *overheads)
    return best


def _blocks(function: Op) -> list[Block]:
    return [block for op in function.walk() for block in op.blocks]


def store(module: Op, plan: Plan) -> None:
    """As the metadata that the runtime reads, in place of any other plan."""
    recorded = module.attrs.get(tfl.FILE, {})
    entries = [x for x in recorded.get("metadata", ()) if x.get("name") != MEMORY_PLAN]
    if plan.offsets:
        writer, offsets = ModelWriter(module), []
        for subgraph in writer.model.subgraphs:
            block = writer.blocks[id(subgraph)]
            values = dict(zip(subgraph.inputs, block.arguments, strict=True))
            for operator, op in zip(subgraph.operators, kernels(block), strict=True):
                values |= zip(operator.outputs, op.results, strict=True)
            placed = {number: plan.offsets[x] for number, x in values.items() if x in plan.offsets}
            offsets += [
                _LEFT_TO_RUNTIME if tensor.is_variable else placed.get(number, _LEFT_TO_RUNTIME)
                for number, tensor in enumerate(subgraph.tensors)
            ]
        words = np.array([1, 0, len(offsets), *offsets], "<i4")  # The version, and a subgraph.
        data, layout = Constant.of(words.view(np.uint8)), layout_checksum(writer.model)
        entries.append({"name": MEMORY_PLAN, "data": data, "layout": layout})
    if entries or recorded:
        module.attrs[tfl.FILE] = {**recorded, "metadata": tuple(entries)}
