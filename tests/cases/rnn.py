"""Recurrent layers as Keras 2 and TensorFlow 1 build them, with constants for their weights."""

import itertools
from unittest import mock

import numpy as np

from tests.support.case import Case, floats, ints

BATCH, TIME, FEATURES, UNITS = 2, 5, 3, 4
SEQUENCE = floats(BATCH, TIME, FEATURES)
STATES = [floats(BATCH, UNITS, seed=seed) for seed in (1, 2)]
LENGTHS = np.array([TIME, 2], np.int32)
PADDED = SEQUENCE * (np.arange(TIME) < LENGTHS[:, None])[..., None]


def with_constant_weights(build, version):
    """`build` takes tensorflow, tf_keras and the placeholders. `version` is of the control flow."""

    def wrapped(tf, *inputs):
        import tf_keras
        from tensorflow.python.ops import control_flow_util
        from tf_keras.src.engine import base_layer_v1
        from tf_keras.src.legacy_tf_layers import base

        seeds = itertools.count()

        def add_weight(layer, name=None, shape=(), *rest, **keywords):
            return tf.constant(floats(*map(int, shape), low=-1, high=1, seed=next(seeds)))

        with (
            mock.patch.object(control_flow_util, "ENABLE_CONTROL_FLOW_V2", version == 2),
            mock.patch.object(base_layer_v1.Layer, "add_weight", add_weight),
            mock.patch.object(base.Layer, "add_weight", add_weight),
        ):
            return build(tf, tf_keras, *inputs)

    return wrapped


def legacy_cells():
    from tf_keras.src.layers.rnn import legacy_cells

    return legacy_cells


def variants(name, build, *inputs, versions=(1, 2), fixed=False):
    """Under each version of control flow. Unless `fixed`, the batch and the length are unknown."""
    unknown = [[None, None, FEATURES] if x.ndim == 3 else [None, *x.shape[1:]] for x in inputs]
    shapes = None if fixed else unknown
    return [
        Case(f"{name}-v{version}", with_constant_weights(build, version), inputs, shapes=shapes)
        for version in versions
    ]


def keras(
    kind, name, *states, masked=False, both_ways=False, versions=(2,), fixed=False, **options
):
    def build(tf, keras, x, *states):
        layer = getattr(keras.layers, kind)(UNITS, **options)
        layer = keras.layers.Bidirectional(layer) if both_ways else layer
        mask = tf.reduce_any(tf.not_equal(x, 0), -1) if masked else None
        return layer(x, mask=mask, initial_state=list(states) or None)

    inputs = [PADDED if masked else SEQUENCE, *states]
    return variants(f"{kind}-{name}", build, *inputs, versions=versions, fixed=fixed)


def dynamic_rnn(kind, name, *lengths, fixed=False, **options):
    def build(tf, keras, x, lengths=None):
        cell = getattr(legacy_cells(), kind)(UNITS, **options)
        return tf.compat.v1.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)

    return variants(f"{kind}-{name}", build, SEQUENCE, *lengths, fixed=fixed)


def bidirectional_rnn(tf, keras, x, lengths):
    cells = legacy_cells()
    return tf.compat.v1.nn.bidirectional_dynamic_rnn(
        cells.BasicLSTMCell(UNITS), cells.GRUCell(UNITS), x, lengths, dtype=tf.float32
    )


def stacked_rnn(tf, keras, x):
    cells = legacy_cells()
    stack = cells.MultiRNNCell([cells.BasicLSTMCell(UNITS), cells.BasicLSTMCell(UNITS)])
    return tf.compat.v1.nn.dynamic_rnn(stack, x, dtype=tf.float32)[0]


def two_lstms(tf, keras, x):
    return keras.layers.LSTM(2)(keras.layers.LSTM(UNITS, return_sequences=True)(x))


def embedded(tf, keras, words):
    return keras.layers.LSTM(UNITS)(keras.layers.Embedding(4, FEATURES, mask_zero=True)(words))


def row_by_row(tf, keras, x):
    layer = keras.layers.LSTM(UNITS)
    layer.build(x.shape)
    return tf.map_fn(lambda row: layer(row[None])[0], x)


EVERYTHING = {"return_sequences": True, "return_state": True}

CASES = [
    *keras("LSTM", "last"),
    *keras("LSTM", "sequence", return_sequences=True, versions=(1, 2)),
    *keras("LSTM", "fixed", return_sequences=True, fixed=True),
    *keras("LSTM", "backwards", return_sequences=True, go_backwards=True),
    *keras("LSTM", "state", *STATES, **EVERYTHING),
    *keras("LSTM", "initial_state", *STATES, return_sequences=True),
    *keras("LSTM", "masked_last", masked=True),
    *keras("LSTM", "masked", masked=True, versions=(1, 2), **EVERYTHING),
    *keras("LSTM", "both_ways", both_ways=True, return_sequences=True),
    *keras("LSTM", "both_ways_masked", both_ways=True, masked=True, return_sequences=True),
    *keras("LSTM", "relu", activation="relu"),
    *keras("LSTM", "hard_sigmoid", recurrent_activation="hard_sigmoid"),
    *keras("LSTM", "gate_by_gate", implementation=1, use_bias=False),
    *keras("LSTM", "time_major", time_major=True, return_sequences=True),
    *variants("LSTM-stacked", two_lstms, SEQUENCE, versions=(2,)),
    *variants("LSTM-row_by_row", row_by_row, SEQUENCE, versions=(2,)),
    *variants("LSTM-embedded", embedded, ints(BATCH, TIME, low=0, high=4), versions=(2,)),
    *keras("GRU", "last"),
    *keras("GRU", "reset_before", reset_after=False, return_sequences=True, versions=(1, 2)),
    *keras("GRU", "state", STATES[0], **EVERYTHING),
    *keras("GRU", "both_ways_masked", both_ways=True, masked=True, **EVERYTHING),
    *keras("SimpleRNN", "last"),
    *keras("SimpleRNN", "masked_state", STATES[0], masked=True, fixed=True, **EVERYTHING),
    *keras("SimpleRNN", "both_ways", both_ways=True, return_sequences=True),
    *dynamic_rnn("BasicLSTMCell", "plain"),
    *dynamic_rnn("BasicLSTMCell", "lengths", LENGTHS),
    *dynamic_rnn("LSTMCell", "peepholes", use_peepholes=True),
    *dynamic_rnn("LSTMCell", "projected", LENGTHS, cell_clip=0.5, num_proj=2, fixed=True),
    *dynamic_rnn("GRUCell", "lengths", LENGTHS),
    *dynamic_rnn("GRUCell", "short_lengths", np.array([0, 3], np.int32)),
    *dynamic_rnn("BasicRNNCell", "plain"),
    *variants("bidirectional_dynamic_rnn", bidirectional_rnn, SEQUENCE, LENGTHS),
    *variants("MultiRNNCell", stacked_rnn, SEQUENCE),
]
