"""Right models that verification might take for wrong ones, or that LiteRT might fail on."""

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.kept_litert import litert_kept
from tests.support.running import KERNELS, assert_matches, run_litert
from tflower.backends.tflite import pipeline
from tflower.building import Graph, cond, ops, while_loop


@pytest.fixture(scope="module", autouse=True)
def kept_litert():
    with litert_kept():
        yield


def model_of(build, shape):
    with Graph() as graph:
        y = build(graph.input("x", shape))
    return graph.model({"y": y})


def status(build, shape):
    return tflower.convert(model_of(build, shape)).report["verification"]["status"]


def gelu(x):
    return x * 0.5 * ops.erfc(-x * 0.5**0.5)


def is_zero(x):
    return ops.cast(ops.equal(x, 0.0), "float32")


def unit_rows(x):
    return x * ops.rsqrt(ops.maximum(ops.sum(ops.square(x), -1, keep_dims=True), 1e-12))


def rows_as_channels(x):
    y = ops.conv2d(in_branch(ops.abs)(x), floats(1, 3, 4, 1), [1, 2, 1, 1], "VALID")
    return ops.conv2d(ops.transpose(y, [0, 2, 3, 1]), floats(3, 3, 1, 3), [1, 3, 2, 1], "SAME")


def transposed_conv(x):
    sizes = ops.shape(x) + np.int32([0, 1, 0, 0, 0])
    return ops.conv3d_backprop_input_v2(sizes, floats(2, 1, 1, 2, 2), x, [1] * 5, "VALID")


def dilated(x):
    y = ops.expand_dims(ops.space_to_batch_nd(x, [2], [[0, 3]]), 1)
    y = ops.squeeze(ops.conv2d(y, floats(1, 2, 2, 2), [1] * 4, "VALID"), squeeze_dims=[1])
    return ops.batch_to_space_nd(y, [2], [[0, 2]])


def projection(x):
    return ops.einsum([x, floats(5, 2)], "ij,jk->ik")


def padded_conv(x):
    padded = ops.pad(x, [[0, 0], [2, 2], [2, 2], [0, 0]])
    return ops.conv2d(padded, floats(2, 3, 2, 2), [1] * 4, "VALID")


def batch_norm(x):
    return ops.fused_batch_norm_v3(x, *np.ones((4, 3), np.float32), is_training=True)[0]


def crops(boxes):
    owners = ops.zeros_like(ops.cast(ops.sum(boxes, 1), "int32"))
    return ops.crop_and_resize(floats(1, 4, 4, 2), boxes, owners, [2, 2])


def narrow_maximum(x):
    return ops.max(ops.cast(ops.sign(x), "int8"), 1)


def rows_restated(x):
    sizes = ops.shape(x) * np.int32([1, 0, 1, 1]) + np.int32([0, 4, 0, 0])
    return ops.conv2d(ops.reshape(x, sizes), floats(1, 3, 2, 2), [1] * 4, "SAME")


def cepstrum(x):
    return ops.mfcc(x, 6000, upper_frequency_limit=4000.0)


def regrouped(rows, x):
    return ops.reshape(rows, ops.pack([ops.gather_v2(ops.shape(x), 0, 0), np.int32(-1)]))


def flattened_steps(x):
    sizes = ops.shape(x)
    steps = ops.reshape(ops.reshape(x, [-1, 4]) @ floats(4, 6), sizes + np.int32([0, 0, 2]))
    return regrouped(steps, x)


