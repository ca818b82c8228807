"""`tflower compare`, and the reproducer of a failed verification."""

import shlex

import numpy as np
import pytest

import tflower
from tests.support.graphs import GraphBuilder, chain
from tflower.api.comparison import compare
from tflower.backends.tflite.builder import FUSIONS, LOWERINGS

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(3, 8, 8))


def network(path, prefix="", scales=(1, 1, 1), activations=("Relu", "Tanh", "Sigmoid")):
    graph = GraphBuilder()
    last = graph.input(f"{prefix}x", [None, 8])
    for index, (weights, scale, op) in enumerate(zip(WEIGHTS, scales, activations, strict=True)):
        scope = f"{prefix}layer{index}"
        last = graph.node(
            f"{scope}/dot", "MatMul", last, graph.const(f"{scope}/w", weights * scale)
        )
        last = graph.node(f"{scope}/sum", "AddV2", last, graph.const(f"{scope}/b", weights[0]))
        last = graph.node(f"{scope}/out", op, last)
    return graph.save(path)


def as_tflite(model, **settings):
    tflower.convert(model, output=(path := model.with_suffix(".tflite")), verify=False, **settings)
    return path


def only(result):
    [signature] = result.report["signatures"]
    return signature


def blamed(result):
    found = only(result)["first_divergence"]
    return found["a"]["name"], found["b"]["name"], found["matched_by"]


def test_a_model_matches_its_conversion(cli, tmp_path):
    model = network(tmp_path / "a.pb")
    outcome = cli("compare", model, as_tflite(model), "--json")
    assert outcome.status == 0 and outcome.json["status"] == "matches"
    assert outcome.json["b"]["runtime"] == "LiteRT"
    [output] = outcome.json["signatures"][0]["outputs"]
    assert output["matched_by"] == "name" and output["error"] < 1e-5


def test_a_changed_weight_is_found_by_name(cli, tmp_path):
    a, b = network(tmp_path / "a.pb"), network(tmp_path / "b.pb", scales=(1, 1.1, 1))
    outcome = cli("compare", a, b)
    assert outcome.status == 3 and "the models differ" in outcome.stdout
    assert "A: 'layer1/dot'" in outcome.stdout and "agree at A's 'layer0/out'" in outcome.stdout
    assert only(compare(a, b))["first_divergence"]["error"] == pytest.approx(0.1, rel=1e-3)
    assert cli("compare", a, b, "--tolerance", 0.9).status == 0


def test_with_other_names_and_fused_ops_the_values_tell(tmp_path):
    a = network(tmp_path / "a.pb")
    b = as_tflite(network(tmp_path / "b.pb", "other_", scales=(1, 1.02, 1)))
    result = compare(a, b)
    assert blamed(result) == ("layer1/sum", "other_layer1/sum", "shape and value")
    assert only(result)["inputs"] == [
        {"a": "x", "b": "other_x", "matched_by": "position and shape"}
    ]
    assert blamed(compare(b, a)) == ("other_layer1/sum", "layer1/sum", "shape and value")


def test_a_layer_like_nothing_in_the_other_model(tmp_path):
    b = network(tmp_path / "b.pb", "other_", activations=("Relu", "Cos", "Sigmoid"))
    assert blamed(compare(network(tmp_path / "a.pb"), b))[:2] == ("layer1/out", "other_layer1/out")


def test_a_lost_activation_is_not_taken_for_its_input(tmp_path):
    b = network(tmp_path / "b.pb", activations=("Identity", "Tanh", "Sigmoid"))
    assert blamed(compare(network(tmp_path / "a.pb"), b)) == ("layer0/out", "layer0/out", "name")


def test_a_difference_that_cancels_is_not_blamed(tmp_path):
    def model(name, factor, last):
        graph = GraphBuilder()
        up = graph.node("up", "Mul", graph.input("x", [9]), graph.const("by", factor))
        graph.node("y", last, graph.node("down", "RealDiv", up, "by"))
        return graph.save(tmp_path / name)

    assert blamed(compare(model("a.pb", 2, "Sin"), model("b.pb", 4, "Cos")))[0] == "y"


def test_a_masks_huge_values_do_not_overflow(tmp_path):
    def model(name, last):
        graph = GraphBuilder()
        huge = graph.node("huge", "Mul", graph.input("x", [99]), graph.const("by", 3e38))
        graph.node("y", last, graph.node("sign", "Sign", huge))
        return graph.save(tmp_path / name)

    assert blamed(compare(model("a.pb", "Sin"), model("b.pb", "Cos")))[0] == "y"


