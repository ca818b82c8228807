"""The tf_saved_model dialect: how a module states its signatures and holds its variables.

A signature is a public function. Each argument is either a named input or bound to a global tensor.
Our addition: a function that is not a signature names a global tensor with `handle_of`.
"""

from __future__ import annotations

from collections.abc import Mapping

from tflower.dialects import tf_saved_model_checks as checks
from tflower.dialects.syntax import is_plain_name
from tflower.dialects.tf_saved_model_checks import (
    ASSET,
    BOUND_INPUT,
    EXPORTED_NAMES,
    GLOBAL_TENSOR,
    HANDLE_OF,
    INDEX_PATH,
    INITIALIZER_TYPE,
    SEMANTICS,
    SESSION_INITIALIZER,
)
from tflower.ir.attributes import UNIT, Attributes
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.locations import Location
from tflower.ir.symbols import MODULE, argument_attrs, result_attrs, update_type

__all__ = [
    "ASSET", "BOUND_INPUT", "EXPORTED_NAMES", "GLOBAL_TENSOR", "HANDLE_OF", "INDEX_PATH",
    "INITIALIZER_TYPE", "SEMANTICS", "SESSION_INITIALIZER",
]  # fmt: skip


DEFAULT_SIGNATURE = "serving_default"


def global_tensor(name: str, value: Constant, keys: Constant | None, location: Location) -> Op:
    """With `keys`, which is our addition, it is a lookup table and `value` holds its values."""
    attrs = {"is_mutable": UNIT, "sym_name": name, "type": value.type, "value": value}
    return Op(GLOBAL_TENSOR, attrs=attrs | ({"keys": keys} if keys else {}), location=location)


def signature_key(function: Op) -> str:
    return str((function.attrs.get(EXPORTED_NAMES) or [function.attrs["sym_name"]])[0])


def named_inputs(function: Op) -> dict[str, Value]:
    pairs = zip(function.body.arguments, argument_attrs(function), strict=True)
    return {
        _name(function, "input", value.index, attrs): value
        for value, attrs in pairs
        if BOUND_INPUT not in attrs
    }


def named_outputs(function: Op) -> dict[str, Value]:
    pairs = enumerate(zip(function.body.terminator.operands, result_attrs(function), strict=True))
    return {_name(function, "output", index, attrs): value for index, (value, attrs) in pairs}


def set_outputs(function: Op, outputs: Mapping[str, Value]) -> None:
    function.body.terminator.set_operands(outputs.values())
    function.attrs["res_attrs"] = tuple({INDEX_PATH: (name,)} for name in outputs)
    update_type(function)


def bound_inputs(function: Op) -> dict[Value, str]:
    """The name of the global tensor behind each argument that has one."""
    pairs = zip(function.body.arguments, argument_attrs(function), strict=True)
    return {value: attrs[BOUND_INPUT].name for value, attrs in pairs if BOUND_INPUT in attrs}


def _name(function: Op, side: str, index: int, attrs: Attributes) -> str:
    if attrs.get(INDEX_PATH):
        return "/".join(map(str, attrs[INDEX_PATH]))
    names = function.attrs.get("tf.entry_function", {}).get(f"{side}s", "").split(",")
    return str(names[index]) if index < len(names) and names[index] else f"{side}_{index}"


_OPS = {
    "global_tensor": OpInfo(inherent=is_plain_name, verify=checks.global_tensor),
    "asset": OpInfo(inherent=is_plain_name, verify=checks.asset),
    "session_initializer": OpInfo(
        parent=MODULE, inherent=is_plain_name, verify=checks.session_initializer
    ),
    "handle_of": OpInfo(pure=True, inherent=is_plain_name, verify=checks.handle_of),
}

register(Dialect("tf_saved_model", _OPS.get, verify_module=checks.attributes))
