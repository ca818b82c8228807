"""For hardware with no floating point.

Before quantization, each float op must have an integer kernel or be in a chain (see
`rewrites/lookups.py`). Chains with an op that lacks one are left in float, and then become tables.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import (
    Builtin,
    builtin_named,
    quantization_of,
    takes_quantized,
)
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.integers.rules import READERS, RULES
from tflower.devices.profiles.evidence import evidence
from tflower.devices.profiles.forms import BATCH, data_operands, form_of
from tflower.devices.profiles.profile import Profile
from tflower.devices.rewrites.dtypes import data_places
from tflower.devices.rewrites.lookups import Chains, as_table, gathered, looked_up
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value, erase_dead
from tflower.ir.symbols import FUNCTION, RETURN

_HOLD_ANYTHING = ("IF", "WHILE", "ASSIGN_VARIABLE", "READ_VARIABLE")
_MOST_ENTRIES = 1024
"""In the table that rescales plain integers."""


def _is_on_floats(op: Op) -> bool:
    dtypes = (x.dtype for x in (*data_operands(op), *op.results))
    return any(dtype.is_float or dtype.is_complex for dtype in dtypes)


def _converts_interface(op: Op) -> bool:
    """Such an op is there only if the user asked for float inputs or outputs."""
    if op.name == "tfl.quantize":
        return op.operands[0].op is None and op.parent is not None and op.parent.name == FUNCTION
    return op.name == "tfl.dequantize" and all(user.name == RETURN for user in op.result.users)


def _is_at_edge(x: Value) -> bool:
    owner = x.block.parent if x.op is None and x.block else None
    return (owner is not None and owner.name == FUNCTION) or any(y.name == RETURN for y in x.users)


def _lacks_kernel(op: Op) -> bool:
    code = builtin.code if (builtin := builtin_named(op.name)) else None
    return bool(
        code and code not in _HOLD_ANYTHING and _is_on_floats(op) and not takes_quantized(code)
    )


def _objection(op: Op, builtin: Builtin) -> str | None:
    if _is_on_floats(op) and not _converts_interface(op):
        return f"{builtin.code} would run on floats" + ": it has no integer form" * _lacks_kernel(
            op
        )
    if any(
        x.dtype is types.i1 and x.rank and _is_at_edge(x) for x in (*data_operands(op), *op.results)
    ):
        return "Vela cannot compile a model that takes or gives bool tensors; cast them to int32"
    if builtin.code not in evidence("vela").ops or not all(x.has_rank for x in op.results):
        return None
    form = form_of(op, builtin)
    if not isinstance((*op.results[0].shape, 1)[0], int):  # Vela takes an unknown size for 1.
        form = form._replace(traits=form.traits - {BATCH})
    return evidence("vela").failure(form, "Vela")


def _is_cast_from_integers(op: Op) -> bool:
    return op.name == "tfl.cast" and op.operands[0].dtype in (types.i16, types.i32)


def _foreseen(op: Op, builtin: Builtin) -> str | None:
    if not _lacks_kernel(op) or _is_cast_from_integers(op) or Chains().start_for(op):
        return None
    return "it has no integer form"


def _left_in_float(ops: Sequence[Op]) -> set[Op]:
    lacking = [op for op in ops if _lacks_kernel(op)]
    return Chains().around(ops, lacking) | set(filter(_is_cast_from_integers, lacking))


def _remove_floats(function: Op) -> int:
    """Returns how many tables it made."""
    count, chains, ops = 0, Chains(), function.body.walk()
    tables: dict[Value, Value] = {}
    for op in ops:
        tf = TflBuilder.preceding(op)
        is_inside = (own := chains.start_for(op)) and not any(map(quantization_of, op.operands))
        for index, x in enumerate(() if is_inside else op.operands):
            with suppress(Unknown):
                if x not in tables and (new := _without_floats(x, chains)):
                    tables[x], count = new, count + 1
                op.set_operand(index, tables.get(x, x))
        if not own:
            with suppress(Unknown):
                _move_integers(tf, op)
    erase_dead(op for op in function.body.walk() if op.results and not op.regions)
    return count


def _without_floats(x: Value, chains: Chains) -> Value | None:
    """For the end of a chain that has floats in it."""
    if x.op is None or x.producer("tfl.dequantize") or not _has_floats(x, chains.start_of(x)):
        return None
    tf, start = TflBuilder.following(x.op), chains.start_of(x)
    if start.op and _is_cast_from_integers(start.op) and x.op.operands[0] is start:
        found = _rescaled(tf, start.op.operands[0], x)
    else:
        found = looked_up(tf, x, start)
    found.origin = x.origin
    return schemes.dequantized(tf, found) if x.dtype is types.f32 else found


def _has_floats(x: Value, start: Value) -> bool:
    between, seen = [x], {start}
    while between:
        if (y := between.pop()) not in seen and y.op and y.constant is None:
            if _is_on_floats(y.op):
                return True
            seen.add(y)
            between += y.op.operands
    return False


def _rescaled(tf: TflBuilder, integers: Value, x: Value) -> Value:
    """`x` quantizes the floats that plain integers were cast to."""
    if not x.producer("tfl.quantize"):
        raise Unknown("it is not quantized at once")
    low, high = np.clip(schemes.bounds(scheme := schemes.scheme_of(x)), -(2**30), 2**30 - 1)
    low, high = math.floor(low), math.ceil(high)
    step = max(1, (high - low) // max(_MOST_ENTRIES, 2**scheme.bits))
    places = (
        tf.create("tfl.cast", [integers], [types.TensorType(x.shape, types.i32)]).result
        if integers.dtype is not types.i32
        else integers
    )
    for name, number in (("maximum", low), ("minimum", high)):
        places = tf.tfl(name, places, tf.const(number), like=places)
    if step > 1:
        places = tf.tfl("sub", places, tf.const(low), like=places, **NO_ACTIVATION)
        places = tf.tfl("div", places, tf.const(step), like=places, **NO_ACTIVATION)
    middles = np.arange(low, high + 1, step) + (step - 1) / 2
    return gathered(tf, as_table(tf, x, middles), places, low if step == 1 else 0)


def _move_integers(tf: TflBuilder, op: Op) -> None:
    """An op that only moves or ranks what a table gave needs no floats either."""
    is_mover = op.name in RULES and RULES[op.name].build is None
    if not (is_mover or op.name in READERS):
        return
    widenings = [op.operands[index].producer("tfl.dequantize") for index in data_places(op)]
    stored = [x.operands[0] for x in widenings if x and x.operands[0].constant is None]
    if len(stored) < len(widenings) or len({x.tensor_type.element for x in stored}) != 1:
        return
    given = dict(zip(data_places(op), stored, strict=True))
    like = [
        schemes.typed(x, schemes.scheme_of(stored[0])) if x.dtype is types.f32 else x
        for x in op.results
    ]
    operands = (given.get(index, x) for index, x in enumerate(op.operands))
    results = tf.tfl_results(op.name, *operands, like=like, **op.attrs)
    op.replace_with([schemes.dequantized(tf, x) if quantization_of(x) else x for x in results])


INTEGER_ONLY = Profile(
    "integer-only",
    _objection,
    "quantize with --calibration, and move any step that has no integer form out of the model",
    before_quantization=_foreseen,
    left_in_float=_left_in_float,
    after_quantization=_remove_floats,
)
