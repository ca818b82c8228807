"""Changes the bases of a transformer's dense layers. The float results stay what they were.

A change is folded into the constants that make the tensor where it can be, and is else new ops.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.fuse.layers import WEIGHTS, bias_of, has_bias, per_channel
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array
from tflower.quantize import bases
from tflower.quantize.bases import ROTATED, ROTATION, SHIFT, Basis, Offer, Reading, Rows
from tflower.quantize.groups import components
from tflower.quantize.modules import (
    DENSE,
    Data,
    is_computed_float,
    is_float,
    reshaped,
    unknown_sizes,
)
from tflower.quantize.statistics import Channels, channel_count
from tflower.quantize.tables import table_of
from tflower.quantize.transformers import plain_producer
from tflower.quantize.weights import FEWEST_WEIGHTS

_LEAST_GAIN = 1e-6


def smooth_inputs(
    module: Op,
    layers: Sequence[Op],
    untouched: Collection[Op],
    data: Data,
    reading: Reading,
    may_add_rotations: bool,
) -> None:
    """Layers that share an input or weights get one basis."""
    ops = module.walk()
    dense = {op: op.operands[WEIGHTS].constant for op in ops if _is_plain_dense(op)}
    sharing: dict[Hashable, list[Op]] = defaultdict(list)
    for op, constant in dense.items():
        assert constant is not None
        sharing[op.operands[0]].append(op)
        sharing[constant.key].append(op)
    lookups = {op: x.constant.key for op in ops if (x := table_of(op)) and x.constant}
    pairs = [(group[0], op) for group in sharing.values() for op in group]
    families = [
        family
        for family in components(dense, pairs)
        if not set(family).isdisjoint(layers) and set(family).isdisjoint(untouched)
    ]
    seen = [Rows(channel_count(family[0].operands[0])) for family in families]
    rows_of = {op.operands[0]: rows for f, rows in zip(families, seen, strict=True) for op in f}
    for found in data.observe(module, rows_of, "measuring outliers") if families else ():
        for x, arrays in found.items():
            for array in arrays:
                rows_of[x].add(array)
    counts = Counter(constant.key for constant in dense.values() if constant)
    own = {
        op for op, x in dense.items() if x and counts[x.key] == 1 and x.key not in lookups.values()
    }
    for family, rows in zip(families, seen, strict=True):
        keys = {_weights(op).key for op in family}
        tied = [op for op, key in lookups.items() if key in keys]
        if len(rows.fair) > 1 and np.isfinite([rows.low, rows.high]).all():
            _Family(family, tied, own - set(untouched)).smooth(rows, reading, may_add_rotations)


def _is_plain_dense(op: Op) -> bool:
    if op.name != DENSE or not is_computed_float(op.operands[0]):
        return False
    weights = op.operands[WEIGHTS]
    return (
        is_float(weights)
        and weights.constant is not None
        and weights.constant.size >= FEWEST_WEIGHTS
        and channel_count(op.operands[0]) == weights.size_of(1)
        and (not has_bias(op) or op.operands[2].constant is not None)
    )


def _weights(layer: Op) -> Constant:
    constant = layer.operands[WEIGHTS].constant
    assert constant is not None
    return constant


def _changed(old: Constant, change: Callable[[Array], Array]) -> Constant:
    return Constant(old.type, lambda: change(old.array()), steps=old.steps + 1)


def _set(op: Op, index: int, value: Constant | Array) -> None:
    value = value if isinstance(value, Constant) else value.astype(np.float32)
    op.set_operand(index, TflBuilder.preceding(op).const(value))


class _Host(NamedTuple):
    """The constants that make a tensor."""

    steps: int
    """How many of a basis's steps they can take in."""
    take: Callable[[Basis], None]


_NO_HOST = _Host(0, lambda basis: None)


