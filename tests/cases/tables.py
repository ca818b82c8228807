"""Lookup tables that a frozen graph fills itself, and dropout that keeps everything."""

import numpy as np

from tests.support.case import Case, floats, ints, strings

WORDS, NUMBERS = strings([["b", "zz"], ["a", "c"]]), ints(2, 3, low=0, high=6, dtype=np.int64)


def lookup(keys, values, default, use=lambda table, x: table.lookup(x)):
    def build(tf, x):
        table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, values), default
        )
        with tf.control_dependencies(tf.compat.v1.get_collection("table_initializer")):
            ready = tf.identity(x)
        with tf.control_dependencies([ready]):
            return use(table, ready)

    return build


def legacy_table(tf, x):
    """The first version of each op, whose handle is a reference."""
    table = tf.raw_ops.HashTable(key_dtype=tf.string, value_dtype=tf.int64)
    with tf.control_dependencies(
        [tf.raw_ops.InitializeTable(table_handle=table, keys=["c"], values=int64(4))]
    ):
        return tf.raw_ops.LookupTableFind(table_handle=table, keys=x, default_value=np.int64(-1))


def initialized_table(tf, x):
    table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
    with tf.control_dependencies(
        [tf.raw_ops.InitializeTableV2(table_handle=table, keys=["a"], values=int64(4))]
    ):
        return tf.raw_ops.LookupTableFindV2(table_handle=table, keys=x, default_value=np.int64(-1))


def int64(*items):
    return np.array(items, np.int64)


def old_dropout(tf, x):
    keep = tf.compat.v1.placeholder_with_default(1.0, [])
    return tf.tanh(x) / keep * tf.floor(keep + tf.random.uniform(tf.shape(x)))


def new_dropout(tf, x):
    return tf.nn.dropout(tf.tanh(x), tf.compat.v1.placeholder_with_default(0.0, []))


CASES = [
    Case("string_to_int", lookup(["a", "b", "c"], int64(5, 6, 7), -1), [WORDS], dynamic=True),
    Case("string_to_float", lookup(["a", "b", "c"], [0.5, 1.5, 2.5], -1.0), [WORDS], dynamic=True),
    Case("int_to_string", lookup(int64(4, 1), ["four", "one"], "?"), [NUMBERS], dynamic=True),
    Case("int_to_int", lookup(int64(4, 1, 3), int64(7, 8, 9), -1), [NUMBERS], dynamic=True),
    Case(
        "size", lookup(int64(4, 1), int64(7, 8), -1, lambda table, x: x + table.size()), [NUMBERS]
    ),
    Case("legacy", legacy_table, [WORDS]),
    Case("initialized", initialized_table, [WORDS]),
    Case("old_dropout", old_dropout, [floats(2, 3)], builtins="TANH", shapes=[[None, 3]]),
    Case("new_dropout", new_dropout, [floats(2, 3)], builtins="TANH", shapes=[[None, 3]]),
]
