"""Finds the float tensors that must share one integer type.

An op that only moves values cannot rescale them. Nor can a loop, a branch or a variable.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from tflower.backends.tflite.integers.rules import RULES
from tflower.ir.core import Op, Value
from tflower.ir.symbols import RETURN
from tflower.quantize.modules import IF, WHILE, Use, is_float
from tflower.runtimes.probe import can_look_inside

T = TypeVar("T")


class Link(NamedTuple):
    """Operands and values that have one type, be it float or integer."""

    inputs: list[Use]
    outputs: list[Value]
    op: Op | None = None
    """The op whose kernel moves the values, if any does."""
    blends: bool = False
    """The inputs need their whole range, whatever is read of the outputs."""


@dataclass(eq=False)
class Group:
    members: list[Value]
    links: list[Link] = field(default_factory=list)
    sinks: list[Use] = field(default_factory=list)
    """Where the members are read. Only what is read there has to fit in the range."""

    @property
    def linked(self) -> set[Value]:
        return {x for link in self.links for x in link.outputs}

    @property
    def routes(self) -> list[Route]:
        """Links that only share a source need not be integers together."""
        makers = {x: index for index, link in enumerate(self.links) for x in link.outputs}
        inputs = (
            (op.operands[i], index)
            for index, link in enumerate(self.links)
            for op, i in link.inputs
        )
        pairs = [(makers[x], index) for x, index in inputs if x in makers]
        parts = components(range(len(self.links)), pairs)
        return [_route([self.links[index] for index in sorted(part)]) for part in parts]


class Route(NamedTuple):
    """Links that pass values on to each other."""

    links: list[Link]
    sources: set[Value]
    """What is computed elsewhere and enters them. A loop's steps outweigh its start."""
    reads: list[Use]


def _route(links: list[Link]) -> Route:
    linked = {x for link in links for x in link.outputs}
    inputs = {use for link in links for use in link.inputs}
    entering = [(op, x) for op, index in inputs if (x := op.operands[index]) not in linked]
    computed = [(op, x) for op, x in entering if x.constant is None]
    sources = {x for op, x in computed if op.name != WHILE} or {x for _, x in computed}
    reads = [use for x in linked for use in _reads(x) if use not in inputs]
    return Route(links, sources, reads)


def _reads(x: Value) -> list[Use]:
    return [use for use in x.uses if use[0].name != "tfl.shape"]


def only_moves(op: Op) -> bool:
    return (rule := RULES.get(op.name)) is not None and (rule.build is None or rule.blends)


def only_returns(op: Op) -> bool:
    """What it reads becomes outputs of a signature, and nothing is computed from that."""
    if op.name == RETURN:
        return True
    return only_moves(op) and all(only_returns(user) for x in op.results for user, _ in _reads(x))


def find_links(module: Op) -> list[Link]:
    ops = module.walk()
    links = [*(link for op in ops for link in _links_of(op)), *_variables(ops)]
    return [link for link in links if link.outputs and is_float(link.outputs[0])]


def _links_of(op: Op) -> Iterator[Link]:
    if only_moves(op):
        rule = RULES[op.name]
        inputs = [(op, index) for index in range(len(op.operands))[rule.data]]
        yield Link(inputs, list(filter(is_float, op.results)), op, rule.blends)
    elif can_look_inside(op):
        first, second = (region.blocks[0] for region in op.regions)
        pairs = enumerate(zip(first.arguments, second.arguments, strict=True))
        if op.name == WHILE:
            for i, arguments in pairs:
                yield Link([(op, i), (second.terminator, i)], [op.results[i], *arguments])
        elif op.name == IF:
            yield from (Link([(op, i + 1)], list(arguments)) for i, arguments in pairs)
            for i, result in enumerate(op.results):
                yield Link([(first.terminator, i), (second.terminator, i)], [result])


def _variables(ops: Sequence[Op]) -> Iterable[Link]:
    links: dict[str, Link] = {}
    for op in (op for op in ops if op.name in ("tfl.assign_variable", "tfl.read_variable")):
        if (handle := op.operands[0].producer("tfl.var_handle")) is None:
            return []
        link = links.setdefault(handle.attrs["shared_name"], Link([], [], blends=True))
        link.outputs.extend(op.results)
        link.inputs.extend([] if op.results else [(op, 1)])
    return links.values()


def find_groups(
    values: Collection[Value], links: Sequence[Link], is_tied: Callable[[Link, Value], bool]
) -> dict[Value, Group]:
    """An input that is not tied to its link keeps a type of its own, and is converted."""
    tied = {
        (op, index): link
        for link in links
        for op, index in link.inputs
        if op.operands[index] in values and is_tied(link, op.operands[index])
    }
    pairs = [(op.operands[index], link.outputs[0]) for (op, index), link in tied.items()]
    pairs += [(x, link.outputs[0]) for link in links for x in link.outputs]
    groups = {x: group for group in map(Group, components(values, pairs)) for x in group.members}
    for link in links:
        groups[link.outputs[0]].links.append(link)
    for x, group in groups.items():
        group.sinks += [use for use in _reads(x) if use not in tied or tied[use].blends]
    return groups


def components(items: Iterable[T], pairs: Iterable[tuple[T, T]]) -> list[list[T]]:
    """The sets of items that the pairs connect."""
    sets = {item: [item] for item in items}
    for a, b in pairs:
        smaller, larger = sorted((sets[a], sets[b]), key=len)
        if smaller is not larger:
            larger += smaller
            sets.update(dict.fromkeys(smaller, larger))
    return list({id(members): members for members in sets.values()}.values())
