"""Fitting a conversion to a runtime, and converting a .tflite file."""

import shutil
import subprocess

import numpy as np
import pytest

import tflower
from tests.support.running import assert_matches
from tests.support.tflite_files import from_text, meaning, op_codes, pack, random_feed, run, unpack

F = "tensor<2x4xf32>"


def _const(name, values, type):
    type = f"tensor<{type}>"
    return f'%{name} = "tf.Const"() {{value = dense<{values}> : {type}}} : () -> {type}'


def _module(body, result=F, argument=F):
    return f"func.func @main(%x: {argument}) -> {result} {{\n{body}\nreturn %y : {result} }}"


def _op(name, attrs="", result=F, argument=F, **constants):
    """One op on %x and on constants, each given as its values and its type."""
    names = "".join(f", %{key}" for key in constants)
    types = "".join(f", tensor<{type}>" for _, type in constants.values())
    lines = [_const(key, *constant) for key, constant in constants.items()]
    call = f'%y = "tf.{name}"(%x{names}) {{{attrs}}} : ({argument}{types}) -> {result} loc("step")'
    return _module("\n".join([*lines, call]), result, argument)


@pytest.fixture
def convert(tmp_path):
    def convert(text, **settings):
        (path := tmp_path / "model.mlir").write_text(text)
        return tflower.convert(path, verify=False, **settings), tflower.load(path)

    return convert


