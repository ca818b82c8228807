"""Which loops become UNIDIRECTIONAL_SEQUENCE_LSTM. The graphs are the recorded RNN cases."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflower
from tests.support.case import cases_of, floats
from tests.support.graphs import GraphBuilder
from tests.support.running import assert_matches

FUSED = "UNIDIRECTIONAL_SEQUENCE_LSTM"
CASES = {case.name: case for case in cases_of("rnn")}
RESOLVERS = (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def first_row(tmp_path, name, length, outputs=None):
    """The case's model for a batch of one, and that row of its inputs."""
    case = CASES[name]
    (path := tmp_path / "graph.pb").write_bytes(case.graph)
    feeds = {key: value[:1] for key, value in case.feeds.items()}
    shapes = {key: (1, length, x.shape[2]) if x.ndim == 3 else x.shape for key, x in feeds.items()}
    return tflower.load(path, inputs=shapes, outputs=outputs or list(case.expected)), feeds


def checked_ops(model, *feeds):
    """Each feed is given twice running, which shows up any state that a call leaves behind."""
    converted = tflower.convert(model, verify=False)
    for resolver in RESOLVERS:
        interpreter = Interpreter(
            model_content=bytes(converted), experimental_op_resolver_type=resolver
        )
        run = interpreter.get_signature_runner()
        for feed in feeds:
            expected = model.run(feed)
            assert_matches(run(**feed), expected)
            assert_matches(run(**feed), expected)
        interpreter.reset_all_variables()
    return converted.report["ops"]


@pytest.mark.parametrize("length", [5, None])
@pytest.mark.parametrize(
    ("name", "count", "outputs"),
    [
        ("LSTM-last-v2", 1, None),
        ("LSTM-sequence-v1", 1, None),
        ("LSTM-sequence-v2", 1, None),
        ("LSTM-backwards-v2", 1, None),
        ("LSTM-initial_state-v2", 1, None),
        ("LSTM-state-v2", 1, ["out0", "out1"]),
        ("LSTM-gate_by_gate-v2", 1, None),
        ("LSTM-both_ways-v2", 2, None),
        ("LSTM-stacked-v2", 2, None),
        ("BasicLSTMCell-plain-v1", 1, ["out0", "out2"]),
    ],
)
def test_plain_lstm_fuses(tmp_path, name, count, outputs, length):
    model, feed = first_row(tmp_path, name, length, outputs)
    others = [] if length else [feed | {"in0": floats(1, steps, 3)} for steps in (1, 40)]
    ops = checked_ops(model, feed, *others)
    assert ops.get(FUSED, 0) == count
    assert "WHILE" not in ops


@pytest.mark.parametrize(
    ("name", "outputs"),
    [
        ("LSTM-masked_last-v2", None),
        ("LSTM-relu-v2", None),
        ("LSTM-hard_sigmoid-v2", None),
        ("LSTM-state-v2", None),
        ("LSTMCell-peepholes-v2", ["out0"]),
        ("BasicLSTMCell-lengths-v2", ["out0"]),
        ("MultiRNNCell-v2", None),
        ("GRU-last-v2", None),
    ],
)
def test_near_miss_stays_a_loop(tmp_path, name, outputs):
    ops = checked_ops(*first_row(tmp_path, name, 5, outputs))
    assert FUSED not in ops and "WHILE" in ops


def test_state_starts_afresh_in_each_round_of_an_outer_loop(tmp_path):
    (path := tmp_path / "graph.pb").write_bytes(CASES["LSTM-row_by_row-v2"].graph)
    model = tflower.load(path, outputs=["out0"])
    ops = checked_ops(model, {"in0": floats(3, 5, 3)}, {"in0": floats(9, 20, 3)})
    assert (ops[FUSED], ops["WHILE"]) == (1, 1)


def block_lstm(tmp_path, batch=1, steps=4, is_state_fed=False, **attrs):
    """The one tensor is both initial states, and an output too."""
    graph, rows = GraphBuilder(), batch or 3
    feed = {"x": floats(4, rows, 3)} | ({"start": floats(rows, 2)} if is_state_fed else {})
    if is_state_fed:
        state = graph.node("state", "Neg", graph.input("start", (batch, 2)))
    else:
        state = graph.const("state", floats(rows, 2))
    graph.node(
        "lstm", "BlockLSTMV2", graph.const("steps", steps, np.int64),
        graph.input("x", (4, batch, 3)), state, state, graph.const("w", floats(5, 8)),
        *[graph.const("peephole", floats(2))] * 3, graph.const("b", floats(8)), **attrs,
    )  # fmt: skip
    graph.node("y", "AddV2", "lstm:6", state)
    return tflower.load(graph.save(tmp_path / "graph.pb"), outputs=["y"]), feed


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"batch": 2}, "the batch is not fixed at 1"), ({"steps": 3}, "it may not take each step")],
)
def test_dump_says_why_the_loop_stayed(tmp_path, change, reason):
    tflower.convert(block_lstm(tmp_path, **change)[0], verify=False, dump_ir=tmp_path)
    [listing] = tmp_path.glob("*-prepare.skipped.txt")
    assert f"fuse_lstm: {reason}" in listing.read_text()


@pytest.mark.parametrize("is_state_fed", [False, True])
def test_kernel_works_on_copies_of_the_initial_state(tmp_path, is_state_fed):
    assert checked_ops(*block_lstm(tmp_path, is_state_fed=is_state_fed))[FUSED] == 1


@pytest.mark.parametrize(
    "change",
    [{"batch": 2}, {"batch": None, "is_state_fed": True}, {"steps": 3}, {"cell_clip": {"f": 0.5}}],
    ids=str,
)
def test_other_batches_lengths_and_clipping_stay_loops(tmp_path, change):
    assert FUSED not in checked_ops(*block_lstm(tmp_path, **change))
