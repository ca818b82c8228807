"""What is known of each value: types, which go into the IR, and constants, which stay out of it."""

from __future__ import annotations

import contextlib

from tflower.dialects.tf import CONST
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import RETURN
from tflower.ir.types import QuantizedType, Type
from tflower.ops.core.inference import MALFORMED, fold, infer
from tflower.passes.casts import cast_to, dialect_of
from tflower.tfcompat.passes.shapes.lattice import is_complete, meet


def takes_any_shape(user: Op) -> bool:
    """Whether the op stays valid when an operand's type gets sharper."""
    if dialect_of(user) == "tfl":
        return not (user.regions or user.info.terminator)
    return dialect_of(user) in ("tf", "tf_executor") or user.name == "tf_device.return"


def returns_of(function: Op) -> list[Op]:
    ends = (block.last for block in function.regions[0].blocks)
    return [end for end in ends if end is not None and end.name == RETURN]


class Facts:
    def __init__(self) -> None:
        self.changes = 0
        """How many times a type has changed."""
        self._constants: dict[Value, Value] = {}
        """For a value that is the same on every run, the result of a Const outside the IR."""
        self._inputs_seen: dict[Op, list[object]] = {}

    def stand_in(self, value: Value) -> Value:
        """What a shape rule is given in place of the value."""
        return self._constants.get(value, value)

    def record(self, value: Value, constant: Constant | None) -> bool:
        """Returns whether that is news."""
        if constant is None or value in self._constants:
            return False
        self._constants[value] = Op(CONST, (), [constant.type], {"value": constant}).result
        return True

    def refine(self, value: Value, type: Type) -> None:
        self.retype(value, meet(value.type, type))

    def retype(self, value: Value, type: Type) -> None:
        """Users that need the old type get a cast back to it."""
        old = value.type
        if type.erased == old.erased:
            value.type = old if type == old else meet(old, type)
            return
        strict = [user for user in value.users if not _follows(user)]
        if strict and isinstance(value.tensor_type.element, QuantizedType):
            return
        value.type = type
        self.changes += 1
        if value.op is not None and dialect_of(value.op) == "tf_executor":
            # A graph holds only its own dialect's ops, so each cast goes beside its user.
            for user in strict:
                _cast_back(Builder.preceding(user), value, old, [user])
        elif strict:
            _cast_back(_builder_after(value), value, old, strict)

    def forward(self, source: Value, target: Value) -> None:
        """The two are one tensor."""
        self.refine(target, source.type)
        self.record(target, self.stand_in(source).constant)
        target.partial = source.partial if target.is_static else None

    def apply_rule(self, op: Op) -> None:
        """Infers and folds a twin of the op, so that the op itself only gains types."""
        operands = [self.stand_in(value) for value in op.operands]
        inputs: list[object] = [x for v in operands for x in (v, v.type, v.partial)]
        seen = self._inputs_seen.get(op)
        if seen is not None and all(a is b for a, b in zip(seen, inputs, strict=True)):
            return
        self._inputs_seen[op] = inputs
        twin = Op(op.name, operands, [result.type for result in op.results], op.attrs)
        constants = None
        # Shapes that clash are left for the op to refuse, if it ever runs.
        with contextlib.suppress(Unknown, *MALFORMED):
            infer(twin)
            if not any(x.constant and x.constant.size > SMALL for x in operands):
                constants = fold(twin)
        twin.erase()
        for result, found in zip(op.results, twin.results, strict=True):
            if not is_complete(result.type):
                self.refine(result, constants[result.index].type if constants else found.type)
            self.record(result, constants[result.index] if constants else None)
            result.partial = found.partial


def _follows(user: Op) -> bool:
    """A function's type follows its return, unless there are several."""
    if user.name == RETURN and user.parent is not None:
        return len(returns_of(user.parent)) == 1
    return takes_any_shape(user)


def _cast_back(builder: Builder, value: Value, type: Type, users: list[Op]) -> None:
    value.replace_uses(cast_to(builder, value, type), set(users).__contains__)


def _builder_after(value: Value) -> Builder:
    if value.op is not None:
        return Builder.following(value.op)
    assert value.block is not None and value.block.first is not None
    return Builder.preceding(value.block.first)
