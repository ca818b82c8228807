"""Small questions about a module of tfl ops, and copies of one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.state import INITIALIZES, RESETS_STATE
from tflower.dialects.tf_saved_model import signature_key
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim
from tflower.ir.symbols import entry_functions
from tflower.ir.types import QuantizedType, TensorType
from tflower.ops.core.builder import reshape_target
from tflower.runtimes.probe import Seen

Use: TypeAlias = tuple[Op, int]
IF, WHILE = "tfl.if", "tfl.while"
DENSE, LOOKUP = "tfl.fully_connected", "tfl.embedding_lookup"
DEPTHWISE = "tfl.depthwise_conv_2d"
TABLES = ("tfl.gather", "tfl.gather_nd")


class Data(NamedTuple):
    calls: int
    observe: Callable[[Op, Collection[Value], str], Iterator[Seen]]
    """Runs a module on every feed, and shows these tensors. The text says what for."""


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


def reshaped(tf: TflBuilder, x: Value, shape: Sequence[Dim], outer: Value | None = None) -> Value:
    """`outer` has all sizes of `shape` but the last, and is needed if several are unknown."""
    if tuple(shape) == x.shape:
        return x
    if outer is None or unknown_sizes(shape) < 2:
        target = tf.const(reshape_target(shape), types.i32)
    else:
        sizes = tf.tfl("shape", outer, like=TensorType([outer.rank], types.i32))
        last, like = tf.const(reshape_target(shape[-1:])), TensorType([len(shape)], types.i32)
        target = tf.tfl("concatenation", sizes, last, like=like, axis=0, **NO_ACTIVATION)
    return tf.tfl("reshape", x, target, like=x.tensor_type.with_shape(shape))


def unknown_sizes(shape: Sequence[Dim]) -> int:
    return sum(not isinstance(size, int) for size in shape)


def retype(x: Value, scheme: QuantizedType) -> None:
    """Makes a float tensor an integer one. Its users go on reading floats, from a DEQUANTIZE."""
    block, uses = x.parent_block, list(x.uses)
    assert block is not None
    x.type = schemes.typed(x, scheme)
    location = (x.op or block.parent or block.terminator).location
    real = schemes.dequantized(TflBuilder(block, x.op.next if x.op else block.first, location), x)
    for op, index in uses:
        op.set_operand(index, real)
