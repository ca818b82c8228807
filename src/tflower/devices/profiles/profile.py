"""What a profile is, and how a module is checked against one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tflower.backends.tflite.builtins import Builtin, builtin_named
from tflower.devices.profiles.forms import data_operands
from tflower.frontends.tflite.raising.rules import MALFORMED
from tflower.ir import types
from tflower.ir.core import Op, Unknown
from tflower.ir.diagnostics import Error, problem
from tflower.ir.symbols import RETURN

Objection: TypeAlias = Callable[[Op, Builtin], str | None]
"""Why the runtime cannot take an op, if it cannot."""

_CONVERSIONS = ("tfl.dequantize", "tfl.quantize")


@dataclass(frozen=True)
class Profile:
    name: str
    objection: Objection
    hint: str
    before_quantization: Objection | None = None
    """What to rewrite for in a model that will be quantized, where that is not `objection`."""
    left_in_float: Callable[[Sequence[Op]], set[Op]] | None = None
    """Picks the ops that the quantizer should leave to `after_quantization`."""
    after_quantization: Callable[[Op], int] | None = None
    """Changes a function before any op of it is rewritten. It returns how many it replaced."""
    looks_up: bool = False
    """An 8-bit function of one tensor that does not fit may become a table."""
    needs_fixed_batch: bool = False
    needs_fixed_sizes: bool = False


def objection_of(objection: Objection, op: Op) -> str | None:
    if (builtin := builtin_named(op.name)) is None:
        return "it is not a builtin" if op.name.startswith("tf.") and not op.info.constant else None
    try:
        return objection(op, builtin)
    except Unknown as unknown:
        return f"{builtin.code} cannot be checked: {unknown}"
    except MALFORMED:
        return f"the operands or options of {builtin.code} make no sense"


def require_fit(module: Op, profiles: Sequence[Profile]) -> None:
    """Raises one Error for every op that a profile objects to."""
    emulates = any(map(_reads_bits_of_float64, module.walk()))
    first = "accept float32 for float64 with --allow-float32, or " * emulates
    misfits = [
        (op, why, first + _about_int64(op) + profile.hint)
        for op in module.walk()
        for profile in profiles
        if (why := objection_of(profile.objection, op))
    ]
    # A conversion is there only for the op beside it, which is the one to name.
    causes = [misfit for misfit in misfits if misfit[0].name not in _CONVERSIONS] or misfits
    if causes:
        raise Error(
            *(
                problem("does-not-fit", why, op.location, hint=x, op=op.name)
                for op, why, x in causes
            )
        )


def _reads_bits_of_float64(op: Op) -> bool:
    return op.name == "tfl.bitcast" and types.f64 in (op.operands[0].dtype, op.result.dtype)


def _about_int64(op: Op) -> str:
    edges = [x for x in data_operands(op) if x.op is None]
    edges += [x for x in op.results if any(user.name == RETURN for user in x.users)]
    is_cause = any(x.dtype is types.i64 for x in edges)
    return "make the model's int64 inputs and outputs int32 with --allow-int32, or " * is_cause