class _Family:
    def __init__(self, layers: list[Op], lookups: list[Op], own: Collection[Op]) -> None:
        self._layers, self._lookups = layers, lookups
        self._hosts = {
            x: _host(x, own) if all(user in layers for user in _readers(x)) else _NO_HOST
            for x in dict.fromkeys(op.operands[0] for op in layers)
        }

    def smooth(self, seen: Rows, reading: Reading, may_add_rotations: bool) -> None:
        old = {_weights(op).key: _weights(op) for op in self._layers}
        is_biased, is_table = all(map(has_bias, self._layers)), bool(self._lookups)
        reading = reading._replace(has_bias=is_biased, is_table=is_table)
        norm = _norm_behind(*self._hosts) if len(self._hosts) == 1 else None
        offer = self._offer(may_add_rotations, norm.undoing() if norm else None)
        basis = bases.best_basis(seen, list(old.values()), reading, offer)
        if not basis.steps:
            return
        self._change_readers(basis, old)
        for x, host in self._hosts.items():
            readers = [op for op in self._layers if op.operands[0] is x]
            if norm and offer.ready and basis.scale is offer.ready.scale:
                source, rest = norm.mul.operands[0], basis.split(ROTATION)[1]
            else:
                source, (first, rest) = x, basis.split(host.steps)
                if first.steps:
                    host.take(first)
            changed = _in_basis(_after(x, readers[0]), source, rest)
            for op in readers:
                op.set_operand(0, changed)

    def _offer(self, may_add_rotations: bool, ready: Basis | None) -> Offer:
        folded = min(host.steps for host in self._hosts.values())
        tensors = [*self._hosts, *(op.result for op in self._lookups)]
        # A reshape to several unknown sizes would split the model's run in XNNPACK.
        may_add = may_add_rotations and all(unknown_sizes(x.shape) < 2 for x in tensors)
        may_rotate = may_add or (folded > ROTATION and not self._lookups)
        return Offer(folded, may_rotate, None if folded else ready)

    def _change_readers(self, basis: Basis, old: Mapping[Hashable, Constant]) -> None:
        new = {key: _changed(constant, basis.of_weights) for key, constant in old.items()}
        for op in self._layers:
            if basis.shift is not None:
                _set(op, 2, bias_of(op) + basis.bias_gain(_weights(op).array()))
            _set(op, WEIGHTS, new[_weights(op).key])
        for op in self._lookups:
            table, uses = table_of(op), list(op.result.uses)
            assert table is not None and table.constant is not None
            _set(op, op.operands.index(table), new[table.constant.key])
            tf, rows = _after(op.result, op), op.result
            rows = _rotated(tf, rows, bases.rotation().T) if basis.rotates else rows
            rows = _in_basis(tf, rows, Basis(basis.scale))
            for user, index in uses:
                user.set_operand(index, rows)


def _readers(x: Value) -> list[Op]:
    return [user for user in x.users if user.name != "tfl.shape"]


def _after(x: Value, like: Op) -> TflBuilder:
    block = x.parent_block
    assert block is not None
    return TflBuilder(block, x.op.next if x.op else block.first, like.location)


def _in_basis(tf: TflBuilder, x: Value, basis: Basis) -> Value:
    for name, constant in (("mul", basis.scale), ("add", basis.shift)):
        if constant is not None:
            x = tf.tfl(name, x, tf.const(constant.astype(np.float32)), like=x, **NO_ACTIVATION)
    return _rotated(tf, x, bases.rotation()) if basis.rotates else x


