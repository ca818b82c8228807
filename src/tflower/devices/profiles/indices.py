"""Computes in int32 the int64 tensors that are known to fit, such as the places ARG_MAX finds."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from contextlib import suppress

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import BUILTINS
from tflower.devices.rewrites.dtypes import MOVERS
from tflower.devices.rewrites.parts import COMPARISONS
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value, erase_dead
from tflower.ir.symbols import update_type
from tflower.ir.types import TensorType

_LIMIT = 2**31
_ARITHMETIC = {"tfl.add": operator.add, "tfl.sub": operator.sub, "tfl.mul": operator.mul}
_WITHIN_OPERANDS = (*MOVERS, "tfl.maximum", "tfl.minimum", "tfl.reduce_max", "tfl.reduce_min")
_WITHIN_OPERANDS += ("tfl.floor_mod", "tfl.cast", "tfl.one_hot")
_FIND_PLACES = ("tfl.arg_max", "tfl.arg_min", "tfl.shape")


def narrow_indices(function: Op, accepts: Callable[[Op], bool]) -> int:
    """In the ops that are not accepted, or that read what those give. Returns how many."""
    count, bounds = 0, dict[Value, tuple[int, int]]()
    for op in function.body.walk():
        wide = [x for x in (*op.operands, *op.results) if _is_wide(x)]
        if not wide or op.name not in BUILTINS or op.regions or op.info.constant:
            continue
        is_widening = op.name == "tfl.cast" and op.operands[0].dtype is types.i32
        if not is_widening and (not accepts(op) or any(x in bounds for x in op.operands)):
            tf = TflBuilder.preceding(op)
            with suppress(Unknown):
                op.replace_with(_narrowed(tf, op, bounds))
                count += 1
    return count


def _is_wide(x: Value) -> bool:
    return x.type is not types.none and x.dtype is types.i64


def _bounds_of(x: Value, known: dict[Value, tuple[int, int]]) -> tuple[int, int]:
    if x.constant is not None:
        found = int(x.array().min(initial=0)), int(x.array().max(initial=0))
    elif not _is_wide(x) or (
        (cast := x.producer("tfl.cast")) and cast.operands[0].dtype is types.i32
    ):
        found = known.get(x, (-_LIMIT, _LIMIT - 1))
    else:
        raise Unknown("it may need all 64 bits")
    return _checked(*found)


def _checked(low: int, high: int) -> tuple[int, int]:
    if low < -_LIMIT or high >= _LIMIT:
        raise Unknown("it may need more than 32 bits")
    return low, high


def _narrowed(tf: TflBuilder, op: Op, known: dict[Value, tuple[int, int]]) -> list[Value]:
    ends = [_bounds_of(x, known) for x in op.operands if _is_wide(x)]
    if op.name in _FIND_PLACES:
        sizes = op.operands[0].shape
        found = 0, max((x if isinstance(x, int) else _LIMIT - 1 for x in sizes), default=0)
    elif op.name in _ARITHMETIC:
        corners = list(itertools.starmap(_ARITHMETIC[op.name], itertools.product(*ends)))
        found = _checked(min(corners), max(corners))
    elif op.name == "tfl.cast" and not ends:
        if op.operands[0].dtype not in (types.i1, types.i8, types.ui8, types.i16):
            raise Unknown("it may need all 64 bits")
        found = (0, 1) if op.operands[0].dtype is types.i1 else (-(2**15), 2**15)
    elif op.name in _WITHIN_OPERANDS or op.name.removeprefix("tfl.") in COMPARISONS:
        found = min(0, *(low for low, _ in ends)), max(0, *(high for _, high in ends))
    else:
        raise Unknown("its result may need all 64 bits")
    operands = [_as_int32(tf, x) if _is_wide(x) else x for x in op.operands]
    like = [TensorType(x.shape, types.i32) if _is_wide(x) else x.tensor_type for x in op.results]
    if op.name == "tfl.cast" and operands[0].dtype is like[0].dtype:
        return operands
    results = tf.create(op.name, operands, like, tfl.without_records(op.attrs)).results
    widened = [
        tf.tfl("cast", new, like=old) if _is_wide(old) else new
        for new, old in zip(results, op.results, strict=True)
    ]
    known |= {x: found for x in widened if _is_wide(x)}
    return widened


def _as_int32(tf: TflBuilder, x: Value) -> Value:
    return x.op.operands[0] if x.op and x.constant is None else tf.int32(x)


def narrow_interface(function: Op, only_outputs: bool) -> list[str]:
    """Makes int32 of the int64 inputs, and of the int64 outputs that fit. Returns their names."""
    inputs = {name: x for name, x in named_inputs(function).items() if _is_wide(x)}
    inputs = {} if only_outputs else inputs
    tf = TflBuilder(function.body, function.body.first, function.location)
    for x in inputs.values():
        wide, x.type = x.tensor_type, TensorType(x.tensor_type.shape, types.i32)
        widening = tf.create("tfl.cast", (), [wide])
        x.replace_uses(widening.result)
        widening.set_operands([x])
    narrow_indices(function, lambda op: False)
    end, outputs = function.body.terminator, []
    for index, (name, x) in enumerate(named_outputs(function).items()):
        if _is_wide(x) and (cast := x.producer("tfl.cast")) and cast.operands[0].dtype is types.i32:
            end.set_operand(index, cast.operands[0])
            outputs.append(name)
    erase_dead(op for op in function.body.walk() if op.name == "tfl.cast")
    function.attrs |= {tfl.NARROWED: tuple(outputs)} if outputs else {}
    update_type(function)
    return [*inputs, *outputs]
