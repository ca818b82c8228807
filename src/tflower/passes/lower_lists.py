"""Stores each tensor list as one tensor, with the elements along its first axis.

A list that has been lowered is `TensorListFromTensor(tensor)`, and each rule moves that op past
one use until none is left. Where the elements' sizes cannot be known in advance, the tensor starts
with size 0 on those axes and is padded as elements arrive.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tflower.analysis.list_flow import WRITERS, users
from tflower.dialects.op_defs import attribute
from tflower.dialects.tf import IF, WHILE
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value, captured_values
from tflower.ir.dims import ANY, Dim, Shape, better_known
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet, Skip
from tflower.ir.types import TensorType
from tflower.ops.control.control_flow import all_inputs, as_boolean, yielded
from tflower.ops.control.loops import blocks
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.core.shapes import counts_up, sizes_in

LIST_RULES: RuleSet[TfBuilder] = RuleSet()

_LOWERED = "tf.TensorListFromTensor"
_BLANK = ("tf.TensorListReserve", "tf.EmptyTensorList")
_ELEMENT_READERS = ("tf.TensorListGetItem", "tf.TensorListPopBack")
_READ_BY_ELEMENT = "tflower.read_by_element"
_UNKNOWN_SHAPE = -1
_MOST_FOLDED_STEPS = 8


def as_list(tf: TfBuilder, tensor: Value, *earlier: Value) -> Value:
    """`earlier` are states of the same list, whose later readers this one may no longer reach."""
    return _marked(tf, tensor, any(map(_is_read_by_element, earlier)))


def _marked(tf: TfBuilder, tensor: Value, is_read_by_element: bool) -> Value:
    return tf.TensorListFromTensor(tensor, _UNKNOWN_SHAPE, **{_READ_BY_ELEMENT: is_read_by_element})


def _element_shape(listed: Value, start: Value) -> Shape:
    """From what the list states, and from what is written to it from the state `start` on."""
    assert listed.op is not None
    stated = listed.op.operands[0]
    shapes = (
        [tuple(ANY if size == -1 else size for size in sizes_in(stated))] if stated.rank else []
    )
    for user in users(start):
        position, is_many = WRITERS.get(user.name, (0, False))
        if position and user.operands[position].has_rank:
            shapes.insert(0, user.operands[position].shape[is_many:])
    if not shapes or len(set(map(len, shapes))) > 1:
        raise Unknown("the rank of a list's elements is unknown")
    found = shapes[0]
    for shape in shapes[1:]:
        found = tuple(map(better_known, found, shape))
    return found


def _likely_sizes(
    tf: TfBuilder, listed: Value, start: Value, donors: Sequence[Value]
) -> list[Size]:
    """An unknown size is read from one of `donors` that has it, or else starts at 0."""

    def size(dim: Dim) -> Size:
        matches = (tf.size(x, x.shape.index(dim)) for x in donors if x.has_rank and dim in x.shape)
        return dim if isinstance(dim, int) else next(matches, 0)

    return list(map(size, _element_shape(listed, start)))


def _as_tensor(
    tf: TfBuilder, listed: Value, element_sizes: Callable[[], Sequence[Size]] | None = None
) -> Value:
    """`element_sizes` is asked only for a list that is still blank."""
    if op := listed.producer(_LOWERED):
        return op.operands[0]
    if (op := listed.producer(*_BLANK)) is None:
        raise Unknown("the list is made in a way that no one tensor can stand for")
    dtype = attribute(op, "element_dtype")
    if dtype is types.variant:
        raise Unknown("it is a list of lists")
    sizes = element_sizes() if element_sizes else _likely_sizes(tf, listed, listed, ())
    length = op.operands[1] if op.name == "tf.TensorListReserve" else 0
    return tf.Fill([length, *sizes], tf.const(b"" if dtype is types.string else 0, dtype))


def _grown(tf: TfBuilder, x: Value, like: Value, length: Size | None = None) -> Value:
    """Padded until its elements are as large as those of `like`, and it has `length` of them."""

    def lack(axis: int, wanted: Size) -> Size:
        return tf.Maximum(tf.Sub(wanted, tf.size(x, axis)), 0)

    amounts = [0 if length is None else lack(0, length)]
    amounts += [
        0 if x.shape[axis] == like.shape[axis] else lack(axis, tf.size(like, axis))
        for axis in range(1, x.rank)
    ]
    return x if all(n == 0 for n in amounts) else tf.Pad(x, [[0, n] for n in amounts])


def _is_read_by_element(listed: Value) -> bool:
    """Then no element may be padded, or it would be read back too large."""
    return _is_marked(listed) or any(user.name in _ELEMENT_READERS for user in users(listed))


def _is_marked(listed: Value) -> bool:
    return listed.op is not None and bool(listed.op.attrs.get(_READ_BY_ELEMENT))


def _require_fit(listed: Value, tensor: Value, rows: Value) -> None:
    if tensor.shape[1:] != rows.shape[1:] and _is_read_by_element(listed):
        raise Unknown("the list's elements may differ in shape")


@LIST_RULES.on("tf.TensorListSetItem", "tf.TensorListPushBack")
def write_item(tf: TfBuilder, op: Op) -> Outcome:
    listed, *index, item = op.operands
    row = tf.ExpandDims(item, 0)
    tensor = _as_tensor(tf, listed, lambda: tf.sizes(item))
    _require_fit(listed, tensor, row)
    grows = index and attribute(op, "resize_if_index_out_of_bounds")
    tensor = _grown(tf, tensor, row, tf.AddV2(index[0], 1) if grows else None)
    if not index:
        return as_list(tf, tf.ConcatV2([tensor, _grown(tf, row, tensor)], 0), listed)
    if tensor.shape == row.shape:
        return as_list(tf, row, listed)
    return as_list(tf, tf.XlaDynamicUpdateSlice(tensor, row, [*index, *[0] * item.rank]), listed)


@LIST_RULES.on("tf.TensorListScatterIntoExistingList")
def write_items(tf: TfBuilder, op: Op) -> Outcome:
    listed, rows, indices = op.operands
    tensor = _as_tensor(tf, listed, lambda: tf.sizes(rows)[1:])
    if counts_up(indices) and tensor.shape[0] == rows.shape[0]:
        return as_list(tf, rows, listed)
    _require_fit(listed, tensor, rows)
    # The greatest of no indices is the least integer, which would overflow.
    tensor = _grown(tf, tensor, rows, tf.AddV2(tf.Maximum(tf.Max(indices, 0), -1), 1))
    return as_list(tf, tf.TensorScatterUpdate(tensor, tf.ExpandDims(indices, 1), rows), listed)


@LIST_RULES.on("tf.TensorListScatter", "tf.TensorListScatterV2")
def scatter_into_new_list(tf: TfBuilder, op: Op) -> Outcome:
    rows, indices, sizes, *length = op.operands
    is_whole = counts_up(indices) and (not length or length[0].filled_with() == -1)
    count = tf.size(rows, 0) if is_whole else tf.Maximum(length[0], 0) if length else 0
    blank = tf.TensorListReserve(sizes, count, element_dtype=rows.dtype)
    return tf.TensorListScatterIntoExistingList(blank, rows, indices)


@LIST_RULES.on("tf.TensorListResize")
def resize(tf: TfBuilder, op: Op) -> Outcome:
    tensor, length = _as_tensor(tf, op.operands[0]), op.operands[1]
    grown, sizes = _grown(tf, tensor, tensor, length), [length, *[-1] * (tensor.rank - 1)]
    return as_list(tf, tf.Slice(grown, [0] * tensor.rank, sizes), op.operands[0])


@LIST_RULES.on("tf.ZerosLike")
def zeros_like(tf: TfBuilder, op: Op) -> Outcome:
    [listed] = op.operands
    if listed.dtype is not types.variant:
        return NO_MATCH
    if listed.producer(*_BLANK):
        return listed
    return as_list(tf, tf.ZerosLike(_as_tensor(tf, listed)), listed)


@LIST_RULES.on("tf.AddN", "tf.AddV2")
def add(tf: TfBuilder, op: Op) -> Outcome:
    """A loop's gradient sums lists. AddN may have been decomposed before they are lowered."""
    if op.result.dtype is not types.variant:
        return NO_MATCH
    total, *others = (_as_tensor(tf, listed) for listed in op.operands)
    for tensor in others:
        _require_fit(op.result, total, tensor)
        total = tf.AddV2(_grown(tf, total, tensor), _grown(tf, tensor, total))
    return as_list(tf, total, *op.operands)


