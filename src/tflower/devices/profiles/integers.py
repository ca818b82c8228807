"""For hardware with no floating point."""

from __future__ import annotations

from tflower.backends.tflite.builtins import Builtin, takes_quantized
from tflower.devices.profiles.profile import Profile, data_operands
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.symbols import FUNCTION, RETURN

_HOLD_ANYTHING = ("IF", "WHILE", "ASSIGN_VARIABLE", "READ_VARIABLE")


def _is_on_floats(op: Op) -> bool:
    dtypes = (x.dtype for x in (*data_operands(op), *op.results))
    return any(dtype.is_float or dtype.is_complex for dtype in dtypes)


def _converts_interface(op: Op) -> bool:
    """Such an op is there only if the user asked for float inputs or outputs."""
    if op.name == "tfl.quantize":
        return op.operands[0].op is None and op.parent is not None and op.parent.name == FUNCTION
    return op.name == "tfl.dequantize" and all(user.name == RETURN for user in op.result.users)


def _objection(op: Op, builtin: Builtin) -> str | None:
    is_float = _is_on_floats(op) and not _converts_interface(op)
    return f"{builtin.code} would run on floats" if is_float else None


def _lacks_kernel(op: Op, builtin: Builtin) -> str | None:
    is_float = any(x.dtype is types.f32 for x in op.results) and builtin.code not in _HOLD_ANYTHING
    return "it has no 8-bit kernel" if is_float and not takes_quantized(builtin.code) else None


INTEGER_ONLY = Profile(
    "integer-only",
    _objection,
    "quantize with --calibration, and move any step that has no integer kernel out of the model",
    before_quantization=_lacks_kernel,
)
