"""Adds and removes the operands, results and arguments of existing ops, with their attributes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import TypeVar

from tflower.ir.attributes import Attributes, DenseArray
from tflower.ir.core import Block, Op, Value
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import FUNCTION, RETURN, argument_attrs, remove_arguments, update_type
from tflower.ir.types import Type
from tflower.passes.casts import cast_to, dialect_of

_Item = TypeVar("_Item")
_SEGMENTS = "operandSegmentSizes"
# Hints and derived attributes that go by position. TensorFlow works them out again.
_BY_POSITION = (
    "Tin", "Tout", "Tcaptured", "T", "arg_attrs", "res_attrs", "output_shapes", "_output_shapes",
    "_read_only_resource_inputs",
)  # fmt: skip


def drop_operands(op: Op, indices: Collection[int]) -> None:
    if not indices:
        return
    op.set_operands(_without(op.operands, indices))
    if segments := op.attrs.get(_SEGMENTS):
        spans = zip(segments.values, accumulate(segments.values), strict=True)
        sizes = (size - sum(end - size <= i < end for i in indices) for size, end in spans)
        op.attrs[_SEGMENTS] = DenseArray(segments.element, tuple(sizes))
    forget_positions(op)
    if op.name == RETURN and (function := op.parent):
        _drop_entries(function, "res_attrs", indices)
        update_type(function)


def drop_results(op: Op, indices: Collection[int]) -> None:
    """Nothing may go on using them."""
    if indices:
        op.results = _without(op.results, indices)
        for index, result in enumerate(op.results):
            result.index = index
        forget_positions(op)


def drop_arguments(block: Block, indices: Collection[int]) -> None:
    doomed = [block.arguments[index] for index in indices]
    if block.parent is not None and block.parent.name == FUNCTION:
        _drop_entries(block.parent, "tf._input_shapes", indices)
        remove_arguments(block.parent, doomed)
    else:
        block.remove_arguments(doomed)


def add_argument(function: Op, type: Type, attrs: Attributes | None = None) -> Value:
    if attrs or "arg_attrs" in function.attrs:
        function.attrs["arg_attrs"] = (*argument_attrs(function), attrs or {})
    argument = function.body.add_argument(type.erased)
    update_type(function)
    return argument


def set_arguments(function: Op, arguments: Sequence[Value]) -> None:
    """Keeps these of its arguments, in this order."""
    if "arg_attrs" in function.attrs:
        stated = dict(enumerate(function.attrs["arg_attrs"]))
        function.attrs["arg_attrs"] = tuple(stated.get(x.index, {}) for x in arguments)
    function.body.arguments = list(arguments)
    for index, argument in enumerate(arguments):
        argument.index = index
    update_type(function)


def set_argument_attr(function: Op, index: int, name: str, value: object) -> None:
    attrs = list(argument_attrs(function))
    attrs[index] = attrs[index] | {name: value}
    function.attrs["arg_attrs"] = tuple(attrs)


def add_result(op: Op, type: Type) -> Value:
    op.results.append(Value(type.erased, op, len(op.results)))
    forget_positions(op)
    return op.results[-1]


def add_yielded(block: Block, value: Value) -> None:
    end = block.terminator
    end.set_operands([*end.operands, value])
    if end.name == RETURN and (function := block.parent):
        if "res_attrs" in function.attrs:
            function.attrs["res_attrs"] += ({},)
        update_type(function)


def replace_loosely(op: Op, values: Sequence[Value]) -> None:
    """With values whose types may say more or less. Only tf ops take those without a cast."""
    builder = Builder.preceding(op)
    for result, value in zip(op.results, values, strict=True):
        if any(dialect_of(user) != "tf" for user, _ in result.uses):
            exact = cast_to(builder, value, result.type)
            exact.origin = exact.origin or result.origin
            result.replace_uses(exact, lambda user: dialect_of(user) != "tf")
    op.replace_with(values)


def forget_positions(op: Op) -> None:
    for name in _BY_POSITION:
        op.attrs.pop(name, None)


def _drop_entries(function: Op, name: str, indices: Collection[int]) -> None:
    if name in function.attrs:
        function.attrs[name] = tuple(_without(function.attrs[name], indices))


def _without(items: Sequence[_Item], indices: Collection[int]) -> list[_Item]:
    doomed = set(indices)
    return [item for index, item in enumerate(items) if index not in doomed]
