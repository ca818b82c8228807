"""Small questions about a module of tfl ops, and copies of one."""

from __future__ import annotations

from typing import TypeAlias

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.state import INITIALIZES, RESETS_STATE
from tflower.dialects.tf_saved_model import signature_key
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions
from tflower.ir.types import QuantizedType, TensorType

Use: TypeAlias = tuple[Op, int]
IF, WHILE = "tfl.if", "tfl.while"
TABLES = ("tfl.gather", "tfl.gather_nd")


def signatures(module: Op) -> dict[str, Op]:
    """Those that compute something."""
    return {
        signature_key(function): function
        for function in entry_functions(module)
        if INITIALIZES not in function.attrs and RESETS_STATE not in function.attrs
    }


def is_float(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.type.element is types.f32


def is_computed_float(x: Value) -> bool:
    return is_float(x) and x.constant is None and not x.producer("tfl.pseudo_tensor")


def activation_bits(x: Value) -> int:
    """32 for floats, and for integers with a scale for each channel."""
    scheme = quantization_of(x)
    return scheme.bits if scheme and scheme.axis is None else 32


def integers_behind(x: Value) -> Value | None:
    """What `x` is dequantized from, if that has one scale."""
    widening = x.producer("tfl.dequantize")
    return widening.operands[0] if widening and activation_bits(widening.operands[0]) < 32 else None


def definitions(op: Op) -> list[Value]:
    """The op's results, and the arguments of its regions."""
    return [*op.results, *(x for region in op.regions for x in region.blocks[0].arguments)]


def copied(module: Op) -> tuple[Op, dict[Value, Value]]:
    """The copy shares the weights. The dict gives the copy of each value."""
    copies: dict[Value, Value] = {}
    copy = module.clone(copies)
    for old, new in copies.items():
        new.origin = old.origin
    return copy, copies


def retype(x: Value, scheme: QuantizedType) -> None:
    """Makes a float tensor an integer one. Its users go on reading floats, from a DEQUANTIZE."""
    block, uses = x.parent_block, list(x.uses)
    assert block is not None
    x.type = schemes.typed(x, scheme)
    location = (x.op or block.parent or block.terminator).location
    real = schemes.dequantized(TflBuilder(block, x.op.next if x.op else block.first, location), x)
    for op, index in uses:
        op.set_operand(index, real)
