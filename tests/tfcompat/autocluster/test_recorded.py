"""Marking, against TensorFlow's, in random graphs with conditionals, loops and variables."""

import io
import itertools
import json
import lzma

import numpy as np
import pytest

from tests import TESTS
from tflower.formats import protos
from tflower.ir.symbols import symbol_table
from tflower.tfcompat.autocluster.graph import ExecutorGraph, entry_graphs
from tflower.tfcompat.autocluster.mark import mark
from tflower.tfcompat.autocluster.settings import ClusterSettings
from tflower.tfcompat.translate.importer.graph_def import import_graph
from tflower.tfcompat.translate.importer.options import GraphOptions

FIXTURE = TESTS / "fixtures/clusters.npz.xz"
RECORDED = dict(np.load(io.BytesIO(lzma.decompress(FIXTURE.read_bytes()))))


def partition(marks):
    return {frozenset(name for name in marks if marks[name] == x) for x in set(marks.values())}


@pytest.mark.parametrize("seed", range(len(RECORDED) // 2))
def test_marks_what_tensorflow_marks(seed):
    graph_def = protos.from_bytes("GraphDef", RECORDED[f"graph_{seed}"].tobytes(), FIXTURE)
    module = import_graph(graph_def, GraphOptions(keep_names=True))
    graph = ExecutorGraph(
        entry_graphs(module)[0], {x.name: i for i, x in enumerate(graph_def.node)}
    )
    mark(graph, symbol_table(module), ClusterSettings(cpu_jit=True), itertools.count())
    expected = json.loads(RECORDED[f"marks_{seed}"].item())
    assert expected
    assert partition({x.name: x.cluster for x in graph.nodes if x.cluster}) == partition(expected)
