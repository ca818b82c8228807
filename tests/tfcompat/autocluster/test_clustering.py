"""Each rule of auto-clustering, its explanation, and the command."""

import random

import numpy as np
import pytest

import tflower
from tests.support.graphs import BOOL, FLOAT, INT32, GraphBuilder, recorded
from tflower import auto_cluster
from tflower.formats import protos
from tflower.tfcompat.autocluster.dag import Dag

STRING, RESOURCE = 7, 20


class Graph(GraphBuilder):
    def __init__(self, folder):
        super().__init__()
        self.path = folder / "g.pb"
        self.input("x", [4, 4])

    def chain(self, name, start, length=4, device="", **attrs):
        """Negations named `name0` and so on."""
        for index in range(length):
            start = self.node(f"{name}{index}", "Neg", start, **attrs)
            self.proto.node[-1].device = device
        return start

    def clustered(self, **settings):
        return auto_cluster(self.save(self.path), **settings)


@pytest.fixture
def graph(tmp_path):
    return Graph(tmp_path)


def sizes(result):
    return [len(nodes) for nodes in result.clusters.values()]


def test_a_cluster_needs_four_nodes_that_compute(graph):
    graph.node("same", "Identity", graph.chain("a", "x", 3))
    answer = graph.clustered().why("a1")
    assert answer["rule"] == "too-small" and "3 of the 4" in answer["text"]
    assert answer["details"] == ["its neighbour 'x' stays apart: XLA has no kernel for Placeholder"]
    assert graph.clustered(min_size=3).clusters == {"cluster_0": ["a0", "a1", "a2", "same"]}


def test_the_greatest_size(graph):
    graph.chain("a", "x", 10)
    result = graph.clustered(max_size=5)
    assert sizes(result) == [5, 5] and result.why_apart("a4", "a5")["rule"] == "size"


def test_cpu_nodes_need_to_be_asked_for(graph):
    graph.chain("a", "x")
    assert "--cpu-jit" in graph.clustered(device="cpu").why("a0")["text"]
    assert sizes(graph.clustered(device="cpu", cpu_jit=True)) == [4]


def test_marks_override_the_settings(graph):
    asked = graph.chain("asked", "x", 1, _XlaCompile={"b": True})
    graph.chain("refused", graph.chain("plain", asked), 1, _XlaCompile={"b": False})
    assert graph.clustered(auto_jit=False).clusters == {"cluster_0": ["asked0"]}
    assert "_XlaCompile=false" in graph.clustered().why("refused0")["text"]
    assert graph.clustered(exclude_ops=["Neg"]).clusters == {}
    assert graph.clustered(only_ops=["Abs"]).clusters == {}


def test_a_type_that_xla_lacks_is_named(graph):
    text = graph.input("text", [2], STRING)
    graph.node("both", "Add", text, text, T=STRING)
    assert "no kernel for Add with T=string" in graph.clustered().why("both")["text"]


@pytest.mark.parametrize(("middle", "expected"), [("CheckNumerics", [4, 5]), ("Abs", [10])])
def test_no_cycle_through_an_unclustered_node(graph, middle, expected):
    before = graph.chain("a", "x")
    attrs = {"message": {"s": b""}} if middle == "CheckNumerics" else {}
    graph.chain("b", graph.node("sum", "AddV2", before, graph.node("m", middle, before, **attrs)))
    result = graph.clustered()
    assert sizes(result) == expected
    answer = result.why_apart("b3", "a0")
    assert answer["rule"] == ("together" if middle == "Abs" else "cycle")
    assert middle == "Abs" or "wait for 'm'" in answer["text"]


def test_branches_stay_apart_and_rejoin(graph):
    before = graph.chain("a", "x")
    switch = graph.node("switch", "Switch", "x", graph.input("p", [], BOOL))
    taken = graph.chain("then", graph.node("mixed", "AddV2", f"{switch}:1", before))
    merge = graph.node("merge", "Merge", taken, graph.chain("else", switch), N={"i": 2})
    result = graph.clustered()
    answer = result.why_apart("a3", "mixed")
    assert answer["rule"] == "deadness" and "one: always; the other: 'p'" in answer["text"]
    graph.node("after", "AddV2", merge, graph.chain("b", "x"))
    assert graph.clustered().why_apart("after", "b0")["rule"] == "together"


def test_devices(graph):
    first = graph.chain("a", "x", device="/gpu:0")
    graph.chain("b", first, device="/gpu:1")
    assert graph.clustered().why_apart("a0", "b0")["rule"] == "devices"
    graph.node("sum", "AddV2", "a3", graph.chain("c", "x", device="/gpu:1"))
    assert graph.clustered().why_apart("a0", "sum")["rule"] == "waits-for-device"


