"""Moves a region, or some ops of a block, into a new function."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from tflower.analysis.nesting import holder_in
from tflower.dialects.tf_device import CLUSTER, DEVICE_RETURN
from tflower.ir.attributes import Attributes, SymbolRef
from tflower.ir.core import Block, Op, Region, Value, erase_dead
from tflower.ir.rewrite import replace_op
from tflower.ir.symbols import new_function, symbol_table


class Outlined(NamedTuple):
    function: Op
    call: Op


class Outliner:
    """Adds private functions to a module. Keep one for a whole pass: it knows the names in use."""

    def __init__(self, module: Op) -> None:
        self.module, self.symbols = module, symbol_table(module)
        self._suffixes = itertools.count()

    def unique_name(self, wanted: str) -> str:
        """`wanted`, or as MLIR renames: `wanted_0`, with one counter for the module."""
        name = wanted
        while name in self.symbols:
            name = f"{wanted}_{next(self._suffixes)}"
        return name

    def add(self, function: Op, before: Op | None = None) -> Op:
        """Inserts a detached function, by default last, renaming it if its name is taken."""
        name = function.attrs["sym_name"] = self.unique_name(function.attrs["sym_name"])
        self.symbols[name] = function
        return self.module.body.insert(function, before)

    def copy(self, function: Op, name: str) -> Op:
        copy = function.clone({})
        copy.attrs |= {"sym_name": name, "sym_visibility": "private"}
        return self.add(copy)

    def outline_region(
        self, region: Region, name: str, captured: Sequence[Value], before: Op | None = None
    ) -> Op:
        """Empties a region of one block. The function takes the block's arguments, then `captured`.

        `captured` must include all of `outer_values(region.blocks[0])`.
        """
        assert region.op is not None
        [block], region.blocks = region.blocks, []
        substitute(block, {value: block.add_argument(value.type.erased) for value in captured})
        end = block.terminator
        results = list(end.operands)
        end.erase()
        attrs = {"sym_visibility": "private"}
        return self.add(new_function(name, block, results, attrs, region.op.location), before)

    def outline_ops(
        self, ops: Sequence[Op], name: str, call: str = "func.call", attrs: Attributes | None = None
    ) -> Outlined:
        """Replaces ops of one block, given in order, with a `call` op where the last one was.

        No other op may use their results before that point.
        """
        return self.outline_wrapper(wrap(ops, CLUSTER, attrs), name, call)

    def outline_wrapper(self, wrapper: Op, name: str, call: str) -> Outlined:
        """The call has the wrapper's attributes, and takes what it captured, by first use."""
        captured = outer_values(wrapper.body)
        function = self.outline_region(wrapper.regions[0], name, captured)
        caller = replace_op(wrapper, call, captured, dict(wrapper.attrs))
        assert caller.info.callee is not None
        caller.attrs[caller.info.callee] = SymbolRef(function.attrs["sym_name"])
        return Outlined(function, caller)


def wrap(
    ops: Sequence[Op], name: str, attrs: Attributes | None = None, before: Op | None = None
) -> Op:
    """Moves ops into a new cluster or launch, which returns whatever other ops use of them.

    It stands ahead of `before`, or else where the last of the ops was. The caller sees to it
    that the users come after that place.
    """
    body, anchor = Block(), before or ops[-1].next
    assert anchor is not None and anchor.block is not None
    escaping = escaping_results(ops)
    for op in ops:
        body.insert(op.detach())
    location = ops[-1].location if ops else anchor.location
    body.insert(Op(DEVICE_RETURN, escaping, location=location))
    wrapper = Op(name, (), [x.type for x in escaping], attrs, [Region(body)], location)
    for inner, outer in zip(escaping, wrapper.results, strict=True):
        outer.origin = inner.origin
        inner.replace_uses(outer, lambda user: holder_in(body, user) is None)
    return anchor.block.insert(wrapper, anchor)


def outer_values(ops: Block | Iterable[Op]) -> list[Value]:
    """What the ops, or those nested in them, use but do not define, in order of first use."""
    inside = [inner for op in ops for inner in op.walk()]
    defined = set(ops.arguments if isinstance(ops, Block) else ())
    for op in inside:
        defined.update(op.results)
        defined.update(value for block in op.blocks for value in block.arguments)
    return list(dict.fromkeys(x for op in inside for x in op.operands if x not in defined))


def escaping_results(ops: Sequence[Op]) -> list[Value]:
    """The results that something other than these ops uses."""
    inside = {inner for op in ops for inner in op.walk()}
    return [x for op in ops for x in op.results if any(user not in inside for user, _ in x.uses)]


def sink_constants(block: Block, accepts: Callable[[Op], bool]) -> None:
    """Gives the block its own copy of each accepted constant that it uses."""
    constants = [x.op for x in outer_values(block) if x.op and x.op.info.constant and accepts(x.op)]
    copies: dict[Value, Value] = {}
    for constant in constants:
        block.insert(constant.clone(copies), block.first)
    substitute(block, copies)
    erase_dead(constants)


def substitute(block: Block, replacements: Mapping[Value, Value]) -> None:
    """Only within the block, at a cost that does not depend on the values' other uses."""
    for op in block.walk() if replacements else ():
        for index, operand in enumerate(op.operands):
            if operand in replacements:
                op.set_operand(index, replacements[operand])
