"""The table of rules, the builder that they are given, and readers of their ops' attributes.

A rule takes the builder, its op, and the tf values of that op's operands. It raises Unknown, with
the reason, for a form that it cannot import.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias, TypeVar

from tflower.dialects.tf import CONST
from tflower.ir.attributes import DenseArray, OpaqueAttr
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Unknown, Value, captured_values
from tflower.ir.diagnostics import Diagnostic, Error, problem
from tflower.ir.types import QuantizedType, TensorType
from tflower.ops.core import registry
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.inference import refine
from tflower.ops.stablehlo.broadcasts import broadcast, core_of, filled_out

Imported: TypeAlias = Value | Sequence[Value]
R = TypeVar("R", bound=Callable[..., Imported])

RULES: dict[str, Callable[..., Imported]] = {}
ELEMENT_WISE: set[str] = set()
_TAKE_BROADCASTS: set[str] = set()
MALFORMED = (
    Error, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, AssertionError,
)  # fmt: skip
"""What a rule raises when its op has the wrong operands, attributes or regions."""
_FIELD = re.compile(r"(\w+)\s*=\s*(\[[^\]]*\]|-?\d+)")
_FORWARD_SCALARS = ("stablehlo.broadcast_in_dim", "stablehlo.reshape")
_OTHER_TF_OPS = ("tf.Bitcast", CONST, "tf.OnesLike", "tf.ZerosLike")
"""The region of a tf op that wraps a StableHLO op may have these, and element-wise tf ops."""


def rule(*names: str, broadcasts: bool = False) -> Callable[[R], R]:
    """A name with no dialect is stablehlo's, and `@name` is a custom call's.

    Only with `broadcasts` may an operand be a broadcast that has not been filled out.
    """

    def add(function: R) -> R:
        RULES.update(dict.fromkeys(map(_full_name, names), function))
        _TAKE_BROADCASTS.update(map(_full_name, names if broadcasts else ()))
        return function

    return add


def element_wise(*names: str) -> Callable[[R], R]:
    """Its operands come as they were before any broadcast, and its result is broadcast after."""
    ELEMENT_WISE.update(map(_full_name, names))
    return rule(*names, broadcasts=True)


def _full_name(name: str) -> str:
    return name.removeprefix("@") if "." in name or "@" in name else f"stablehlo.{name}"


class Importer(TfBuilder):
    values: dict[Value, Value]
    """The tf value of each StableHLO value so far."""
    refusals: list[Diagnostic]

    @classmethod
    def starting(cls, block: Block) -> Importer:
        tf = cls(block)
        tf.values, tf.refusals = {}, []
        return tf

    def within(self, block: Block) -> Importer:
        inner = Importer(block, None, self.location)
        inner.values, inner.refusals = self.values, self.refusals
        return inner

    def run(
        self, block: Block, arguments: Sequence[Value], wanted: Sequence[Value] | None = None
    ) -> list[Value]:
        """Imports a block here. `wanted` are the values to give, by default those it yields."""
        wanted = block.terminator.operands if wanted is None else wanted
        self.values.update(zip(block.arguments, arguments, strict=True))
        outer = self.location
        for op in needed_ops(block, wanted):
            self.location = op.location
            self.values.update(zip(op.results, self._import_or_refuse(op), strict=True))
        self.location = outer
        return [filled_out(self.values[x]) for x in wanted]

    def apply(
        self, block: Block, arguments: Sequence[Value], wanted: Sequence[Value] | None = None
    ) -> list[Value]:
        """Imports a block that computes on scalars, to compute on each element of tensors."""
        wanted = block.terminator.operands if wanted is None else wanted
        self.values.update(zip(block.arguments, arguments, strict=True))
        for op in needed_ops(block, wanted):
            operands = [self.values[x] for x in op.operands]
            is_tf = op.name in registry.ELEMENT_WISE or op.name in _OTHER_TF_OPS
            is_idle = op.name in _FORWARD_SCALARS
            is_allowed = op.info.constant or op.name in ELEMENT_WISE or is_idle or is_tf
            if not is_allowed or op.result.rank:
                raise Unknown(f"its region has {op.name}, which is not arithmetic on scalars")
            if op.name == CONST:
                operands = [self.const(op.attrs["value"])]
            elif not is_idle:
                operands = self.rebuild(op, *operands) if is_tf else [*self.import_op(op, operands)]
            self.values[op.result] = operands[0]
        return [filled_out(self.values[x]) for x in wanted]

    def _import_or_refuse(self, op: Op) -> Sequence[Value]:
        name = op.name
        if name == "stablehlo.custom_call":
            name = f"the custom call '{op.attrs.get('call_target_name')}'"
        try:
            results = self.import_op(op, [self.values[x] for x in op.operands])
            for result, stated in zip(results, op.results, strict=True):
                _require_type(result, stated)
            return results
        except Unknown as unknown:
            code, reason = "unsupported-op", str(unknown)
        except MALFORMED as fault:
            cause = fault.diagnostics[0].message if isinstance(fault, Error) else repr(fault)
            code, reason = "invalid-ir", f"it is malformed: {cause}"
        message = f"{name} cannot be imported: {reason}"
        hint = "write this step of the model with other ops, or leave it out of the export"
        self.refusals.append(problem(code, message, op.location, hint=hint, op=op.name))
        # Stand-ins let the ops that follow be judged too.
        return self.create("tf.Placeholder", (), [x.type.erased for x in op.results]).results

    def import_op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name not in RULES:
            raise Unknown("no tf op stands for it")
        for x in (*op.operands, *op.results):
            if isinstance(x.type, TensorType) and isinstance(x.type.element, QuantizedType):
                raise Unknown("its tensors are quantized")
        if op.name in ELEMENT_WISE:
            return [self._element_by_element(op, operands)]
        given = operands if op.name in _TAKE_BROADCASTS else map(filled_out, operands)
        results = RULES[op.name](self, op, *given)
        return [results] if isinstance(results, Value) else results

    def _element_by_element(self, op: Op, operands: list[Value]) -> Value:
        """The operands are of one shape, or scalars, so any whole one gives the result's shape."""
        result = RULES[op.name](self, op, *map(core_of, operands))
        assert isinstance(result, Value)
        rank = max(x.rank for x in operands)
        shaped = [x for x in operands if x.rank == rank]
        if (whole := next((x for x in shaped if core_of(x) is x), None)) is not None:
            refine(result, result.tensor_type.with_shape(whole.shape))
            return result
        assert shaped[0].op is not None
        return broadcast(self, result, shaped[0].op.operands[1], shaped[0].shape)


