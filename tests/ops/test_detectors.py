"""The Object Detection API's last op, and functions whose bodies only stand for an op."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.graphs import GraphBuilder, recorded
from tests.support.running import KERNELS, assert_matches, run_litert
from tests.support.tflite_files import from_text, pack, unpack

OP = "TFLite_Detection_PostProcess"
OPTIONS = {
    "max_detections": 6, "max_classes_per_detection": 1, "num_classes": 5,
    "nms_score_threshold": 0.25, "nms_iou_threshold": 0.4,
    "y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0,
}  # fmt: skip
SHAPES = {"encodings": (1, 20, 6), "scores": (1, 20, 6), "anchors": (20, 4)}


def frozen_detector(path, **options):
    graph, fields = GraphBuilder(), {bool: "b", int: "i", float: "f"}
    attrs = {name: {fields[type(x)]: x} for name, x in (OPTIONS | options).items()}
    graph.node(OP, OP, *(graph.input(*pair) for pair in SHAPES.items()), T=None, **attrs)
    return tflower.load(graph.save(path / "graph.pb"))


def counted(found):
    """For TensorFlow's file, in which the slots past the count hold anything."""
    for name in ("boxes", "classes", "scores"):
        found[name][:, int(found["count"][0]) :] = 0
    return found


def tied_feed(seed):
    """Some scores are at the threshold, and in some feeds few or none reach it."""
    random = np.random.default_rng(seed)
    feed = {name: random.random(shape, np.float32) for name, shape in SHAPES.items()}
    return feed | {"scores": np.round(feed["scores"] * (8, 4, 1.53, 1)[seed % 4]) / 8}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_classes": 6, "nms_iou_threshold": 1.0},
        {"max_classes_per_detection": 3},
        {"max_classes_per_detection": 7, "max_detections": 30},
        {"use_regular_nms": True},
        {"use_regular_nms": True, "detections_per_class": 2, "max_detections": 15},
        {"use_regular_nms": True, "max_classes_per_detection": 2},
    ],
    ids=str,
)
def test_the_evaluation_is_litert_s_kernel(tmp_path, options):
    model = frozen_detector(tmp_path, **options)
    converted = tflower.convert(model, verify=False)
    (tmp_path / "model.tflite").write_bytes(bytes(converted))
    read_back = tflower.load(tmp_path / "model.tflite")
    for feed in map(tied_feed, range(16)):
        expected = model.run(feed)
        assert set(expected) == {OP, f"{OP}:1", f"{OP}:2", f"{OP}:3"}
        assert_matches(read_back.run(feed), expected)
        for kernels in KERNELS:
            assert_matches(run_litert(converted, feed, kernels=kernels), expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"num_classes": 3}, "a score for each class"),
        ({"max_detections": 0}, "max_detections must be"),
        ({"nms_iou_threshold": 0.0}, "nms_iou_threshold must be"),
    ],
)
def test_options_that_the_kernel_rejects_are_refused(tmp_path, options, cause):
    with pytest.raises(tflower.Error, match=f"node '{OP}'.*{cause}"):
        tflower.convert(frozen_detector(tmp_path, **options))


def test_a_file_with_uint8_operands_is_read(tmp_path):
    converted = tflower.convert(frozen_detector(tmp_path, use_regular_nms=True), verify=False)
    file = unpack(bytes(converted))
    for tensor in (file.subgraphs[0].tensors[index] for index in file.subgraphs[0].inputs):
        tensor.type = schema.TensorType.UINT8
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale, tensor.quantization.zeroPoint = [1 / 128], [3]
    (tmp_path / "model.tflite").write_bytes(data := pack(file))
    feed = {name: np.uint8(x * 200 + 3) for name, x in tied_feed(0).items()}
    assert_matches(tflower.load(tmp_path / "model.tflite").run(feed), run_litert(data, feed))


@pytest.mark.parametrize("name", ["ssd", "ssd.lite"])
def test_a_detector_gives_what_tensorflow_s_file_does(models, name):
    feed, expected = recorded(models / "ssd")
    assert 0 < expected["count"] < expected["scores"].size
    model = tflower.load(models / name)
    assert_matches(model.run(feed), expected)
    converted = tflower.convert(model)
    assert converted.report["verification"]["status"] == "verified"
    for kernels in KERNELS:
        found = run_litert(converted, feed, kernels=kernels)
        assert_matches(found if name == "ssd" else counted(found), expected)


def test_comparison_overlooks_the_slots_that_the_kernel_does_not_write(cli, models):
    outcome = cli("compare", models / "ssd", models / "ssd.lite")
    assert outcome.status == 0, outcome.stdout + outcome.stderr


def test_the_outputs_tensors_keep_the_op_s_order(models):
    data = bytes(tflower.convert(models / "ssd", verify=False))
    outputs = Interpreter(model_content=data).get_signature_runner().get_output_details()
    order = sorted(outputs, key=lambda name: outputs[name]["index"])
    assert order == ["boxes", "classes", "scores", "count"]


@pytest.mark.parametrize("name", ["ssd", "ssd.lite"])
@pytest.mark.parametrize("mode", ["int8", "dynamic", "float16"])
def test_a_detector_is_quantized(models, name, mode):
    feed, expected = recorded(models / "ssd")
    feeds = [feed, *({"x": np.roll(feed["x"], shift)} for shift in range(1, 8))]
    calibration = feeds if mode == "int8" else None
    converted = tflower.convert(models / name, quantize=mode, calibration=calibration)
    tensors = Interpreter(model_content=bytes(converted)).get_tensor_details()
    stored = {x["dtype"] for x in tensors if tuple(x["shape"]) == (40, 3, 3, 3)}
    assert (np.float16 if mode == "float16" else np.int8) in stored
    found = run_litert(converted, feed)
    found = found if name == "ssd" else counted(found)
    assert np.array_equal(found["classes"][0, :2], expected["classes"][0, :2])
    assert found["count"] == expected["count"]
    np.testing.assert_allclose(found["scores"], expected["scores"], atol=0.02)


