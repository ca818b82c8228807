"""`convert --to graphdef`, `saved-model` and `mlir`. The results are read back and run."""

from collections import Counter

import numpy as np
import pytest

import tflower
from tests.api.test_state import STATEFUL, VOCABULARIES, recorded_calls
from tests.support.case import cases_of, floats
from tests.support.graphs import GraphBuilder, chain, recorded
from tests.support.running import assert_matches
from tflower.backends.tensorflow import frozen, kernel_forms, state
from tflower.building import Graph, ops
from tflower.formats import protos
from tflower.formats.checkpoint_writer import write_checkpoint
from tflower.formats.tensor_bundle import Checkpoint

CASES = [
    case
    for family in ("fusions", "convolution", "control_flow", "normalization", "varying_windows")
    for case in cases_of(family)
]


def graph_of(case, tmp_path):
    (source := tmp_path / "source.pb").write_bytes(case.graph)
    shapes = case.shapes or [value.shape for value in case.feeds.values()]
    model = tflower.load(
        source, inputs=dict(zip(case.feeds, shapes, strict=True)), outputs=list(case.expected)
    )
    return tflower.convert(model, "graphdef", output=tmp_path / "out.pb", verify=False)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_written_graph_matches_tensorflow(case, tmp_path):
    graph_of(case, tmp_path)
    written = tflower.load(tmp_path / "out.pb", outputs=list(case.expected))
    assert_matches(written.run(case.feeds), case.expected, case.tolerance)


@pytest.mark.parametrize(
    ("family", "name", "wanted"),
    [
        ("varying_windows", "dilated", "SpaceToBatchND"),
        ("convolution", "Conv3D-grouped", "PartitionedCall"),
        ("convolution", "Conv2DBackpropInput-dilated", "PartitionedCall"),
        ("segments", "SegmentSumV2", "PartitionedCall"),
        ("ranks", "alternating", "PartitionedCall"),
        ("scattering", "InplaceUpdate", "DeepCopy"),
    ],
)
def test_ops_take_forms_that_tensorflow_runs(family, name, wanted, tmp_path):
    [case] = [case for case in cases_of(family) if case.name == name]
    assert wanted in graph_of(case, tmp_path).report["ops"]


@pytest.mark.parametrize("name", ["MatrixDiagV2-band", "MatrixSetDiagV3-LEFT_RIGHT"])
def test_a_band_is_gathered_only_if_its_size_is_unknown(name, tmp_path):
    [case] = [case for case in cases_of("diagonals") if case.name == name]
    assert "GatherV2" not in graph_of(case, tmp_path).report["ops"]
    unknown = {key: [None] * value.ndim for key, value in case.feeds.items()}
    model = tflower.load(tmp_path / "source.pb", inputs=unknown, outputs=list(case.expected))
    converted = tflower.convert(model, "graphdef", output=tmp_path / "out.pb", verify=False)
    assert name.partition("-")[0] not in converted.report["ops"]
    written = tflower.load(tmp_path / "out.pb", outputs=list(case.expected))
    assert_matches(written.run(case.feeds), case.expected, case.tolerance)


def dense_then(tmp_path, *steps, shared=False):
    graph = GraphBuilder()
    y = layer = graph.node(
        "dense", "MatMul", graph.input("x", [2, 3]), graph.const("w", floats(3, 4))
    )
    for index, (op, value) in enumerate(steps):
        y = graph.node(f"step{index}", op, y, graph.const(f"c{index}", value))
    graph.node("y", "Maximum", y, layer) if shared else graph.node("y", "Relu", y)
    converted = tflower.convert(graph.save(tmp_path / "in.pb"), "graphdef")
    assert converted.report["verification"]["status"] == "verified"
    return Counter(converted.report["ops"])


@pytest.mark.parametrize("per_group", [1, 2])
def test_a_scale_stays_after_a_grouped_transposed_convolution(per_group):
    with Graph() as graph:
        x, shape = graph.input("x", [1, 3, 3, 4]), [1, 3, 3, 2 * per_group]
        y = ops.conv2d_backprop_input(shape, floats(2, 2, per_group, 4), x, [1] * 4, "SAME")
        y = y * floats(2 * per_group)
    converted = tflower.convert(graph.model({"y": y}), "graphdef")
    assert converted.report["verification"]["status"] == "verified"


