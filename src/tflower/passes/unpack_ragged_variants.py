"""Removes the variants in which `tf.map_fn` takes the rows of a ragged tensor through a loop.

A row that is read is gathered from the tensor that was packed. The rows that are written go to
ordinary lists, one for the values and one for the row lengths of each ragged axis, which are then
concatenated.
"""

from __future__ import annotations

from functools import partial

from tflower.analysis.list_flow import users
from tflower.analysis.nesting import ops_named
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ir.types import ScalarType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import DECOMPOSITIONS, SIMPLIFICATIONS
from tflower.ops.sparse.grouping import row_lengths, row_splits
from tflower.ops.sparse.ragged_variants import PACK, UNPACK
from tflower.passes.prune import remove_dead_ops
from tflower.passes.simplify import simplify_with
from tflower.passes.track_list_lengths import (
    BLANKS,
    CARRIERS,
    ITEM_WRITERS,
    add_list_beside,
    has_one_source,
    one_for_each_use,
)

_STACK = "tf.TensorListStack"


def unpack_ragged_variants(module: Op) -> None:
    unpack_with(module, SIMPLIFICATIONS)


def unpack_with(module: Op, simplifications: RuleSet[TfBuilder]) -> None:
    if not ops_named(module, UNPACK):
        return
    for function in entry_functions(module):
        for shared in ops_named(function, *BLANKS):
            if attribute(shared, "element_dtype") is types.variant:
                for maker in one_for_each_use(shared):
                    _write_parts(function, maker)
    remove_dead_ops(module)
    gathering = DECOMPOSITIONS.without(DECOMPOSITIONS.roots - {UNPACK})
    simplify_with(module, RuleSet(simplifications, gathering), TfBuilder)


def _write_parts(function: Op, maker: Op) -> None:
    ops = users(maker.result)
    packers = [op.operands[-1].producer(PACK) for op in ops if op.name in ITEM_WRITERS]
    kinds = {tuple(x.dtype for x in op.operands) if op else () for op in packers}
    readers = [user for op in ops if op.name == _STACK for user in op.result.users]
    if not (
        {op.name for op in ops} <= {_STACK, *ITEM_WRITERS, *CARRIERS}
        and len(kinds) == 1
        and all(packers)
        and has_one_source(maker.result)
    ):
        return
    [dtypes] = kinds
    parts = [
        add_list_beside(function, maker, _blank(maker, dtype), partial(_part, index), dtype)
        for index, dtype in enumerate(dtypes)
    ]
    for reader in (op for op in readers if op.name == UNPACK):
        stack = reader.operands[0].op
        assert stack is not None
        _join(reader, [states[stack.operands[0]] for states in parts])


def _blank(maker: Op, dtype: ScalarType) -> Value:
    tf = TfBuilder.following(maker)
    return tf.call(maker.name[3:], -1, maker.operands[1], element_dtype=dtype)[0]


def _part(index: int, tf: TfBuilder, packed: Value) -> Value:
    assert packed.op is not None
    *nested_splits, values = packed.op.operands
    if index == len(nested_splits):
        return values
    return row_lengths(tf, tf.Reshape(nested_splits[index], [-1]))


def _join(reader: Op, lists: list[Value]) -> None:
    tf, (*nested_splits, values) = TfBuilder.following(reader), reader.results
    if not nested_splits:
        reader.replace_with([tf.TensorListStack(lists[0], -1, element_dtype=values.dtype)])
        return
    dtypes = [x.dtype for x in reader.results[1:]]
    joined = [
        tf.call("TensorListConcatV2", listed, -1, [], element_dtype=dtype)
        for listed, dtype in zip(lists, dtypes, strict=True)
    ]
    lengths = [tf.cast(joined[0][1], nested_splits[0].dtype), *(x for x, _ in joined[:-1])]
    reader.replace_with([*(row_splits(tf, x) for x in lengths), joined[-1][0]])
