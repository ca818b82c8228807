"""Copies of a computation for inputs of particular shapes, or values."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.symbols import new_function, new_module
from tflower.ir.types import Type
from tflower.ops.core.builder import TfBuilder


def specialized(block: Block, inputs: Sequence[Value], given: Sequence[Type | Constant]) -> Op:
    """The one function of a new module, with a copy of the block's ops.

    `inputs` are the block's arguments or what it captures. Each becomes an argument of the given
    type, or the given constant.
    """
    tf = TfBuilder(body := Block())
    mapping = {
        value: tf.const(known) if isinstance(known, Constant) else body.add_argument(known)
        for value, known in zip(inputs, given, strict=True)
    }
    for op in block:
        if op is not block.terminator:
            body.insert(op.clone(mapping))
    results = [mapping[value] for value in block.terminator.operands]
    return new_module().body.insert(new_function("main", body, results))


def module_of(function: Op) -> Op:
    assert function.parent is not None
    return function.parent