def test_scales_and_shifts_merge_into_the_layer(tmp_path):
    steps = [(op, floats(4, low=1, seed=op)) for op in ("AddV2", "Sub", "RealDiv", "Mul", "Add")]
    expected = "Placeholder Const MatMul Const BiasAdd Relu Identity"
    assert dense_then(tmp_path, *steps) == Counter(expected.split())


@pytest.mark.parametrize(
    ("factor", "shared"), [(floats(2, 1), False), (floats(4), True), ([1, 2, 3, np.inf], False)]
)
def test_other_scales_stay(tmp_path, factor, shared):
    assert dense_then(tmp_path, ("Mul", factor), shared=shared)["Mul"] == 1


@pytest.mark.parametrize("name", ["keras2", "keras3", "tf1_reference", "tf2", "library.pb"])
@pytest.mark.parametrize("out", ["out.pb", "out.pbtxt.gz", "out/", "out.mlir"])
def test_models_keep_their_names_and_results(cli, models, tmp_path, name, out):
    outcome = cli("convert", models / name, "-o", out, "--json")
    assert outcome.json["verification"]["status"] == "verified"
    feeds, expected = recorded(models / name)
    assert_matches(tflower.load(tmp_path / out, outputs=list(expected)).run(feeds), expected)


def test_the_summary_has_sizes_and_counts(cli, tmp_path):
    chain(tmp_path / "in.pb", "Identity", "Relu", "StopGradient", "Tanh")
    line = cli("convert", "in.pb", "-o", "out.pb").stdout.splitlines()[0]
    before, after = ((tmp_path / name).stat().st_size for name in ("in.pb", "out.pb"))
    assert line == f"wrote out.pb: {after} bytes, 4 nodes (from {before} bytes, 5 nodes)"


@pytest.mark.parametrize("name", [*STATEFUL, *VOCABULARIES, "mutable_table"])
def test_state_and_tables_survive_in_a_saved_model(models, tmp_path, name):
    converted = tflower.convert(models / name, "saved-model")
    assert converted.report["verification"]["status"] == "verified"
    converted.save(tmp_path / "out")
    written = tflower.load(tmp_path / "out")
    for signature, feed, expected in recorded_calls(models / name):
        assert_matches(written.run(feed, signature=signature), expected)
    assert {file.name for file in (tmp_path / "out").glob("assets/*")} == {
        file.name for file in (models / name).glob("assets/*")
    }


def test_a_frozen_graph_refuses_state_and_notes_tables(cli, models):
    outcome = cli("convert", models / "stateful_lstm", "-o", "out.pb")
    assert outcome.status == 1 and "--to saved-model" in outcome.stderr
    outcome = cli("convert", models / "tf1_vocabulary", "-o", "out.pb")
    assert "verified" in outcome.stdout and "init_all_tables" in outcome.stderr


