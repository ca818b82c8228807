"""Files of StableHLO, and XlaCallModule: names, references, refusals and the other commands."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.jax_programs import PROGRAMS
from tests.support.running import assert_matches, run_litert
from tests.support.xla import calling, run_xla

X, SCOPE = floats(4, 3), jax.export.SymbolicScope()


def exported(function, *shapes, **options):
    specs = [jax.ShapeDtypeStruct(jax.export.symbolic_shape(s, scope=SCOPE), "f4") for s in shapes]
    return jax.export.export(jax.jit(function), **options)(*specs)


@pytest.fixture
def load(tmp_path):
    def load(content, **selection):
        path = tmp_path / ("model.mlir" if isinstance(content, str) else "model.mlirbc")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tflower.load(path, **selection)

    return load


def two_ways(image, gain):
    return {"scores": jax.nn.softmax(image * gain), "pair": (image, gain)}, image + 1


@pytest.mark.parametrize("form", ["text", "artifact"])
def test_names_come_from_locations_and_keys(load, form):
    module = exported(two_ways, "b, 3", "b, 3")
    model = load(module.mlir_module() if form == "text" else module.mlir_module_serialized)
    feeds = {"image": X, "gain": X * 2}
    wanted = map(np.asarray, jax.tree.leaves(two_ways(**feeds)))
    expected = dict(zip(["pair/0", "pair/1", "scores", "output_3"], wanted, strict=True))
    assert model.signatures == ["serving_default"]
    assert_matches(model.run(feeds), expected)
    assert_matches(model.run(feeds, backend="xla"), expected)
    [found] = model._selection.source.reference().run([("serving_default", feeds)], 60)
    assert_matches(found, expected)
    for target in ("tflite", "stablehlo", "saved-model"):
        assert tflower.convert(model, target).report["verification"]["status"] == "verified"


def test_text_needs_no_jax_and_an_artifact_says_that_it_does(load, without_jax):
    def function(x):
        return jax.lax.top_k(jax.lax.erf(jnp.square(x)), 2)[0]

    model = load(jax.jit(function).lower(X).as_text())
    assert_matches(model.run({"arg0": X}), {"output_0": np.asarray(function(X))})
    assert "pip install jax" in model._selection.source.reference().obstacle()
    artifact = exported(function, "4, 3").mlir_module_serialized
    with pytest.raises(tflower.Error, match="pip install jax"):
        load(artifact)
    with pytest.raises(tflower.Error, match="pip install jax"):
        tflower.convert(load(calling(artifact, 4)), "tflite")


def test_inputs_and_outputs_can_be_chosen(load):
    text = exported(two_ways, "b, 3", "b, 3").mlir_module()
    model = load(text, inputs={"image": "4x3"}, constants={"gain": X}, outputs=["scores"])
    converted = tflower.convert(model, "tflite")
    assert converted.report["ops"] == {"MUL": 1, "SOFTMAX": 1}
    assert_matches(run_litert(converted, {"image": X}), {"scores": np.array(jax.nn.softmax(X * X))})
    with pytest.raises(tflower.Error, match="'scores'"):
        load(text, outputs=["score"]).run({})


def test_a_shape_that_the_export_excludes_is_refused(load):
    model = load(exported(lambda x: x.reshape(-1, 6), "2 * b, 3").mlir_module())
    with pytest.raises(tflower.Error, match="polymorphic shapes"):
        model.run({"x": X[:3]})


def factored(x):
    return {"values": jnp.linalg.eigvalsh(x.T @ x), "q": jnp.linalg.qr(x)[0], "plain": x + 1}


def test_every_op_that_cannot_be_imported_is_named_with_its_line(load):
    text = exported(factored, "4, 3").mlir_module()
    with pytest.raises(tflower.Error) as refusal:
        load(text).run({"x": X})
    faults = refusal.value.diagnostics
    assert [fault.code for fault in faults] == ["unsupported-op"] * 3
    assert all("lapack_" in fault.message and fault.node for fault in faults)
    assert all(any("test_files.py:" in line for line in fault.call_stack) for fault in faults)
    assert_matches(load(text, outputs=["plain"]).run({"x": X}), {"plain": X + 1})


def test_a_call_that_cannot_be_imported_still_runs_on_xla(load):
    def function(x):
        return x * jnp.linalg.eigvalsh(x.T @ x)

    model = load(calling(exported(function, "4, 3").mlir_module_serialized, 4))
    assert_matches(model.run({"input_0": X}), {"output_0": -np.asarray(function(X))})
    with pytest.raises(tflower.Error, match=r"test_files\.py:\d+.*lapack_ssyevd"):
        tflower.convert(model, "tflite")


@pytest.mark.parametrize("size", ["?", 4])
def test_a_call_that_cannot_be_imported_is_inlined_in_stablehlo(load, size):
    def function(x):
        return jax.lax.reduce_precision(x, 6, 3)

    model = load(calling(exported(function, "b, 3").mlir_module_serialized, size))
    found = run_xla(tflower.convert(model, "stablehlo"), {"input_0": X})
    assert_matches(found, {"output_0": -np.asarray(function(X))})


def test_the_reference_of_a_call_is_the_original_module(load):
    module = exported(jax.nn.softmax, "b, 3", platforms=["tpu", "cpu"])
    model = load(calling(module.mlir_module_serialized, "?", '"TPU", "CPU"'))
    reference = model._selection.source.reference()
    assert "tf.XlaCallModule" in [op.name for op in reference.module.walk()]
    [found] = reference.run([("main", {"input_0": X})], 60)
    assert_matches(found, {"output_0": -np.asarray(jax.nn.softmax(X))})
    assert tflower.convert(model, "tflite").report["ops"] == {"SOFTMAX": 1, "NEG": 1}


WITH_TOKEN = """func.func @main(%t: !stablehlo.token {jax.token = true}, %x: tensor<4x3xf32>)
    -> (!stablehlo.token {jax.token = true}, tensor<4x3xf32>) {
  %0 = stablehlo.add %x, %x : tensor<4x3xf32>
  return %t, %0 : !stablehlo.token, tensor<4x3xf32>
}"""
WITH_SIZE = """func.func @main(%n: tensor<i32>, %x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %0 = stablehlo.convert %n : (tensor<i32>) -> tensor<f32>
  %2 = stablehlo.clamp %0, %x, %0 : (tensor<f32>, tensor<?x3xf32>, tensor<f32>) -> tensor<?x3xf32>
  return %2 : tensor<?x3xf32>
}"""


def test_tokens_and_sizes_are_not_operands_of_a_call(load):
    model = load(calling(WITH_TOKEN.encode(), 4))
    assert_matches(model.run({"input_0": X}), {"output_0": -2 * X})
    text = calling(WITH_SIZE.encode(), "?").replace("version", 'dim_args_spec = ["0.0"], version')
    assert_matches(load(text).run({"input_0": X}), {"output_0": np.full_like(X, -4)})


@pytest.mark.parametrize(
    "body",
    [
        'stablehlo.transpose %x, dims = [0, 5] : (T) -> T',
        'stablehlo.concatenate %x, %x, dim = 0 : (T, T) -> T',
        '"stablehlo.gather"(%x, %x) : (T, T) -> T',
        '"stablehlo.sort"(%x) : (T) -> T',
        '"stablehlo.while"(%x) ({}, {}) : (T) -> T',
        '"stablehlo.add"(%x) : (T) -> T',
        'stablehlo.custom_call @stablehlo.dynamic_reduce_window(%x) : (T) -> T',
        'stablehlo.constant dense_resource<__elided__> : T',
    ],
)  # fmt: skip
def test_a_malformed_op_is_refused(load, body):
    text = f"func.func @main(%x: T) -> T {{\n%0 = {body}\nreturn %0 : T\n}}"
    with pytest.raises(tflower.Error) as refusal:
        load(text.replace("T", "tensor<4x3xf32>")).run({"arg0": X})
    assert "internal-error" not in str(refusal.value)


def test_a_damaged_artifact_is_refused(load):
    with pytest.raises(tflower.Error, match=r"error\[bad-file\]"):
        load(exported(jnp.tanh, "4, 3").mlir_module_serialized[:-20])


def test_the_gradient_of_an_import_is_that_of_jax(load):
    [program] = (p for p in PROGRAMS if p.name == "attention")
    x, mask = program.inputs
    model = load(program.exported(symbolic=True).mlir_module())
    found = tflower.grad(model, of="output_0", wrt=["x"]).run(
        {"x": x, "mask": mask, "cotangent": x}
    )
    [expected] = jax.vjp(lambda y: program.function(y, mask), x)[1](x)
    assert_matches(found, {"grad_x": np.asarray(expected)})


KEEPING_STATE = """module attributes {{tf_saved_model.semantics}} {{
  "tf_saved_model.global_tensor"() {{is_mutable, sym_name = "mean", type = tensor<3xf32>,
      value = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>}} : () -> ()
  func.func @main(%x: tensor<4x3xf32> {{tf_saved_model.index_path = ["x"]}},
      %v: tensor<!tf_type.resource<tensor<3xf32>>> {{tf_saved_model.bound_input = @mean}})
      -> (tensor<4x3xf32> {{tf_saved_model.index_path = ["y"]}})
      attributes {{tf_saved_model.exported_names = ["serving_default"]}} {{
    %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<3xf32>>>) -> tensor<3xf32>
    %1:2 = "tf.XlaCallModule"(%x, %0) {{Sout = [#tf_type.shape<4x3>, #tf_type.shape<3>],
        module = "{stored}", platforms = ["CPU"], version = 9}}
        : (tensor<4x3xf32>, tensor<3xf32>) -> (tensor<4x3xf32>, tensor<3xf32>)
    "tf.AssignVariableOp"(%v, %1#1)
        : (tensor<!tf_type.resource<tensor<3xf32>>>, tensor<3xf32>) -> ()
    return %1#0 : tensor<4x3xf32>
  }}
}}"""


@pytest.mark.parametrize("changes", [False, True])
def test_state_that_is_written_back_as_it_was_is_no_state(load, changes):
    module = exported(lambda x, mean: (x - mean, mean + 1 if changes else mean), "4, 3", "3")
    stored = "".join(f"\\{byte:02X}" for byte in module.mlir_module_serialized)
    converted = tflower.convert(load(KEEPING_STATE.format(stored=stored)), "tflite")
    assert converted.report["verification"]["status"] == "verified"
    assert ("ASSIGN_VARIABLE" in converted.report["ops"]) == changes


def test_a_softmax_of_halves_is_one_op(load):
    module = exported(lambda x: jax.nn.softmax(x.astype(jnp.bfloat16)).astype("f4"), "4, 3")
    report = tflower.convert(load(module.mlir_module()), "tflite").report
    assert report["verification"]["status"] == "verified"
    assert "SOFTMAX" in report["ops"]
