"""Divides a step's ops among the host, the lookups, the dense layers and the table updates."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Mapping

from tflower.analysis.callees import defined_callees
from tflower.analysis.resource_aliases import is_resource
from tflower.dialects.tf_executor import node_holding
from tflower.ir.core import Op, Value, reachable
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder
from tflower.ops.control.loops import through_identities
from tflower.passes.outline import outer_values
from tflower.passes.resources.accesses import ASSIGN, READ
from tflower.tfcompat.bridge.embedding.step import Step
from tflower.tfcompat.bridge.markers import REPLICATED_INPUT, REPLICATED_OUTPUT, REPLICATION_INFO

_DYNAMIC_SHAPE = "tf.TPUAnnotateTensorsWithDynamicShape"


class Stage(enum.IntEnum):
    """In the order in which one step runs them. The names are those of their functions."""

    non_tpu = enum.auto()
    sc_forward = enum.auto()
    core_tpu = enum.auto()
    sc_backward = enum.auto()


def divide(step: Step, symbols: Mapping[str, Op]) -> dict[Stage, list[Op]]:
    """Each stage uses only earlier ones, and is a replicated computation of its own."""
    _bypass_forwarded_resources(step.function, symbols)
    division = _Division(step)
    division.check_variables()
    division.copy_replicated_inputs()
    division.cross_by_replica()
    division.check_order()
    stage_of = division.stage_of
    return {stage: [x for x in step.function.body if stage_of.get(x) is stage] for stage in Stage}


def _is_on_tpu(op: Op) -> bool:
    return REPLICATION_INFO in op.attrs


def _bypass_forwarded_resources(function: Op, symbols: Mapping[str, Op]) -> None:
    """A handle that is only passed on would tie its users to the stage of the op that passes it."""
    for op in function.body:
        callees = defined_callees(op, symbols) if op.info.callee else None
        returned = callees[0].body.terminator.operands if callees else []
        for result, value in zip(op.results, returned, strict=False):
            if is_resource(result) and (source := through_identities(value)).op is None:
                result.replace_uses(op.operands[source.index])
    end = function.body.terminator
    end.set_operands(through_identities(x) if is_resource(x) else x for x in end.operands)


class _Division:
    def __init__(self, step: Step) -> None:
        self._step, self._body = step, step.function.body
        apart = (step.metadata, step.compilation, self._body.terminator)
        ops = [op for op in self._body if op not in apart]
        self.stage_of: dict[Op, Stage] = dict.fromkeys(step.backward, Stage.sc_backward)
        self._spread(step.forward, Stage.sc_forward, self._producers)
        self._spread(step.backward, Stage.sc_backward, self._users)
        forward = [op for op in ops if self.stage_of.get(op) is Stage.sc_forward]
        core = [*filter(_is_on_tpu, ops), *(user for op in forward for user in self._users(op))]
        core = [op for op in core if op not in self.stage_of]
        self._spread(core, Stage.core_tpu, lambda op: [*self._producers(op), *self._users(op)])
        for op in ops:
            self.stage_of.setdefault(op, Stage.non_tpu)
            # What takes a value off the replicas belongs to the computation that gives it.
            if op.name == REPLICATED_OUTPUT and (source := op.operands[0].op) in self.stage_of:
                self.stage_of[op] = self.stage_of[source or op]

    def _spread(self, seeds: list[Op], stage: Stage, around: Callable[[Op], list[Op]]) -> None:
        joined = reachable(seeds, lambda op: (x for x in around(op) if x not in self.stage_of))
        self.stage_of.update(dict.fromkeys(joined, stage))

    def _producers(self, op: Op) -> list[Op]:
        return [value.op for value in outer_values([op]) if value.op]

    def _users(self, op: Op) -> list[Op]:
        return self._users_of(op.results)

    def _users_of(self, values: Iterable[Value]) -> list[Op]:
        users = (node_holding(user, self._body) for value in values for user in value.users)
        return [user for user in dict.fromkeys(users) if user is not self._body.terminator]

    def _redirect(self, old: Value, new: Value, users: Iterable[Op]) -> None:
        chosen = set(users)
        old.replace_uses(new, lambda user: node_holding(user, self._body) in chosen)

    def _by_stage(self, users: Iterable[Op]) -> dict[Stage, list[Op]]:
        found: dict[Stage, list[Op]] = {}
        for user in users:
            found.setdefault(self.stage_of[user], []).append(user)
        return found

    def check_variables(self) -> None:
        """The lookups run ahead, so only a variable may be shared with them, and no other state."""
        function = self._step.function
        for handle in filter(is_resource, self._body.arguments):
            users, what = self._users_of([handle]), f"resource input {handle.index}"
            inputs = [user for user in users if user.name == REPLICATED_INPUT]
            for op in (op for op in inputs if not op.attrs.get("is_packed")):
                raise op_error(op, "unexpected variable input, not packed")
            if len(inputs) > 1:
                message = "unexpected multiple TPUReplicatedInputOp for single argument"
                raise op_error(inputs[0], message)
            if Stage.sc_forward in (stages := self._by_stage(users)) and len(stages) > 1:
                raise op_error(function, f"{what} is used both in the forward pass and after it")
            if inputs and len(users) > 1:
                raise op_error(
                    function, f"{what} is a replicated variable, but also has other uses"
                )
            for user in self._users(inputs[0]) if inputs and Stage.sc_forward in stages else ():
                if user.name not in (READ, ASSIGN):
                    message = "may only read or assign a variable that the forward pass uses"
                    raise op_error(user, message)

    def copy_replicated_inputs(self) -> None:
        for op in [op for op in self._body if op.name == REPLICATED_INPUT]:
            for stage, users in self._by_stage(self._users(op)).items():
                if stage is not self.stage_of[op]:
                    copy = self._body.insert(op.clone({}), op)
                    self.stage_of[copy] = stage
                    self._redirect(op.result, copy.result, users)
            if not op.result.uses:
                op.erase()

    def cross_by_replica(self) -> None:
        """A value goes from one stage's TPU ops to another's through the host."""
        replicas = self._step.metadata.attrs["num_replicas"]
        for op in [op for op in self._body if op in self.stage_of and _is_on_tpu(op)]:
            own, builder = self.stage_of[op], Builder.following(op)
            for x in op.results:
                takers = self._by_stage(filter(_is_on_tpu, self._users_of([x])))
                takers.pop(own, None)
                if not takers:
                    continue
                type = x.type.erased
                output = builder.create(REPLICATED_OUTPUT, [x], [type] * replicas, {"device": ""})
                self.stage_of[output] = own
                for stage, users in takers.items():
                    new = builder.create(REPLICATED_INPUT, output.results, [type], {"device": ""})
                    self.stage_of[new] = stage
                    if op.name == _DYNAMIC_SHAPE:
                        new = builder.create(op.name, new.results, [type], dict(op.attrs))
                        self.stage_of[new] = stage
                    self._redirect(x, new.result, users)

    def check_order(self) -> None:
        for op in (op for op in self._body if op in self.stage_of):
            for producer in self._producers(op):
                if (later := self.stage_of[producer]) > (own := self.stage_of[op]):
                    raise op_error(op, f"is in {own.name}, but needs a result of {later.name}")
