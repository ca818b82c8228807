"""The builtins that only other tools write. LiteRT runs each file for the expected results."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflower
from tests import ROOT
from tests.support.running import assert_matches
from tests.support.tflite_files import meaning, op_codes, through_text, unpack
from tests.support.tflite_graphs import Graph
from tflower.formats.flatbuffer import enum_names
from tflower.frontends.tflite.raising.rules import RAISINGS, WITHOUT_MEANING

TANH, RELU = schema.ActivationFunctionType.TANH, schema.ActivationFunctionType.RELU
CASES = {}
RANDOM = np.random.default_rng()


def case(tolerance=1e-5, **variants):
    """A variant is the arguments after the graph. Integers may be off by a whole `tolerance`."""

    def add(build):
        for name, arguments in (variants or {"": ()}).items():
            CASES[f"{build.__name__} {name}".strip()] = build, arguments, tolerance
        return build

    return add


def built(name):
    build, arguments, _ = CASES[name]
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state
    build(graph := Graph(), *arguments)
    return graph.file(), graph.feed


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype)


def _lstm_weights(features, coupled=False, outputs=4, recurrent=None):
    """Operands 1 to 17, for 4 cells with peepholes. Other outputs need a projection."""

    def gates(*shape):
        return [None if coupled else floats(*shape), *(floats(*shape) for _ in range(3))]

    projection = [floats(outputs, 4), floats(outputs)] if outputs != 4 else [None, None]
    recurrent = gates(*(recurrent or (4, outputs)))
    return [*gates(4, features), *recurrent, *gates(4)[:3], *gates(4), *projection]


@case(
    plain=(True, False, None),
    merged_batch_first=(False, True, None),
    more_features=(True, True, "weighted"),
    stacked=(False, False, "backwards"),
)
def bidirectional_lstm(g, time_major, merges, second):
    """With the batch first and merged outputs, LiteRT misplaces the state of any second row."""
    shape = (5, 2, 3) if time_major else (2 - merges, 5, 3)
    batch, x, other = shape[time_major], g.input(floats(*shape)), second and g.input(floats(*shape))
    weights = [*_lstm_weights(3, merges, 6), *_lstm_weights(3, merges, 6)]
    states = [g.state([batch, size]) for size in (6, 4, 6, 4)]
    more = [floats(4, 3) if second == "weighted" and i % 4 else None for i in range(8)]
    options = schema.BidirectionalSequenceLSTMOptionsT(TANH, 0.9, 0.8, merges, time_major)
    outputs = [g.tensor(None) for _ in range(2 - merges)]
    g.op("BIDIRECTIONAL_SEQUENCE_LSTM", [x, *weights, *states, other, *more], outputs, options)


@case(
    plain=(True, False, None),
    more_features=(False, True, "weighted"),
    stacked=(True, False, "backwards"),
)
def bidirectional_rnn(g, time_major, merges, second):
    x, other = g.input(floats(2, 5, 3)), second and g.input(floats(2, 5, 3))
    batch, sides, more = 5 if time_major else 2, [], []
    for units in (4, 6):
        sides += [floats(units, 3), floats(units, units), floats(units), g.state([batch, units])]
        more.append(floats(units, 3) if second == "weighted" else None)
    options = schema.BidirectionalSequenceRNNOptionsT(time_major, RELU, merges)
    outputs = [g.tensor(None) for _ in range(2 - merges)]
    g.op("BIDIRECTIONAL_SEQUENCE_RNN", [x, *sides, other, *more], outputs, options)


@case()
def diagonal_lstm(g):
    operands = [g.input(floats(2, 5, 3)), *_lstm_weights(3, recurrent=[4])]
    operands += [g.state([2, 4]), g.state([2, 4])]
    options = schema.UnidirectionalSequenceLSTMOptionsT(TANH, diagonalRecurrentTensors=True)
    g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [g.tensor(None)], options)


_BASIC = schema.LSTMOptionsT(TANH, kernelType=schema.LSTMKernelType.BASIC)


@case()
def basic_lstm(g):
    operands = [g.input(floats(2, 3)), g.state([2, 4]), floats(16, 7), floats(16), g.state([2, 4])]
    g.op("LSTM", operands, [g.tensor(None) for _ in range(4)], _BASIC)


@case(1)
def basic_integer_lstm(g):
    unit, cell = (1 / 128, 128), (2**-11, 0)
    operands = [
        g.input(integers(np.uint8, 2, 3), unit),
        g.state([2, 4], np.uint8, unit),
        g.constant(integers(np.uint8, 16, 7), (1 / 32, 120)),
        g.constant(np.int32(floats(16) * 4096), (1 / 4096, 0)),
        g.input(integers(np.int16, 2, 4) // 8, cell),
    ]
    kinds = [(np.uint8, unit), (np.int16, cell), (np.uint8, unit), (np.int16, (2**-12, 0))]
    g.op("LSTM", operands, [g.tensor(None, *kind) for kind in kinds], _BASIC)


@case(2, plain=(False, False), projected=(False, True), normalized=(True, True))
def integer_lstm(g, normalizes, projects):
    """Its scales are too narrow for its values, so that every saturation shows."""
    x, output, weight, norm = (1 / 64, 3), (1 / 200, -20), (1 / 100, 0), (1 / 20000, 0)
    hidden = (1 / 300, -60) if projects else output

    def four(scheme, dtype, *shape, divisor=1):
        return [g.constant(integers(dtype, *shape) // divisor, scheme) for _ in range(4)]

    bias = norm[0] / 1024 if normalizes else x[0] * weight[0]
    operands = [g.input(integers(np.int8, 2, 6, 8), x), *four(weight, np.int8, 8, 8)]
    operands += [*four(weight, np.int8, 8, 8), *four(norm, np.int16, 8)[:3]]
    operands += four((bias, 0), np.int32, 8, divisor=round(2**31 * bias))
    operands += [g.constant(integers(np.int8, 8, 8), weight) if projects else None, None]
    operands += [g.state([2, 8], np.int8, output), g.state([2, 8], np.int16, (2**-15, 0))]
    operands += four(norm, np.int16, 8) if normalizes else [None] * 4
    inner = [g.tensor([0], np.int16, (2**-14, 0)) for _ in range(4)]
    inner.append(g.tensor([0], np.int8, hidden))
    options = schema.UnidirectionalSequenceLSTMOptionsT(TANH, 10.0, 0.5)
    y = g.tensor(None, np.int8, output)
    g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [y], options, intermediates=inner)


@case(2e-2)
def early_hybrid_weights(g):
    weights = g.constant(integers(np.int8, 4, 16).view(np.uint8), (0.01, 0))
    [rows] = g.op("EMBEDDING_LOOKUP", [g.input(np.int32([3, 0])), weights], [g.tensor([2, 16])])
    options = schema.FullyConnectedOptionsT()
    g.op("FULLY_CONNECTED", [rows, weights, floats(4)], [g.tensor([2, 4])], options)


@case(1)
def shuffled_weights(g):
    x = g.input(integers(np.uint8, 4, 32), (1 / 128, 128))
    weights = g.constant(integers(np.int8, 8, 32).view(np.uint8) | 1, (1 / 128, 128))
    bias = g.constant(np.int32(floats(8) * 9999), (2**-14, 0))
    outputs = [g.tensor([4, 8], np.int16, (2**-11, 0)), g.tensor([4, 32], np.uint8, (1 / 128, 128))]
    g.op("FULLY_CONNECTED", [x, weights, bias], outputs, schema.FullyConnectedOptionsT(0, 1))
    g.subgraph.outputs = outputs[:1]


@case(sum=(0,), mean=(1,), root=(2,))
def sparse_embeddings(g, combiner):
    places = np.int32([[0, 0, 0], [0, 0, 2], [0, 2, 1], [1, 1, 0], [1, 1, 1]])
    operands = map(g.input, [np.int32([1, 3, 0, 3, 2]), places, np.int32([2, 3, 4]), floats(5) + 2])
    options = schema.EmbeddingLookupSparseOptionsT(combiner)
    g.op("EMBEDDING_LOOKUP_SPARSE", [*operands, floats(4, 2, 3)], [g.tensor(None)], options)


@case(rows=(np.float32([[1, 2], [3, 4], [5, 6]]),), words=(np.array([b"a", b"bc", b"d"]),))
def sorted_table(g, values):
    operands = [g.input(np.int32([7, -20, 99, 0, -11, 3])), np.int32([-11, 0, 7]), values]
    g.op("HASHTABLE_LOOKUP", operands, [g.tensor(None, values.dtype), g.tensor(None, np.uint8)])


@case(sparse=(1, False), dense_weighted=(2, True))
def hashed_projection(g, kind, is_weighted):
    operands = [floats(3, 5), g.input(integers(np.int32, 6, 2)), *[floats(6)] * is_weighted]
    g.op("LSH_PROJECTION", operands, [g.tensor(None, np.int32)], schema.LSHProjectionOptionsT(kind))


@case(
    pairs=(b"a quick\tbrown  fox ", 2, 0, False),
    skipping=(b"one two three four five", 3, 1, True),
    too_short=(b"one two", 3, 1, True),
    leading_space=(b" one two three", 1, 0, False),
    one_spaced_word=(b" one", 1, 0, False),
)
def skip_grams(g, text, *options):
    x = g.input(np.array([text]))
    g.op("SKIP_GRAM", [x], [g.tensor(None, "S")], schema.SkipGramOptionsT(*options))


@case()
def dilate(g):
    operands = [g.input(floats(2, 3)), np.int32([3, 2]), np.float32(7)]
    g.op("DILATE", operands, [g.tensor(None)])


@case(add=(1,), multiply=(2,), maximum=(4,))
def reduce_window(g, function):
    settings = np.int64([[2, 3], [1, 2], [2, 1]])
    operands = [g.input(floats(5, 7)), np.float32(0.5), *settings]
    g.op("REDUCE_WINDOW", operands, [g.tensor(None)], schema.ReduceWindowOptionsT(function))


@case()
def stablehlo_arithmetic(g):
    x, y = g.input(floats(2, 3)), g.input(integers(np.int32, 2, 3))
    for code in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        [x] = g.op(f"STABLEHLO_{code}", [x, floats(2, 3)], [g.tensor([2, 3])])
    for code in ("SHIFT_LEFT", "AND"):
        other = np.int32([[0, 1, 5], [9, 30, 31]]) if code != "AND" else integers(np.int32, 2, 3)
        [y] = g.op(f"STABLEHLO_{code}", [y, other], [g.tensor([2, 3], np.int32)])
    g.subgraph.outputs = [x, y]


@case()
def stablehlo_pad(g):
    options = schema.StablehloPadOptionsT([1, -1], [-2, 2], [2, 1])
    g.op("STABLEHLO_PAD", [g.input(floats(3, 4)), np.float32(9)], [g.tensor([6, 8])], options)


@case()
def stablehlo_gather(g):
    indices = g.input(np.int64([[[0, 0], [1, 0], [2, 1]], [[0, 1], [-1, 1], [0, 9]]]))
    options = schema.StablehloGatherOptionsT([2, 3], [0], [1, 0], 2, [1, 2, 2])
    g.op("STABLEHLO_GATHER", [g.input(floats(3, 4, 2)), indices], [g.tensor([2, 3, 2, 2])], options)


@case(add=("STABLEHLO_ADD",), maximum=("STABLEHLO_MAXIMUM",), replace=(None,))
def stablehlo_scatter(g, combiner):
    """Some of its windows are partly outside, and one wholly."""
    indices = g.input(np.int32([[0, 2], [1, -1], [2, 3], [9, 0], [2, 0]]))
    operands = [g.input(floats(3, 4, 2)), indices, g.input(floats(5, 2, 2))]
    options = schema.StablehloScatterOptionsT(False, [1, 2], [0], [0, 1], 1, False)
    options.updateComputationSubgraphIndex = g.function(combiner)
    g.op("STABLEHLO_SCATTER", operands, [g.tensor([3, 4, 2])], options)


@case(
    pooling=("STABLEHLO_MAXIMUM", -np.inf, [1, 1]),
    dilated=("STABLEHLO_ADD", 0.5, [2, 1]),
    lowered_body=("MINIMUM", 0.5, [1, 1]),
)
def stablehlo_reduce_window(g, combiner, start, dilations):
    options = schema.StablehloReduceWindowOptionsT(
        [2, 3], [1, 2], dilations, dilations[::-1], [1, 0, 1, 2], g.function(combiner)
    )
    operands = [g.input(floats(4, 7)), np.float32(start)]
    g.op("STABLEHLO_REDUCE_WINDOW", operands, [g.tensor(None)], options)


@case(
    default=(0, 2, np.uint32), philox=(1, 3, np.uint64), threefry=(2, 2, np.int32),
    wide_threefry=(2, 2, np.int64),
)  # fmt: skip
def stablehlo_random_bits(g, algorithm, length, dtype):
    outputs = [g.tensor([length], np.uint64), g.tensor([3, 3], dtype)]
    options = schema.StablehloRngBitGeneratorOptionsT(algorithm)
    g.op("STABLEHLO_RNG_BIT_GENERATOR", [g.input(integers(np.uint64, length))], outputs, options)


@case(first=(0,), second=(1,), outside=(-4,))
def stablehlo_case(g, index):
    operands = [g.input(np.array(index, np.int32)), g.input(floats(3)), g.input(floats(3))]
    codes = ("STABLEHLO_ADD", "MAXIMUM", "STABLEHLO_MULTIPLY")
    options = schema.StablehloCaseOptionsT([g.function(code, shape=[3]) for code in codes])
    g.op("STABLEHLO_CASE", operands, [g.tensor([3])], options)


@case()
def composite_between_layers(g):
    def dense(x):
        operands, options = [x, floats(32, 32), floats(32)], schema.FullyConnectedOptionsT()
        return g.op("FULLY_CONNECTED", operands, [g.tensor([2, 32])], options)[0]

    x = dense(g.input(floats(2, 32)))
    body = g.function("TANH", shape=[2, 32], count=1)
    options = schema.StableHLOCompositeOptionsT("test.squash", body, [0, 0, 1, 0, 0, 36, 1], 0, 1)
    [x] = g.op("STABLEHLO_COMPOSITE", [x], [g.tensor([2, 32])], options)
    options = schema.StablehloReduceWindowOptionsT(
        [1, 2], [1, 1], [1, 1], [1, 1], [0, 0, 1, 0], g.function("STABLEHLO_MAXIMUM")
    )
    dense(*g.op("STABLEHLO_REDUCE_WINDOW", [x, np.float32(-9)], [g.tensor([2, 32])], options))


@pytest.fixture
def load(tmp_path):
    def load(data):
        (path := tmp_path / "model.tflite").write_bytes(data)
        return tflower.load(path)

    return load


def on_litert(data):
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    litert = Interpreter(model_content=data, experimental_op_resolver_type=kernels)
    return litert.get_signature_runner()


@pytest.mark.parametrize("name", CASES)
def test_matches_litert_call_after_call(load, name):
    (data, feed), tolerance = built(name), CASES[name][2]
    model, litert = load(data), on_litert(data)
    for _ in range(2):
        found, expected = model.run(feed), litert(**feed)
        if tolerance < 1:
            assert_matches(found, expected, tolerance)
        for key in expected if tolerance >= 1 else ():
            assert found[key].dtype == expected[key].dtype
            np.testing.assert_allclose(found[key].astype(int), expected[key], 0, tolerance)
    assert meaning(through_text(data)) == meaning(data)


PROGRAMS = ["arithmetic", "layers", "layout", "ordering", "control"]


def recorded(models, name):
    """A file that TensorFlow made of a JAX program, its inputs, and JAX's results."""
    arrays = np.load(models / f"stablehlo_{name}.npz")
    feed, expected = ({k: arrays[k] for k in arrays if k[0] == side} for side in "xy")
    return (models / f"stablehlo_{name}.tflite").read_bytes(), feed, expected


