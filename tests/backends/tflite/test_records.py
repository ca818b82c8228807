"""A loop that writes a long record does so in blocks, and gives the same rows."""

import itertools

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tflower.building import Graph, ops, while_loop
from tflower.runtimes.litert.engine import call

WIDTH = 256


def recording_model(shape, step=1, rows=1, reads=False):
    """It counts from `start` to `stop`, and writes two records of different lengths."""
    with Graph() as graph:
        record = graph.input("record", shape, "float32")
        start, stop = (graph.input(name, [], "int32") for name in ("start", "stop"))

        def body(i, x, *records):
            x = x + (ops.gather_v2(records[0], [0], 0) if reads else 1.0)
            written = [ops.xla_dynamic_update_slice(y, x, ops.pack([i, 0, 0])) for y in records]
            return [i + step, x, *(written[:1] * 2 if reads else written)]

        x = ops.sum(record, 0, keep_dims=True)
        x = ops.concat_v2([x] * rows, 0) if rows > 1 else x
        other = -record if reads else ops.concat_v2([record, record], 0)
        results = while_loop(lambda i, *_: ops.less(i, stop), body, [start, x, record, other])
        return graph.model(dict(zip("ixab", results, strict=True)))


def converted(model, folder):
    """The file on LiteRT, and how many loops it has."""
    tflower.convert(model, output=(file := folder / "m.tflite"), verify=False)
    litert = Interpreter(str(file))
    return litert, litert.num_subgraphs() // 2


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ([70, 1, WIDTH], [(70, 1)]),
        ([None, 1, WIDTH], [(70, 1), (1, 1), (0, 1), (32, 1), (5, 1), (33, 1)]),
        ([None, None, WIDTH], [(5, 2), (70, 1), (0, 2), (40, 0), (64, 3)]),
    ],
)
def test_blocks_give_the_same_record(tmp_path, shape, sizes):
    litert, loops = converted(model := recording_model(shape), tmp_path)
    assert loops == 2
    spans = [(0, 0), (0, 1), (0, 64), (0, 70), (7, 40), (-40, 3), (60, 150), (200, 202), (3, -3)]
    for (length, batch), (start, stop) in itertools.product(sizes, spans):
        record = np.random.default_rng(0).integers(-9, 9, (length, batch, WIDTH)).astype(np.float32)
        record[..., :1] = np.nan
        stop = stop if length else start  # No row fits an empty record.
        feed = {"record": record, "start": np.int32(start), "stop": np.int32(stop)}
        found = call(litert, "serving_default", feed)
        for name, expected in model.run(feed).items():
            np.testing.assert_array_equal(found[name], expected, strict=True)


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ([30, 1, WIDTH], {}),
        ([None, 1, 2], {}),
        ([70, 1, WIDTH], {"step": 2}),
        ([70, 1, WIDTH], {"rows": 2}),
        ([70, 1, WIDTH], {"reads": True}),
    ],
)
def test_other_records_stay_whole(tmp_path, shape, settings):
    assert converted(recording_model(shape, **settings), tmp_path)[1] == 1