def test_xla_leaves_the_op_to_the_interpreter(models):
    feed, expected = recorded(models / "ssd")
    assert_matches(tflower.load(models / "ssd").run(feed, backend="xla"), expected)


@pytest.mark.parametrize("stage", ["imported", "simplified"])
def test_mlir_holds_the_op(models, tmp_path, stage):
    feed, expected = recorded(models / "ssd")
    path = tmp_path / "ssd.mlir"
    path.write_bytes(bytes(tflower.convert(models / "ssd", to="mlir", stage=stage)))
    assert_matches(tflower.load(path).run(feed), expected)


def test_mlir_text_that_states_the_placeholder_s_shapes(tmp_path):
    kinds = {int: "i64", float: "f32"}
    options = ", ".join(f"{name} = {x} : {kinds[type(x)]}" for name, x in OPTIONS.items())
    types = [f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in SHAPES.values()]
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip("abc", types, strict=True))
    scalars = ", ".join(["tensor<f32>"] * 4)
    (tmp_path / "model.mlir").write_text(f"""
        func.func @main({arguments}) -> tensor<f32> {{
          %0:4 = "tf.LegacyCall"(%a, %b, %c) {{f = @f}} : ({", ".join(types)}) -> ({scalars})
          %1 = "tf.Identity"(%0#2) : (tensor<f32>) -> tensor<f32>
          func.return %1 : tensor<f32>
        }}
        func.func private @f({arguments}) -> ({scalars})
            attributes {{tf._implements = #tf_type.func<@{OP}, {{{options}}}>}} {{
          %0 = "tf.Const"() {{value = dense<0.0> : tensor<f32>}} : () -> tensor<f32>
          func.return %0, %0, %0, %0 : {scalars}
        }}""")
    expected = {"output_0": frozen_detector(tmp_path).run(tied_feed(0))[f"{OP}:2"]}
    feed = {f"input_{index}": x for index, x in enumerate(tied_feed(0).values())}
    converted = tflower.convert(tmp_path / "model.mlir")
    assert_matches(run_litert(converted, feed, None), expected)


@pytest.mark.parametrize("target", ["stablehlo", "graphdef", "saved-model"])
def test_the_other_targets_refuse_the_op(models, tmp_path, target):
    with pytest.raises(tflower.Error, match=rf"unsupported-op\]: node '.*{OP}"):
        tflower.convert(models / "ssd", to=target, output=tmp_path / "out")


def test_the_op_has_no_gradient(cli, models):
    outcome = cli("grad", models / "ssd", "--of", "scores", "--wrt", "x", "-o", "out.tflite")
    assert outcome.status == 1 and f"{OP} has no gradient" in outcome.stderr


@pytest.mark.parametrize(
    "key",
    "fusable_zeros fusable_times_zero fusable_ignores_one warp_passes_on text_constant".split(),
)
def test_a_placeholder_is_neither_run_nor_converted(models, tmp_path, key):
    model = tflower.load(models / "marked_functions", signatures=[key])
    cause = "node '.*only a placeholder for '(MyOp|addons:DenseImageWarp|tftext:Ngrams)'"
    for backend in ("numpy", "xla"):
        with pytest.raises(tflower.Error, match=cause):
            model.run(recorded(models / "marked_functions", key)[0], backend=backend)
    for target in ("tflite", "stablehlo", "graphdef", "saved-model"):
        with pytest.raises(tflower.Error, match=cause):
            tflower.convert(model, to=target, output=tmp_path / target, verify=False)


@pytest.mark.parametrize("key", ["fusable_real", "warp_real", "unknown_name", "padded_suppression"])
def test_any_other_marked_function_is_its_body(models, key):
    model = tflower.load(models / "marked_functions", signatures=[key])
    feed, expected = recorded(models / "marked_functions", key)
    assert_matches(model.run(feed), expected)
    assert_matches(run_litert(tflower.convert(model, verify=False), feed, key), expected)


def test_litert_s_soft_suppression_also_heeds_the_threshold(tmp_path):
    data = from_text("""
        func.func @main(%boxes: tensor<20x4xf32>, %scores: tensor<20xf32>)
            -> (tensor<9xi32>, tensor<9xf32>) {
          %limit = "tfl.pseudo_const"() {value = dense<9> : tensor<i32>} : () -> tensor<i32>
          %low = "tfl.pseudo_const"() {value = dense<0.2> : tensor<f32>} : () -> tensor<f32>
          %sigma = "tfl.pseudo_const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
          %0:3 = "tfl.non_max_suppression_v5"(%boxes, %scores, %limit, %low, %low, %sigma)
            : (tensor<20x4xf32>, tensor<20xf32>, tensor<i32>, tensor<f32>, tensor<f32>, tensor<f32>)
            -> (tensor<9xi32>, tensor<9xf32>, tensor<i32>)
          func.return %0#0, %0#1 : tensor<9xi32>, tensor<9xf32>
        }""")
    (tmp_path / "model.tflite").write_bytes(data)
    random = np.random.default_rng(0)
    feed = {"input_0": random.random((20, 4), "f"), "input_1": random.random(20, "f")}
    assert_matches(tflower.load(tmp_path / "model.tflite").run(feed), run_litert(data, feed, None))
