"""`convert --to stablehlo`: the module's interface, its forms, state and refusals."""

import numpy as np
import pytest

import tflower
from tests.api.test_state import recorded_calls
from tests.ops.test_random import COUNT, integers, multinomial, shuffled, sized
from tests.support.case import floats
from tests.support.graphs import INT32, GraphBuilder, chain, recorded
from tests.support.passes import assert_becomes, assert_in_order, errors, opt, run
from tests.support.running import assert_matches
from tests.support.xla import calling, run_xla
from tflower.backends.stablehlo import xla
from tflower.backends.stablehlo.builder import LOWERINGS


@pytest.fixture
def mlir(tmp_path):
    def load(text, **selection):
        (tmp_path / "model.mlir").write_text(text)
        return tflower.load(tmp_path / "model.mlir", **selection)

    return load


def verified(model, **settings):
    converted = tflower.convert(model, "stablehlo", **settings)
    assert converted.report["verification"]["status"] == "verified"
    return converted


@pytest.mark.parametrize("name", ["keras2", "keras3"])
def test_a_keras_model_has_only_stablehlo_ops(models, name):
    converted, (feeds, expected) = verified(models / name), recorded(models / name)
    assert_matches(run_xla(converted, feeds), expected)
    assert all(op.startswith("stablehlo.") for op in converted.report["ops"])
    assert bytes(converted) == bytes(tflower.convert(models / name, "stablehlo", verify=False))


TWO_WAYS = """
func.func @main(%c: tensor<2xf32>, %a: tensor<2xf32>, %b: tensor<2xf32>)
    -> (tensor<2xf32>, tensor<2xf32>)
    attributes {tf.entry_function = {inputs = "c,a,b", outputs = "z,y"}} {
  %0 = "tf.Sub"(%c, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0, %c : tensor<2xf32>, tensor<2xf32>
}"""


def test_named_tensors_come_first_and_the_rest_by_name(mlir):
    report = verified(mlir(TWO_WAYS)).report
    assert (report["arguments"], report["results"]) == (["a", "b", "c"], ["y", "z"])
    converted = verified(mlir(TWO_WAYS, inputs=["c"], outputs=["z", "y"]))
    assert_in_order(bytes(converted).decode(), '"c"', '"a"', '"b"', "->", '"z"', '"y"')


def normalized_conv(path, op="Conv2D", filter_shape=(3, 3, 4, 4), stride=1, channels=4):
    graph = GraphBuilder()
    window = {"strides": {"list": {"i": [1, stride, stride, 1]}}, "padding": {"s": b"SAME"}}
    x, weights = graph.input("x", (None, 7, 6, 4)), graph.const("w", floats(*filter_shape))
    statistics = [graph.const(f"s{i}", floats(channels, low=0.5, seed=i)) for i in range(4)]
    y = graph.node("conv", op, x, weights, **window)
    graph.node("y", "FusedBatchNorm", y, *statistics, is_training={"b": False})
    return tflower.load(graph.save(path / "conv.pb"), outputs=["y"])


def test_a_batch_norm_joins_its_convolution(tmp_path):
    ops = verified(normalized_conv(tmp_path)).report["ops"]
    assert (ops["stablehlo.convolution"], ops["stablehlo.add"]) == (1, 1)
    assert "stablehlo.multiply" not in ops


@pytest.mark.parametrize(
    ("op", "filter_shape", "stride", "is_depthwise"),
    [
        ("DepthwiseConv2dNative", (3, 2, 4, 2), 2, True),
        ("Conv2D", (3, 3, 1, 8), 1, True),
        ("Conv2D", (3, 3, 2, 8), 1, False),
    ],
)
def test_only_tuning_takes_a_depthwise_convolution_apart(
    tmp_path, op, filter_shape, stride, is_depthwise
):
    model = normalized_conv(tmp_path, op, filter_shape, stride, channels=8)
    assert (
        "stablehlo.convolution" in tflower.convert(model, "stablehlo", verify=False).report["ops"]
    )
    assert (
        "stablehlo.convolution" in verified(model, tune_for="cpu").report["ops"]
    ) != is_depthwise


