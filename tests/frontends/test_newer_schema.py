"""Files with fields that the schema lacks, and files that have lost their ops."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tflower
from tests.support.graphs import chain
from tests.support.tflite_files import pack, through_text, unpack

DESCRIPTIVE = ["Model", "SubGraph", "SignatureDef", "TensorMap"]
DECISIVE = ["Tensor", "Operator", "OperatorCode", "Buffer", "SoftmaxOptions"]
FEEDS = {"x": np.ones((2, 3), np.float32)}


@pytest.fixture
def model(tmp_path):
    return unpack(bytes(tflower.convert(chain(tmp_path / "g.pb", "Softmax"), verify=False)))


def with_field(monkeypatch, model, table, value):
    """Packed as by a schema in which the table has one more field, whose default is 0."""
    getattr(schema, f"{table}Start")(builder := flatbuffers.Builder())
    count = len(builder.current_vtable)

    def start(builder):
        builder.StartObject(count + 1)
        builder.PrependInt32Slot(count, value, 0)

    with monkeypatch.context() as patch:
        patch.setattr(schema, f"{table}Start", start)
        return pack(model)


@pytest.mark.parametrize("table", [*DESCRIPTIVE, *DECISIVE])
def test_a_newer_field_is_neither_lost_nor_overlooked(monkeypatch, tmp_path, model, table):
    (path := tmp_path / "new.tflite").write_bytes(with_field(monkeypatch, model, table, 7))
    for rewrite in (
        lambda: tflower.convert(path),
        lambda: tflower.partition(path, "GPU"),
        lambda: through_text(path.read_bytes()),
    ):
        with pytest.raises(tflower.Error, match=f"its {table} table: a new file would lose it"):
            rewrite()
    if table in DESCRIPTIVE:
        np.testing.assert_allclose(tflower.load(path).run(FEEDS)["softmax"], 1 / 3)
    else:
        with pytest.raises(tflower.Error, match="may change what the model computes"):
            tflower.load(path).run(FEEDS)


def test_the_op_is_named_and_the_file_can_be_inspected(cli, monkeypatch, tmp_path, model):
    (tmp_path / "new.tflite").write_bytes(with_field(monkeypatch, model, "SoftmaxOptions", 7))
    assert "the SOFTMAX op 'softmax'" in cli("convert", "new.tflite", "-o", "out.tflite").stderr
    report = cli("inspect", "new.tflite", "--json").json
    assert report["ops"] == {"SOFTMAX": 1} and not report["tflite"]["converts"]


def test_a_newer_field_at_its_default_is_no_obstacle(monkeypatch, tmp_path, model):
    (path := tmp_path / "new.tflite").write_bytes(with_field(monkeypatch, model, "Tensor", 0))
    assert tflower.convert(path).report["verification"]["status"] == "verified"


@pytest.mark.parametrize("target", ["graphdef", "saved-model", "stablehlo", "tflite"])
@pytest.mark.parametrize("lost", ["operators", "outputs"])
def test_a_file_that_computes_nothing_is_refused(tmp_path, model, lost, target):
    model.signatureDefs = None
    setattr(model.subgraphs[0], lost, [])
    (path := tmp_path / "empty.tflite").write_bytes(pack(model))
    with pytest.raises(tflower.Error, match="output"):
        tflower.convert(path, target)