@LIST_RULES.on("tf.TensorListStack")
def read_all(tf: TfBuilder, op: Op) -> Outcome:
    return _as_tensor(tf, op.operands[0])


@LIST_RULES.on("tf.TensorListGetItem", "tf.TensorListGather")
def read_items(tf: TfBuilder, op: Op) -> Outcome:
    tensor, indices = _as_tensor(tf, op.operands[0]), op.operands[1]
    is_whole = (
        op.name == "tf.TensorListGather"
        and counts_up(indices)
        and indices.shape == tensor.shape[:1]
    )
    return tensor if is_whole else tf.GatherV2(tensor, indices, 0)


@LIST_RULES.on("tf.TensorListPopBack")
def pop_back(tf: TfBuilder, op: Op) -> Outcome:
    tensor = _as_tensor(tf, op.operands[0])
    last = tf.Sub(tf.size(tensor, 0), 1)
    rest = tf.Slice(tensor, [0] * tensor.rank, [last, *[-1] * (tensor.rank - 1)])
    return [as_list(tf, rest, op.operands[0]), tf.GatherV2(tensor, last, 0)]


@LIST_RULES.on("tf.TensorListLength")
def length(tf: TfBuilder, op: Op) -> Outcome:
    if blank := op.operands[0].producer("tf.TensorListReserve"):
        return blank.operands[1]
    return tf.GatherV2(tf.Shape(_as_tensor(tf, op.operands[0])), 0, 0)


