"""`tflower train-step`"""

import re
import runpy

import numpy as np
import pytest

import tflower
from tests import ROOT
from tests.support.case import floats
from tests.support.running import KERNELS, assert_matches, run_litert
from tflower.building import Graph, ops

EXAMPLES = ROOT / "examples"
X, W = floats(4, 3), floats(3, 2)


@pytest.fixture(scope="module")
def recorded_losses(models):
    return dict(np.load(models / "fine_tuning.npz"))


def linear(activation=lambda y: y):
    with Graph() as graph:
        graph.variable("idle", W)
        y = activation(graph.input("x", [None, 3]) @ graph.variable("w", W))
    return graph.model({"y": y})


def weights_of(model):
    return model.run({}, signature="read_weights")


def softmax(z):
    return np.exp(z) / np.exp(z).sum(-1, keepdims=True)


def test_the_example_s_loss_falls_as_in_tensorflow(capsys, recorded_losses):
    runpy.run_path(str(EXAMPLES / "fine_tune.py"), run_name="__main__")
    text = capsys.readouterr().out
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", text)]
    np.testing.assert_allclose(losses, recorded_losses["adam"], rtol=1e-3, atol=1e-4)
    before, after, restored = map(int, re.findall(r"(\d+) of the", text))
    assert losses[-1] < losses[0] / 4 and after > before == restored


@pytest.mark.parametrize("optimizer", ["sgd", "momentum"])
def test_other_optimizers_follow_keras(recorded_losses, optimizer):
    model = tflower.train_step(
        EXAMPLES / "digits", loss="cross-entropy", optimizer=optimizer, learning_rate=0.002
    )
    feeds = {
        "image": np.load(EXAMPLES / "digits_inputs.npz")["image"][:, :, ::-1],
        "labels": np.load(EXAMPLES / "digits_labels.npz")["digit"].astype(np.int32),
    }
    losses = [model.run(feeds, signature="train")["loss"] for _ in range(4)]
    np.testing.assert_allclose(losses, recorded_losses[optimizer][:4], rtol=1e-3)


CLASSES, SHARES = np.int32([1, 0, 0, 1]), softmax(floats(4, 2))
P, Q = softmax(X @ W), 1 / (1 + np.exp(-X @ W))
# The labels, the loss, and its gradient with respect to X @ W.
FORMULAS = {
    "cross-entropy": (CLASSES, -np.log(P[range(4), CLASSES]).mean(), (P - np.eye(2)[CLASSES]) / 4),
    "soft-cross-entropy": (SHARES, -(SHARES * np.log(P)).sum() / 4, (P - SHARES) / 4),
    "binary-cross-entropy": (
        SHARES,
        -(SHARES * np.log(Q) + (1 - SHARES) * np.log(1 - Q)).mean(),
        (Q - SHARES) / 8,
    ),
    "squared-error": (SHARES, np.square(X @ W - SHARES).mean(), (X @ W - SHARES) / 4),
}


@pytest.mark.parametrize(
    ("loss", "activation", "probabilities", "notes"),
    [
        ("cross-entropy", ops.softmax, False, []),
        ("cross-entropy", ops.identity, None, ["assumed-logits"]),
        ("cross-entropy", ops.identity, False, []),
        ("cross-entropy", lambda y: ops.exp(ops.log_softmax(y)), True, []),
        ("soft-cross-entropy", ops.softmax, False, []),
        ("binary-cross-entropy", ops.sigmoid, False, []),
        ("binary-cross-entropy", ops.identity, None, ["assumed-logits"]),
        ("binary-cross-entropy", lambda y: ops.tanh(y / 2) / 2 + 0.5, True, []),
        ("squared-error", ops.identity, False, []),
    ],
)
def test_one_step_of_each_loss(loss, activation, probabilities, notes):
    labels, value, slope = FORMULAS[loss]
    model = tflower.train_step(
        linear(activation), loss=loss, probabilities=probabilities, learning_rate=0.5
    )
    assert [note.code for note in model.diagnostics] == notes
    assert_matches(model.run({"x": X, "labels": labels}, signature="train"), {"loss": value})
    assert_matches(weights_of(model), {"w": np.float32(W - 0.5 * X.T @ slope)})


@pytest.mark.parametrize(
    "activation",
    [
        lambda y: (ops.softmax(y) + ops.softmax(2 * y)) / 2,
        lambda y: ops.exp(ops.log_softmax(y)),
        lambda y: ops.clip_by_value(ops.softmax(y), 0.01, 0.99),
        lambda y: (e := ops.exp(y)) / ops.sum(e, 1, keep_dims=True),
        ops.sigmoid,
    ],
)
def test_what_may_be_probabilities_is_not_taken_as_logits(activation):
    with pytest.raises(tflower.Error, match="--probabilities or --logits"):
        tflower.train_step(linear(activation), loss="cross-entropy")
    assert not tflower.train_step(
        linear(activation), loss="cross-entropy", probabilities=False
    ).diagnostics


