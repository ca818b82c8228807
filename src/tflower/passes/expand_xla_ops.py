"""Replaces the ops that wrap XLA's own, as older versions of jax2tf wrote them, with plain ones."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.rewrite import RuleSet
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.names import tf_ops
from tflower.ops.core.registry import DECOMPOSITIONS, SIMPLIFICATIONS
from tflower.passes.prune import remove_dead_functions
from tflower.passes.simplify import simplify_with

_EXPANDED = tf_ops("""AssignVariableXlaConcatND ReadVariableXlaSplitND XlaBroadcastHelper XlaConv
    XlaConvV2 XlaDequantize XlaDot XlaDotV2 XlaEinsum XlaGather XlaKeyValueSort
    XlaOptimizationBarrier XlaPad XlaReduce XlaReducePrecision XlaReduceWindow XlaScatter
    XlaSelectAndScatter XlaSort XlaVariadicReduce XlaVariadicReduceV2 XlaVariadicSort""")


def expand_xla_ops(module: Op) -> None:
    """Such a model spells out its layers as JAX does, so those are found again too.

    An op that cannot be expanded stays. A back end that needs it to go gives the reason.
    """
    if not any(op.name in _EXPANDED for op in module.walk()):
        return
    from tflower.passes.raising.any_graph import IN_ANY_GRAPH

    expansions = DECOMPOSITIONS.without(DECOMPOSITIONS.roots - _EXPANDED)
    simplify_with(module, RuleSet(SIMPLIFICATIONS, expansions, IN_ANY_GRAPH), TfBuilder)
    remove_dead_functions(module)
