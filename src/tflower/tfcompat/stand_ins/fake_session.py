"""A stand-in for the made-up session of TensorFlow's freezing tests. Its values are no model's."""

from __future__ import annotations

import numpy as np

from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.locations import NameLoc
from tflower.ir.named_passes import named_pass
from tflower.tfcompat.passes.saved_model.freeze_named_variables import freeze_named_variables

_ZEROS = {"var1": (0,), "var2": (0,), "dense/bias": (50,), "dense/kernel": (100, 50)}


@named_pass("tf-freeze-variables-test-pass")
def freeze_with_fake_session(module: Op) -> None:
    """For tests only: freeze the variables that nothing writes, to made-up values."""
    freeze_named_variables(module, _made_up_value)


def _made_up_value(handle: Op) -> Constant:
    location = handle.location
    name = location.name if isinstance(location, NameLoc) else handle.attrs.get("shared_name", "")
    if name in _ZEROS:
        return Constant.of(np.zeros(_ZEROS[name], np.float32))
    if name.startswith("var"):
        raise error("unknown-name", f"Can't find variable {name} in session", location)
    return Constant.of(np.float32(1))
