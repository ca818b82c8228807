"""Other ways to say a tfl op, for devices and runtimes that lack it or run it badly.

None is an improvement in itself: a device, a profile or the quantizer picks the ones that it needs.
A profile tries an op's rewrites from the highest priority down, and then in the order below.
"""

from tflower.devices.rewrites import (  # noqa: F401
    arithmetic,
    dtypes,
    layers,
    layout,
    ranks,
    reductions,
)
from tflower.devices.rewrites.parts import constant, reshaped
from tflower.devices.rewrites.table import REWRITES, picked, reads_special_tensor

__all__ = ["REWRITES", "constant", "picked", "reads_special_tensor", "reshaped"]