def test_scopes_and_separate_parts(graph):
    first = graph.chain("a", "x", _XlaInternalScope={"s": b"one"})
    graph.chain("b", first, _XlaInternalScope={"s": b"two"})
    graph.chain("c", "x")
    result = graph.clustered()
    assert [result.why_apart("a0", x)["rule"] for x in ("b0", "c0")] == ["scopes", "no-edge"]


@pytest.mark.parametrize(("reads_first", "rule"), [(True, "together"), (False, "resources")])
def test_a_read_cannot_follow_a_write(graph, reads_first, rule):
    handle, variable = graph.input("v", [], RESOURCE), {"T": None, "dtype": FLOAT}
    after = [] if reads_first else ["^write"]
    read = graph.chain("r", graph.node("read", "ReadVariableOp", handle, *after, **variable))
    value = read if reads_first else graph.chain("w", "x")
    graph.node("write", "AssignVariableOp", handle, value, **variable)
    answer = graph.clustered().why_apart("read", "write")
    assert answer["rule"] == rule
    assert reads_first or "'write' writes a resource before 'read'" in answer["text"]


def test_a_variable_that_gives_a_shape_stays_out(graph):
    read = graph.node("read", "ReadVariableOp", graph.input("v", [], RESOURCE), T=None, dtype=INT32)
    graph.chain("a", graph.node("reshape", "Reshape", "x", read))
    assert "needs its value to compile 'reshape'" in graph.clustered().why("read")["text"]


@pytest.mark.parametrize(("elements", "copies"), [(15, 2), (16, 1)])
def test_small_constants_are_copied(graph, elements, copies):
    constant = graph.const("c", np.ones(elements))
    graph.chain("a", constant), graph.chain("b", constant)
    report = graph.clustered().report
    assert sum(found["ops"].get("Const", 0) for found in report["clusters"]) == copies


def test_a_quantized_constant_is_sized_by_its_type(graph):
    tensor = {"dtype": 12, "tensor_shape": {"dim": [{"size": 2}]}, "tensor_content": b"ab"}
    constant = graph.node("c", "Const", T=None, dtype=12, value={"tensor": tensor})
    graph.node("a", "Identity", constant, T=12), graph.node("b", "Identity", constant, T=12)
    result = graph.clustered(min_size=0, device="cpu", cpu_jit=True)
    assert result.why_apart("c/clone_0", "a")["rule"] == "together"


def test_a_large_constant_used_outside_stays_out(graph):
    constant = graph.const("c", np.ones(16385))
    graph.chain("a", constant)
    assert graph.clustered().why("c")["cluster"] == "cluster_0"
    graph.node("check", "CheckNumerics", constant, message={"s": b""})
    assert graph.clustered().why("c")["rule"] == "declustered"


def test_shape_arithmetic_at_the_start_leaves(graph):
    size = graph.input("size", [1], INT32)
    doubled = graph.node("doubled", "AddV2", size, size, T=INT32)
    graph.chain("a", graph.node("reshape", "Reshape", "x", doubled))
    answer = graph.clustered().why("doubled")
    assert answer["rule"] == "declustered" and "compile 'reshape'" in answer["text"]


def test_a_value_for_the_host_is_computed_there_too(graph):
    shape = graph.node("shape", "Shape", graph.chain("a", "x"))
    doubled = graph.node("doubled", "AddV2", shape, shape, T=INT32)
    graph.node("inside", "Cast", doubled, T=None, SrcT=INT32, DstT=FLOAT)
    graph.node("random", "RandomUniform", doubled, T=INT32, dtype=FLOAT)
    result = graph.clustered()
    assert "'random' takes its result in host memory" in result.why("doubled")["details"][0]
    assert result.why("doubled/declustered")["cluster"] is None


@pytest.mark.parametrize("size", [[2, 1], [-1, 2], [-1, -1]])
@pytest.mark.parametrize("launch", [False, True])
def test_a_sliding_slice_gives_the_same(graph, tmp_path, size, launch):
    begin, size = graph.input("begin", [2], INT32), graph.const("size", size, np.int32)
    part = graph.node("part", "Slice", graph.chain("a", "x"), begin, size, Index=INT32)
    graph.node("y", "CheckNumerics", part, message={"s": b""})
    result = graph.clustered()
    assert result.why("part")["cluster"] == "cluster_0"
    result.save(tmp_path / "out.pbtxt", launch=launch)
    written = protos.read("GraphDef", tmp_path / "out.pbtxt")
    assert ("XlaLaunch" in {node.op for node in written.node}) == launch
    assert "_XlaCompileTimeConstantInputs" in str(written)
    feeds = {"x": np.arange(16, dtype=np.float32).reshape(4, 4), "begin": np.int32([1, 2])}
    before, after = (
        tflower.load(path, outputs=["y"]).run(feeds)["y"]
        for path in (graph.path, tmp_path / "out.pbtxt")
    )
    np.testing.assert_array_equal(after, before, strict=True)


