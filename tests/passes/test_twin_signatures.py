"""Signatures that are one graph are converted once, and nobody can tell."""

import pytest

import tflower
from tests.support.passes import errors, opt
from tests.support.quantized_graphs import model, normal
from tflower.ir import types
from tflower.passes.twin_signatures import TWINS

APART = {"merge-twin-signatures": "disabled"}
MERGE, SEPARATE = "merge-twin-signatures", "separate-twin-signatures"


def layer(name, *, seed=0, alpha=0.2, output="y", is_swapped=False):
    def build(tf, x):
        y = tf.LeakyRelu(tf.dense(name, x, normal(4, 4, seed=seed)), alpha=alpha)
        return {output: tf.Sub(x, y) if is_swapped else tf.Sub(y, x)}

    return build


def merged(path):
    return opt(path.read_text(), MERGE)


def test_twins_give_the_same_file_with_their_own_names(tmp_path):
    path = model(tmp_path, [None, 4], a=layer("one"), b=layer("two"), c=layer("three"))
    assert merged(path).count("func.func") == 1
    converted = tflower.convert(path)
    assert converted.report["verification"]["status"] == "verified"
    assert bytes(converted) == bytes(tflower.convert(path, verify=False, pass_states=APART))
    assert all(name in bytes(converted) for name in (b"one", b"two", b"three"))


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"alpha": 0.3}, {"output": "z"}, {"is_swapped": True}], ids=str
)
def test_signatures_that_differ_stay_apart(change, tmp_path):
    path = model(tmp_path, [1, 4], a=layer("one"), b=layer("one", **change))
    assert merged(path).count("func.func") == 2


def test_signatures_that_draw_random_numbers_stay_apart(tmp_path):
    def noisy(tf, x):
        return {"y": tf.AddV2(x, tf.RandomUniform([1, 4], dtype=x.dtype, seed=1))}

    assert merged(model(tmp_path, [1, 4], a=noisy, b=noisy)).count("func.func") == 2


def test_twins_survive_as_text(tmp_path):
    path = model(tmp_path, [1, 4], a=layer("one"), b=layer("two"))
    assert 'loc(fused["Node:", "two"])' in merged(path)
    assert opt(merged(path), SEPARATE) == opt(path.read_text())


def test_malformed_twins_are_refused():
    text = f"func.func @main() attributes {{{TWINS} = [3]}} {{ return }}"
    assert errors(text, SEPARATE) == [f"'{TWINS}' is malformed"]


def test_a_twin_that_is_verified_apart_still_gets_inputs_that_suit_it(tmp_path, monkeypatch):
    def lookup(tf, x):
        return {"y": tf.GatherV2(normal(3, 4), x, 0), "z": tf.Equal(x, 2)}

    path = model(tmp_path, [64], types.i32, a=lookup, b=lookup)
    monkeypatch.setattr("tflower.verify.twins._originals", lambda source, needs: {})
    reports = [
        tflower.convert(path, pass_states=states).report["verification"] for states in ({}, APART)
    ]
    assert reports[0]["coverage"] == reports[1]["coverage"]
