"""Which ops XLA must evaluate while it compiles, because a shape or an axis depends on them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from tflower.analysis.callees import defined_callees
from tflower.dialects.kernel_facts import facts
from tflower.dialects.tf_executor import source_of
from tflower.ir.core import Op, Value
from tflower.ir.symbols import DEEPEST_CALL
from tflower.tfcompat.autocluster.nodes import (
    computing_ops,
    data_operands,
    definition_of,
    node_type,
    positions,
)

CONSTANT_INPUTS = "_XlaCompileTimeConstantInputs"
_FORWARDING = ("tf.Identity", "tf.IdentityN", "tf.While")
EdgeFilter = Callable[[Op | None, Op], bool]


def _any_edge(source: Op | None, user: Op) -> bool:
    return True


def needing(op: Op, needed: Mapping[Value, Op]) -> Op | None:
    """The op for whose sake this one must be evaluated, if any."""
    return next((needed[result] for result in op.results if result in needed), None)


class ConstantInputs:
    def __init__(self, symbols: Mapping[str, Op]) -> None:
        self._symbols, self._depth = symbols, 0
        self._arguments: dict[Op, set[int]] = {}

    def needed(self, ops: Sequence[Op], follows: EdgeFilter = _any_edge) -> dict[Value, Op]:
        """The values that must be constant for these ops, each with the op that needs it."""
        needed: dict[Value, Op] = {}
        for op in reversed(ops):
            if facts(node_type(op)).reads_only_shape:
                continue
            operands, reason = data_operands(op), needing(op, needed)
            for index in range(len(operands)) if reason else sorted(self.of(op)):
                if value := _origin(operands[index], op, follows):
                    needed.setdefault(value, reason or op)
        return needed

    def of(self, op: Op) -> Collection[int]:
        """The positions of the operands that the op itself needs."""
        if functions := defined_callees(op, self._symbols):
            return self._of_functions(op, functions)
        names = op.attrs.get(CONSTANT_INPUTS, facts(node_type(op)).constant_inputs)
        definition = definition_of(op) if names else None
        return positions(definition.inputs, op.operands, op.attrs, names) if definition else ()

    def _of_functions(self, op: Op, functions: list[Op]) -> list[int]:
        first = int(op.name in ("tf.If", "tf.Case"))
        wanted = {i for function in functions for i in self._arguments_of(function)}
        if op.name == "tf.While":
            wanted = {index for index in wanted if self._is_invariant(op, index)}
        return [index + first for index in wanted]

    def _arguments_of(self, function: Op) -> set[int]:
        if function not in self._arguments and self._depth < DEEPEST_CALL:
            self._arguments[function] = set()
            self._depth += 1
            needed = self.needed(computing_ops(function.body))
            self._depth -= 1
            self._arguments[function] = {x.index for x in function.body.arguments if x in needed}
        return self._arguments.get(function, set())

    def _is_invariant(self, loop: Op, index: int, depth: int = 0) -> bool:
        functions = defined_callees(loop, self._symbols)
        returned = functions[-1].body.terminator.operands if functions else []
        if depth > DEEPEST_CALL or index >= len(returned):
            return False
        value = source_of(returned[index])
        while (op := value.producer(*_FORWARDING)) and (
            op.name != "tf.While" or self._is_invariant(op, value.index, depth + 1)
        ):
            value = source_of(op.operands[value.index])
        return value.op is None and value.index == index


def forwarded(value: Value) -> Value:
    """What `needed` records in place of this value."""
    while op := (value := source_of(value)).producer(*_FORWARDING):
        value = op.operands[value.index]
    return value


def _origin(value: Value, user: Op, follows: EdgeFilter) -> Value | None:
    """Looks through the ops that only pass a value on. None if the filter stops the way."""
    while follows((value := source_of(value)).op, user):
        if (op := value.producer(*_FORWARDING)) is None:
            return value
        value, user = op.operands[value.index], op
    return None
