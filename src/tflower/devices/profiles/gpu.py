"""What LiteRT's GPU accelerator takes. It leaves any other op to the CPU, at two copies' cost."""

from __future__ import annotations

from dataclasses import replace

from tflower.backends.tflite.builtins import Builtin, is_element_wise
from tflower.devices.profiles import older_gpu
from tflower.devices.profiles.evidence import evidence
from tflower.devices.profiles.forms import data_operands, form_of, is_constant
from tflower.devices.profiles.profile import Profile
from tflower.devices.rewrites.arithmetic import LANES, POLES
from tflower.ir.core import Op, Value, reachable
from tflower.ir.symbols import RETURN

_NAME = "the GPU accelerator"


def _objection(op: Op, builtin: Builtin) -> str | None:
    if builtin.code not in evidence("gpu").ops:
        return f"{_NAME} has no {op.attrs.get('custom_code', builtin.code)}"
    if builtin.code != "DEQUANTIZE" and all(map(is_constant, data_operands(op))):
        return f"{builtin.code} has only constant operands, which {_NAME} does not take"
    if _spoils_idle_lanes(op):
        return f"{builtin.code} would make NaN of later results on {_NAME}"
    return evidence("gpu").objection(form_of(op, builtin), _NAME)


def _spoils_idle_lanes(op: Op) -> bool:
    """Channels are stored in fours, and the idle ones of the last four are computed too.

    There a division or a logarithm meets zero, and a later layer sums the result times zero.
    """
    if op.name not in POLES or op.result.rank < 2 or not op.result.dtype.is_float:
        return False
    x, channels = op.operands[POLES[op.name]], op.result.shape[-1]
    offset = x.producer("tfl.add", "tfl.maximum")
    is_safe = not x.rank or x.shape[-1] != channels or op.result.size_of(-1) % LANES == 0
    if is_safe or (offset and (offset.operands[1].filled_with() or 0) > 0):
        return False

    def following(y: Value) -> list[Value]:
        passing = (user.result for user in y.users if is_element_wise(user))
        return [result for result in passing if result.shape[-1] == channels]

    readers = (user for y in reachable([op.result], following) for user in y.users)
    return any(not is_element_wise(user) and user.name != RETURN for user in readers)


GPU = Profile(
    "gpu",
    _objection,
    "move this step out of the model, or drop --profile: LiteRT then leaves it to the CPU",
    needs_fixed_batch=True,
)
OLDER_GPU = replace(
    GPU, objection=lambda op, builtin: older_gpu.objection(op, builtin) or _objection(op, builtin)
)
"""For a file that old releases must run as well as today's."""