def test_weights_too_large_for_a_graph_become_variables(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(state, "LARGEST_MESSAGE", 30_000)
    graph = GraphBuilder()
    graph.node("y", "MatMul", graph.input("x", [1, 100]), graph.const("w", floats(100, 100)))
    graph.save(tmp_path / "in.pb")
    assert "--to saved-model" in cli("convert", "in.pb", "-o", "out.pb").stderr
    assert "verified" in cli("convert", "in.pb", "-o", "out/").stdout
    assert (tmp_path / "out/variables/variables.data-00000-of-00001").stat().st_size == 40_000


def test_ports_and_clashing_names(tmp_path):
    graph = GraphBuilder()
    graph.node(
        "a", "Split", graph.const("axis", 0, np.int32), graph.input("x", [4]), num_split={"i": 2}
    )
    graph.node("b", "Neg", "a:1")
    path = graph.save(tmp_path / "in.pb")
    for inputs, outputs, tensors in [
        (["x"], ["a:1", "x"], {"a:1": "a:1", "x": "x:0"}),
        (["a:1"], ["b"], {"b": "b:0"}),
        (["x", "a:1"], ["a", "b"], {"a": "a_1:0", "b": "b:0"}),
    ]:
        model = tflower.load(path, inputs=inputs, outputs=outputs)
        converted = tflower.convert(model, "graphdef")
        assert converted.report["verification"]["status"] == "verified"
        assert converted.report["tensors"]["outputs"] == tensors
    assert [item.code for item in converted.diagnostics] == ["renamed"]


def test_a_wrong_rewrite_is_caught_and_named(tmp_path, monkeypatch):
    monkeypatch.setitem(
        kernel_forms._RULES._by_root, "tf.Tanh", [lambda tf, op: tf.Sigmoid(*op.operands)]
    )
    for target in ("graphdef", "saved-model"):
        with pytest.raises(tflower.VerificationError) as failure:
            tflower.convert(chain(tmp_path / "in.pb", "Neg", "Tanh", "Exp"), target)
        assert failure.value.diagnostics[0].node == "tanh"


def test_a_wrong_file_is_caught(tmp_path, monkeypatch):
    write = frozen.write

    def write_wrongly(graph_def, file):
        next(node for node in graph_def.node if node.op == "Tanh").op = "Sigmoid"
        write(graph_def, file)

    monkeypatch.setattr(frozen, "write", write_wrongly)
    with pytest.raises(tflower.VerificationError):
        tflower.convert(chain(tmp_path / "in.pb", "Tanh"), "graphdef")


def test_only_a_folder_of_ours_is_replaced(cli, copy_of, tmp_path):
    model = copy_of("tf2")
    for _ in range(2):
        assert cli("convert", model, "-o", "out/").status == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    assert "did not write 'notes.txt'" in cli("convert", model, "-o", "out/").stderr
    assert (tmp_path / "out/notes.txt").read_text() == "mine"
    assert "part of the model" in cli("convert", "out", "-o", "out/").stderr
    assert "the model is inside it" in cli("convert", model, "-o", "./").stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "tf2"]


def test_checkpoints_read_back(tmp_path):
    words = np.array([[b"", b"x" * 200]], object)
    tensors = [("z", 1, floats(2, 3).T), ("words", 7, words), ("a", 10, np.array(True))]
    write_checkpoint(tmp_path / "ckpt", tensors)
    for key, _, tensor in tensors:
        found = Checkpoint(tmp_path / "ckpt").read(key, tensor.dtype)
        np.testing.assert_array_equal(found, tensor, strict=True)


@pytest.mark.parametrize(
    ("stage", "has", "status"),
    [
        ("imported", "tf_executor.graph", "verified"),
        ("inline-calls", "tf.ReadVariableOp", "verified"),
        ("simplified", "tf.Const", "verified"),
        ("graphdef", "tf_executor.island", "verified"),
        ("tflite", "tfl.pseudo_const", "skipped"),
    ],
)
def test_any_stage_prints(models, stage, has, status):
    converted = tflower.convert(models / "keras3", "mlir", stage=stage)
    assert has in bytes(converted).decode()
    assert converted.report["verification"]["status"] == status


def test_a_setting_of_another_target_is_wrong_usage(cli, models):
    outcome = cli("convert", models / "tf2", "-o", "out.pb", "--stage", "imported")
    assert outcome.status == 2 and "--stage does not apply" in outcome.stderr
    assert cli("convert", models / "tf2", "-o", "out.mlir", "--stage", "late").status == 2


def test_the_same_model_gives_the_same_bytes(models):
    first, second = (bytes(tflower.convert(models / "keras3", "graphdef")) for _ in range(2))
    assert first == second and protos.new("GraphDef").FromString(first).node


@pytest.mark.parametrize("out", ["out.pb", "out.stablehlo.mlir"])
def test_a_format_of_one_signature_does_not_drop_another(cli, models, out):
    flags = ["--signature", "serve", "--signature", "serving_default"]
    outcome = cli("convert", models / "keras3", "-o", out, *flags)
    assert outcome.status == 2 and "holds one signature" in outcome.stderr
