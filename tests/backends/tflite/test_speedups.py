"""What the counts of ops in tests/cases/speedups.py cannot show, and random graphs."""

import math

import pytest

import tflower
from tests.support import random_graphs as graphs
from tests.support.case import cases_of
from tests.verify.test_random_graphs import check
from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.backends.tflite.speedups import pieces
from tflower.ir.pass_manager import PassManager
from tflower.passes import pipeline

CASES = {case.name: case for case in cases_of("speedups")}
LAYERS = ("tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.fully_connected", "tfl.batch_matmul")


@pytest.fixture
def lowered(tmp_path):
    def ops(name, **settings):
        case, path = CASES[name], tmp_path / "graph.pb"
        path.write_bytes(case.graph)
        module = tflower.load(path, outputs=list(case.expected))._selection.import_module()
        passes = [*pipeline.PASSES, *tflite_pipeline.passes(**settings)]
        PassManager(verify_each=True).run(module, passes)
        return module.walk()

    return ops


def layer_shapes(ops):
    return [op.result.shape for op in ops if op.name in LAYERS]


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("past_norm", [(2, 1, 4)]),
        ("past_attention", [(2, 2, 1, 5), (2, 2, 1, 4)]),
        ("strided_valid", [(2, 2, 2, 4)] * 3),
        ("pool_first", [(2, 3, 3, 9)]),
        ("pool_after_clamp", [(2, 6, 5, 9)]),
        ("pool_after_window", [(2, 6, 5, 9)]),
        ("pool_of_largest", [(2, 6, 5, 9)]),
        ("channels_strided", [(1, 5, 5, 144), (1, 5, 5, 128)]),
        ("steps_at_once", [(5, 2, 3), (2, 3)]),
        ("steps_skipped", [(2, 3), (2, 3)]),
        ("steps_change", [(2, 3), (2, 3)]),
    ],
)
def test_layers_compute_only_what_is_needed(lowered, name, shapes):
    assert layer_shapes(lowered(name)) == shapes


@pytest.mark.parametrize("settings", [{"for_integers": True}, {"speedups": False}], ids=str)
def test_speedups_can_be_left_out(lowered, settings):
    assert layer_shapes(lowered("window_7", **settings)) == [(2, 6, 5, 8)]
    assert layer_shapes(lowered("past_norm", **settings)) == [(2, 5, 4)]


@pytest.mark.parametrize(
    ("name", "size"), [("rows_repeat", 64), ("last_row_differs", 4160), ("rows_widen", 4160)]
)
def test_a_repeated_row_is_stored_once(lowered, name, size):
    [add] = (op for op in lowered(name) if op.name == "tfl.add")
    assert add.operands[1].constant.size == size


@pytest.mark.parametrize(
    ("name", "scores_per_piece", "counts"),
    [
        ("heads", 24, [2, 2, 1]),
        ("heads", 5, [1] * 5),
        ("heads", 31, [5]),
        ("heads_biased", 24, [2, 2, 1]),
        ("heads_scores_read", 24, [5]),
        ("heads_mixed", 24, [5]),
    ],
)
def test_heads_take_turns(lowered, monkeypatch, tmp_path, name, scores_per_piece, counts):
    monkeypatch.setattr(pieces, "_SCORES_PER_PIECE", scores_per_piece)
    assert [op.result.shape[1] for op in lowered(name) if op.name == "tfl.softmax"] == counts
    model = tflower.load(tmp_path / "graph.pb", outputs=list(CASES[name].expected))
    assert tflower.convert(model).report["verification"]["status"] == "verified"


@pytest.mark.parametrize(
    ("name", "fewest_queries", "counts"),
    [
        ("one_head", 2, [3, 2]),
        ("one_head", 3, [5]),
        ("one_head_transposed", 2, [5]),
        ("heads_biased", 1, [1] * 15),
    ],
)
def test_queries_take_turns(lowered, monkeypatch, tmp_path, name, fewest_queries, counts):
    monkeypatch.setattr(pieces, "_SCORES_PER_PIECE", 4)
    monkeypatch.setattr(pieces, "_FEWEST_QUERIES", fewest_queries)
    assert [op.result.shape[2] for op in lowered(name) if op.name == "tfl.softmax"] == counts
    model = tflower.load(tmp_path / "graph.pb", outputs=list(CASES[name].expected))
    assert tflower.convert(model).report["verification"]["status"] == "verified"


@pytest.mark.parametrize(("name", "size"), [("colours", 240), ("colours_small_image", 3)])
def test_a_constant_for_each_colour_spans_a_row(lowered, name, size):
    ops = (op for op in lowered(name) if op.name in ("tfl.sub", "tfl.div"))
    assert [op.operands[1].constant.size for op in ops] == [size, size]


def narrow_slice(g, tf, x):
    starts = [g.random.randrange(size) if g.chance(0.4) else None for size in x.static_shape]
    sizes = [-1 if start is None else 1 for start in starts]
    return tf.Slice(x, [start or 0 for start in starts], sizes)


def pointwise(g, tf, x):
    weights = g.weights(1, 1, x.size_of(3), 8, fan_in=x.size_of(3))
    return tf.Conv2D(
        x, weights, strides=[1, *(g.pick(1, 2, 2, 3) for _ in "hw"), 1], padding="SAME"
    )


def large_depthwise(g, tf, x):
    x = tf.Tile(x, [1, 1, 1, math.ceil(8 / x.size_of(3))])
    sizes = g.pick((7, 7), (6, 5), (2, 14), (1, 30), (9, 9))
    weights = g.weights(*sizes, x.size_of(3), 1, fan_in=math.prod(sizes))
    steps = {g.pick("strides", "dilations"): [1, g.pick(1, 1, 2), g.pick(1, 1, 2), 1]}
    return tf.DepthwiseConv2dNative(x, weights, **{"strides": [1] * 4, "padding": "SAME"} | steps)


FAVOURED = """convolution pooling dense attention arithmetic batch_norm skip_connection activation
reshape transpose reduction""".split()
STEPS = [
    *(row for row in graphs.STEPS if row[0].__name__ in FAVOURED),
    (narrow_slice, 14, range(1, 6)),
    (pointwise, 20, [4]),
    (large_depthwise, 6, [4]),
    (graphs.activation, 1, [0]),
]


@pytest.mark.parametrize("seed", range(100))
def test_speedups_keep_the_results(monkeypatch, seed):
    monkeypatch.setattr(graphs.Generator, "steps", STEPS)
    monkeypatch.setattr(pieces, "_SCORES_PER_PIECE", 1)
    monkeypatch.setattr(pieces, "_FEWEST_QUERIES", 1)
    check(seed)