def test_a_fixed_input_of_a_tflite_file(cli, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Mul", graph.input("x", [4]), graph.input("sign", []))
    b = as_tflite(graph.save(tmp_path / "b.pb"))
    a = chain(tmp_path / "a.pb", "Neg", shape=[4])
    assert "only B has the input 'sign'" in cli("compare", a, b).stderr
    assert cli("compare", a, b, "--constant", "sign=-1").status == 0
    assert cli("compare", a, b, "--constant", "sign=2").status == 3


def test_inputs_in_another_order_are_told_by_shape(tmp_path):
    def model(name, first, second):
        graph = GraphBuilder()
        graph.node(f"{name}_y", "Sub", graph.input(first, [2, 3]), graph.input(second, [3]))
        return graph.save(tmp_path / f"{name}.pb")

    result = compare(model("a", "p", "q"), model("b", "s", "r"))
    assert result.matches
    assert [(x["a"], x["b"]) for x in only(result)["inputs"]] == [("p", "s"), ("q", "r")]


def test_an_output_of_another_shape_differs(tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Sum", graph.input("x", [2, 3]), graph.const("axis", 0, np.int32))
    [output] = only(compare(chain(tmp_path / "a.pb", "Cos"), graph.save(tmp_path / "b.pb")))[
        "outputs"
    ]
    assert (output["matched_by"], output["error"]) == ("position", None)
    assert "shape [3]" in output["difference"]


def test_given_inputs_decide(cli, tmp_path):
    a, b = chain(tmp_path / "a.pb", "Abs", shape=[2]), chain(tmp_path / "b.pb", "Relu", shape=[2])
    np.savez(tmp_path / "up.npz", x=[1.0, 2.0])
    np.savez(tmp_path / "down.npz", x=[1.0, -2.0])
    assert cli("compare", a, b, "--feed", "up.npz").status == 0
    outcome = cli("compare", a, b, "--feed", "up.npz", "--feed", "down.npz", "--json")
    assert outcome.status == 3 and outcome.json["signatures"][0]["first_divergence"]["call"] == 1


def test_a_name_applies_to_the_model_that_has_it(cli, tmp_path):
    a, b = chain(tmp_path / "a.pb", "Exp", "Cos", shape=None), chain(tmp_path / "b.pb", "Exp")
    assert cli("compare", a, as_tflite(b), "--output", "exp").status == 0
    assert cli("compare", a, b, "--output", "cos").status == 3
    outcome = cli("compare", a, b, "--output", "nothing")
    assert outcome.status == 1 and "'nothing'" in outcome.stderr


def test_inputs_that_cannot_be_shared_are_refused(cli, tmp_path):
    a, b = chain(tmp_path / "a.pb", "Cos", shape=[2]), chain(tmp_path / "b.pb", "Cos", shape=[3])
    outcome = cli("compare", a, b)
    assert outcome.status == 1 and "no input suits both" in outcome.stderr


def test_a_quantized_interface_is_compared_as_real_numbers(tmp_path):
    a = chain(tmp_path / "a.pb", "Tanh", shape=[64])
    feeds = [{"x": np.linspace(-2, 2, 64, dtype=np.float32)}]
    b = as_tflite(a, quantize="int8", calibration=feeds, input_type="uint8", output_type="int8")
    for result in (compare(a, b), compare(b, a, feeds=feeds)):
        assert result.matches and 0 < only(result)["outputs"][0]["error"] < 0.02


def test_integers_in_an_npy_file_are_stored_values_too(tmp_path):
    a = chain(tmp_path / "a.pb", "Neg", shape=[64])
    feeds = [{"x": np.linspace(-2, 2, 64, dtype=np.float32)}]
    b = as_tflite(a, quantize="int8", calibration=feeds, input_type="uint8")
    np.save(tmp_path / "x.npy", np.arange(0, 256, 4, np.uint8))
    assert compare(a, b, feeds=tmp_path / "x.npy").matches


def test_files_of_tensorflows_converter(models, tmp_path):
    tflower.convert(models / "float.tflite", "graphdef", output=tmp_path / "g.pb", verify=False)
    assert compare(tmp_path / "g.pb", models / "float.tflite").matches
    # These two have other weights.
    found = only(compare(models / "float.tflite", models / "int8.tflite"))["first_divergence"]
    assert (found["a"]["op"], found["b"]["op"]) == ("tfl.conv_2d", "tfl.conv_2d")
    flex = compare(models / "flex.tflite", models / "flex.tflite")
    assert flex.matches and flex.report["a"]["runtime"] == "the interpreter"


def test_state_is_compared_over_calls(models, tmp_path):
    source = models / "stateful_lstm"
    tflower.convert(source, output=tmp_path / "m.tflite", verify=False)
    assert compare(source, tmp_path / "m.tflite").matches


@pytest.fixture
def plant(monkeypatch):
    return lambda rules, op_name, rule: monkeypatch.setitem(rules._by_root, op_name, [rule])


def test_a_failure_offers_a_reproducer_of_one_node(cli, plant, tmp_path, monkeypatch):
    plant(LOWERINGS, "tf.Tanh", lambda tf, op: tf.tfl("sin", *op.operands, like=op.result))
    model = network(tmp_path / "a.pb")
    assert "--reproducer DIR" in cli("convert", model, "-o", "m.tflite").stderr
    outcome = cli("convert", model, "-o", "m.tflite", "--reproducer", "small", "--json")
    assert outcome.status == 3 and outcome.json["reproducer"]["nodes"] == 1
    text = (tmp_path / "small/model.mlir").read_text()
    assert "tf.Tanh" in text and "MatMul" not in text and "?x8" in text
    monkeypatch.chdir(tmp_path / "small")
    again = cli(*shlex.split((tmp_path / "small/command.txt").read_text())[1:])
    assert again.status == 3 and "node 'layer1/out'" in again.stderr


def test_a_reproducer_grows_until_the_fusion_fires(plant, tmp_path):
    def forget_activation(tf, op):
        if layer := op.operands[0].producer("tfl.fully_connected"):
            return tf.revised(layer, {}, op.result)
        return None

    plant(FUSIONS, "tfl.relu", forget_activation)
    with pytest.raises(tflower.VerificationError) as failure:
        tflower.convert(network(tmp_path / "a.pb"), reproducer=tmp_path / "small")
    assert failure.value.report["reproducer"]["nodes"] == 3
    assert "layer1" not in (tmp_path / "small/model.mlir").read_text()


def test_a_reproducer_spares_a_folder_of_the_users(cli, plant, tmp_path):
    plant(LOWERINGS, "tf.Cos", lambda tf, op: tf.tfl("sin", *op.operands, like=op.result))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("keep")
    model = chain(tmp_path / "a.pb", "Cos")
    outcome = cli("convert", model, "-o", "m.tflite", "--reproducer", "mine")
    assert outcome.status == 3 and "no reproducer was written" in outcome.stderr
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["notes.txt"]
