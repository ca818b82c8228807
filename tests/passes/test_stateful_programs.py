"""The passes that move ops with effects must keep what random programs compute."""

import random

import numpy as np
import pytest

from tests.support.passes import opt, run
from tests.support.stateful_programs import program
from tflower.dialects.tf_executor import GRAPH, inputs_of
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text

SEEDS = range(12)
FUNCTIONAL = "tf-region-control-flow-to-functional"
ISLANDS = (FUNCTIONAL, "tf-functional-to-executor-conversion", "tf-executor-break-up-islands")
FREEZING = (
    "tf-saved-model-optimize-global-tensors",
    "tf-saved-model-freeze-global-tensors{allow-mutable-tensors=true}",
)


def assert_equivalent(before, after):
    for x in np.float32([0.2, 0.9]):
        np.testing.assert_array_equal(run(after, x), run(before, x))


def shuffled(text, seed):
    """With each graph's nodes in another order that its edges allow."""
    module, generator = parse(text), random.Random(seed)
    for graph in [op for op in module.walk() if op.name == GRAPH]:
        *waiting, fetch = graph.body
        while waiting:
            ready = [op for op in waiting if all(x.op not in waiting for x in inputs_of(op))]
            waiting.remove(node := generator.choice(ready[-2:]))
            graph.body.insert(node.detach(), fetch)
    return to_text(module)


@pytest.mark.parametrize("seed", SEEDS)
def test_control_flow_goes_to_functions_and_back(seed):
    functional = opt(text := program(seed), FUNCTIONAL)
    assert 'Region"(' not in functional
    assert_equivalent(text, functional)
    assert_equivalent(text, opt(functional, "tf-functional-control-flow-to-regions"))


@pytest.mark.parametrize("seed", SEEDS)
def test_islands_may_run_in_any_order_that_their_edges_allow(seed):
    graphs = shuffled(opt(text := program(seed), *ISLANDS, "tf-executor-graph-pruning"), seed)
    assert_equivalent(text, graphs)
    passes = ("tf-executor-island-coarsening", "tf-executor-to-functional-conversion")
    assert_equivalent(text, opt(graphs, *passes))


@pytest.mark.parametrize("first", [(), (FUNCTIONAL,)], ids=["regions", "functions"])
@pytest.mark.parametrize("seed", SEEDS)
def test_lifting(seed, first):
    text = program(seed, cluster=True)
    lifted = opt(text, *first, "tf-resource-op-lifting")
    assert_equivalent(text, lifted)
    if "AssignAdd" not in text:
        [cluster] = [op for op in parse(lifted).walk() if op.name == "tf_device.cluster"]
        assert all("resource" not in str(x.type) for op in cluster.walk() for x in op.operands)
    assert_equivalent(text, opt(program(seed), *first, "tf-resource-op-lifting-for-main-function"))


@pytest.mark.parametrize("first", [(), (FUNCTIONAL,), ISLANDS], ids=["regions", "calls", "islands"])
@pytest.mark.parametrize("seed", SEEDS)
def test_freezing(seed, first):
    frozen = opt(text := program(seed), *first, *FREEZING)
    assert '"fixed"' not in frozen
    assert '"other"' not in frozen
    assert_equivalent(text, frozen)
