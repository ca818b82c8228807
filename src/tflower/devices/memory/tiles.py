"""A run of ops, computed a band of rows at a time.

Each band takes every op only as far as the ops after it need. The rows that the next band needs
again are kept, so they are not computed twice, and the tensors inside the run never exist whole.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tflower.backends.tflite.builder import TflBuilder
from tflower.devices.memory import costs, rows
from tflower.devices.memory.rows import Reach
from tflower.devices.memory.sharing import RESHAPES, overwritable
from tflower.ir.core import Op, Value

_SLICE, _JOIN, _PAD = 112, 176, 160
"""What the runtime keeps for each op that tiling adds, with its share of the constants."""
_WORK_PER_COPY = 2
"""Copying an element counts as this many multiplications."""


class Layer:
    """What the search asks about an op again and again."""

    def __init__(self, op: Op, reach: Reach) -> None:
        self.op, self.reach, self.result = op, reach, op.result
        self.inputs = list(dict.fromkeys(op.operands[index] for index in reach.operands))
        self.rows, self.kept = rows.row_count(op.result), costs.kept_for(op)
        self.row_bytes = {
            x: costs.bytes_of(x) // rows.row_count(x) for x in (*self.inputs, op.result)
        }
        self.row_work = rows.work_of(op) // self.rows
        self.row_scratch = sum(costs.scratch_of(op)) // self.rows
        self.is_in_place = op.name in RESHAPES or any(overwritable(op))


class Step(NamedTuple):
    layer: Layer
    low: int
    high: int
    needed: tuple[int, int]


class Estimate(NamedTuple):
    peak: int
    """How far the bytes in use rise above those at the start."""
    kept: int
    """What the runtime keeps for the added ops."""
    work: int


class Run:
    def __init__(self, layers: Sequence[Layer], last_read: Mapping[Value, int], end: int) -> None:
        """A tensor whose `last_read` is not before the position `end` outlives the run."""
        self.layers = layers
        self.readers: dict[Value, list[Layer]] = {}
        for layer in layers:
            for x in layer.inputs:
                self.readers.setdefault(x, []).append(layer)
        made = dict.fromkeys(layer.result for layer in layers)
        self.outliving = {x for x in (*made, *self.readers) if last_read.get(x, end) >= end}
        self.outputs = [x for x in made if x in self.outliving]
        whole = [
            x for y in layers for i, x in enumerate(y.op.operands) if i not in y.reach.operands
        ]
        self.is_valid = made.keys().isdisjoint(whole)
        self.outliving.update(whole)

    def steps(self, shares: Sequence[float]) -> list[Step] | None:
        """After each band, that share of every output is done. None if a tile reads nothing."""
        done, steps = dict.fromkeys(self.layers, 0), list[Step]()
        for share in shares:
            wanted: dict[Value, int] = {}
            band = []
            for layer in reversed(self.layers):
                high = wanted.get(layer.result, 0)
                if layer.result in self.outliving and (share == 1 or not high):
                    is_read = share < 1 and layer.result in self.readers
                    high = 0 if is_read else round(layer.rows * share)
                high += -high % layer.reach.factor
                if high > (low := done[layer]):
                    needed = layer.reach.needed(low, high)
                    if needed[0] >= needed[1]:
                        return None
                    for x in layer.inputs:
                        wanted[x] = max(wanted.get(x, 0), needed[1])
                    band.append(Step(layer, low, high, needed))
                    done[layer] = high
            steps += reversed(band)
        return steps

    def estimate(self, steps: Sequence[Step]) -> Estimate:
        """By counting rows, which is far quicker than building the ops and placing them."""
        live = peak = work = 0
        kept = _JOIN * len(self.outputs) - sum(layer.kept for layer in self.layers)
        next_row, dropped = dict.fromkeys(self.layers, 0), dict.fromkeys(self.readers, 0)
        latest: dict[Value, tuple[int, int]] = {}
        for layer, low, high, needed in steps:
            reach, row_bytes = layer.reach, layer.row_bytes[layer.result]
            next_row[layer] = reach.rows if high == layer.rows else reach.needed(high, high + 1)[0]
            freed = read = copied = 0
            for x in layer.inputs:
                read += (size := (needed[1] - needed[0]) * layer.row_bytes[x])
                if (piece := latest.get(x)) != needed:
                    kept += _SLICE + (_JOIN if piece and needed[0] < piece[0] else 0)
                    copied += size // x.dtype.numpy.itemsize
                if x not in self.outliving:
                    row = min(next_row[reader] for reader in self.readers[x])
                    freed += (row - dropped[x]) * layer.row_bytes[x]
                    dropped[x] = row
            first, end = reach.computed(low, high)
            made = (end - first) * (row_bytes + layer.row_scratch)
            if reach.padding:
                rise = read + max(made - freed, 0)
                kept, copied = kept + _PAD, copied + read // layer.result.dtype.numpy.itemsize
            else:
                rise = max(made - freed, 0) if layer.is_in_place else made
            peak = max(peak, live + rise)
            live += (high - low) * row_bytes - freed
            kept += layer.kept + _SLICE * (end - first > high - low)
            work += _WORK_PER_COPY * copied + (end - first - high + low) * layer.row_work
            latest[layer.result] = low, high
        return Estimate(peak, kept, work)

    def build(self, steps: Sequence[Step]) -> tuple[list[Op], dict[Value, Value]]:
        """Adds the tiles after the run. Returns their ops, and what stands for each output."""
        tf = TflBuilder.following(self.layers[-1].op)
        pieces: dict[Value, list[tuple[int, int, Value]]] = {}

        def parts(x: Value, low: int, high: int) -> Iterator[Value]:
            for first, end, piece in pieces.get(x) or [(0, rows.row_count(x), x)]:
                if first < high and low < end:
                    cut = max(low, first) - first, min(high, end) - first
                    yield rows.sliced(tf, piece, rows.row_axis(x), *cut)

        def assembled(x: Value, low: int, high: int) -> Value:
            reader, tf.location = tf.location, x.op.location if x.op else tf.location
            found = list(parts(x, low, high))
            result = rows.joined(tf, found, rows.row_axis(x), rows.with_rows(x, high - low))
            tf.location = reader
            return result

        for layer, low, high, _ in steps:
            tf.location = layer.op.location
            piece = rows.tile(tf, layer.op, layer.reach, low, high, assembled)
            pieces.setdefault(layer.result, []).append((low, high, piece))
        outputs = {x: assembled(x, 0, rows.row_count(x)) for x in self.outputs}
        return tf.created, outputs
