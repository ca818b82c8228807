"""The ops left to the Flex delegate. Nothing that pip installs can run them."""

import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import tflower
from tests.support.graphs import FLOAT, GraphBuilder, chain
from tflower.formats import protos

STRING = 7
# The options that TensorFlow 2.22's converter writes for the two ops of `model`.
TENSORFLOWS_OPTIONS = {
    b"FlexAsString": (
        b"\x08AsString\x00\x7f\x12\x08AsString\x1a\x00*\x10\n\nscientific\x12\x02(\x00*\x07\n\x01T"
        b"\x12\x020\x01*\x0e\n\x08shortest\x12\x02(\x00*\n\n\x04fill\x12\x02\x12\x00*\x14\n\x05"
        b"width\x12\x0b\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01*\x18\n\tprecision\x12\x0b"
        b"\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x012\n\n\x08AsString"
        b"\x00\x02\x8b\x82\x14\x14\x04(\x01"
    ),
    b"FlexParseSingleExample": (
        b"\x12ParseSingleExample\x00\xb9\x12\x12ParseSingleExample\x1a\x00\x1a\x00*\x11\n\x0b"
        b"sparse_keys\x12\x02\n\x00*\x10\n\nnum_sparse\x12\x02\x18\x00*\x18\n\x0cdense_shapes\x12"
        b"\x08\n\x06:\x04\x12\x02\x08\x02*\x13\n\ndense_keys\x12\x05\n\x03\x12\x01a*\x12\n\x0c"
        b"sparse_types\x12\x02\n\x00*\x0f\n\x06Tdense\x12\x05\n\x032\x01\x012&\n\x12"
        b"ParseSingleExample\x12\x10__inference_f_25\x00\x02\xcf\xbc\x14\x14\x04(\x01"
    ),
}


@pytest.fixture
def model(tmp_path):
    graph = GraphBuilder()
    graph.node("text", "AsString", graph.node("neg", "Neg", graph.input("x", (3, 3))))
    graph.node(
        "parse", "ParseSingleExample", graph.input("s", (), STRING), graph.const("ones", [1, 1]),
        T=None, num_sparse={"i": 0}, sparse_keys={"list": {}}, sparse_types={"list": {}},
        dense_keys={"list": {"s": [b"a"]}}, Tdense={"list": {"type": [FLOAT]}},
        dense_shapes={"list": {"shape": [{"dim": [{"size": 2}]}]}},
    )  # fmt: skip
    graph.node("a", "Relu", "parse")
    return graph.save(tmp_path / "model.pb")


def decoded(options):
    name, serialized = flexbuffers.GetRoot(options).AsVector
    assert name.IsString and serialized.IsString
    node = protos.new("NodeDef")
    node.ParseFromString(bytes(serialized.AsStringBytes))
    node.ClearField("experimental_debug_info")
    return name.AsString, node


def test_options_are_those_that_tensorflow_writes(model):
    file = schema.ModelT.InitFromPackedBuf(bytes(tflower.convert(model, allow_flex=True)), 0)
    found = {
        code.customCode: decoded(bytes(operator.customOptions))
        for operator in file.subgraphs[0].operators
        if (code := file.operatorCodes[operator.opcodeIndex]).builtinCode
        == schema.BuiltinOperator.CUSTOM
    }
    assert found == {name: decoded(options) for name, options in TENSORFLOWS_OPTIONS.items()}


def test_report_counts_the_ops_and_claims_no_verification(model, tmp_path):
    converted = tflower.convert(model, allow_flex=True, dump_ir=tmp_path / "ir")
    assert converted.report["ops"] == {"NEG": 1, "RELU": 1}
    assert converted.report["flex_ops"] == {"FlexParseSingleExample": 1, "FlexAsString": 1}
    assert converted.report["verification"]["status"] == "skipped"
    assert "Flex delegate" in converted.report["verification"]["reason"]
    [warning] = converted.diagnostics
    assert (warning.severity, warning.code) == ("warning", "flex-ops")
    assert "must link the Flex delegate" in warning.message and "tf.AsString" in warning.message


def test_refusal_offers_the_flag(model):
    with pytest.raises(tflower.Error) as refusal:
        tflower.convert(model)
    hints = {found.node or found.code: found.hint for found in refusal.value.diagnostics}
    assert [key for key in hints if "--allow-flex" in hints[key]] == ["text", "preprocessing"]


@pytest.mark.parametrize("allow_flex", [False, True])
@pytest.mark.parametrize("op", ["Dawsn", "MadeUp"])
def test_op_that_the_delegate_lacks_is_refused(tmp_path, op, allow_flex):
    with pytest.raises(tflower.Error) as refusal:
        tflower.convert(chain(tmp_path / "model.pb", op, shape=(2, 2)), allow_flex=allow_flex)
    [found] = refusal.value.diagnostics
    assert found.node == op.lower()
    assert "--allow-flex" not in found.hint


def test_flag_changes_nothing_where_builtins_suffice(tmp_path):
    model = chain(tmp_path / "model.pb", "Erf", "Relu")
    converted = tflower.convert(model, allow_flex=True)
    assert bytes(converted) == bytes(tflower.convert(model, verify=False))
    assert converted.report["verification"]["status"] == "verified"
    assert not converted.diagnostics
