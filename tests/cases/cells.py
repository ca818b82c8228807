import numpy as np

from tests.support.case import Case, const, floats, op

TIME, BATCH, FEATURES, UNITS = 5, 2, 3, 4


def states(batch=BATCH):
    return [floats(batch, UNITS, seed=seed) for seed in (1, 2)]


def lstm_weights():
    peepholes = [floats(UNITS, seed=seed) for seed in range(3)]
    return [floats(FEATURES + UNITS, 4 * UNITS), *peepholes, floats(4 * UNITS)]


def cell(name, batch=BATCH, weight=const, **attrs):
    inputs = [floats(batch, FEATURES), *states(batch), *map(weight, lstm_weights())]
    return op("LSTMBlockCell", name, *inputs, dynamic=True, **attrs)


def sequence(op_type, name, length=TIME, weight=const, **attrs):
    inputs = [floats(TIME, BATCH, FEATURES), *states(), *map(weight, lstm_weights())]
    return op(op_type, name, length, *inputs, dynamic=True, **attrs)


def shortened(length):
    """Only the cell and the output are defined past the length."""

    def build(tf, length, x, cell, output):
        w, wci, wcf, wco, b = lstm_weights()
        results = tf.raw_ops.BlockLSTM(
            seq_len_max=length,
            x=x,
            cs_prev=cell,
            h_prev=output,
            w=w,
            wci=wci,
            wcf=wcf,
            wco=wco,
            b=b,
        )
        return results.cs, results.h

    inputs = [np.int64(length), floats(TIME, BATCH, FEATURES), *states()]
    return Case(f"BlockLSTM-length_{length}", build, inputs, dynamic=True)


def gru(name, weight=const, scale=1):
    rows = FEATURES + UNITS
    weights = [floats(rows, 2 * UNITS), floats(rows, UNITS), floats(2 * UNITS), floats(UNITS)]
    inputs = [floats(BATCH, FEATURES) * scale, states()[0], *map(weight, weights)]
    return op("GRUBlockCell", name, *inputs, dynamic=True)


CASES = [
    cell("plain"),
    cell("one_row", batch=1),
    cell("peepholes", use_peephole=True, forget_bias=0.25),
    cell("clipped", cell_clip=0.5, use_peephole=True),
    cell("unclipped", cell_clip=-1.0, forget_bias=0.0),
    cell("fed_weights", weight=np.asarray, use_peephole=True),
    sequence("BlockLSTM", "plain"),
    sequence("BlockLSTM", "peepholes", use_peephole=True, cell_clip=0.5, forget_bias=-0.5),
    sequence("BlockLSTM", "fed_length", np.int64(TIME)),
    sequence("BlockLSTMV2", "plain"),
    sequence("BlockLSTMV2", "peepholes", use_peephole=True, cell_clip=0.75),
    sequence("BlockLSTMV2", "fed_weights", weight=np.asarray),
    *map(shortened, (0, 1, 3)),
    gru("plain"),
    gru("saturated", scale=200),
    gru("fed_weights", np.asarray),
]
