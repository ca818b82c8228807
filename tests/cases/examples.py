import numpy as np

from tests.support.case import const
from tests.support.text import RunOnly, example, float32, int64, run_only, sequence_example, text

RECORDS = text(
    [
        example(age=int64([30]), tags=["a", "é"], point=float32([1, 2]), ids=int64([1, -2, 3, 0])),
        example(age=int64([-1]), tags=[], point=None, other=["x", "y"], unread=["z"]),
        example(age=int64([0]), tags=["b"], ids=int64([2**40, 5]), point=float32([3, 0])),
    ]
)
SEQUENCES = text(
    [
        sequence_example(
            {"age": int64([3]), "tags": ["x"], "ids": int64([7, 8])},
            xy=[float32([1, 2]), float32([3, 4])],
            words=[["a", "b"], [], ["c"]],
            names=[["n"]],
            codes=[int64([1, 2]), int64([]), int64([3])],
        ),
        sequence_example({"age": int64([4])}, xy=[float32([5, 6])]),
    ]
)


def components(tf, parsed):
    return tf.nest.flatten(parsed, expand_composites=True)


def features(tf):
    return {
        "age": tf.io.FixedLenFeature([], tf.int64),
        "point": tf.io.FixedLenFeature([2, 1], tf.float32, [[8], [9]]),
        "name": tf.io.FixedLenFeature([], tf.string, "nobody"),
        "ids": tf.io.FixedLenSequenceFeature([2], tf.int64, True, -7),
        "tags": tf.io.VarLenFeature(tf.string),
        "absent": tf.io.VarLenFeature(tf.float32),
        "rows": tf.io.RaggedFeature(tf.string, "other"),
    }


def sequence_features(tf):
    context = {
        "age": tf.io.FixedLenFeature([], tf.int64),
        "tags": tf.io.VarLenFeature(tf.string),
        "rows": tf.io.RaggedFeature(tf.int64, "ids"),
    }
    lists = {
        "xy": tf.io.FixedLenSequenceFeature([2], tf.float32),
        "names": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        "words": tf.io.VarLenFeature(tf.string),
        "nested": tf.io.RaggedFeature(tf.int64, "codes"),
    }
    return context, lists


def parse(tf, records):
    return components(tf, tf.io.parse_example(records, features(tf)))


def parse_sequences(tf, records):
    return components(tf, tf.io.parse_sequence_example(records, *sequence_features(tf)))


def parse_one_sequence(tf, record):
    return components(tf, tf.io.parse_single_sequence_example(record, *sequence_features(tf)))


NO_NAMES = const(np.array([], "S"))
DEFAULTS = [const(int64([])), const(float32([8, 9]))]
SEQUENCE_TYPES = {
    "context_sparse_types": [np.bytes_],
    "context_dense_shapes": [[]],
    "feature_list_sparse_types": [np.bytes_],
    "feature_list_dense_types": [np.float32, np.int64],
    "feature_list_dense_shapes": [[2], []],
}

CASES = [
    RunOnly("batch", parse, [RECORDS]),
    RunOnly("one", parse, [RECORDS[0, ...]]),
    RunOnly("one_with_gaps", parse, [RECORDS[1, ...]]),
    RunOnly("none", parse, [RECORDS[:0]]),
    RunOnly("concatenated", parse, [text([RECORDS[0] + RECORDS[2]])]),
    run_only(
        "ParseExample",
        "batch",
        *(RECORDS, NO_NAMES, ["tags", "ids"], ["age", "point"], DEFAULTS),
        sparse_types=[np.bytes_, np.int64],
        dense_shapes=[[1], [2]],
    ),
    run_only(
        "ParseExample",
        "only_sparse",
        *(RECORDS, NO_NAMES, ["ids"], [], []),
        sparse_types=[np.int64],
        dense_shapes=[],
    ),
    run_only(
        "ParseSingleExample",
        "one",
        *(RECORDS[2, ...], DEFAULTS),
        num_sparse=1,
        sparse_keys=["ids"],
        dense_keys=["age", "point"],
        sparse_types=[np.int64],
        dense_shapes=[[], [2]],
    ),
    RunOnly("sequences", parse_sequences, [SEQUENCES]),
    RunOnly("one_sequence", parse_one_sequence, [SEQUENCES[0, ...]]),
    RunOnly("one_sequence_with_gaps", parse_one_sequence, [SEQUENCES[1, ...]]),
    run_only(
        "ParseSequenceExample",
        "batch",
        *(SEQUENCES, NO_NAMES, DEFAULTS[:1]),
        feature_list_dense_missing_assumed_empty=["absent"],
        context_sparse_keys=["tags"],
        context_dense_keys=["age"],
        feature_list_sparse_keys=["words"],
        feature_list_dense_keys=["xy", "absent"],
        Ncontext_sparse=1,
        Ncontext_dense=1,
        Nfeature_list_sparse=1,
        Nfeature_list_dense=2,
        **SEQUENCE_TYPES,
    ),
    run_only(
        "ParseSingleSequenceExample",
        "one",
        *(SEQUENCES[0, ...], const(np.array([b"absent"])), ["tags"], ["age"], ["words"]),
        *(["xy", "absent"], DEFAULTS[:1], ""),
        **SEQUENCE_TYPES,
    ),
]
