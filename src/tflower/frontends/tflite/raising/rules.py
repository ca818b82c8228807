"""The table of raisings.

A rule takes a builder, then the op's operands as real numbers, with None for an absent one. Its
keyword-only parameters are the op's attributes, and `op` is the op itself. The driver applies a
fused activation, and rounds or casts each result to its stated type. A rule that raises Unknown
leaves its op without a meaning.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from tflower.backends.tflite import lower as _declarations  # noqa: F401
from tflower.backends.tflite.builtins import BUILTINS
from tflower.dialects.op_defs import op_def
from tflower.ir.core import Op, Unknown, Value
from tflower.ops.core.builder import TfBuilder

Rule: TypeAlias = Callable[..., Value | Sequence[Value]]
R = TypeVar("R", bound=Rule)

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
"""What a rule raises when its op has the wrong operands or options."""
RAISINGS: dict[str, Rule] = {}
WITHOUT_MEANING = {
    "tfl.concat_embeddings": "no runtime has a kernel that would say what it does",
    "tfl.delegate": "it stands for ops that a delegate has taken over",
    "tfl.placeholder_for_greater_op_codes": "it is only a number that the schema reserves",
    "tfl.stablehlo_custom_call": "it calls code that is not in the file",
}
"""The schema's builtins that can have no rule."""
_CLAMPS = {"RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
_ACTIVATIONS = {"RELU": "Relu", "RELU6": "Relu6", "TANH": "Tanh"}


def raising(*names: str) -> Callable[[R], R]:
    def add(rule: R) -> R:
        RAISINGS.update({f"tfl.{name}": rule for name in names})
        return rule

    return add


def same_operands(**counterparts: str) -> None:
    """For builtins that are a tf op on the same operands: `add="AddV2"`.

    An option is passed on if the tf op has an attribute of its name.
    """

    def rule_for(name: str) -> Rule:
        def rule(tf: TfBuilder, *operands: Value, op: Op) -> list[Value]:
            definition = op_def(name)
            assert definition is not None
            return tf.call(name, *operands, **op.pick(*definition.attr_kinds))

        return rule

    for builtin, name in counterparts.items():
        raising(builtin)(rule_for(name))


same_operands(**{name.removeprefix("tfl."): x.same_as for name, x in BUILTINS.items() if x.same_as})


def activated(tf: TfBuilder, x: Value, activation: str) -> Value:
    if activation in _CLAMPS:
        low, high = _CLAMPS[activation]
        return tf.Minimum(tf.Maximum(x, low), high)
    if activation in _ACTIVATIONS:
        return tf.call(_ACTIVATIONS[activation], x)[0]
    if activation != "NONE":
        raise Unknown(f"the activation {activation} has no tf op")
    return x


def biased(tf: TfBuilder, x: Value, bias: Value | None) -> Value:
    return x if bias is None else tf.AddV2(x, tf.cast(bias, x.dtype))