def test_tuning_for_iree_leaves_no_dynamic_reshape_or_loop(mlir):
    model = mlir("""
    func.func @main(%x: tensor<?x2x3xf32>) -> tensor<?x6xf32> {
      %shape = "tf.Const"() {value = dense<[-1, 6]> : tensor<2xi32>} : () -> tensor<2xi32>
      %flat = "tf.Reshape"(%x, %shape) : (tensor<?x2x3xf32>, tensor<2xi32>) -> tensor<?x6xf32>
      %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
      %end = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
      %r:2 = "tf.WhileRegion"(%one, %flat) ({
      ^bb0(%i: tensor<i32>, %y: tensor<?x6xf32>):
        %on = "tf.Less"(%i, %end) : (tensor<i32>, tensor<i32>) -> tensor<i1>
        "tf.Yield"(%on) : (tensor<i1>) -> ()
      }, {
      ^bb0(%i: tensor<i32>, %y: tensor<?x6xf32>):
        %j = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
        %z = "tf.Sin"(%y) : (tensor<?x6xf32>) -> tensor<?x6xf32>
        "tf.Yield"(%j, %z) : (tensor<i32>, tensor<?x6xf32>) -> ()
      }) {is_stateless = true} : (tensor<i32>, tensor<?x6xf32>) -> (tensor<i32>, tensor<?x6xf32>)
      return %r#1 : tensor<?x6xf32>
    }""")
    avoided = {"stablehlo.dynamic_reshape", "stablehlo.while"}
    assert avoided <= set(verified(model).report["ops"])
    assert avoided.isdisjoint(verified(model, tune_for="iree").report["ops"])


def test_a_quotient_under_a_floor_is_exact(tmp_path):
    graph = GraphBuilder()
    graph.node("y", "FloorDiv", graph.input("x", [99]), graph.const("d", 49))
    x = np.arange(99, dtype=np.float32) * 49
    converted = tflower.convert(graph.save(tmp_path / "g.pb"), "stablehlo", verify=False)
    np.testing.assert_array_equal(run_xla(converted, {"x": x})["y"], np.arange(99))


@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 4), (1, 1), (18, 18)])
@pytest.mark.parametrize("dtype", ["f32", "complex<f32>"])
def test_singular_vectors_rebuild_the_matrix(mlir, shape, dtype):
    x = floats(*shape) + (1j * floats(*shape, seed=1) if dtype != "f32" else 0)
    x[..., -1] = x[..., 0]  # So that a singular value is zero.
    given, found = f"tensor<{'x'.join(map(str, shape))}x{dtype}>", [f"tensor<*x{dtype}>"] * 3
    model = mlir(f"""
    func.func @main(%x: {given}) -> ({", ".join(found)}) {{
      %s, %u, %v = "tf.Svd"(%x) {{compute_uv = true}} : ({given}) -> ({", ".join(found)})
      return %s, %u, %v : {", ".join(found)}
    }}""")
    s, u, v = run_xla(tflower.convert(model, "stablehlo", verify=False), {"input_0": x}).values()
    np.testing.assert_allclose(s, np.linalg.svdvals(x), atol=1e-4)
    np.testing.assert_allclose(u * s[..., None, :] @ v.conj().mT, x, atol=1e-4)
    np.testing.assert_allclose(u.conj().mT @ u - np.eye(s.shape[-1]), 0, atol=1e-4)


@pytest.mark.parametrize(
    ("build", "mean", "deviation"),
    [
        (sized("RandomUniform"), 0.5, 0.289),
        (sized("RandomStandardNormal"), 0, 1),
        (sized("TruncatedNormal"), 0, 0.880),
        (integers, 0, 1.414),
        (multinomial, 0.75, 0.433),
        (shuffled, 0.5, 0.289),
    ],
)
def test_random_ops_have_their_distributions(tmp_path, build, mean, deviation):
    build(graph := GraphBuilder())
    model = tflower.load(graph.save(tmp_path / "g.pb"), outputs=["y"])
    first, second = (model.run({}, backend="xla")["y"] for _ in range(2))
    assert (model.last_run["host_ops"], first.size) == (0, COUNT)
    np.testing.assert_allclose(
        [first.mean(), first.std()], [mean, deviation], atol=0.06 * deviation
    )
    assert not np.array_equal(first, second)