WEIGHTS = np.linspace(-1, 1, 8).round(2)
GPU, MICRO = {"profile": "gpu"}, {"profile": "micro"}
OLDER_GPU = GPU | {"oldest_runtime": "2.14"}
REWRITTEN = {
    "SIGN": (MICRO, _op("Sign")),
    "POW": (MICRO, _op("Pow", power=(5.0, "f32"))),
    "TILE": (MICRO, _op("Tile", result="tensor<4x12xf32>", times=([2, 3], "2xi32"))),
    "ONE_HOT": (
        MICRO,
        _op(
            "OneHot", "axis = 0", "tensor<3x5xf32>", "tensor<5xi32>",
            depth=(3, "i32"), on=(2.0, "f32"), off=(-1.0, "f32"),
        ),
    ),
    "CEIL": (OLDER_GPU, _op("Ceil")),
    "LOG_SOFTMAX": (GPU, _op("LogSoftmax")),
    "BROADCAST_TO": (GPU, _op("BroadcastTo", "", "tensor<3x2x4xf32>", to=([3, 2, 4], "3xi32"))),
    "LEAKY_RELU": ({"oldest_runtime": "1.12"}, _op("LeakyRelu", "alpha = 0.3 : f32")),
    "ABS": ({"oldest_runtime": "1.12"}, _op("Abs")),
}  # fmt: skip
SAME_OP_ANOTHER_WAY = {
    "slice": (
        OLDER_GPU,
        _op("Slice", "", "tensor<1x2xf32>", at=([1, 1], "2xi32"), by=([1, 2], "2xi32")),
    ),
    "gather": (
        GPU,
        _op("GatherV2", "", "tensor<2x1x2xf32>", ids=([[3, 0]], "1x2xi32"), axis=(1, "i32")),
    ),
    "dense": (
        {"oldest_runtime": "1.15"},
        _op(
            "BatchMatMulV2", "", "tensor<2x3x2xf32>", "tensor<2x3x4xf32>",
            w=(WEIGHTS.reshape(4, 2).tolist(), "4x2xf32"),
        ),
    ),
    "grouped": (
        {"oldest_runtime": "2.3"},
        _op(
            "Conv2D", 'padding = "SAME", strides = [1, 1, 1, 1]', "tensor<1x2x2x4xf32>",
            "tensor<1x2x2x4xf32>", w=(WEIGHTS.reshape(1, 1, 2, 4).tolist(), "1x1x2x4xf32"),
        ),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", REWRITTEN | SAME_OP_ANOTHER_WAY)
def test_an_op_is_rewritten_only_where_it_does_not_fit(convert, name):
    settings, text = (REWRITTEN | SAME_OP_ANOTHER_WAY)[name]
    (fitted, source), (plain, _) = convert(text, **settings), convert(text, oldest_runtime="9.0")
    assert [x.report["profile"]["rewritten_ops"] for x in (fitted, plain)] == [1, 0]
    assert name not in fitted.report["ops"] and (name.islower() or name in plain.report["ops"])
    feed = random_feed(bytes(fitted))
    assert_matches(run(bytes(fitted), feed)[0], source.run(feed))


@pytest.mark.parametrize(
    ("code", "output", "settings"),
    [
        ("GELU", "sum", MICRO),
        ("HARD_SWISH", "swish", {"oldest_runtime": "1.14"}),
        ("L2_NORMALIZATION", "norm", GPU),
    ],
)
def test_an_op_from_a_file_is_rewritten_through_its_meaning(models, code, output, settings):
    data = (path := models / "assorted.tflite").read_bytes()
    model = tflower.load(path, inputs={"ids": [1]}, outputs=[output])
    fitted = bytes(tflower.convert(model, verify=False, **settings))
    assert code in op_codes(data) and code not in op_codes(fitted)
    [found], [expected] = (run(each, random_feed(data)) for each in (fitted, data))
    assert_matches(found, {output: expected[output]})


def test_a_loop_of_fixed_length_is_unrolled_for_the_gpu(models):
    data = (path := models / "gru.tflite").read_bytes()
    fitted = bytes(tflower.convert(path, verify=False, **GPU))
    assert "WHILE" in op_codes(data) and "WHILE" not in op_codes(fitted)
    assert_matches(*(run(each, random_feed(data))[0] for each in (fitted, data)))


SUMMING = """
  func.func @main(%x: tensor<?x4xf32>, %limit: tensor<i32>) -> tensor<?x4xf32> {
    %zero = "tfl.pseudo_const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %r:3 = "tfl.while"(%zero, %limit, %x) ({
      ^bb0(%i: tensor<i32>, %n: tensor<i32>, %y: tensor<?x4xf32>):
        %more = "tfl.less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
        "tfl.yield"(%more) : (tensor<i1>) -> ()
    }, {
      ^bb0(%i: tensor<i32>, %n: tensor<i32>, %y: tensor<?x4xf32>):
        %one = "tfl.pseudo_const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
        %j = tfl.add %i, %one {fused_activation_function = "NONE"} : tensor<i32>
        %z = STEP : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32> loc("step")
        "tfl.yield"(%j, %n, %z) : (tensor<i32>, tensor<i32>, tensor<?x4xf32>) -> ()
    }) : (tensor<i32>, tensor<i32>, tensor<?x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<?x4xf32>)
    return %r#2 : tensor<?x4xf32>
  }"""


def test_a_loop_that_does_nothing_forever_is_not_unrolled(tmp_path):
    endless = f"""func.func @main(%x: {F}) -> {F} {{
      %go = "tfl.pseudo_const"() {{value = dense<true> : tensor<i1>}} : () -> tensor<i1>
      %r:2 = "tfl.while"(%go, %x) ({{
        ^bb0(%c: tensor<i1>, %y: {F}): "tfl.yield"(%c) : (tensor<i1>) -> ()
      }}, {{
        ^bb0(%c: tensor<i1>, %y: {F}): "tfl.yield"(%c, %y) : (tensor<i1>, {F}) -> ()
      }}) : (tensor<i1>, {F}) -> (tensor<i1>, {F})
      return %r#1 : {F} }}"""
    (tmp_path / "loop.tflite").write_bytes(from_text(endless))
    with pytest.raises(tflower.Error, match="has no WHILE"):
        tflower.convert(tmp_path / "loop.tflite", verify=False, **GPU)


def test_a_huge_broadcast_is_not_spelled_out_as_ones(convert):
    sizes = ([1 << 20, 1 << 10, 2, 4], "4xi32")
    with pytest.raises(tflower.Error, match="does-not-fit"):
        convert(_op("BroadcastTo", "", "tensor<1048576x1024x2x4xf32>", to=sizes), **GPU)


def test_two_files_that_give_only_nan_are_not_called_verified(convert, tmp_path):
    (path := tmp_path / "root.tflite").write_bytes(bytes(convert(_op("Sqrt"))[0]))
    [name] = random_feed(path.read_bytes())
    for number, status in [(-1.0, "skipped"), (1.0, "verified")]:
        converted = tflower.convert(path, verify_inputs={name: np.full((2, 4), number)})
        assert converted.report["verification"]["status"] == status


def test_a_fixed_batch_reaches_into_a_files_loop_unless_that_grows(tmp_path):
    def convert(step, **settings):
        (tmp_path / "loop.tflite").write_bytes(from_text(SUMMING.replace("STEP", step)))
        return tflower.convert(tmp_path / "loop.tflite", verify=False, **settings)

    doubling = '"tfl.add"(%y, %y) {fused_activation_function = "NONE"}'
    feed = {"input_0": np.ones((1, 4), np.float32), "input_1": np.array(3, np.int32)}
    assert run(bytes(convert(doubling, **MICRO)), feed)[0]["output_0"].tolist() == [[8] * 4]
    with pytest.raises(tflower.Error, match="found at run time"):
        convert('"tfl.concatenation"(%y, %y) {axis = 0 : i32}', **MICRO)
    with pytest.raises(tflower.Error, match="has no WHILE"):
        convert(doubling, **GPU)


@pytest.mark.parametrize(
    ("settings", "text", "reason"),
    [
        (GPU, _op("Tanh", "", *["tensor<2x2x2x2x2xf32>"] * 2), "TANH does not take .* rank 5"),
        (GPU, _op("Neg", "", *["tensor<2xi64>"] * 2), "NEG does not take int64"),
        (OLDER_GPU, _op("Maximum", "", *["tensor<2xi32>"] * 2, y0=(1, "i32")), "not take int32"),
        (MICRO, _op("Atan2", x0=(WEIGHTS.reshape(2, 4).tolist(), "2x4xf32")), "has no ATAN2"),
        ({"profile": "integer-only"}, _op("Tanh"), "TANH would run on floats"),
        (
            {"oldest_runtime": "2.3"},
            _op("Atan2", x0=(WEIGHTS.reshape(2, 4).tolist(), "2x4xf32")),
            "needs runtime 2.10.0",
        ),
    ],
)
def test_what_does_not_fit_is_named(convert, settings, text, reason):
    with pytest.raises(tflower.Error, match=rf"does-not-fit\]: node 'step'.*{reason}"):
        convert(text, **settings)


def test_every_node_that_does_not_fit_is_named_at_once(models):
    with pytest.raises(tflower.Error) as refusal:
        tflower.convert(models / "assorted.tflite", **OLDER_GPU)
    assert {"tfl.segment_sum", "tfl.topk_v2"} <= {x.op for x in refusal.value.diagnostics}


@pytest.mark.parametrize("code", ["ADD_N", "L2_NORMALIZATION", "STRIDED_SLICE"])
def test_an_op_that_lacks_operands_does_not_fit(models, tmp_path, code):
    model = unpack(data := (models / "assorted.tflite").read_bytes())
    operator = model.subgraphs[0].operators[op_codes(data).index(code)]
    operator.inputs = []
    (tmp_path / "damaged.tflite").write_bytes(pack(model))
    with pytest.raises(tflower.Error) as refusal:
        tflower.convert(tmp_path / "damaged.tflite", **GPU)
    assert {item.code for item in refusal.value.diagnostics} == {"does-not-fit"}


def test_a_microcontroller_needs_its_sizes(convert):
    result, _ = convert(_op("Tanh", "", *["tensor<?x4xf32>"] * 2), **MICRO)
    assert result.report["signatures"]["main"]["inputs"]["input_0"]["shape"] == [1, 4]
    assert [note.code for note in result.diagnostics] == ["fixed-batch"]
    with pytest.raises(tflower.Error, match="--input input_0=SHAPE"):
        convert(_op("Tanh", "", *["tensor<?x?xf32>"] * 2), **MICRO)


def test_an_old_runtime_gets_no_dense_layer_with_a_scale_for_each_channel(models):
    with pytest.raises(tflower.Error, match=r"a scale for each channel, needs runtime 2\.17"):
        tflower.convert(models / "int8.tflite", oldest_runtime="2.12")
    path = models / "float.tflite"
    feeds = [random_feed(path.read_bytes())]
    settings = {"quantize": "int8", "calibration": feeds, "verify": False}
    result = tflower.convert(path, oldest_runtime="2.12", **settings)
    assert "FULLY_CONNECTED" not in result.report["ops"]
    assert_matches(run(bytes(result), *feeds)[0], run(path.read_bytes(), *feeds)[0], 0.1)


def test_integer_only_leaves_no_float(convert):
    feeds = [{"input_0": np.linspace(-2, 2, 8, dtype=np.float32).reshape(2, 4)}]
    result, _ = convert(_op("Pow", power=(4.0, "f32")), profile="integer-only", calibration=feeds)
    assert all("type" in x for x in meaning(bytes(result))["subgraphs"][0]["tensors"])


@pytest.mark.parametrize("settings", [{"profile": "npu"}, {"oldest_runtime": "latest"}])
def test_wrong_settings(convert, settings):
    with pytest.raises(tflower.Error, match="bad-usage"):
        convert(_op("Tanh"), **settings)


def test_the_header_holds_the_model_and_its_ops(cli, models, tmp_path):
    done = cli("convert", models / "int8.tflite", "--profile", "micro", "-o", '1 "*\\.tflite')
    assert "verified" in done.stdout and "AddConv2D" in done.stdout
    header = (tmp_path / '1 "*\\.h').read_text()
    assert "resolver.AddFullyConnected()" in header and "AddShape" not in header
    array = bytes(int(x, 16) for x in header.rpartition("{")[2].strip("};,\n").split(","))
    assert array == (tmp_path / '1 "*\\.tflite').read_bytes()


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no C compiler")
def test_the_header_compiles(convert, tmp_path):
    result, _ = convert(_op("Tanh"), **MICRO)
    result.save(tmp_path / "model.tflite")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "model.h"\n'
        "int main(void) { return !fwrite(model_tflite, model_tflite_size, 1, stdout); }"
    )
    subprocess.run(["gcc", "-std=c11", "-Wall", "-Werror", "main.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]) == bytes(result)


@pytest.mark.parametrize("name", ["dynamic", "counter"])
def test_converting_a_file_keeps_it_and_verifies_it(models, name):
    result = tflower.convert(path := models / f"{name}.tflite")
    assert meaning(bytes(result)) == meaning(path.read_bytes())
    assert result.report["verification"]["status"] == "verified"


def test_a_file_can_be_quantized(models):
    path = models / "float.tflite"
    feeds = [random_feed(path.read_bytes(), seed) for seed in range(4)]
    result = tflower.convert(path, quantize="int8", calibration=feeds)
    assert result.report["verification"]["status"] == "verified"
    assert "QUANTIZE" in result.report["ops"]
    assert_matches(run(bytes(result), feeds[0])[0], run(path.read_bytes(), feeds[0])[0], 0.1)


def test_a_file_with_no_signature_gains_one(models, tmp_path):
    model = unpack((models / "sparse.tflite").read_bytes())
    model.signatureDefs = None
    (tmp_path / "old.tflite").write_bytes(pack(model))
    result = tflower.convert(tmp_path / "old.tflite")
    assert result.report["verification"]["status"] == "verified"
    assert list(random_feed(bytes(result))) == ["serving_default_x:0"]