@pytest.mark.parametrize("name", PROGRAMS)
def test_tensorflows_stablehlo_files_match_jax(models, load, name):
    data, feed, expected = recorded(models, name)
    assert_matches(load(data).run(feed), expected)
    assert meaning(through_text(data)) == meaning(data)


def test_a_loop_that_its_exporter_damaged_is_refused(models, load):
    data, feed, _ = recorded(models, "lost_constants")
    with pytest.raises(tflower.Error, match="lost the constants"):
        load(data).run(feed)
    with pytest.raises(tflower.Error, match="lost the constants"):
        tflower.convert(load(data))
    assert load(data).inspect()["file"]["ops_without_meaning"] == ["tfl.stablehlo_while"]


def test_the_integer_lstm_with_twelve_intermediates_is_refused(load):
    CASES["integer_lstm plain"][0](g := Graph(), False, False)
    lstm = g.subgraph.operators[-1]
    lstm.intermediates = [*lstm.intermediates, *[lstm.intermediates[0]] * 7]
    with pytest.raises(tflower.Error, match="has 12 intermediate tensors, and not 5"):
        load(g.file()).run(g.feed)


def test_every_builtin_has_a_meaning_or_a_documented_reason():
    of_the_driver = """assign_variable call call_once custom hashtable if read_variable var_handle
        stablehlo_case stablehlo_composite stablehlo_while while"""
    known = {*RAISINGS, *(f"tfl.{name}" for name in of_the_driver.split())}
    every = {f"tfl.{code.lower()}" for code in enum_names("BuiltinOperator").values()}
    assert every - known == WITHOUT_MEANING.keys()
    page = (ROOT / "docs/tflite-files.md").read_text()
    assert all(f"`{name.removeprefix('tfl.').upper()}`" in page for name in WITHOUT_MEANING)


