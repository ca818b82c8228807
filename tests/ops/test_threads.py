import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tflower.ops.core import threads
from tflower.ops.core.pieces import in_pieces


@pytest.fixture
def team(monkeypatch):
    """Three threads, whatever the machine has, and parts as small as they can be."""
    monkeypatch.setattr(threads, "_PRODUCTS_PER_PART", 1)
    monkeypatch.setattr(threads, "_SHORTEST_SIDE", 1)
    with threadpool_limits(3, "blas"), threads.sharing_work():
        if threads._team.get() is None:
            pytest.skip("NumPy's BLAS does not tell how many threads it has")
        yield


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((31, 5), (5, 7)),
        ((4, 5), (5, 23)),
        ((1, 7, 4, 5), (1, 7, 5, 3)),
        ((1, 4, 5), (9, 5, 3)),
        ((0, 4, 5), (0, 5, 3)),
        ((8, 0), (0, 3)),
    ],
)
def test_a_shared_product_is_the_whole_one(team, left, right):
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, shape).astype(np.float32) for shape in (left, right))
    np.testing.assert_array_equal(threads.shared_matmul(a, b), a @ b, strict=True)


def test_shared_pieces_cover_the_array(team):
    x = np.arange(300_003, dtype=np.float32).reshape(-1, 3)
    found = in_pieces(lambda rows: rows[:, ::-1], x, along_rows=True)
    np.testing.assert_array_equal(found, x[:, ::-1])


def test_a_helper_has_the_callers_error_state_and_reports_its_fault(team):
    all_have_a_part, caller = threading.Barrier(3, timeout=60), threading.current_thread()

    def work(part):
        all_have_a_part.wait()
        if threading.current_thread() is not caller:
            np.ones(1) / 0

    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        threads.share(work, range(3))


def test_blas_gets_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with threads.sharing_work():
            assert all(x["num_threads"] == 1 for x in threadpool_info() if x["user_api"] == "blas")
        assert threadpool_info() == before
