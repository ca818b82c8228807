"""Leaves ReadVariableOp and AssignVariableOp as the only ops on variables, for lifting to move."""

from __future__ import annotations

from collections.abc import Callable

from tflower.analysis.nesting import ops_named
from tflower.analysis.resource_aliases import is_resource
from tflower.dialects.tf_device import CLUSTER
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet
from tflower.ir.symbols import functions
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import DECOMPOSITIONS
from tflower.tfcompat.bridge.compile_attributes import reachable_from
from tflower.tfcompat.bridge.markers import OUTSIDE_COMPILATION

_Rule = Callable[[TfBuilder, Op], Outcome]


@named_pass("tf-device-decompose-resource-ops")
def decompose_resource_ops(module: Op) -> None:
    """Write each op on a variable as a read, arithmetic and an assignment."""
    _decompose(functions(module))


@named_pass("tf-device-decompose-resource-ops-in-cluster")
def decompose_resource_ops_in_clusters(module: Op) -> None:
    """Decompose the ops on variables only in clusters, and in the functions that they call."""
    clusters = ops_named(module, CLUSTER)
    _decompose(clusters + reachable_from(clusters, module))


def _decompose(roots: list[Op]) -> None:
    rules: RuleSet[TfBuilder] = RuleSet()
    rules.on("tf.CollectiveReduceV2")(_drop_ordering_token)
    for name in filter(_takes_variable, DECOMPOSITIONS.roots):
        for rule in DECOMPOSITIONS.rules_for(name):
            rules.on(name)(_standing_in(rule))
    rewriter = Rewriter(rules, TfBuilder)
    for root in roots:
        for block in root.regions[0].blocks:
            rewriter.run(block)


def _takes_variable(name: str) -> bool:
    return name.startswith(("tf.Resource", "tf.RngReadAndSkip")) or "Variable" in name


def _standing_in(rule: _Rule) -> _Rule:
    """The rule, made to keep the op's stated type and its mark for outside compilation."""

    def run(tf: TfBuilder, op: Op) -> Outcome:
        outcome = rule(tf, op)
        if isinstance(outcome, Value) and outcome.op in tf.created:
            assert outcome.op is not None
            outcome.type = op.result.type
            outcome.op.attrs |= op.pick(OUTSIDE_COMPILATION)
        return outcome

    return run


def _drop_ordering_token(tf: TfBuilder, op: Op) -> Outcome:
    """The token is a resource that only orders collectives, which XLA does by itself."""
    operands = [value for value in op.operands if not is_resource(value)]
    if len(operands) != len(op.operands) - 1:
        return NO_MATCH
    attrs = {name: value for name, value in op.attrs.items() if name != "Nordering_token"}
    return tf.create(op.name, operands, [op.result.type], attrs).results
