"""Sizes that the caller chooses after a model is written: each gives the right result, or fails."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.case import floats
from tests.support.graphs import GraphBuilder, chain
from tests.support.running import KERNELS, assert_matches, run_litert
from tests.support.tflite_files import op_codes, unpack


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("in_group", [1, 2])
def test_the_number_of_groups_may_change_between_calls(tmp_path, kernels, in_group):
    graph, window = GraphBuilder(), {"strides": {"list": {"i": [1] * 4}}, "padding": {"s": b"SAME"}}
    weights = graph.const("w", floats(3, 3, in_group, 6))
    graph.node("y", "Conv2D", graph.input("x", [1, 5, 5, None]), weights, **window)
    model = tflower.load(graph.save(tmp_path / "g.pb"))
    interpreter = Interpreter(
        model_content=bytes(tflower.convert(model)), experimental_op_resolver_type=KERNELS[kernels]
    )
    interpreter.allocate_tensors()
    for groups in (1, 3, 2):
        feeds = {"x": floats(1, 5, 5, groups * in_group)}
        assert_matches(interpreter.get_signature_runner()(**feeds), model.run(feeds))


@pytest.mark.parametrize(
    ("first", "second", "is_compiled"),
    [
        ([None] * 6, [None] * 6, True),
        ([2, None, 2, None, 2, None], [None, 2, None, 2, None, 2], True),
        ([None] * 6, [3], False),
        ([None] * 5, [None] * 5, False),
        ([None, 2, 2, 2, 2, None], [None, 2, 2, 2, 2, None], False),
        ("a,b,c,d,e,f", "a,b,c,d,e,1", False),
    ],
)
def test_a_broadcast_that_may_pass_five_axes_is_compiled(tmp_path, first, second, is_compiled):
    graph = GraphBuilder()
    graph.node("y", "AddV2", graph.input("x", None), graph.input("z", None))
    model = tflower.load(graph.save(tmp_path / "g.pb"), inputs={"x": first, "z": second})
    assert (b"_XlaMustCompile" in bytes(tflower.convert(model, "graphdef"))) == is_compiled


@pytest.mark.parametrize("kernels", KERNELS)
def test_sizes_that_do_not_broadcast_fail_in_equal(tmp_path, kernels):
    graph = GraphBuilder()
    operands = graph.input("x", [None]), graph.input("z", [None])
    graph.node("y", "Equal", *operands, incompatible_shape_error={"b": False})
    converted = tflower.convert(graph.save(tmp_path / "g.pb"), verify=False)
    with pytest.raises(RuntimeError, match="not broadcastable"):
        run_litert(converted, {"x": floats(2), "z": floats(3)}, kernels=kernels)


def split(graph):
    graph.node("y", "Split", graph.const("axis", 1, np.int32), "x", num_split={"i": 2})


def mean(graph):
    graph.node("y", "Mean", "x", graph.const("axes", [1, 2], np.int32), keep_dims={"b": True})


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize(("build", "rewrite"), [(split, "split-to-slices"), (mean, "mean-to-pool")])
def test_a_partition_that_fixes_sizes_cannot_be_resized(tmp_path, build, rewrite, kernels):
    graph = GraphBuilder()
    graph.input("x", [1, 4, 4, 2])
    build(graph)
    source = tflower.load(graph.save(tmp_path / "g.pb"), outputs=["y"])
    tflower.convert(source, output=tmp_path / "in.tflite", verify=False)
    free = {"arithmetic_cost": 0, "copy_cost": 0, "rewrites": [rewrite]}
    result = tflower.partition(tmp_path / "in.tflite", "NPU", descriptions={"NPU": free})
    assert op_codes(bytes(result))[0] == "RESHAPE"
    assert [part["device"] for part in result.report["parts"]] == ["NPU"]
    with pytest.raises(RuntimeError):
        run_litert(result, {"x": floats(1, 8, 4, 2)}, kernels=kernels)


def test_a_fixed_size_is_stated_in_the_file(tmp_path):
    path, open_file = chain(tmp_path / "g.pb", "Tanh", shape=(None, 3)), tmp_path / "in.tflite"
    tflower.convert(path, output=open_file, verify=False)
    for result in (
        tflower.convert(path, profile="gpu"),
        tflower.convert(open_file, profile="gpu"),
        tflower.partition(tflower.load(open_file, inputs={"x": "1x3"}), "GPU"),
    ):
        tensors = unpack(bytes(result)).subgraphs[0].tensors
        assert all(list(x.shape) == [1, 3] and x.shapeSignature is None for x in tensors)
