"""`-tf-embedding-pipelining`: staggers a loop's steps, so that lookups overlap the dense layers.

With F for a step's lookups, T for its dense layers and B for its table updates, n steps run as

    F0 T0 F1 | B0 T1 F2 | B1 T2 F3 | ... | B(n-2) T(n-1) B(n-1)

So each lookup misses the update of the step just before it.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tflower.analysis.callees import defined_callees
from tflower.analysis.nesting import ops_named
from tflower.dialects.tf import IF
from tflower.ir import types
from tflower.ir.attributes import SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import is_public
from tflower.ir.types import TensorType
from tflower.ops.control.control_flow import RegionBody, region
from tflower.ops.core.builder import TfBuilder
from tflower.passes.control_flow.forms import placement_attrs
from tflower.passes.outline import Outliner, escaping_results, outer_values
from tflower.tfcompat.bridge.embedding.pieces import Piece, Values, add_function, call, make_piece
from tflower.tfcompat.bridge.embedding.stages import Stage, divide
from tflower.tfcompat.bridge.embedding.step import TAG, Step, find_loop, find_step, tagged_ops

_BOOLEAN = TensorType((), types.i1)


@named_pass("tf-embedding-pipelining")
def pipeline_embeddings(
    module: Op, *, disable: bool = False, with_summaries: bool = False, parallel_iterations: int = 0
) -> None:
    """Overlap the embedding lookups of one step with the dense layers of the step before.

    It leaves the module to -tf-embedding-sequencing if a tag asks for that, with `disable`, or,
    unless `with_summaries`, if the module writes summaries.
    """
    if disable or (ops_named(module, "tf.WriteSummary") and not with_summaries):
        return
    tagged = tagged_ops(module)
    if not tagged or any(op.attrs[TAG].endswith("_sequential") for op in tagged):
        return
    step, outliner = find_step(tagged), Outliner(module)
    if (loop := find_loop(module, step)) is None:
        raise op_error(step.function, "unable to find while body user.")
    if (functions := defined_callees(loop, outliner.symbols)) is None:
        raise op_error(loop, "needs a condition and a body that take its operands")
    pipeline = _Pipeline(step, loop, functions[0], outliner, parallel_iterations)
    pipeline.require_timely_condition()
    loop.replace_with(pipeline.build())
    _number_iteration_ids(pipeline.added_functions())
    if not is_public(step.function):
        step.function.erase()


class _Pipeline:
    def __init__(
        self, step: Step, loop: Op, condition: Op, outliner: Outliner, parallel_iterations: int
    ) -> None:
        self._step, self._loop, self._condition, self._outliner = step, loop, condition, outliner
        self._known = set(outliner.symbols)
        self._parallel = parallel_iterations or loop.attrs.get("parallel_iterations", 10)
        self._stages = stages = divide(step, outliner.symbols)
        host, forward, core, backward = stages.values()
        body = step.function.body
        self._arguments, self._returned = body.arguments, body.terminator.operands
        if not set(escaping_results(backward)).isdisjoint(self._returned):
            raise op_error(step.function, "carries a result of its backward pass to the next step")
        self._host = self._piece(Stage.non_tpu.name, host)
        self._start_first = self._piece("start_step_0", [*forward, *core])
        self._start_second = self._piece("start_step_1", forward)
        # What the loop carries: the arguments that never change, then what two steps still need.
        self._fixed = [x for x, y in zip(self._arguments, self._returned, strict=True) if x is y]
        begun = [*self._arguments, *escaping_results(host), *escaping_results(forward)]
        self._older = [x for x in outer_values(backward) if x not in self._fixed]
        self._newer = [x for x in begun if x not in self._fixed]

    def require_timely_condition(self) -> None:
        """The condition runs before the dense layers of the step that precedes it."""
        core = set(self._stages[Stage.core_tpu])
        for x, returned in zip(self._condition.body.arguments, self._returned, strict=True):
            if x.uses and returned.op in core:
                raise op_error(
                    self._loop,
                    f"has a condition that reads value {x.index}, which the dense layers compute; "
                    "pipelined, it would run a step too long, so use -tf-embedding-sequencing",
                )

    def added_functions(self) -> list[Op]:
        return [op for name, op in self._outliner.symbols.items() if name not in self._known]

    def build(self) -> Sequence[Value]:
        initial = list(self._loop.operands)
        tf = TfBuilder.preceding(self._loop)
        return self._if_goes_on(tf, initial, lambda tf: self._first(tf, initial), lambda _: initial)

    def _first(self, tf: TfBuilder, initial: Sequence[Value]) -> Sequence[Value]:
        first = self._begin(tf, initial)
        self._start_first.run(tf, first)
        following = self._next_arguments(first)

        def finish_alone(tf: TfBuilder) -> Sequence[Value]:
            self._piece("finish_only_step", self._stages[Stage.sc_backward]).run(tf, first)
            return following

        return self._if_goes_on(tf, following, lambda tf: self._rest(tf, first), finish_alone)

    def _rest(self, tf: TfBuilder, first: Values) -> Sequence[Value]:
        """For two steps or more."""
        second = self._begin(tf, self._next_arguments(first))
        self._start_second.run(tf, second)
        state = [*self._pack(first, second), self._holds(tf, self._next_arguments(second))]
        carried = [*(x.type.erased for x in (*self._fixed, *self._older, *self._newer)), _BOOLEAN]
        test = Block(carried)
        condition = self._function("new_while_cond", test, test.arguments[-1:])
        body = self._steady_body(Block(carried))
        attrs = placement_attrs(self._loop) | self._loop.pick("shape_invariant")
        attrs |= {
            "cond": SymbolRef(condition.attrs["sym_name"]),
            "body": SymbolRef(body.attrs["sym_name"]),
            "is_stateless": False,
            "parallel_iterations": self._parallel,
        }
        older, last = self._unpack(tf.create("tf.While", state, carried, attrs).results)
        core, backward = self._stages[Stage.core_tpu], self._stages[Stage.sc_backward]
        self._piece("finish_step_nm2", backward).run(tf, older)
        self._piece("finish_step_nm1", [*core, *backward]).run(tf, last)
        return self._next_arguments(last)

    def _steady_body(self, body: Block) -> Op:
        tf = TfBuilder(body, None, self._loop.location)
        older, newer = self._unpack(body.arguments)
        self._copy(tf, Stage.sc_backward, older)
        self._copy(tf, Stage.core_tpu, newer)
        newest = self._begin(tf, self._next_arguments(newer))
        self._copy(tf, Stage.sc_forward, newest)
        goes_on = self._holds(tf, self._next_arguments(newest))
        return self._function("new_while_body", body, [*self._pack(newer, newest), goes_on])

    def _begin(self, tf: TfBuilder, arguments: Sequence[Value]) -> Values:
        values = dict(zip(self._arguments, arguments, strict=True))
        self._host.run(tf, values)
        return values

    def _next_arguments(self, values: Values) -> list[Value]:
        """Where the dense layers have not run yet, the step's own argument stands in."""
        pairs = zip(self._returned, self._arguments, strict=True)
        return [values.get(returned) or values[argument] for returned, argument in pairs]

    def _pack(self, older: Values, newer: Values) -> list[Value]:
        return [
            *(newer[x] for x in self._fixed),
            *(older[x] for x in self._older),
            *(newer[x] for x in self._newer),
        ]

    def _unpack(self, state: Sequence[Value]) -> tuple[Values, Values]:
        rest = iter(state)
        fixed, older, newer = (
            dict(zip(keys, rest, strict=False)) for keys in (self._fixed, self._older, self._newer)
        )
        return fixed | older, fixed | newer

    def _holds(self, tf: TfBuilder, arguments: Sequence[Value]) -> Value:
        [holds] = call(tf, self._condition, arguments)
        return (
            holds if holds.type == _BOOLEAN else tf.create("tf.ToBool", [holds], [_BOOLEAN]).result
        )

    def _if_goes_on(
        self, tf: TfBuilder, arguments: Sequence[Value], then: RegionBody, otherwise: RegionBody
    ) -> Sequence[Value]:
        holds, gives = self._holds(tf, arguments), [x.type.erased for x in self._loop.results]
        branches = [region(tf, (), then), region(tf, (), otherwise)]
        attrs = {"is_stateless": False, "_lower_using_switch_merge": True}
        return tf.create(IF, [holds], gives, attrs, branches).results

    def _copy(self, tf: TfBuilder, stage: Stage, values: Values) -> None:
        for op in self._stages[stage]:
            tf.insert(op.clone(values))

    def _piece(self, name: str, ops: Sequence[Op]) -> Piece:
        return make_piece(self._step, self._outliner, name, ops)

    def _function(self, name: str, body: Block, results: Sequence[Value]) -> Op:
        return add_function(self._step, self._outliner, name, body, results)


def _number_iteration_ids(functions: Sequence[Op]) -> None:
    """Collective ops are keyed by GlobalIterId, so the copies of one must not agree."""
    ids = (op for function in functions for op in ops_named(function, "tf.GlobalIterId"))
    for op, offset in zip(ids, itertools.count(-2)):
        builder, value = Builder.following(op), Constant.of(np.int64(offset))
        shift = builder.create("tf.Const", (), [value.type], placement_attrs(op) | {"value": value})
        total = builder.create("tf.AddV2", (), [op.result.type], placement_attrs(op))
        op.result.replace_uses(total.result)
        total.set_operands([op.result, shift.result])
