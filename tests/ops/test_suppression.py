"""Suppression on LiteRT's plain kernels, and where there are too many ties to retrace."""

import numpy as np
import pytest

import tflower
from tests.support.case import cases_of
from tests.support.graphs import GraphBuilder
from tests.support.running import KERNELS, assert_matches, run_litert

CASES = [case for case in cases_of("detection") if "NonMaxSuppression" in case.name]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_plain_kernels_match_tensorflow(tmp_path, case):
    (path := tmp_path / "graph.pb").write_bytes(case.graph)
    shapes = {name: value.shape for name, value in case.feeds.items()}
    model = tflower.load(path, inputs=shapes, outputs=list(case.expected))
    found = run_litert(tflower.convert(model, verify=False), case.feeds, kernels="plain")
    assert_matches(found, case.expected, case.tolerance)


def test_among_very_many_candidates_the_first_of_equals_wins(tmp_path):
    graph, boxes = GraphBuilder(), np.float32(np.arange(2049)[:, None] + [0, 0, 1, 1])
    operands = [
        graph.const("boxes", boxes[None, :, None]),
        graph.input("scores", (1, 2049, 1)),
        *[graph.const("limit", 20, np.int32)] * 2,
        *[graph.const("threshold", 0.5)] * 2,
    ]
    graph.node("best", "CombinedNonMaxSuppression", *operands, T=None, clip_boxes={"b": False})
    model = tflower.load(graph.save(tmp_path / "graph.pb"))
    converted, feed = tflower.convert(model, verify=False), {"scores": np.ones((1, 2049, 1), "f")}
    for is_one_too_many in (True, False):
        feed["scores"][0, -1] = is_one_too_many
        expected = model.run(feed)
        assert np.array_equal(expected["best"][0], boxes[:20]) == is_one_too_many
        for kernels in KERNELS:
            assert_matches(run_litert(converted, feed, kernels=kernels), expected)
