"""LiteRT for Microcontrollers: what it runs."""

from __future__ import annotations

from tflower.backends.tflite.builtins import STORED_TYPES, Builtin, builtin_named
from tflower.devices.profiles.profile import Profile, data_operands
from tflower.devices.profiles.tables import runtime_ops
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.core import Op

_NEVER = ("STRING", "FLOAT16", "BFLOAT16", "FLOAT64", "COMPLEX64", "COMPLEX128")
_LAYERS = (
    "BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "SVDF", "TRANSPOSE_CONV",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
)  # fmt: skip


def _code(op: Op, builtin: Builtin) -> str:
    return str(op.attrs.get("custom_code", builtin.code))


def _objection(op: Op, builtin: Builtin) -> str | None:
    if (entry := runtime_ops("micro").get(code := _code(op, builtin))) is None:
        return f"LiteRT for Microcontrollers has no {code}"
    kernel, operands = f"the microcontroller kernel for {code}", data_operands(op)
    data = operands[builtin.data or 0 :][:1]
    for x in (*operands, *op.results):
        stored = STORED_TYPES[x.dtype]
        if stored in _NEVER or (x in data and entry["types"] and stored not in entry["types"]):
            return f"{kernel} does not take {x.dtype.user_name}"
        if x.producer(tfl.TENSOR) and not tfl.is_state(x):
            return f"{kernel} takes neither sparse nor external tensors"
    if code in _LAYERS and data[0].dtype is types.f32 and operands[1].dtype is not types.f32:
        return f"{kernel} does not mix float activations with integer weights"
    if not all(x.is_static or x.dtype is types.resource for x in op.results):
        return "the size of its result is found at run time, but memory is planned beforehand"
    return None


MICRO = Profile(
    "micro",
    _objection,
    "move this step out of the model",
    needs_fixed_batch=True,
    needs_fixed_sizes=True,
)


def registrations(module: Op) -> list[str]:
    """The methods of MicroMutableOpResolver that a module which fits needs called."""
    builtins = ((op, builtin_named(op.name)) for op in module.walk())
    return sorted({runtime_ops("micro")[_code(op, b)]["add"] for op, b in builtins if b})


def variable_count(module: Op) -> int:
    """How many a MicroResourceVariables must have room for."""
    handles = (op for op in module.walk() if op.name == "tfl.var_handle")
    return len({(op.attrs.get("container"), op.attrs.get("shared_name")) for op in handles})
