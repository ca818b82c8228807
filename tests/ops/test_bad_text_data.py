"""Data that TensorFlow refuses must fail with the node and the reason, never give a result."""

import numpy as np
import pytest

import tflower
from tests.support.case import cases_of
from tests.support.text import example, float32, int32, int64, sequence_example, text, wav

SILENCE = np.zeros((4, 1), np.int16)
AGE = {"age": int64([1])}

# A recorded case, the number of the input to replace, the bad data, and part of the message.
FAULTS = [
    ("strings-Substr-plain", 0, text(["a", "abc"]), "position 2 is outside 'a'"),
    ("strings-RegexReplace-fed", 1, text(r"(a)\1"), "not a pattern that RE2 accepts"),
    ("strings-StringNGrams-padded", 1, int64([0, 5, 4, 7]), "the row splits decrease"),
    ("strings-UnsortedSegmentJoin-rows", 1, int32([0, -1, 0]), "a segment id is -1"),
    ("formatting-StringToNumber-reals", 0, text(["1_0"]), "'1_0' is not a number"),
    ("formatting-StringToNumber-int32", 0, text(["2147483648"]), "not a number of type int32"),
    ("formatting-StringToNumber-int32", 0, text(["1.0"]), "not a number of type int32"),
    ("formatting-DecodeBase64-either", 0, text(["a+/b"]), "web-safe"),
    ("formatting-DecodeBase64-either", 0, text(["YQ="]), "not Base64"),
    ("formatting-DecodeRaw-bytes", 0, text(["a", "ab"]), "differ in length"),
    ("formatting-DecodeRaw-floats", 0, text("abcde"), "not a whole number of float32"),
    ("formatting-DecodeCSV-defaults", 0, text(["1,2"]), "has 2 fields, not 3"),
    ("formatting-DecodeCSV-defaults", 0, text(['1,2,a"b']), "stray quote"),
    ("formatting-DecodeCSV-selected", 0, text([["a||b|c"]]), "has no default"),
    ("examples-batch", 0, text([example(**AGE)[:-1]]), "record 0 is not a whole serialized"),
    ("examples-batch", 0, text([example(**AGE), b""]), "record 1 lacks the feature 'age'"),
    ("examples-batch", 0, text([example(age=float32([1]))]), "'age' holds a float_list"),
    ("examples-batch", 0, text([example(age=int64([1, 2]))]), "'age' has 2 values"),
    ("examples-batch", 0, text([example(**AGE, ids=int64([1]))]), "not a multiple of 2"),
    ("examples-sequences", 0, text([sequence_example(AGE)]), "lacks the feature list 'xy'"),
    ("examples-sequences", 0, text([sequence_example(AGE, xy=[float32([1])])]), "needs 2 values"),
    ("audio-DecodeWav-whole", 0, text("not a sound at all"), "not a WAV file"),
    ("audio-DecodeWav-whole", 0, text(""), "it ends early"),
    ("audio-DecodeWav-whole", 0, text(wav(SILENCE)[:-1]), "shorter than its header says"),
    ("audio-DecodeWav-whole", 0, text(wav(SILENCE.astype(np.uint8))), "8-bit samples"),
    ("audio-Mfcc-fed_rate", 1, int32(0), "the sample rate must be positive"),
    ("sparse-SparseSegmentSum-with_gap", 1, int32([0, 0, 0, 0, -1]), "an index is -1"),
    ("sparse-SparseSegmentSum-with_gap", 2, int32([1, 0, 0, 0, 0]), "must not decrease"),
    ("sparse-SparseReshape-inferred", 2, int64([3, -1, 1]), "cannot become"),
    ("sparse-SparseFillEmptyRows-ordered", 2, int64([3, 4]), "a row is 3"),
    ("sparse-SparseTensorDenseMatMul-plain", 2, int64([5, 5]), "inner sizes 5 and 4 differ"),
    ("ragged-RaggedGather-vector", 2, int32([-1]), "an index is -1"),
    ("ragged-RaggedTensorToSparse-plain", 0, int64([0, 2]), "from 0 to 6"),
]


@pytest.mark.parametrize(("name", "index", "data", "message"), FAULTS, ids=[x[0] for x in FAULTS])
def test_bad_data_is_refused(tmp_path, name, index, data, message):
    [case] = [case for case in cases_of(name.partition("-")[0]) if str(case) == name]
    feeds = case.feeds | {f"in{index}": data}
    (path := tmp_path / "graph.pb").write_bytes(case.graph)
    shapes = {key: [None] * value.ndim for key, value in feeds.items()}
    model = tflower.load(path, inputs=shapes, outputs=list(case.expected))
    with pytest.raises(tflower.Error) as refusal:
        model.run(feeds)
    [diagnostic] = refusal.value.diagnostics
    assert diagnostic.code == "run-failed"
    assert diagnostic.node
    assert message in diagnostic.message
