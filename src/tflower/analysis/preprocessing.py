"""Where a signature's work on bytes and text ends, and its arithmetic begins."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from tflower.analysis.arithmetic import is_layer
from tflower.dialects.tf_executor import feeders, inputs_of
from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir import types
from tflower.ir.core import Op, Value, reachable
from tflower.ir.dims import Dim
from tflower.ops.core.identity import CHECKS
from tflower.ops.core.semantics import CHECKPOINT_OPS, HANDLES, has_effect

TABLE_READERS = ("tf.LookupTableFindV2", "tf.LookupTableSizeV2")
_SIGNAL_OPS = ("tf.AudioSpectrogram", "tf.Mfcc", "tf.FFT", "tf.RFFT")
_ON_PARTS = ("tf.Ragged", "tf.Sparse")
_LARGEST_COLOUR_MATRIX = 16
# What it costs the app to make a tensor. One that is just as it was parsed or decoded is free.
_COMPUTED, _A_SIZE, _IRREGULAR, _STRINGS, _NO_RANK, _IMPOSSIBLE = 1, 3, 10, 1_000, 10_000, 10**9
_START: Hashable = "start"
_END: Hashable = "end"


class Preprocessing(NamedTuple):
    ops: list[Op]
    results: list[Value]
    """What the other ops take from them."""


def changes_something(op: Op) -> bool:
    """More than by failing a check."""
    leaves = (x for x in op.walk() if not (x.regions or x.info.terminator))
    return any(has_effect(x) and x.name not in (*CHECKS, "tf.NoOp") for x in leaves)


def needed_by(ends: Iterable[Op]) -> set[Op]:
    return set(reachable(ends, feeders))


def has_weights(op: Op) -> bool:
    """A layer, an embedding, or a use of a variable."""
    for inner in op.walk():
        if any(x.dtype is types.resource for x in inner.operands):
            if inner.name not in TABLE_READERS:
                return True
        elif is_layer(inner) or inner.name.startswith("tf.Gather"):
            weights = (x.constant for x in inner.operands if x.constant and x.dtype.is_float)
            if any(len(x.shape) > 1 and (inner is op or _is_large(x.shape)) for x in weights):
                return True
    return False


def _is_large(shape: Iterable[int]) -> bool:
    return math.prod(shape) > _LARGEST_COLOUR_MATRIX


def handles_strings(op: Op) -> bool:
    values = (x for inner in op.walk() for x in (*inner.operands, *inner.results))
    return any(x.dtype is types.string and x.constant is None for x in values)


def preprocessing_of(function: Op, can_cut: Callable[[Value], bool]) -> Preprocessing | None:
    """All that touches strings before any weights, and as little more as gives few regular tensors.

    So it takes in the resizing of a decoded image, the padding of ragged tokens, and the choice
    between a word's number and its hash. The function must be simplified. None if no tensors that
    `can_cut` accepts will do.
    """
    if any(op.name in CHECKPOINT_OPS for op in function.walk()):
        return Preprocessing([], [])  # Its strings are paths.
    inputs = list(named_inputs(function).values())
    live = needed_by([function.body.terminator, *filter(changes_something, function.body)])
    fed, late, required, free = set(inputs), set[Op](), set[Op](), []
    texts, after_strings = {x for x in inputs if x.dtype is types.string}, set[Op]()
    before_weights = needed_by(filter(has_weights, function.body))
    for op in (op for op in function.body if op in live and not fed.isdisjoint(inputs_of(op))):
        fed.update(op.results)
        follows = not (after_strings.isdisjoint(feeders(op)) and texts.isdisjoint(inputs_of(op)))
        if op.info.terminator or changes_something(op) or not late.isdisjoint(feeders(op)):
            late.add(op)
        elif handles_strings(op):
            # Text that is made of numbers, and that no layer uses, is one of the model's results.
            (required if follows or op in before_weights else late).add(op)
        elif has_weights(op) or op.name.startswith(_SIGNAL_OPS):
            late.add(op)
        elif follows and op.name.startswith(_ON_PARTS):
            required.add(op)
        if op not in late:
            free.append(op)
            after_strings.update([op] * (follows or op in required))
    sizes = {size for x in inputs if x.has_rank for size in x.shape}
    edges: dict[Hashable, dict[Hashable, float]] = defaultdict(lambda: defaultdict(float))
    users: dict[Value, list[Hashable]] = defaultdict(list)
    for op in (op for op in function.body if op in live):
        for x in inputs_of(op):
            users[x].append(_END if op in late else op)
    for op in free:
        edges[_START][op] = math.inf if op in required else 0
        edges[op].update(dict.fromkeys((x for x in feeders(op) if x.results[0] in fed), math.inf))
        for x in op.results:
            edges[op][x] = _cost(x, sizes) if can_cut(x) else _IMPOSSIBLE
            edges[x].update(dict.fromkeys(users[x], math.inf))
    first = _before_cheapest_cut(edges)
    ops = [op for op in free if op in first]
    results = [x for op in ops for x in op.results if not first.issuperset(users[x])]
    return Preprocessing(ops, results) if all(map(can_cut, results)) else None


def _cost(x: Value, input_sizes: set[Dim]) -> int:
    if x.dtype in HANDLES:
        return _IMPOSSIBLE
    if not x.has_rank:
        return _NO_RANK
    unknown = sum(not isinstance(size, int) and size not in input_sizes for size in x.shape)
    is_size = x.partial is not None or x.producer("tf.Shape", "tf.Size") is not None
    is_read = x.op is not None and x.op.name.startswith(("tf.Parse", "tf.Decode"))
    cost = _IRREGULAR + unknown if unknown else _A_SIZE if is_size else _COMPUTED * (not is_read)
    return cost + _STRINGS * (x.dtype is types.string)


def _before_cheapest_cut(room: dict[Hashable, dict[Hashable, float]]) -> set[Hashable]:
    """Sends all that fits from the start to the end. Of equal cuts, that leaves the earliest."""
    while True:
        came_from: dict[Hashable, Hashable] = {_START: _START}
        for node in (found := [_START]):
            for other, left in room[node].items():
                if left and other not in came_from:
                    came_from[other] = node
                    found.append(other)
            if _END in came_from:
                break
        else:
            return set(came_from)
        path, last = [], _END
        while last != _START:
            path.append((came_from[last], last))
            last = came_from[last]
        amount = min(room[a][b] for a, b in path)
        for a, b in path:
            room[a][b] -= amount
            room[b][a] += amount
