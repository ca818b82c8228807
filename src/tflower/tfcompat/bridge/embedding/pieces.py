"""Functions made of copies of a step's stages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tflower.analysis.callees import partitioned_call_attrs
from tflower.ir.core import Block, Op, Value
from tflower.ir.rewrite import Builder
from tflower.ir.symbols import new_function
from tflower.passes.outline import Outliner, escaping_results, outer_values
from tflower.tfcompat.bridge.embedding.step import COMPILATION_STATUS, Step
from tflower.tfcompat.bridge.markers import REPLICATED_INPUT, REPLICATED_OUTPUT, REPLICATION_INFO

Values: TypeAlias = dict[Value, Value]
"""From values of the step's function to what they are in one run of it."""


@dataclass
class Piece:
    function: Op
    inputs: list[Value]
    outputs: list[Value]

    def run(self, builder: Builder, values: Values) -> None:
        results = call(builder, self.function, [values[x] for x in self.inputs])
        values.update(zip(self.outputs, results, strict=True))


def call(builder: Builder, function: Op, operands: Sequence[Value]) -> list[Value]:
    attrs = partitioned_call_attrs(function.attrs["sym_name"])
    types = function.attrs["function_type"].results
    return builder.create("tf.StatefulPartitionedCall", operands, types, attrs).results


def make_piece(step: Step, outliner: Outliner, name: str, ops: Sequence[Op]) -> Piece:
    inputs, outputs = outer_values(ops), escaping_results(ops)
    body = Block(x.type.erased for x in inputs)
    values = dict(zip(inputs, body.arguments, strict=True))
    for op in ops:
        body.insert(op.clone(values))
    function = add_function(step, outliner, name, body, [values[x] for x in outputs])
    return Piece(function, inputs, outputs)


def add_function(
    step: Step, outliner: Outliner, name: str, body: Block, results: Sequence[Value]
) -> Op:
    """The TPU ops in `body` become one replicated computation, apart from all others."""
    attrs = {"sym_visibility": "private"}
    function = outliner.add(new_function(name, body, results, attrs, step.function.location))
    if any(REPLICATION_INFO in op.attrs for op in body):
        for op in filter(None, (step.compilation, step.metadata)):
            body.insert(op.clone({}), body.first)
        group = f"{step.metadata.attrs.get(REPLICATION_INFO, '')}_{function.attrs['sym_name']}"
        for op in body.walk():
            op.attrs |= dict.fromkeys(op.pick(REPLICATION_INFO, COMPILATION_STATUS), group)
        _stay_on_replicas(body)
    return function


def _stay_on_replicas(body: Block) -> None:
    """Within one computation, a value need not visit the host, nor enter the replicas twice."""
    entered: dict[tuple[Value, ...], Value] = {}
    for op in [op for op in body if op.name == REPLICATED_INPUT]:
        output = op.operands[0].producer(REPLICATED_OUTPUT)
        if output and output.results == op.operands:
            op.replace_with(output.operands)
            if not any(result.uses for result in output.results):
                output.erase()
        elif (first := entered.setdefault(tuple(op.operands), op.result)) is not op.result:
            op.replace_with([first])
