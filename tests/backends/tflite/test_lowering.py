"""Graphs at the edges of what LiteRT and the fusions allow, against the interpreter."""

import io

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.case import floats
from tests.support.random_graphs import LiteralBuilder
from tests.support.running import KERNELS, assert_matches
from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.backends.tflite import writer
from tflower.building import Graph, ops
from tflower.ir.constants import Constant
from tflower.ir.core import Block
from tflower.ir.dims import from_sizes
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import new_function, new_module
from tflower.passes import pipeline
from tflower.runtimes.numpy.session import Session


def check(build, *inputs, shapes=None):
    """Returns the names of the builtins."""
    tf, module, file = LiteralBuilder(Block()), new_module(), io.BytesIO()
    shapes = shapes or [x.shape for x in inputs]
    for x, shape in zip(inputs, shapes, strict=True):
        tf.block.add_argument(Constant.of(x).type.with_shape(from_sizes(shape)))
    result = tf.Identity(build(tf, *tf.block.arguments))
    function = module.body.insert(new_function("main", tf.block, [result]))
    feeds = {f"input_{index}": x for index, x in enumerate(inputs)}
    expected = Session(module).run("main", feeds)
    PassManager().run(module, [*pipeline.PASSES, *tflite_pipeline.PASSES])
    writer.write(module, file)
    found = Interpreter(model_content=file.getvalue()).get_signature_runner()(**feeds)
    assert_matches(found, expected)
    return [op.name.removeprefix("tfl.") for op in writer.operators(function)]


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("groups", [1, 2, 3])
def test_groups_that_are_counted_at_run_time(axes, groups):
    weights, pixels = floats(*[2] * axes, 2, 6), [1, *[3] * axes]
    window = {"strides": [1] * (axes + 2), "padding": "SAME"}
    forward, backward = f"Conv{axes}D", {2: "Conv2DBackpropInput", 3: "Conv3DBackpropInputV2"}[axes]
    check(
        lambda tf, x: tf.call(forward, x, weights, **window)[0],
        floats(*pixels, 2 * groups),
        shapes=[[*pixels, None]],
    )
    check(
        lambda tf, sizes, x: tf.call(backward, sizes, weights, x, **window)[0],
        np.int32([*pixels, 2 * groups]),
        floats(*pixels, 6),
    )


def first(tf, sizes):
    return tf.GatherV2(sizes, 0, 0)


SIZED_WHILE_RUNNING = {
    "reshape": lambda tf, x, sizes: tf.Reshape(tf.Where(tf.Greater(x, 0)), sizes),
    "broadcast": lambda tf, x, sizes: tf.BroadcastTo(floats(3), sizes),
    "one_hot": lambda tf, x, sizes: tf.OneHot([1, 2], first(tf, sizes), 1.0, 0.0),
    "top_k": lambda tf, x, sizes: tf.call("TopKV2", floats(2, 5), first(tf, sizes))[0],
    "transpose": lambda tf, x, sizes: tf.Transpose(x, tf.Minimum(sizes, 1)),
    "range": lambda tf, x, sizes: tf.Range(0.0, tf.Sum(x, [0, 1]), 1.0),
}


@pytest.mark.parametrize("name", SIZED_WHILE_RUNNING)
def test_an_output_that_turns_out_empty_can_be_read(name):
    check(SIZED_WHILE_RUNNING[name], floats(0, 3), np.int32([0, 3]), shapes=[[None, 3], [2]])


def test_a_fed_shape_may_change_between_calls():
    with Graph() as graph:
        x, sizes = graph.input("x", [12]), graph.input("sizes", [2], "int32")
        model = graph.model({"y": ops.transpose(ops.reshape(ops.neg(x), sizes), [1, 0])})
    converted = tflower.convert(model, verify=False)
    for kernels in KERNELS.values():
        interpreter = Interpreter(
            model_content=bytes(converted), experimental_op_resolver_type=kernels
        )
        for sizes in ([3, 4], [-1, 2], [1, 12]):
            feed = {"x": floats(12), "sizes": np.int32(sizes)}
            assert_matches(interpreter.get_signature_runner()(**feed), model.run(feed))


def test_an_output_that_keeps_its_shape_is_not_copied():
    add = lambda tf, x, step: tf.AddV2(x, step)  # noqa: E731
    assert check(add, np.int32([1, 2]), np.int32([5]), shapes=[[None], [1]]) == ["add"]


@pytest.mark.parametrize(("addend", "fuses"), [(1.5, True), (1.5 * 2**23, False)])
def test_an_addend_that_rounds_stays_out_of_the_bias(addend, fuses):
    def build(tf, x):
        return tf.Sub(tf.AddV2(tf.MatMul(x, floats(3, 4)), addend), addend)

    assert (check(build, floats(2, 3)) == ["fully_connected"]) == fuses


@pytest.mark.parametrize(("factor", "fuses"), [(1e3, True), (1e38, False)])
def test_a_factor_that_would_overflow_stays_out_of_the_weights(factor, fuses):
    def build(tf, x):
        return tf.MatMul(tf.Mul(x, factor), 9 * floats(3, 4))

    assert (check(build, floats(2, 3) * np.float32(100 / factor)) == ["fully_connected"]) == fuses
