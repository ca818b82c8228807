"""Choosing what to compile: inputs, constants, outputs and signatures."""

import numpy as np
import pytest

import tflower
from tests.support.graphs import GraphBuilder, chain, recorded
from tests.support.running import assert_matches, run_litert


def interface(path, **selection):
    """The shapes of the converted inputs, and of the outputs."""
    report = tflower.convert(tflower.load(path, **selection), verify=False).report
    [signature] = report["signatures"].values()
    return tuple(
        {name: tensor["shape"] for name, tensor in signature[side].items()}
        for side in ("inputs", "outputs")
    )


def test_outputs_are_evident_and_defaults_are_not_inputs(models):
    assert interface(models / "frozen.pb") == ({"x": [None, 4]}, {"scores": [None, 3]})


def test_a_training_graph_has_no_evident_outputs(models):
    with pytest.raises(tflower.Error, match=r"(?s)no-outputs.*--output; candidates are 'loss'$"):
        interface(models / "training.pb")


@pytest.mark.parametrize(
    "shape", ["5x4", "5,4", "[5, 4]", "5X4", "5 x 4", (5, 4), np.array([5, 4])]
)
def test_ways_to_write_a_shape(models, shape):
    assert interface(models / "frozen.pb", inputs={"x": shape})[1] == {"scores": [5, 3]}


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ("scalar", []),
        ("7", [7]),
        ("?x80", [None, 80]),
        ("-1,80", [None, 80]),
        ("Nx80", [None, 80]),
        ("NxTx80", [None, None, 80]),
        ("batch,max_length", [None, None]),
        ("max_length,", [None]),
    ],
)
def test_unknown_and_named_sizes(tmp_path, shape, sizes):
    path = chain(tmp_path / "g.pb", "Neg", shape=None)
    assert interface(path, inputs={"x": shape})[0] == {"x": sizes}


def test_an_x_that_may_be_part_of_a_name_is_refused(models):
    with pytest.raises(tflower.Error, match="put a comma"):
        tflower.load(models / "frozen.pb", inputs={"x": "max_lengthx4"})


def test_sizes_with_one_name_are_known_to_be_equal(tmp_path):
    graph = GraphBuilder()
    a, b = graph.input("a", None), graph.input("b", None)
    graph.node("y", "Reshape", graph.node("neg", "Neg", a), graph.node("shape", "Shape", b))
    path = graph.save(tmp_path / "g.pb")

    def ops(shape_of_b):
        model = tflower.load(path, inputs={"a": "n,t", "b": shape_of_b})
        return set(tflower.convert(model, verify=False).report["ops"])

    assert ops("n,t") == {"NEG"}
    assert "RESHAPE" in ops("t,n")


def test_a_cut_takes_its_shape_from_what_is_cut_off(models):
    inputs, outputs = interface(models / "frozen.pb", inputs=["hidden"], outputs=["logits:0"])
    assert (inputs, outputs) == ({"hidden": [None, 6]}, {"logits:0": [None, 3]})


def test_the_two_halves_of_a_cut_make_the_whole(models):
    feeds, expected = recorded(models / "frozen.pb")
    middle = tflower.load(models / "frozen.pb", outputs=["hidden"]).run(feeds)
    assert_matches(tflower.load(models / "frozen.pb").run(middle), expected)


def test_a_cut_at_an_iterator(models):
    model = tflower.load(models / "iterator.pb", inputs=["next:0", "next:1"])
    feeds = {"next:0": np.zeros((2, 3), np.float32), "next:1": np.int32([2, 0])}
    found = run_litert(tflower.convert(model, verify=False), feeds)
    assert found["y"].tolist() == [[0, 0, 1], [1, 0, 0]]


def test_a_constant_replaces_a_default(models):
    feeds, _ = recorded(models / "frozen.pb")
    model = tflower.load(models / "frozen.pb", constants={"keep": "0"})
    expected = {"scores": np.full((2, 3), 1 / 3, np.float32)}
    assert_matches(model.run(feeds), expected)
    assert_matches(run_litert(tflower.convert(model, verify=False), feeds), expected)


def test_a_constant_in_a_signature_folds_what_depends_on_it(models):
    feeds, expected = recorded(models / "tf2")
    constants = {"ids": str(feeds.pop("ids").tolist())}
    model = tflower.load(models / "tf2", signatures=["serving_default"], constants=constants)
    converted = tflower.convert(model, verify=False)
    assert "GATHER" not in converted.report["ops"]
    assert_matches(run_litert(converted, feeds), expected)


def test_some_of_a_signatures_outputs(models):
    assert interface(models / "tf2", outputs=["best"])[1] == {"best": [None]}


def test_running_some_outputs_finds_their_signature(models):
    feeds, expected = recorded(models / "tf2", "embed")
    assert_matches(tflower.load(models / "tf2", outputs=["vectors"]).run(feeds), expected)


def test_signatures(models):
    feeds, expected = recorded(models / "tf2", "embed")
    both, one = tflower.load(models / "tf2"), tflower.load(models / "tf2", signatures=["embed"])
    assert (both.signatures, one.signatures) == (["serving_default", "embed"], ["embed"])
    assert_matches(both.run(feeds, signature="embed"), expected)
    assert_matches(one.run(feeds), expected)


def test_a_signatures_unknown_size_can_be_pinned(models):
    assert interface(models / "keras2", inputs={"image": "1x6x6x2"})[1] == {"head": [1, 2]}