def _require_type(x: Value, stated: Value) -> None:
    """The sizes that the module fixes are kept, though tf ops may not show them."""
    if isinstance(stated.type, TensorType):
        if x.dtype.numpy != stated.dtype.numpy or not x.tensor_type.admits(stated.type.shape):
            raise ValueError(f"its result is {x.type}, not {stated.type}")
        x.type = stated.type.erased.refined(x.tensor_type)


def needed_ops(block: Block, wanted: Collection[Value]) -> list[Op]:
    """Those that the values depend on, and those that have effects."""
    live, needed = set(wanted), []
    for op in reversed(list(block)[:-1]):
        if not live.isdisjoint(op.results) or any(map(_has_effect, op.walk())):
            live.update(op.operands, captured_values(op) if op.regions else ())
            needed.append(op)
    return needed[::-1]


def _has_effect(op: Op) -> bool:
    if op.name == "stablehlo.custom_call":
        return bool(op.attrs.get("has_side_effect"))
    if op.name in RULES:
        return not op.results
    return not (op.info.pure or op.info.read_only or op.info.terminator)


def ints(op: Op, name: str, default: Sequence[int] | None = None) -> list[int]:
    """A list, in any of the forms that StableHLO has had for one."""
    value = op.attrs[name] if default is None else op.attrs.get(name, default)
    if isinstance(value, Constant):
        value = value.array().reshape(-1).tolist()
    found = list(map(int, value.values if isinstance(value, DenseArray) else value))
    return found or list(default or ())


def word(op: Op, name: str, default: str = "") -> str:
    """The choice in an attribute such as `#stablehlo<comparison_direction LT>`."""
    value = op.attrs.get(name)
    return value.text.rstrip("> ").split()[-1] if isinstance(value, OpaqueAttr) else default


def dimension_numbers(op: Op, name: str) -> dict[str, Any]:
    """A field that is left out is an empty list."""
    fields: dict[str, Any] = defaultdict(list)
    for key, text in _FIELD.findall(op.attrs[name].text):
        numbers = [int(number) for number in re.findall(r"-?\d+", text)]
        fields[key] = numbers if text.startswith("[") else numbers[0]
    return fields