def test_state_goes_in_and_out_and_starts_from_the_file_beside(models, cli, tmp_path):
    outcome = cli("convert", models / "stateful_lstm", "-o", "m.stablehlo.mlir", "--json")
    assert outcome.json["verification"]["status"] == "verified"
    converted, state = verified(models / "stateful_lstm"), dict(np.load("m.stablehlo.npz"))
    assert list(state) == list(outcome.json["state"]) == sorted(state)
    for name, place in outcome.json["state"].items():
        assert outcome.json["arguments"][place["argument"]] == name
        assert outcome.json["results"][place["result"]] == name
    for _, feed, expected in recorded_calls(models / "stateful_lstm"):
        results = run_xla(converted, feed | state)
        state = {name: results.pop(name) for name in state}
        assert_matches(results, expected)


def test_a_portable_artifact_has_the_chosen_version(cli, tmp_path):
    model = chain(tmp_path / "g.pb", "Tanh", shape=(None, 3))
    report = cli("convert", model, "-o", "m.mlirbc", "--stablehlo-version", "1.1.0", "--json").json
    assert (report["stablehlo_version"], report["verification"]["status"]) == ("1.1.0", "verified")
    assert b"StableHLO_v1.1.0" in (tmp_path / "m.mlirbc").read_bytes()[:40]
    for out, version in (("m.mlirbc", "9.0.0"), ("m.mlirbc", "new"), ("m.stablehlo.mlir", "1.1.0")):
        assert cli("convert", model, "-o", out, "--stablehlo-version", version).status == 2


def test_without_jax_only_text_is_written(cli, tmp_path, without_jax):
    model = chain(tmp_path / "g.pb", "Tanh")
    np.savez("in.npz", x=floats(2, 3))
    outcome = cli("convert", model, "-o", "m.stablehlo.mlir")
    assert (outcome.status, "verified" in outcome.stdout) == (0, False)
    assert "stablehlo.tanh" in (tmp_path / "m.stablehlo.mlir").read_text()
    for command in (("convert", "-o", "m.mlirbc"), ("run", "--backend", "xla", "--feed", "in.npz")):
        outcome = cli(*command, model)
        assert (outcome.status, "pip install jax" in outcome.stderr) == (1, True)


def test_verification_names_a_wrongly_lowered_node(tmp_path, monkeypatch):
    wrong = [lambda tf, op: tf.hlo("cosine", *op.operands)]
    monkeypatch.setitem(LOWERINGS._by_root, "tf.Sin", wrong)
    with pytest.raises(tflower.VerificationError) as failure:
        tflower.convert(chain(tmp_path / "g.pb", "Exp", "Sin", "Tanh"), "stablehlo")
    assert failure.value.diagnostics[0].node == "sin"


def test_a_refusal_names_the_dimension_to_pin(mlir):
    text = """
    func.func @main(%x: tensor<?x?xcomplex<f32>>) -> tensor<?x?xcomplex<f32>> {
      %0 = "tf.FFT"(%x) : (tensor<?x?xcomplex<f32>>) -> tensor<?x?xcomplex<f32>>
      return %0 : tensor<?x?xcomplex<f32>>
    }"""
    with pytest.raises(tflower.Error) as refusal:
        tflower.convert(mlir(text), "stablehlo")
    [fault] = refusal.value.diagnostics
    assert fault.hint == "pin dimension 1 of input 'input_0': --input input_0=?xSIZE"
    assert verified(mlir(text, inputs={"input_0": "?x8"})).report["dynamic"]