RIGHT = {
    "an empty batch of flattened steps": (flattened_steps, [None, None, 4]),
    "no rows to regroup": (lambda x: regrouped(ops.reshape(x, [-1, 4]), x), [None, 5, 4]),
    "a spectrogram": (cepstrum, [2, 3, 129]),
    "a size that only an empty batch frees": (rows_restated, [None, None, None, 2]),
    "a size that must be zero": (lambda x: x @ floats(0, 4), [2, None]),
    "channels that only a layer fixes": (batch_norm, [2, 2, 2, None]),
    "boxes of any width": (crops, [None, None]),
    "the maximum of no bytes": (narrow_maximum, [2, None]),
    "a padded image": (padded_conv, [None, None, None, 2]),
    "one padded image": (padded_conv, [1, 3, None, 2]),
    "one padded row": (padded_conv, [1, 1, None, 2]),
    "a sequence below a dilated window": (dilated, [1, None, 2]),
    "erfc's tail": (lambda x: gelu(ops.tanh(x) - 8), [4]),
    "a tail that one side rounds to zero": (lambda x: in_branch(is_zero)(gelu(x * 12)), [2, 4]),
    "a denormal sigmoid": (lambda x: in_branch(ops.ceil)(ops.sigmoid(x * 100)), [2, 4]),
    "thousands of near-ties": (
        lambda x: ops.ceil(-unit_rows(ops.exp(ops.tanh(x) * 40))),
        [8000, 2],
    ),
    "channels that could be groups": (rows_as_channels, [4, None, 6, 4]),
    "no rows to transpose": (transposed_conv, [1, None, 2, 2, 2]),
    "an empty batch of blocks": (
        lambda x: ops.space_to_batch_nd(x, [2], [[0, 0]]),
        [None, None, 2],
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_model_is_verified(name):
    assert status(*RIGHT[name]) == "verified"


def close_doubles():
    """Their difference is lost in float32, and the result follows it."""
    a = 1.7e9 + 512 * np.arange(8.0)
    return ops.igammac, {"a": a, "x": a + 60}


SPECIAL = {
    "a tiny order": (ops.igamma_grad_a, {"a": np.float32([1.26e-6]), "x": np.float32([69.6])}),
    "numbers that tie only in float32": close_doubles(),
}


@pytest.mark.parametrize("name", SPECIAL)
def test_a_special_function_is_verified_at_its_edges(name):
    function, feed = SPECIAL[name]
    with Graph() as graph:
        y = function(*(graph.input(k, x.shape, x.dtype.name) for k, x in feed.items()))
    usual = {k: np.full_like(x, 2) for k, x in feed.items()}
    converted = tflower.convert(
        graph.model({"y": y}), verify_inputs=[feed, usual], allow_float32=True
    )
    assert converted.report["verification"]["status"] == "verified"


def test_polygamma_takes_the_last_factorial_that_float32_holds():
    model, feed = model_of(lambda n: ops.polygamma(n, 9.0), [1]), {"x": np.float32([34])}
    assert_matches(run_litert(tflower.convert(model, verify=False), feed), model.run(feed))


def test_small_normal_numbers_keep_their_digits():
    with Graph() as graph:
        y = ops.stateless_random_normal([40_000], graph.input("seed", [2], "int32"))
    model, feed = graph.model({"y": y}), {"seed": np.int32([1, 2])}
    found = run_litert(tflower.convert(model, verify=False), feed)["y"]
    radii = (np.hypot(*y.reshape(-1, 2).T) for y in (found, model.run(feed)["y"]))
    np.testing.assert_allclose(*radii, rtol=3e-5)


def test_a_size_that_tensorflow_makes_up_is_reported():
    def coverage(row):
        model = model_of(lambda x: regrouped(ops.reshape(x, row), x), [None, 3, 2])
        report = tflower.convert(model).report
        return report["verification"]["coverage"]["signatures"]["serving_default"]

    flattened = coverage([-1, 6])
    assert [0, 3, 2] in flattened["sizes"]["x"] and not flattened["not_reached"]
    assert "makes up a size" in coverage([-1, 2])["not_reached"][0]


def test_a_size_that_tensorflow_makes_up_is_named_as_the_cause():
    model = model_of(lambda x: ops.sin(regrouped(x, x)), [None, None])
    assert model.run({"x": floats(0, 0)})["y"].shape == (0, 1)
    with pytest.raises(tflower.VerificationError, match=r"(?s)Reshape.*makes up a size"):
        tflower.convert(model, verify_inputs={"x": floats(0, 0)})


def depthwise(x):
    return ops.depthwise_conv2d_native(x, floats(3, 1, 2, 1), [1] * 4, "VALID")


@pytest.mark.parametrize(
    ("build", "shape"), [(depthwise, [1, None, 4, None]), (projection, [2, None])]
)
def test_a_model_gets_no_sizes_that_it_does_not_take(build, shape):
    assert status(build, shape) != "differs"


def test_sizes_that_a_model_fixes_are_found():
    with Graph() as graph:
        x, y = graph.input("x", [None] * 3), graph.input("y", [None])
        z = (x * floats(7, 1)) @ floats(11, 13) + y
    verification = tflower.convert(graph.model({"z": z})).report["verification"]
    shapes = verification["coverage"]["signatures"]["serving_default"]["sizes"]["x"]
    assert verification["status"] == "verified" and any(x[1:] == [7, 11] for x in shapes)


def in_branch(layer):
    return lambda x: cond(is_meant(x), lambda: [layer(x)], lambda: [-x])[0]


def in_loop(layer):
    def build(x):
        steps = ops.cast(is_meant(x), "int32")
        start = [np.int32(0), ops.sum(x, [0, 1])]
        return while_loop(
            lambda i, y: ops.less(i, steps), lambda i, y: [i + 1, ops.sum(layer(x), [0, 1])], start
        )[1]

    return build


def is_meant(x):
    return ops.equal(ops.size(x), 8)


@pytest.mark.parametrize("place", [in_branch, in_loop])
@pytest.mark.parametrize(
    "layer",
    [
        lambda x: x * floats(4),
        lambda x: x @ floats(4, 4),
        lambda x: ops.reshape(x, [-1, 8]),
        lambda x: ops.concat_v2([x, floats(1, 4)], 0),
        lambda x: ops.split(1, x, 2)[1],
        lambda x: ops.atan2(x, floats(4)),
    ],
    ids=["broadcast", "dense", "reshape", "concatenation", "split", "broadcast by shapes"],
)
def test_what_does_not_run_may_need_other_sizes(place, layer):
    model = model_of(place(layer), [None, None])
    converted = tflower.convert(model, verify=False)
    for kernels in KERNELS:
        for x in (floats(2, 4), floats(2, 3)):
            assert_matches(run_litert(converted, {"x": x}, kernels=kernels), model.run({"x": x}))


def test_branches_whose_shapes_agree_on_only_some_calls():
    def build(x):
        is_positive = ops.greater(ops.max(x, [0, 1]), 0.0)
        [y] = cond(is_positive, lambda: [x * 2.0], lambda: [ops.gather_v2(x, [0, 0, 0], 0)])
        return y

    feeds = [
        {"x": floats(rows, 500, low=low, high=low + 1)} for rows in (3, 2, 9) for low in (1, -2)
    ]
    converted = tflower.convert(model_of(build, [None, 500]), verify_inputs=feeds)
    assert converted.report["verification"]["status"] == "verified"


def sum_read_again(x):
    total = ops.sin(x) + ops.cos(x)
    product = ops.sin(ops.reshape(total, [6, 4]) * ops.reshape(x, [6, 4]))
    return ops.reshape(product, [4, 6]) + total


def view_read_again(x):
    view = ops.expand_dims(ops.sin(x), 0)
    return ops.sum(ops.sin(ops.expand_dims(view, 2) * 3.0), 2) + view


def first_owner_read_again(x):
    y = ops.sin(x)
    return ops.reshape(ops.sin(ops.reshape(y, [6, 4]) * 3.0), [4, 6]) + y


@pytest.mark.parametrize(
    ("build", "shape", "copies"),
    [
        (sum_read_again, [4, 6], 1),
        (view_read_again, [None, None], 1),
        (first_owner_read_again, [4, 6], 0),
    ],
)
def test_no_kernel_writes_over_a_tensor_that_is_read_again(build, shape, copies):
    report = tflower.convert(model_of(build, shape)).report
    assert report["verification"]["status"] == "verified"
    assert report["ops"].get("TRANSPOSE", 0) == copies


def test_tensors_are_protected_again_after_quantization(monkeypatch):
    earlier = [run for run in pipeline.PASSES if run is not pipeline.protect_shared_tensors]
    monkeypatch.setattr(pipeline, "PASSES", earlier)
    model = model_of(lambda x: sum_read_again(x) @ floats(6, 200), [4, 6])
    assert tflower.convert(model, quantize="dynamic", verify=False).report["ops"]["TRANSPOSE"] == 1


def negated_view(x):
    total = ops.sin(x) + ops.cos(x)
    return ops.reshape(ops.sin(-ops.reshape(total, [6, 4])), [4, 6]) + total


def partitioned(model, folder, rewrite):
    tflower.convert(model, verify=False).save(path := folder / "model.tflite")
    npu = {"rewrites": [rewrite], "arithmetic_cost": 0, "copy_cost": 0, "transfer_cost": 0}
    return tflower.partition(path, "NPU", descriptions={"NPU": npu | {"transfer_cost_per_byte": 0}})


def test_tensors_are_protected_again_after_partitioning(tmp_path):
    report = partitioned(model_of(negated_view, [4, 6]), tmp_path, "neg-to-mul").report
    assert report["verification"]["status"] == "verified" and "NEG" not in report["ops"]
    assert [part["ops"]["TRANSPOSE"] for part in report["parts"]] == [1]


def test_an_empty_output_can_be_read_after_partitioning(tmp_path):
    with Graph() as graph:
        y, z = ops.split(1, graph.input("x", [None, 4]), 2)
    result = partitioned(graph.model({"y": y, "z": z}), tmp_path, "split-to-slices")
    assert "SPLIT" not in result.report["ops"]
    for kernels in KERNELS:
        assert run_litert(result, {"x": floats(0, 4)}, kernels=kernels)["y"].shape == (0, 2)


@pytest.mark.parametrize("place", [lambda layer: layer, in_branch])
def test_partitioning_keeps_the_infinities_that_a_model_tests_for(tmp_path, place):
    def build(x):
        return ops.is_finite(place(lambda x: ops.abs(x) / x)(x))

    model, feed = model_of(build, [2, 4]), {"x": np.float32([[0, 1, 2, np.nan], [1, 1, np.inf, 3]])}
    result = partitioned(model, tmp_path, "abs-to-relus")
    for kernels in KERNELS:
        assert_matches(run_litert(result, feed, kernels=kernels), model.run(feed))
