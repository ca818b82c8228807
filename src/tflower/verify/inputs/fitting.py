"""Searches for sizes that a model takes, when it fixes some that its signature leaves unknown.

A filter fixes a number of channels, say. The op that rejects a feed shows such numbers, in the
shapes and the values of its operands, and a change is kept unless the run then ends sooner.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tflower.ir.dims import Dim
from tflower.verify.inputs.runs import Runs
from tflower.verify.inputs.sizes import Shapes

_FIRST_SIZES = (6, 4, 12)
_TRIES = 100
"""From each of the first sizes."""
_LARGEST_HINT, _LONGEST_SHAPE = 4096, 8


def fitted_sizes(runs: Runs) -> Iterator[Shapes]:
    """The caller must run each before it asks for the next."""
    seen: list[Shapes] = []
    for first in _FIRST_SIZES:
        best = sizes = dict.fromkeys(runs.sizes.places, first)
        furthest, hints = -1.0, list[tuple[int, ...]]()
        for _ in range(_TRIES * runs.times):
            if (shapes := runs.sizes.having(sizes)) not in seen and runs.sizes.are_telling(shapes):
                seen.append(shapes)
                yield shapes
                if runs.budget.cost_of_steps >= furthest:
                    best, furthest, hints = sizes, runs.budget.cost_of_steps, _hints(runs)
            sizes = best | _change(runs, best, hints)


def _hints(runs: Runs) -> list[tuple[int, ...]]:
    arrays = [x for x in runs.latest_operands if isinstance(x, np.ndarray)]
    short = [x for x in arrays if x.dtype.kind == "i" and x.size <= _LONGEST_SHAPE]
    values = (tuple(x.ravel().tolist()) for x in short if (x > 0).all())
    found = [*(x.shape for x in arrays), *values]
    return [sizes for sizes in found if sizes and max(sizes) <= _LARGEST_HINT]


def _change(runs: Runs, sizes: dict[Dim, int], hints: list[tuple[int, ...]]) -> dict[Dim, int]:
    """Gives one input the last sizes of a hint, or some unknown sizes one number."""
    random, unknowns = runs.random, list(sizes)
    hint = hints[random.integers(len(hints))] if hints else ()
    size, way = unknowns[random.integers(len(unknowns))], random.random()
    name, axis = runs.sizes.places[size][0]
    if hint and way < 0.3:
        pairs = zip(runs.inputs[name].shape[::-1], hint[::-1], strict=False)
        return {unknown: number for unknown, number in pairs if unknown in sizes}
    number = int(random.choice(hint) if hint and way < 0.7 else random.integers(1, 10))
    on_that_axis = [x for x in unknowns if runs.sizes.places[x][0][1] == axis]
    return dict.fromkeys(on_that_axis if random.random() < 0.3 else [size], number)