def test_call_runs_its_subgraph(load):
    g = Graph()
    options = schema.CallOptionsT(g.function("MAXIMUM", shape=[2]))
    g.op("CALL", [g.input(np.float32([1, 5])), np.float32([3, 3])], [g.tensor([2])], options)
    assert [y.tolist() for y in load(g.file()).run(g.feed).values()] == [[3, 5]]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_file_that_litert_has_no_kernels_for_becomes_one_that_it_runs(models, load, name):
    data, feed, expected = recorded(models, name)
    converted = bytes(tflower.convert(load(data), verify=False))
    assert_matches(on_litert(converted)(**feed), expected)


@pytest.mark.parametrize("mode", ["float16", "dynamic", "int8"])
@pytest.mark.parametrize(
    "name", ["composite_between_layers", "stablehlo_case first", "bidirectional_lstm plain"]
)
def test_quantizing_keeps_them_whole(load, name, mode):
    data, feed = built(name)
    settings = {"calibration": [feed]} if mode == "int8" else {}
    converted = bytes(tflower.convert(load(data), quantize=mode, verify=False, **settings))
    assert set(op_codes(converted)) >= set(op_codes(data))
    assert_matches(on_litert(converted)(**feed), on_litert(data)(**feed), 0.05)


def test_a_layer_with_shuffled_weights_is_not_quantized_again(load):
    data, feed = built("shuffled_weights")
    converted = tflower.convert(load(data), quantize="int8", calibration=[feed], verify=False)
    assert_matches(on_litert(bytes(converted))(**feed), on_litert(data)(**feed))