def test_a_refusal_names_the_input_that_decides_a_size(tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Fill", graph.input("sizes", [2], INT32), graph.input("x", []))
    with pytest.raises(tflower.Error, match="--constant sizes=VALUE"):
        tflower.convert(graph.save(tmp_path / "g.pb"), "stablehlo")


@pytest.mark.parametrize("size", ["?", 4])
@pytest.mark.parametrize("platforms", [["cpu"], ["cuda", "cpu"]])
def test_a_module_from_jax_runs_and_is_inlined(mlir, size, platforms):
    import jax

    def function(x):
        x = jax.lax.fori_loop(0, 3, lambda i, y: jax.numpy.tanh(y) + i, x)
        return jax.lax.top_k(jax.nn.gelu(x - x.mean(0), approximate=False), 3)[0]

    given = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), np.float32)
    code = jax.export.export(jax.jit(function), platforms=platforms)(given).mlir_module_serialized
    model = mlir(calling(code, size, ", ".join(f'"{name.upper()}"' for name in platforms)))
    feeds, expected = {"input_0": floats(4, 3)}, {"output_0": -np.array(function(floats(4, 3)))}
    converted = tflower.convert(model, "stablehlo", verify=False)
    assert all(op.startswith("stablehlo.") for op in converted.report["ops"])
    assert_matches(run_xla(converted, feeds), expected)
    for backend in ("numpy", "xla"):
        assert_matches(model.run(feeds, backend=backend), expected)
    assert model.last_run["host_ops"] == 0


DOUBLING = b"""func.func @main(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %0 = stablehlo.add %x, %x : tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}"""


def test_a_module_in_text_is_inlined_without_jax(mlir, without_jax):
    model = mlir(calling(DOUBLING, 4))
    assert_in_order(bytes(tflower.convert(model, "stablehlo")).decode(), "add", "negate")
    with pytest.raises(tflower.Error, match="pip install jax"):
        run(calling(DOUBLING, 4), floats(4, 3))


@pytest.mark.parametrize("code", [b"nonsense", b"ML\xefRnonsense", DOUBLING.replace(b"4x", b"5x")])
def test_a_module_that_does_not_fit_is_refused(mlir, code):
    with pytest.raises(tflower.Error, match=r"error\[(unsupported-op|shape-mismatch)"):
        tflower.convert(mlir(calling(code, 4)), "stablehlo")


def test_custom_forms_from_jax_survive_parsing_and_printing():
    import jax

    def function(x, w):
        y = jax.lax.conv(x, w, (1, 2), "SAME")
        y = jax.numpy.where(y > 0, y, 0)[:, :, ::2].reshape(2, -1)
        y = jax.lax.fori_loop(0, 2, lambda _, a: jax.numpy.tanh(a @ a.T @ a), y)
        return y.sum(1), y.argmax(1), jax.numpy.pad(y, 1).T

    arrays, device = [floats(2, 3, 4, 4), floats(3, 3, 3, 3)], xla.Device("cpu")
    text = opt(jax.jit(function).lower(*arrays).as_text())
    assert opt(text) == text
    found = device.run(device.compile(text.encode()), arrays)
    assert_matches(dict(enumerate(found)), dict(enumerate(map(np.array, function(*arrays)))))


def carrying(name, options):
    from flatbuffers import flexbuffers

    stored = options if isinstance(options, bytes) else flexbuffers.Dumps(options)
    return f"""
    func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {{
      %0 = "tfl.custom"(%x) {{custom_code = "{name}", custom_option =
          #tfl<const_bytes : "0x{stored.hex()}">}} : (tensor<2x3xf32>) -> tensor<3x2xf32>
      return %0 : tensor<3x2xf32>
    }}"""


def test_a_custom_op_that_carries_stablehlo_becomes_it():
    after = """
    func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
      %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
      return %0 : tensor<3x2xf32>
    }"""
    flag, options = "tfl-parse-stablehlo-ops", {"permutation": [1, 0]}
    assert_becomes(carrying("stablehlo.transpose", options), flag, after)
    assert_becomes(carrying("Other", options), flag, carrying("Other", options))
    assert "has options that are not" in errors(carrying("stablehlo.transpose", b"\xff"), flag)[0]


def test_no_option_of_a_carried_op_is_dropped():
    flag = "tfl-parse-stablehlo-ops"
    assert 'note = "kept"' in opt(carrying("stablehlo.other", {"note": "kept"}), flag)
    assert "'nested'" in errors(carrying("stablehlo.other", {"nested": {"a": 1}}), flag)[0]
