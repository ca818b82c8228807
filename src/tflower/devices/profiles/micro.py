"""LiteRT for Microcontrollers: what it runs."""

from __future__ import annotations

from tflower.backends.tflite.builtins import STORED_TYPES, Builtin, builtin_named, takes_quantized
from tflower.devices.profiles.evidence import evidence
from tflower.devices.profiles.forms import data_operands, form_of
from tflower.devices.profiles.profile import Profile
from tflower.devices.profiles.tables import runtime_ops
from tflower.devices.rewrites.lookups import Chains
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.core import Op

_NEVER = ("STRING", "FLOAT16", "BFLOAT16", "FLOAT64", "COMPLEX64", "COMPLEX128")
_RECURRENT = ("SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")
_NAME = "LiteRT for Microcontrollers"


def _code(op: Op, builtin: Builtin) -> str:
    return str(op.attrs.get("custom_code", builtin.code))


def _objection(op: Op, builtin: Builtin) -> str | None:
    if (code := _code(op, builtin)) not in runtime_ops("micro"):
        return f"{_NAME} has no {code}"
    if not all(x.is_static or x.dtype is types.resource for x in op.results):
        return "the size of its result is found at run time, but memory is planned beforehand"
    operands = data_operands(op)
    if any(x.producer(tfl.TENSOR) and not tfl.is_state(x) for x in operands):
        return f"{code} takes neither sparse nor external tensors on {_NAME}"
    if code in evidence("micro").ops:
        return evidence("micro").objection(form_of(op, builtin), _NAME)
    # The rest were not probed: control flow, state, and the ops that only other tools write.
    for x in (x for x in (*operands, *op.results) if STORED_TYPES[x.dtype] in _NEVER):
        return f"{code} does not take {x.dtype.user_name} on {_NAME}"
    if code in _RECURRENT and operands[0].dtype is types.f32 and operands[1].dtype is not types.f32:
        return f"{code} does not mix float activations with integer weights on {_NAME}"
    return None


def _foreseen(op: Op, builtin: Builtin) -> str | None:
    """A function of one tensor is best quantized whole, and rewritten afterwards if need be."""
    is_float = any(x.dtype is types.f32 for x in op.results)
    waits = is_float and takes_quantized(builtin.code) and Chains().start_for(op)
    return None if waits else _objection(op, builtin)


MICRO = Profile(
    "micro",
    _objection,
    "move this step out of the model",
    before_quantization=_foreseen,
    looks_up=True,
    needs_fixed_batch=True,
    needs_fixed_sizes=True,
)


def registrations(module: Op) -> list[str]:
    """The methods of MicroMutableOpResolver that a module which fits needs called."""
    builtins = ((op, builtin_named(op.name)) for op in module.walk())
    return sorted({runtime_ops("micro")[_code(op, b)] for op, b in builtins if b})


def variable_count(module: Op) -> int:
    """How many a MicroResourceVariables must have room for."""
    handles = (op for op in module.walk() if op.name == "tfl.var_handle")
    return len({(op.attrs.get("container"), op.attrs.get("shared_name")) for op in handles})
