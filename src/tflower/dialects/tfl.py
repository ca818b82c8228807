"""The tfl dialect: TFLite's builtin ops. The back end declares how each is stored."""

from __future__ import annotations

from tflower.dialects.syntax import is_plain_name, parse_same_types, print_same_types
from tflower.ir.definitions import Dialect, OpInfo, register

CONST, NO_VALUE = "tfl.pseudo_const", "tfl.no_value"
ACTIVATION = "fused_activation_function"

_SHORT_FORM = {
    "add", "div", "floor_div", "greater", "greater_equal", "less", "less_equal", "logical_and",
    "logical_or", "mul", "not_equal", "pow", "squared_difference", "sub",
}  # fmt: skip
_READ_ONLY = {
    "if", "while", "var_handle", "read_variable", "hashtable", "hashtable_find", "hashtable_size",
    "random_uniform", "random_standard_normal", "multinomial",
}  # fmt: skip
_WRITES = {"assign_variable", "call_once", "custom", "custom_tf", "hashtable_import"}


def _lookup(name: str) -> OpInfo:
    is_short = name in _SHORT_FORM
    return OpInfo(
        pure=name not in _READ_ONLY | _WRITES,
        read_only=name in _READ_ONLY,
        constant=name in ("pseudo_const", "pseudo_qconst"),
        terminator=name == "yield",
        inherent=is_plain_name,
        parse=parse_same_types if is_short else None,
        print=print_same_types if is_short else None,
    )


register(Dialect("tfl", _lookup))