@LIST_RULES.on("tf.TensorListElementShape")
def element_shape(tf: TfBuilder, op: Op) -> Outcome:
    shape = tf.Shape(_as_tensor(tf, op.operands[0]), out_type=op.result.dtype)
    return tf.Slice(shape, [1], [-1])


def _stack_before(tf: TfBuilder, end: Op, index: int, dtype: types.ScalarType) -> None:
    assert end.block is not None
    inner = type(tf)(end.block, end, tf.location)
    end.set_operand(
        index, inner.TensorListStack(end.operands[index], _UNKNOWN_SHAPE, element_dtype=dtype)
    )


def _with_tensor_result(
    tf: TfBuilder, op: Op, operands: Sequence[Value], index: int, type: TensorType, is_exact: bool
) -> list[Value]:
    result_types = [type if result.index == index else result.type for result in op.results]
    results = list(tf.create(op.name, operands, result_types, op.attrs, op.take_regions()).results)
    results[index] = _marked(tf, results[index], is_exact)
    return results


def _is_known(x: Value) -> bool:
    maker = x.producer(_LOWERED, *_BLANK)
    return all(y.constant is not None for y in (maker.operands if maker else [x]))


@LIST_RULES.on(WHILE)
def unroll_map_of_constants(tf: TfBuilder, loop: Op) -> Outcome:
    """It then folds. `tf.norm` finds the order of its axes by such a loop."""
    (condition, body), state = blocks(loop), list(loop.operands)
    if not (any(x.dtype is types.variant for x in state) and all(map(_is_known, all_inputs(loop)))):
        return NO_MATCH
    for _ in range(_MOST_FOLDED_STEPS + 1):
        if (goes_on := as_boolean(tf, tf.inline(condition, state)[0])).constant is None:
            break
        if not goes_on.item():
            return state
        state = tf.inline(body, state)
    return NO_MATCH


@LIST_RULES.on(WHILE)
def carry_tensor(tf: TfBuilder, loop: Op) -> Outcome:
    reason = ""
    for index, listed in enumerate(loop.operands):
        if listed.dtype is not types.variant:
            continue
        # One blank list may start several that differ, so look only at what follows this one.
        start, donors = blocks(loop)[1].arguments[index], [*loop.operands, *captured_values(loop)]
        try:
            tensor = _as_tensor(tf, listed, partial(_likely_sizes, tf, listed, start, donors))
        except Unknown as unknown:
            reason = str(unknown)
            continue
        unranked = TensorType(None, tensor.dtype)
        is_exact = _is_marked(listed) or _is_read_by_element(start)
        for block in blocks(loop):
            argument = block.arguments[index]
            argument.type, uses = unranked, list(argument.uses)
            inside = _marked(type(tf)(block, block.first, tf.location), argument, is_exact)
            for user, position in uses:
                user.set_operand(position, inside)
        _stack_before(tf, blocks(loop)[1].terminator, index, tensor.dtype)
        operands = [*loop.operands[:index], tensor, *loop.operands[index + 1 :]]
        return _with_tensor_result(tf, loop, operands, index, unranked, is_exact)
    return Skip(reason)


@LIST_RULES.on(IF)
def yield_tensor(tf: TfBuilder, op: Op) -> Outcome:
    for index, values in enumerate(zip(*yielded(op), strict=True)):
        sources = [value.producer(_LOWERED, *_BLANK) for value in values]
        if sources[0] and sources[1]:
            dtype = attribute(sources[0], "element_dtype")
            is_exact = any(map(_is_read_by_element, values))
            for block in op.blocks:
                _stack_before(tf, block.terminator, index, dtype)
            return _with_tensor_result(
                tf, op, op.operands, index, TensorType(None, dtype), is_exact
            )
    return NO_MATCH
