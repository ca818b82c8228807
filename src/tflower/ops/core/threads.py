"""Shares one large evaluation among threads, while a runtime's process may want the cores too.

BLAS gives each of its own threads a fixed share, and all spin until the slowest is done. Here a
thread takes the next part when it is free. The parts do not depend on timing, so nor do results.
"""

from __future__ import annotations

import contextvars
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from tflower.ir.types import Array

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")
_PARTS_PER_THREAD = 2
_PRODUCTS_PER_PART = 1 << 24
"""Less work than this takes no longer than waking a thread."""
_SHORTEST_SIDE = 64
"""Each part of a matrix product packs all of the other operand again."""


class _Team(NamedTuple):
    helpers: Executor
    size: int


_team = contextvars.ContextVar[_Team | None]("team", default=None)


@contextmanager
def sharing_work() -> Iterator[None]:
    """Within it, evaluations use the threads that BLAS was allowed, and BLAS uses one."""
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    if (size := min((library["num_threads"] for library in blas.info()), default=1)) == 1:
        yield
        return
    with blas.limit(limits=1), ThreadPoolExecutor(size - 1) as helpers:
        token = _team.set(_Team(helpers, size))
        try:
            yield
        finally:
            _team.reset(token)


def share(work: Callable[[T], object], parts: Sequence[T]) -> None:
    """Calls `work` on each part, in any order."""
    left, team = iter(parts), _team.get()

    def take() -> None:
        for part in left:
            work(part)

    if team is None or len(parts) < 2:
        take()
        return
    alone = contextvars.copy_context()  # It has NumPy's error state too.
    alone.run(_team.set, None)
    begun = [team.helpers.submit(alone.copy().run, take) for _ in parts[1 : team.size]]
    try:
        alone.run(take)
    finally:
        faults = [helper.exception() for helper in begun if not helper.cancel()]
    for fault in filter(None, faults):
        raise fault


def _spans_of_product(length: int, products: int) -> list[slice]:
    return _spans(length, min(products // _PRODUCTS_PER_PART, length // _SHORTEST_SIDE))


def _spans(length: int, most: int) -> list[slice]:
    team = _team.get()
    count = max(1, min(length, most, team.size * _PARTS_PER_THREAD if team else 1))
    bounds = (length * part // count for part in range(count + 1))
    return list(itertools.starmap(slice, itertools.pairwise(bounds)))


def shared_matmul(a: Array, b: Array, out: Array | None = None) -> Array:
    """`np.matmul`, for operands of one type and at least two axes."""
    products, every = a.size * b.shape[-1], slice(None)
    cuts: list[tuple[Any, Any, Any]] = []
    if a.ndim == b.ndim == 2 and len(a) >= b.shape[1]:
        cuts = [(x, every, x) for x in _spans_of_product(len(a), products)]
    elif a.ndim == b.ndim == 2:
        cuts = [(every, (every, x), (every, x)) for x in _spans_of_product(b.shape[1], products)]
    elif (batch := a.shape[:-2]) == b.shape[:-2]:
        before = (every,) * batch.index(max(batch))
        cuts = [((*before, x),) * 3 for x in _spans(max(batch), products // _PRODUCTS_PER_PART)]
    if len(cuts) < 2:
        whole: Array = np.matmul(a, b, out=out, casting="unsafe")
        return whole
    result = np.empty((*a.shape[:-1], b.shape[-1]), a.dtype) if out is None else out
    share(lambda cut: np.matmul(a[cut[0]], b[cut[1]], out=result[cut[2]], casting="unsafe"), cuts)
    return result
