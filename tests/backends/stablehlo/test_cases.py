"""The recorded cases, through StableHLO on XLA.

XLA compiles slowly, so by default a sample runs: a case for each op that has a rule of the back
end's own, and those named in EDGES. `make test-all` runs every case.
"""

import re

import pytest

import tflower
from tests.support.case import FAMILIES, cases_of
from tests.support.coverage import ops_in
from tests.support.running import assert_matches
from tests.support.sampling import sample
from tests.support.xla import run_xla
from tflower.backends.stablehlo.builder import LOWERINGS, PREPARATIONS
from tflower.backends.stablehlo.xla import XlaError
from tflower.formats import protos

EDGES = re.compile(
    "detection-CropAndResize-edges|audio-AudioSpectrogram-overlapping|linalg-MatrixInverse-large"
    "|tables-int_to_int|convolution-Conv2D(BackpropInput|-grouped)|slicing-|bitwise-Bitcast"
    "|datasets-ranges"
)
# The only reasons for which a case that converts to TFLite may be refused.
BEYOND_XLA = re.compile(
    "depends on the data|a size is computed from the data|may change shape|computed in floats"
    "|must be constant is computed at run time|no strings|a string tensor|a table"
)


def is_numeric(case):
    return all(x.dtype.kind not in "OSU" for x in (*case.feeds.values(), *case.expected.values()))


def features(case):
    ops = ops_in(protos.new("GraphDef").FromString(case.graph))
    return (ops & WITH_RULES) | ({str(case)} if EDGES.match(str(case)) else set())


WITH_RULES = {name[3:] for name in LOWERINGS.roots | PREPARATIONS.roots}
# The exception in docs/stablehlo.md: XLA refuses to take a row from an empty axis.
ROW_OF_NOTHING = {"linalg-MatrixInverse-empty", "ragged-RaggedTensorToSparse-empty"}
CASES = sample([x for family in FAMILIES for x in cases_of(family) if is_numeric(x)], features)


def unknown(shape):
    """All but the channels of images, which a convolution needs."""
    return [size if axis == len(shape) - 1 >= 3 else None for axis, size in enumerate(shape)]


@pytest.fixture
def load(tmp_path):
    def load(case, is_dynamic=False):
        (tmp_path / "graph.pb").write_bytes(case.graph)
        shapes = {
            name: unknown(x.shape) if is_dynamic else x.shape for name, x in case.feeds.items()
        }
        return tflower.load(tmp_path / "graph.pb", inputs=shapes, outputs=list(case.expected))

    return load


@pytest.mark.parametrize("case", CASES, ids=str)
def test_xla_matches_tensorflow(load, case):
    """What cannot be converted whole must still run, in clusters."""
    try:
        found = run_xla(tflower.convert(load(case), "stablehlo", verify=False), case.feeds)
    except tflower.Error as refusal:
        assert "internal-error" not in str(refusal)
        assert BEYOND_XLA.search(str(refusal)) or not case.converts, str(refusal)
        found = load(case).run(case.feeds, backend="xla")
    assert_matches(found, case.expected, case.tolerance)


@pytest.mark.parametrize("case", [case for case in CASES if case.inputs], ids=str)
def test_unknown_sizes_are_right_or_refused(load, case):
    try:
        converted = tflower.convert(load(case, is_dynamic=True), "stablehlo", verify=False)
    except tflower.Error as refusal:
        assert all(item.code.startswith("unsupported-") for item in refusal.diagnostics), refusal
        assert all(item.hint for item in refusal.diagnostics)
        return
    if str(case) in ROW_OF_NOTHING:
        with pytest.raises(XlaError, match="slice size"):
            run_xla(converted, case.feeds)
    else:
        assert_matches(run_xla(converted, case.feeds), case.expected, case.tolerance)


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_what_is_written_can_be_imported(load, tmp_path, case, is_dynamic):
    """The two tests above judge the refusals."""
    try:
        converted = tflower.convert(load(case, is_dynamic), "stablehlo", verify=False)
    except tflower.Error:
        return
    converted.save(path := tmp_path / "written.mlir")
    assert_matches(tflower.load(path).run(case.feeds), case.expected, case.tolerance)


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_sharded_embedding_converts_whole(load, is_dynamic):
    [case] = (case for case in cases_of("rearranging") if case.name == "sharded_lookup")
    converted = tflower.convert(load(case, is_dynamic), "stablehlo", verify=False)
    assert_matches(run_xla(converted, case.feeds), case.expected)
