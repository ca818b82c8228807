"""The raisings that do not count on the forms in which StableHLO is imported."""

from __future__ import annotations

from tflower.ir.rewrite import RuleSet
from tflower.ops.core.builder import TfBuilder
from tflower.ops.stablehlo.patterns import RAISINGS
from tflower.passes.raising import activations, layout, reduction

_RULES = (
    activations.by_formula, layout.product_of_transpose, layout.transpose_in_product,
    reduction.average_pool, reduction.drop_infinite_bound, reduction.keep_reduced_axes,
    reduction.log_softmax, reduction.mean, reduction.softmax, reduction.squared_difference,
)  # fmt: skip

IN_ANY_GRAPH: RuleSet[TfBuilder] = RuleSet()
for _root in RAISINGS.roots:
    for _rule in filter(_RULES.__contains__, RAISINGS.rules_for(_root)):
        IN_ANY_GRAPH.on(_root)(_rule)