def _rotated(tf: TflBuilder, x: Value, matrix: Array) -> Value:
    blocks = reshaped(tf, x, (math.prod(x.shape[:-1], start=x.size_of(-1) // ROTATED), ROTATED))
    attrs = {"keep_num_dims": False, "weights_format": "DEFAULT", **NO_ACTIVATION}
    weights = tf.const(np.ascontiguousarray(matrix.T))
    return reshaped(tf, tf.tfl(DENSE, blocks, weights, None, like=blocks, **attrs), x.shape)


def _host(x: Value, own: Collection[Op]) -> _Host:
    with suppress(Unknown):
        if norm := _norm_behind(x):
            return _Host(ROTATION if norm.add else SHIFT, norm.take)
        if maker := _layer_behind(x, (x.rank - 1,), own):
            layer, start, steps = maker
            return _Host(steps, lambda basis: _change_outputs(layer, basis, start, x.size_of(-1)))
    return _NO_HOST


class _Norm(NamedTuple):
    """The gain and the bias at the end of one."""

    mul: Op
    gain: Array
    add: Op | None
    bias: Array | None

    def take(self, basis: Basis) -> None:
        _set(self.mul, 1, Basis(basis.scale).of_rows(self.gain))
        if self.add and self.bias is not None:
            _set(self.add, 1, basis.of_rows(self.bias))

    def undoing(self) -> Basis | None:
        if not np.abs(self.gain).min() > _LEAST_GAIN * np.abs(self.gain).max():
            return None
        return Basis(1 / self.gain, None if self.bias is None else -self.bias / self.gain)


def _norm_behind(x: Value) -> _Norm | None:
    add = x.producer("tfl.add")
    mul = plain_producer(add.operands[0], "tfl.mul") if add else x.producer("tfl.mul")
    if mul is None or (add or mul).attrs[ACTIVATION] != "NONE":
        return None
    if channel_count(mul.operands[0]) != channel_count(x):
        return None
    gain, bias = (per_channel(op.operands[1], x) if op else None for op in (mul, add))
    return None if gain is None or (add and bias is None) else _Norm(mul, gain, add, bias)


def _layer_behind(
    x: Value, axes: tuple[int, ...], own: Collection[Op], steps: int = ROTATION + 1, start: int = 0
) -> tuple[Op, int, int] | None:
    """Follows the channels back, as from attention's result to the layer that gives its values.

    They lie along `axes`, the outermost first, from the position `start` on. The answer is the
    layer, the first of its outputs that they are, and how many steps of a basis pass.
    """
    if (op := x.op) is None:
        return None
    if op in own and axes == (x.rank - 1,) and op.attrs[ACTIVATION] in ("NONE", "RELU"):
        most = steps if op.attrs[ACTIVATION] == "NONE" else SHIFT
        return op, start, most
    if op.name == "tfl.split" and axes[0] == op.operands[0].item() % x.rank:
        start += x.index * math.prod(x.size_of(axis) for axis in axes)
        sources = [(op.operands[1], axes, steps)]
    else:
        sources = list(_sources(op, axes))
    for earlier, moved, most in sources:
        is_private = len(_readers(earlier)) == 1 and is_computed_float(earlier)
        if is_private and (host := _layer_behind(earlier, moved, own, min(steps, most), start)):
            return host
    return None


def _sources(op: Op, axes: tuple[int, ...]) -> Iterator[tuple[Value, tuple[int, ...], int]]:
    """Each operand that can pass a basis on, with its channels' axes and how many steps pass."""
    if len(op.results) != 1 or not op.operands:
        return
    x, y = op.operands[0], op.result
    if op.name == "tfl.transpose":
        yield x, tuple(op.operands[1].ints()[axis] % x.rank for axis in axes), ROTATION + 1
    elif op.name == "tfl.reshape" and axes == tuple(range(axes[0], y.rank)):
        for first in reversed(range(x.rank)):
            if math.prod(x.shape[first:]) == math.prod(y.shape[axes[0] :]):
                yield x, tuple(range(first, x.rank)), ROTATION + 1
                return
    elif op.name == "tfl.mul" and op.attrs[ACTIVATION] == "NONE" and x is not op.operands[1]:
        yield from ((each, axes, SHIFT) for each in op.operands if each.shape == y.shape)
    elif op.name == "tfl.batch_matmul" and not op.attrs["adj_x"] and not op.attrs["adj_y"]:
        values, last = op.operands[1], y.rank - 1
        is_alike = values.rank == y.rank and all(values.shape[i] == y.shape[i] for i in axes)
        if is_alike and axes[-1] == last and last - 1 not in axes:
            # A shift passes only through an average, and a rotation only within one head.
            most = ROTATION + (not y.size_of(last) % ROTATED)
            yield values, axes, most if x.producer("tfl.softmax") else SHIFT


def _change_outputs(layer: Op, basis: Basis, start: int = 0, width: int | None = None) -> None:
    linear, part = basis._replace(shift=None), slice(start, width and start + width)

    def change(weights: Array) -> Array:
        weights = weights.copy()
        weights[part] = linear.of_rows(weights[part].T).T
        return weights

    if has_bias(layer) or basis.shift is not None:
        bias = bias_of(layer).copy()
        bias[part] = basis.of_rows(bias[part])
        _set(layer, 2, bias)
    _set(layer, WEIGHTS, _changed(_weights(layer), change))


def level_outputs(
    module: Op,
    layers: Collection[Op],
    floats: Collection[Op],
    seen: Mapping[Value, Channels],
    reading: Reading,
) -> list[Op]:
    """For layers whose integer results only `floats` read: shrinks the loud channels, which new
    float ops then restore. Changes `seen` to match, and returns those ops.
    """
    ops = module.walk()
    held = Counter(x.constant.key for op in ops for x in op.operands if x.constant)
    for layer in layers:
        y, uses = layer.result, list(layer.result.uses)
        is_own = _is_plain_dense(layer) and held[_weights(layer).key] == 1
        if not is_own or y not in seen or layer.attrs[ACTIVATION] not in ("NONE", "RELU"):
            continue
        if np.isfinite(seen[y].range).all() and all(user in floats for user in _readers(y)):
            inputs, is_linear = _weights(layer).shape[1], layer.attrs[ACTIVATION] == "NONE"
            basis = bases.level_basis(seen[y], reading, inputs, may_shift=is_linear)
            if basis.scale is not None:
                _change_outputs(layer, basis)
                seen[y].rescale(basis.scale, 0 if basis.shift is None else basis.shift)
                back = None if basis.shift is None else -basis.shift / basis.scale
                restored = _in_basis(_after(y, layer), y, Basis(1 / basis.scale, back))
                for user, index in uses:
                    user.set_operand(index, restored)
    known = set(ops)
    return [op for op in module.walk() if op not in known]