def test_logits_may_have_a_gate_behind_them():
    model = tflower.train_step(linear(lambda y: y * ops.sigmoid(y)), loss="cross-entropy")
    assert [note.code for note in model.diagnostics] == ["assumed-logits"]


@pytest.mark.parametrize("label", [-1, 2])
def test_a_label_out_of_range_fails_or_gives_nan(label):
    model = tflower.train_step(linear(ops.softmax), loss="cross-entropy")
    feeds = {"x": X, "labels": np.int32([1, label, 0, 1])}
    with pytest.raises(tflower.Error, match=f"a label is {label}, which is out of range"):
        model.run(feeds, signature="train")
    assert np.isnan(model.run(feeds, signature="train", backend="xla")["loss"])
    converted = tflower.convert(model)
    assert converted.report["verification"]["status"] == "verified"
    for kernels in KERNELS:
        assert np.isnan(run_litert(converted, feeds, "train", kernels)["loss"])


def test_a_saturated_softmax_still_learns():
    model = tflower.train_step(linear(ops.softmax), loss="cross-entropy")
    wrong = np.argmin(X @ W, -1).astype(np.int32)
    loss = model.run({"x": 1000 * X, "labels": wrong}, signature="train")["loss"]
    np.testing.assert_allclose(loss, 1000 * np.ptp(X @ W, axis=-1).mean(), rtol=1e-4)


def test_serving_sees_trained_and_restored_weights():
    model = tflower.train_step(linear(), loss="squared-error")
    model.run({"x": X, "labels": SHARES}, signature="train")
    assert_matches(model.run({"x": X}), {"y": X @ weights_of(model)["w"]})
    model.run({"w": 2 * W}, signature="restore_weights")
    assert_matches(model.run({"x": X}), {"y": 2 * X @ W})


@pytest.mark.parametrize("name", ["keras2", "keras3"])
def test_moving_averages_are_not_trained(models, name):
    weights = weights_of(tflower.train_step(models / name, loss="squared-error"))
    kinds = sorted(name.rpartition("/")[2] for name in weights)
    assert kinds == ["beta", "bias", "bias", "gamma", "kernel", "kernel"]


@pytest.mark.parametrize("name", ["tf1_reference", "tf1_resource"])
def test_tensorflow_1_variables_are_trained(models, name):
    assert_learns(tflower.train_step(models / name, loss="squared-error"))


def test_a_frozen_graph_s_constants_are_trained(models):
    model = tflower.load(models / "keras_frozen.pb", outputs="Identity")
    trainable = tflower.train_step(model, loss="squared-error", train="*/head*/resource")
    assert len(weights_of(trainable)) == 2
    assert_learns(trainable)


def assert_learns(model):
    inputs = model.inspect()["signatures"]["train"]["inputs"]
    feeds = {name: floats(*(size or 2 for size in x["shape"])) / 2 for name, x in inputs.items()}
    first, second = (model.run(feeds, signature="train")["loss"] for _ in range(2))
    assert second < first


@pytest.mark.parametrize("out", ["tuned", "tuned.tflite", "tuned.stablehlo.mlir"])
def test_the_command_trains_an_lstm_s_chosen_weights(cli, models, out):
    outcome = cli(
        "train-step", models / "differentiable", "--signature", "lstm", "--loss", "squared-error",
        "--optimizer", "momentum", "--train", "lstm/*kernel", "--input", "x=2x3x3",
        "-o", out, "--json",
    )  # fmt: skip
    assert outcome.json["verification"]["status"] == "verified", outcome.stdout
    others = () if "stablehlo" in out else ("lstm", "read_weights", "restore_weights")
    assert set(outcome.json["signatures"]) - {"reset"} == {"train", *others}


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ({"loss": "hinge"}, "'hinge' is not a loss"),
        ({"optimizer": "lion"}, "'lion' is not an optimizer"),
        ({"learning_rate": float("nan")}, "must be above 0"),
        ({"momentum": 0.5}, "takes no momentum"),
        ({"optimizer": "momentum", "momentum": 1}, "below 1"),
        ({"train": "bias*"}, r"no variable matches 'bias\*'"),
        ({"train": ["w", "idle"]}, "no variable that matches 'idle' reaches the output 'y'"),
    ],
)
def test_wrong_settings(settings, text):
    with pytest.raises(tflower.Error, match=text):
        tflower.train_step(linear(), **({"loss": "squared-error"} | settings))


def test_a_model_cannot_get_two_training_steps():
    once = tflower.train_step(linear(), loss="squared-error")
    with pytest.raises(tflower.Error, match=r"has a signature '.*' already"):
        tflower.train_step(once, of="y", loss="squared-error")
