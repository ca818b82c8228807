"""Builds tfl ops beside tf ops, and holds the back end's rule sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tflower.backends.tflite.builtins import BUILTINS
from tflower.dialects.tfl import ACTIVATION, NO_VALUE
from tflower.ir import types
from tflower.ir.attributes import UNIT, TypedInt
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Outcome, RuleSet
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder

NO_ACTIVATION = {ACTIVATION: "NONE"}
# Priorities among the preparations. A formula is matched whole, before a rectifier can take a part
# of it, and both before a transpose moves in between their ops.
FORMULAS, RECTIFIERS, TRANSPOSES = 3, 2, 1


class TflBuilder(TfBuilder):
    """The tf ops that a rule builds are folded at once, or else lowered in their turn."""

    def tfl(
        self, name: str, /, *operands: Value | None, like: Value | TensorType, **attrs: Any
    ) -> Value:
        """None is an absent operand. Raises Unknown if LiteRT's kernel would reject the op."""
        return self.tfl_results(name, *operands, like=[like], **attrs)[0]

    def tfl_results(
        self,
        name: str,
        /,
        *operands: Value | None,
        like: Sequence[Value | TensorType],
        **attrs: Any,
    ) -> list[Value]:
        name = name if name.startswith("tfl.") else f"tfl.{name}"
        given = [
            self.create(NO_VALUE, (), [types.none], {"value": UNIT}).result if x is None else x
            for x in operands
        ]
        result_types = [x.tensor_type if isinstance(x, Value) else x for x in like]
        if objection := BUILTINS[name].objection(given, result_types):
            raise Unknown(objection)
        for key, x in attrs.items():
            if type(x) is int:
                attrs[key] = TypedInt(x, types.i32)
        return self.create(name, given, result_types, attrs).results

    def revised(
        self, op: Op, operands: dict[int, Value], like: Value | TensorType, **attrs: Any
    ) -> Value:
        """A tfl op like `op`, but for some operands and attributes."""
        given = [operands.get(index, old) for index, old in enumerate(op.operands)]
        return self.tfl(op.name, *given, like=like, **(op.attrs | attrs))

    def int32(self, x: Value) -> Value:
        """For the sizes and axes that TensorFlow takes in 64 bits too, and TFLite does not."""
        return self.cast(x, types.i32)


Rule: TypeAlias = Callable[[TflBuilder, Op], Outcome]

PREPARATIONS: RuleSet[TflBuilder] = RuleSet()
"""Rewrites among tf ops, into the forms that TFLite has. They run with the simplifications."""
LOWERINGS: RuleSet[TflBuilder] = RuleSet()
FUSIONS: RuleSet[TflBuilder] = RuleSet()
