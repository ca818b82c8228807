"""Ops that pass into a .tflite file under their own names."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers

import tflower
from tests.support.case import floats
from tflower import lite

INPUT = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape { dim { size: -1 } dim { size: 3 } } } } }"""


def node(name, op, *inputs, more=""):
    edges = " ".join(f'input: "{x}"' for x in inputs)
    more += ' attr { key: "T" value { type: DT_FLOAT } }'
    return f'node {{ name: "{name}" op: "{op}" {edges} {more} }}'


def graph(tmp_path, *nodes):
    (path := tmp_path / "graph.pbtxt").write_text("\n".join([INPUT, *nodes]))
    return path


def parsed(content):
    """The model, and its one custom op."""
    model = schema.ModelT.InitFromPackedBuf(bytes(content), 0)
    [op] = (
        x for x in model.subgraphs[0].operators if model.operatorCodes[x.opcodeIndex].customCode
    )
    return model, op


def run_with_negation(content, x):
    """Python cannot register a kernel, so a builtin takes the custom op's place."""
    model, op = parsed(content)
    code = model.operatorCodes[op.opcodeIndex]
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.NEG
    code.customCode = op.customOptions = None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    [y] = Interpreter(model_content=bytes(builder.Output())).get_signature_runner()(x=x).values()
    return y


def test_the_refusal_names_the_flag(models):
    with pytest.raises(tflower.Error, match="or pass --allow-custom-ops"):
        tflower.convert(models / "serving_custom_op")


def test_the_options_are_tf_lites_byte_for_byte(models):
    """The SavedModel leaves out `steps`, which has its default value."""
    result = tflower.convert(models / "serving_custom_op", allow_custom_ops=True)
    (model, op), (_, expected) = map(
        parsed, (result, (models / "serving_custom_op.lite").read_bytes())
    )
    assert model.operatorCodes[op.opcodeIndex].customCode == b"Warp"
    assert bytes(op.customOptions) == bytes(expected.customOptions) and b"steps" in bytes(
        op.customOptions
    )
    verification = result.report["verification"]
    assert verification["status"] == "skipped" and result.report["custom_ops"] == {"Warp": 1}
    assert verification["reason"].startswith("'Warp' did not run; all else matches")
    assert [x.code for x in result.diagnostics] == ["custom-ops"]


@pytest.mark.parametrize(("name", "other"), [("tf.Tanh", "tf.Sigmoid"), ("tf.MatMul", None)])
def test_a_fault_on_either_side_of_the_op_is_found(models, name, other):
    def spoil(module):
        [op] = (op for op in module.walk() if op.name == name)
        if other:
            op.name = other
        else:
            weights = op.operands[1].op
            weights.attrs["value"] = type(weights.attrs["value"]).of(floats(3, 2))

    with pytest.raises(tflower.VerificationError):
        tflower.convert(models / "serving_custom_op", allow_custom_ops=True, passes=[spoil])


def test_outputs_have_the_order_and_types_of_the_models_own_definition(models):
    result = tflower.convert(models / "serving_tokenizer", allow_custom_ops=True)
    model, op = parsed(result)
    kinds = schema.TensorType
    types = [model.subgraphs[0].tensors[x].type for x in op.outputs]
    assert types == [kinds.INT64, kinds.INT32, kinds.STRING]
    assert "all else matches" in result.report["verification"]["reason"]


def test_a_placeholder_function_becomes_the_op_that_it_stands_for(models):
    result = tflower.convert(models / "serving_fused", allow_custom_ops=True)
    assert result.report["custom_ops"] == {"Fused": 1}
    assert flexbuffers.Loads(bytes(parsed(result)[1].customOptions)) == {"level": 3}
    x = floats(2, 3)
    np.testing.assert_allclose(run_with_negation(result, x), np.maximum(-2 * x, 0))


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([], lambda x: -x),
        ([node("a", "Tanh", "own"), node("y", "Square", "a")], lambda x: np.tanh(x) ** 2),
        (
            [node("a", "Relu", "own"), node("y", "MatMul", "a", "x")],
            lambda x: np.maximum(-x, 0) @ x,
        ),
    ],
)
def test_builtins_follow_an_op_of_unknown_rank(tmp_path, after, expected):
    result = tflower.convert(
        graph(tmp_path, node("own", "Own", "x"), *after), allow_custom_ops=True
    )
    assert "all else matches" in result.report["verification"]["reason"]
    x = floats(3, 3)
    np.testing.assert_allclose(run_with_negation(result, x), expected(x), rtol=1e-5, atol=1e-6)


def test_an_op_keeps_its_half_precision(tmp_path):
    path = graph(tmp_path, node("a", "Abs", "x"), node("own", "Own", "a"), node("y", "Abs", "own"))
    path.write_text(path.read_text().replace("DT_FLOAT", "DT_HALF"))
    result = tflower.convert(path, allow_custom_ops=True)
    model, op = parsed(result)
    types = {model.subgraphs[0].tensors[x].type for x in (*op.inputs, *op.outputs)}
    assert types == {flexbuffers.Loads(bytes(op.customOptions))["T"]} == {schema.TensorType.FLOAT16}
    assert "all else matches" in result.report["verification"]["reason"]


def test_an_op_that_needs_the_rank_says_how_to_state_it(tmp_path):
    path = graph(tmp_path, node("own", "Own", "x"), node("y", "Softmax", "own"))
    with pytest.raises(tflower.Error, match="ensure_shape"):
        tflower.convert(path, allow_custom_ops=True)


@pytest.mark.parametrize(("shape", "found"), [("5x3", [None, 3]), ("5x7", [None, None])])
def test_recorded_sizes_hold_only_for_the_recorded_inputs(tmp_path, shape, found):
    sizes = "list { shape { dim { size: -1 } dim { size: 3 } } }"
    more = f'attr {{ key: "_output_shapes" value {{ {sizes} }} }}'
    model = tflower.load(graph(tmp_path, node("own", "Own", "x", more=more)), inputs={"x": shape})
    report = tflower.convert(model, allow_custom_ops=True, verify=False).report
    assert report["signatures"]["serving_default"]["outputs"]["own"]["shape"] == found


def test_an_op_in_a_loop_is_not_called_checked(models):
    report = tflower.convert(models / "serving_photos", allow_custom_ops=True).report
    assert report["custom_ops"] == {"DecodeJpeg": 1} and not report["verification"]["coverage"]


def test_litert_gets_a_default_for_every_feature(models):
    result = tflower.convert(models / "serving_records", allow_custom_ops=True)
    model, op = parsed(result)
    tensors = model.subgraphs[0].tensors
    assert [np.prod(tensors[x].shape) for x in op.inputs[5:]] == [1, 1, 2]
    assert [list(tensors[x].shape) for x in op.outputs] == [[1, 1], [1], [1, 2]]
    assert flexbuffers.Loads(bytes(op.customOptions)) == {"num_sparse": 0}
    assert "AddParseExampleOp" in result.diagnostics[-1].hint


def test_a_batch_that_litert_would_misread_is_refused(models):
    model = tflower.load(models / "serving_records", inputs={"x": "4"})
    with pytest.raises(tflower.Error, match="a vector of one record, or of an unknown number"):
        tflower.convert(model, allow_custom_ops=True)


def test_lite_honours_the_setting(models):
    converter = lite.TFLiteConverter.from_saved_model(models / "serving_custom_op")
    converter.allow_custom_ops, converter.verify = True, False
    with pytest.warns(UserWarning, match="must register a kernel"):
        assert b"Warp" in converter.convert()
