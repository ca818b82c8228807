"""Why a rule left an op alone: what dumps show, and what errors quote."""

import numpy as np
import pytest

import tflower
from tests.ir.test_rewrite import function_body
from tests.support.graphs import GraphBuilder
from tflower.ir.rewrite import NO_MATCH, Builder, NearMiss, Rewriter, RuleSet, Skip


def dense_with_bias(path, bias, activated=False):
    graph = GraphBuilder()
    weights = graph.const("w", np.arange(12).reshape(3, 4))
    y = graph.node("dense", "MatMul", graph.input("x", (2, 3)), weights)
    y = graph.node("first", "Relu", y) if activated else y
    graph.node("out", "Relu6", graph.node("biased", "AddV2", y, graph.const("b", bias)))
    return graph.save(path)


ROW, MATRIX = np.arange(4), np.arange(8).reshape(2, 4)


@pytest.mark.parametrize(
    ("bias", "activated", "outputs", "reason"),
    [
        (ROW, False, ["out", "dense"], "the result of tfl.fully_connected has another use"),
        (ROW, True, ["out"], "tfl.fully_connected already has an activation"),
        (MATRIX, False, ["out"], "the other operand is not one float constant for each channel"),
    ],
)
def test_dump_says_why_a_bias_did_not_fuse(tmp_path, bias, activated, outputs, reason):
    model = tflower.load(dense_with_bias(tmp_path / "m.pb", bias, activated), outputs=outputs)
    tflower.convert(model, verify=False, dump_ir=tmp_path)
    [listing] = tmp_path.glob("*-fuse.skipped.txt")
    assert listing.with_suffix("").with_suffix(".mlir").exists()
    assert listing.read_text() == f"out (tfl.add): fold_into_layer: {reason}\n"


def test_nothing_is_listed_when_everything_fuses(tmp_path):
    tflower.convert(dense_with_bias(tmp_path / "m.pb", ROW), verify=False, dump_ir=tmp_path)
    assert list(tmp_path.glob("*-fuse.*")) == list(tmp_path.glob("*-fuse.mlir")) != []


def test_a_near_miss_does_not_displace_the_reason_that_errors_quote():
    rules = RuleSet()
    for outcome in (Skip("no such kernel"), NearMiss("it has another use"), NO_MATCH):
        rules.on("tf.Abs")(lambda builder, op, outcome=outcome: outcome)
    rewriter = Rewriter(rules, Builder)
    rewriter.run(function_body("a Abs x"))
    assert list(rewriter.reasons.values()) == ["no such kernel"]
