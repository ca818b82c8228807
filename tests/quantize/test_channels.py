"""Convolutional models: equalization, other forms of activations, and uneven outputs."""

import numpy as np
import pytest

import tflower
from tests.support.quantized_graphs import (
    File,
    decibels,
    feeds,
    fidelity,
    model,
    normal,
    quantize,
    results,
)
from tflower.quantize import equalize

IMAGE, WIDTH = (1, 8, 8, 4), 16
LOUDNESS = np.random.RandomState(0).permutation(np.geomspace(1, 1 / 24, WIDTH, dtype=np.float32))
SLOPES = np.linspace(-1.5, 1.5, WIDTH, dtype=np.float32)
SEEN, UNSEEN = feeds(IMAGE), feeds(IMAGE, seed=900)


def prelu(tf, x):
    return tf.AddV2(tf.Relu(x), tf.Mul(tf.Relu(tf.Neg(x)), -SLOPES))


def hard_swish(tf, x):
    return tf.Mul(tf.Mul(x, tf.Relu6(tf.AddV2(x, 3))), 1 / 6)


def swish(tf, x):
    return tf.Mul(x, tf.Sigmoid(x))


def pool(tf, x):
    return tf.MaxPool(x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")


# Each is a function of two uneven tensors, and the loudness of its result's channels.
PASSING = {
    "relu6": (lambda tf, x, y: tf.Relu6(x), LOUDNESS),
    "prelu": (lambda tf, x, y: prelu(tf, x), LOUDNESS),
    "hard_swish": (lambda tf, x, y: hard_swish(tf, x), LOUDNESS),
    "residual": (lambda tf, x, y: pool(tf, tf.Relu(tf.AddV2(x, y))), LOUDNESS),
    "gate": (lambda tf, x, y: tf.Mul(tf.Sigmoid(tf.Mean(y, [1, 2], keep_dims=True)), x), LOUDNESS),
    "join": (lambda tf, x, y: tf.ConcatV2([x, tf.Relu(y)], 3), np.tile(LOUDNESS, 2)),
    "split": (lambda tf, x, y: tf.call("SplitV", x, [6, 10], 3, num_split=2)[1], LOUDNESS[6:]),
    "slice": (lambda tf, x, y: tf.Slice(x, [0, 1, 0, 3], [1, 7, 8, 9]), LOUDNESS[3:12]),
    "stride": (
        lambda tf, x, y: tf.StridedSlice(x, [0, 0, 0, -2], [1, 8, 8, 0], [1, 1, 1, -2]),
        LOUDNESS[-2:0:-2],
    ),
    "pad": (
        lambda tf, x, y: tf.Pad(tf.Relu(x), [[0, 0], [0, 0], [0, 0], [3, 1]]),
        np.pad(LOUDNESS, (3, 1), constant_values=1),
    ),
    "fold": (lambda tf, x, y: tf.SpaceToDepth(x, block_size=2), np.tile(LOUDNESS, 4)),
}
# A factor on a channel would change what these compute, unless other channels got it too.
BLOCKING = {
    "tanh": (lambda tf, x, y: tf.Tanh(x), np.ones(WIDTH)),
    "swish": (lambda tf, x, y: swish(tf, x), np.ones(WIDTH)),
    "square": (lambda tf, x, y: tf.Mul(x, tf.Relu(x)), np.ones(WIDTH)),
    "offset": (lambda tf, x, y: tf.AddV2(tf.Relu(x), 0.5), np.ones(WIDTH)),
    "saturated": (lambda tf, x, y: tf.Relu6(tf.Mul(x, 16)), np.ones(WIDTH)),
    "turned": (lambda tf, x, y: tf.Transpose(x, [0, 1, 3, 2]), np.ones(8)),
    "averaged": (lambda tf, x, y: tf.Mul(x, tf.Sum(y, [3], keep_dims=True)), np.ones(WIDTH)),
    "unfold": (lambda tf, x, y: tf.DepthToSpace(x, block_size=2), np.ones(4)),
}


def uneven(tf, x, seed):
    weights = normal(3, 3, 4, WIDTH, seed=seed) / 6 * LOUDNESS
    return tf.conv(f"make{seed}", x, weights, normal(WIDTH, seed=seed) / 4 * LOUDNESS)


def levelled(tf, x, loudness, seed):
    weights = normal(1, 1, len(loudness), 8, seed=seed) / np.float32(loudness)[:, None]
    return tf.conv(f"read{seed}", x, weights)


def branches(tf, x):
    outputs = {}
    for seed, (name, (build, loudness)) in enumerate((PASSING | BLOCKING).items()):
        middle = build(tf, uneven(tf, x, seed), uneven(tf, x, seed + 50))
        outputs[name] = levelled(tf, middle, loudness, seed)
    return outputs


def int8(source, calibration=SEEN, **settings):
    return quantize(source, calibration=calibration, max_error=100, **settings)


def test_equalization_follows_channels_and_stops_where_it_must(tmp_path, monkeypatch):
    source = model(tmp_path, IMAGE, main=branches)
    found = fidelity(source, int8(source), UNSEEN)
    monkeypatch.setattr(equalize, "_LARGEST_FACTOR", 1)
    plain = fidelity(source, int8(source), UNSEEN)
    assert not [name for name in PASSING if found[name] < plain[name] + 3]
    assert not [name for name in BLOCKING if found[name] < plain[name] - 1]


def test_rare_features_keep_room_for_inputs_that_calibration_did_not_show(tmp_path):
    """Each channel answers to one input. Calibration shows only half of those at their loudest."""

    def build(tf, x):
        y = tf.Relu(tf.conv("features", x, np.eye(WIDTH, dtype=np.float32)[None, None], quiet))
        return {"y": levelled(tf, y, np.ones(WIDTH), 1)}

    def showing(channels):
        marks = np.eye(WIDTH, dtype=np.float32)
        return [{"x": np.abs(normal(*shape, seed=i)) * (marks[i] + 0.1)} for i in channels]

    shape, quiet = (1, 8, 8, WIDTH), np.zeros(WIDTH, np.float32)
    source = model(tmp_path, shape, main=build)
    assert fidelity(source, int8(source, showing(range(8))), showing(range(8, 16)))["y"] > 20


def activations(tf, x):
    y = prelu(tf, uneven(tf, x, 0))
    return {"y": hard_swish(tf, tf.conv("last", y, normal(1, 1, WIDTH, 8) * 2))}


def test_slow_activations_get_other_forms(tmp_path):
    source = model(tmp_path, IMAGE, main=activations)
    converted = int8(source)
    assert not {"PRELU", "HARD_SWISH"} & set(File(converted).counts())
    assert all(fidelity(source, converted, UNSEEN, delegate=d)["y"] > 25 for d in (True, False))


def test_hard_swish_gets_its_other_form_with_an_unknown_batch(tmp_path):
    source = model(tmp_path, (-1, *IMAGE[1:]), main=activations)
    converted = int8(source)
    assert "HARD_SWISH" not in File(converted).counts()
    assert fidelity(source, converted, UNSEEN)["y"] > 25
    assert results(converted, [{"x": normal(0, 8, 8, 4)}])["y"].shape == (1, 0, 8, 8, 8)


def amplified(activation, loudness):
    """Layers of one width, whose quiet channels count for as much as their loud ones."""

    def build(tf, x):
        outputs = {}
        for seed in range(2):
            weights = normal(3, 3, 4, WIDTH, seed=seed) / 2 * loudness
            y = activation(tf, tf.conv(f"make{seed}", x, weights))
            outputs[f"y{seed}"] = levelled(tf, y, loudness, seed)
        return outputs

    return build


@pytest.mark.parametrize("activation", [hard_swish, swish])
def test_very_uneven_channels_are_equalized_across_a_swish(tmp_path, activation):
    source = model(tmp_path, IMAGE, main=amplified(activation, LOUDNESS**2))
    assert min(fidelity(source, int8(source, all_ops=True), UNSEEN).values()) > 28


def test_integer_only_gives_up_hard_swish_to_avoid_noise(tmp_path):
    def converted(loudness):
        source = model(tmp_path, IMAGE, main=amplified(hard_swish, loudness))
        return File(quantize(source, calibration=SEEN, profile="integer-only"))

    assert "HARD_SWISH" in converted(LOUDNESS**0).counts()
    assert "HARD_SWISH" not in converted(np.float32([8, *[1 / 50] * (WIDTH - 1)])).counts()


@pytest.mark.parametrize(("loudness", "all_ops"), [(LOUDNESS**0, True), (LOUDNESS**2, False)])
def test_swish_gets_no_layer_if_it_is_even_or_may_be_float(tmp_path, loudness, all_ops):
    source = model(tmp_path, IMAGE, main=amplified(swish, loudness))
    assert "DEPTHWISE_CONV_2D" not in File(int8(source, all_ops=all_ops)).counts()


def test_twin_signatures_are_quantized_as_one_alone_is(tmp_path):
    """A Keras export has two."""
    alone = results(int8(model(tmp_path, IMAGE, main=activations)), UNSEEN)["y"]
    converted = int8(model(tmp_path, IMAGE, a=activations, b=activations), layer_errors=True)
    assert "HARD_SWISH" not in File(converted).counts()
    assert all((results(converted, UNSEEN, key)["y"] == alone).all() for key in "ab")


def test_twin_signatures_with_different_feeds_have_their_own_ranges(tmp_path):
    source = model(tmp_path, IMAGE, a=activations, b=activations)
    loud = [{"x": feed["x"] * 100} for feed in SEEN]
    converted = int8(source, [*(("a", feed) for feed in SEEN), *(("b", feed) for feed in loud)])
    assert fidelity(source, converted, SEEN, "a")["y"] > 20
    assert fidelity(source, converted, loud, "b")["y"] > 20


@pytest.mark.parametrize("settings", [{"profile": "micro"}, {"exclude": ["PRELU", "HARD_SWISH"]}])
def test_activations_are_kept_for_a_profile_or_if_excluded(tmp_path, settings):
    converted = int8(model(tmp_path, IMAGE, main=activations), **settings)
    assert {"PRELU", "HARD_SWISH"} <= set(File(converted).counts())


def test_signatures_still_share_the_weights_of_uneven_layers(tmp_path):
    def build(activation):
        return lambda tf, x: {"y": levelled(tf, activation(tf, uneven(tf, x, 0)), LOUDNESS**0, 1)}

    source = model(tmp_path, IMAGE, a=build(hard_swish), b=build(lambda tf, x: tf.Relu(x)))
    converted = int8(source)
    assert "HARD_SWISH" not in File(converted).counts()
    assert len({inputs[1].buffer for _, _, inputs, _ in File(converted).ops("CONV_2D")}) == 2
    assert all(fidelity(source, converted, UNSEEN, key)["y"] > 25 for key in "ab")


def test_separate_relus_of_a_tflite_source_are_absorbed(tmp_path):
    source = model(tmp_path, IMAGE, main=lambda tf, x: {"y": tf.Relu(tf.Relu6(uneven(tf, x, 0)))})
    states = dict.fromkeys(["fuse", "skip-unread-work", "choose-faster-forms"], "disabled")
    unfused = tflower.convert(source, verify=False, pass_states=states)
    (path := tmp_path / "unfused.tflite").write_bytes(bytes(unfused))
    assert {"RELU", "RELU6"} <= set(File(unfused).counts())
    assert not {"RELU", "RELU6"} & set(File(int8(path)).counts())


def test_scores_are_not_rounded_as_the_boxes_beside_them_are(tmp_path):
    def build(tf, x):
        boxes = tf.conv("boxes", x, normal(1, 1, 4, 4) * 100)
        scores = tf.Sigmoid(tf.conv("scores", x, normal(1, 1, 4, 2, seed=1)))
        return {"y": tf.Reshape(tf.ConcatV2([boxes, scores], 3), [64, 6])}

    source = model(tmp_path, IMAGE, main=build)
    found, expected = (
        results(x, UNSEEN)["y"][..., 4:] for x in (int8(source), tflower.convert(source))
    )
    assert decibels(found, expected) > 30
    assert File(int8(source, output_type="int8")).types("CONCATENATION") == ["INT8 INT8"]