def test_a_launched_graph_keeps_its_ends_and_no_stale_colocation(graph, tmp_path):
    beside = {"list": {"s": [b"loc:@a1", b"loc:@x"]}}
    graph.node("check", "CheckNumerics", "x", message={"s": b""}, _class=beside)
    graph.chain("a", "x", 5)
    graph.clustered().save(tmp_path / "out.pb", launch=True)
    nodes = {node.name: node for node in protos.read("GraphDef", tmp_path / "out.pb").node}
    assert list(nodes["check"].attr["_class"].list.s) == [b"loc:@x"]
    ones = np.ones((4, 4), np.float32)
    assert (tflower.load(tmp_path / "out.pb", outputs=["a4"]).run({"x": ones})["a4"] == -1).all()


def test_common_ops_are_placed_on_the_gpu(graph):
    graph.chain("a", graph.node("softmax", "Softmax", graph.node("dense", "MatMul", "x", "x")))
    assert sizes(graph.clustered()) == [6]


def test_every_saved_model_runs_the_same_with_its_clusters_launched(models, tmp_path):
    launched = 0
    for path in sorted(x for x in models.iterdir() if (x / "saved_model.pb").exists()):
        feeds, _ = recorded(path) if path.with_suffix(".npz").exists() else ({}, {})
        if feeds and "random" not in path.name:
            result = auto_cluster(path, min_size=1)
            result.save(tmp_path / "out.mlir", launch=True)
            launched += len(result.clusters)
            before, after = (tflower.load(x).run(feeds) for x in (path, tmp_path / "out.mlir"))
            np.testing.assert_equal(after, before, err_msg=path.name)
    assert launched > 10


def test_the_command(graph, cli):
    graph.chain("a", "x")
    graph.save(graph.path)
    assert cli("cluster", "g.pb", "--summary").stdout.splitlines() == [
        "Clustered nodes: 4", "Unclustered nodes: 1", "Number of clusters: 1", "",
        "unclustered size 1", " Placeholder 1", "cluster 0 size 4", " Neg 4",
    ]  # fmt: skip
    assert "'x': XLA has no kernel for Placeholder" in cli("cluster", "g.pb").stdout
    assert cli("cluster", "g.pb", "--why", "a0").stdout == "'a0' (Neg) is in cluster_0\n"
    report = cli("cluster", "g.pb", "--json", "--why-apart", "x", "a0", "-o", "out.pb").json
    assert report["answers"][0]["rule"] == "no-candidate" and report["clustered_nodes"] == 4
    assert "clustered before" in cli("cluster", "out.pb", "--why", "x").stdout
    assert cli("cluster", "g.pb", "--output", "a2", "--json").json["unclustered_nodes"] == 3


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--why", "nobody"], 1, "no node 'nobody'"),
        (["--device", "TPU"], 2, "not a CPU or a GPU"),
        (["--exclude-op", "Frob"], 2, "no op 'Frob'"),
        (["--launch"], 2, "needs -o"),
        (["-o", "g.pb"], 1, "part of the model"),
    ],
)
def test_misuse(graph, cli, arguments, status, words):
    graph.save(graph.path)
    outcome = cli("cluster", "g.pb", *arguments)
    assert outcome.status == status and words in outcome.stderr


@pytest.mark.parametrize("seed", range(20))
def test_a_contraction_fails_exactly_when_another_path_exists(seed):
    rng, dag, edges = random.Random(seed), Dag(12), set()

    def leads(a, b, without=None):
        return a == b or any(leads(y, b) for x, y in edges - {without} if x == a)

    for a, b in (rng.sample(range(12), 2) for _ in range(25)):
        assert dag.add_edge(a, b) == (not leads(b, a))
        edges |= set() if leads(b, a) else {(a, b)}
    for _ in range(8):
        a, b = rng.choice(sorted(edges))
        kept = dag.contract(a, b)
        assert (kept is None) == leads(a, b, without=(a, b))
        if kept is not None:
            edges = {tuple(kept if x in (a, b) else x for x in edge) for edge in edges - {(a, b)}}
        order = dag.last_first()
        assert all(order.index(x) > order.index(y) for x, y in edges)