@pytest.mark.parametrize("name", ["stablehlo_scatter add", "composite_between_layers"])
def test_partitioned_files_run_on_litert(load, name):
    """Its scatter fails unless the combiner stays a StableHLO op."""
    data, feed = built(name)
    parted = bytes(tflower.partition(load(data), devices=["GPU", "CPU"], verify=False))
    assert_matches(on_litert(parted)(**feed), on_litert(data)(**feed))


@pytest.mark.parametrize("profile", ["micro", "gpu"])
def test_a_profile_replaces_them_and_drops_their_subgraphs(load, profile):
    data, feed = built("composite_between_layers")
    fitted = bytes(tflower.convert(load(data), profile=profile, verify=False))
    assert not any(code.startswith("STABLEHLO") for code in op_codes(fitted))
    assert len(unpack(fitted).subgraphs) == 1
    assert_matches(on_litert(fitted)(**feed), on_litert(data)(**feed))


def test_partitioning_counts_a_composite_once(load):
    g = Graph()
    options = schema.StableHLOCompositeOptionsT(
        "test.squash", g.function("TANH", shape=[8], count=1)
    )
    g.op("STABLEHLO_COMPOSITE", [g.input(floats(8))], [g.tensor([8])], options)
    parted = tflower.partition(load(g.file()), devices=["GPU", "CPU"], verify=False)
    assert [part["ops"] for part in parted.report["parts"]] == [{"TANH": 1}]
    assert op_codes(bytes(parted)) == ["TANH"]
