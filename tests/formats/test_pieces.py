import mmap

import numpy as np
import pytest

from tflower.formats.pieces import PIECE_BYTES, contiguous, pieces

VIEWS = {
    "whole": lambda x: x,
    "small": lambda x: x[:3, ::2],
    "transposed": lambda x: x.T,
    "strided": lambda x: x[::2, 1:],
    "filter": lambda x: x.reshape(3, 3, -1, 701).transpose(3, 0, 1, 2),
    "long rows": lambda x: x.reshape(-1, 3).T,
    "padded with ones": lambda x: x.T[None, :, None],
    "repeated": lambda x: np.broadcast_to(x[:1], x.shape),
}


@pytest.mark.parametrize("view", VIEWS)
def test_pieces_of_a_mapped_file_hold_its_elements_in_order(view, tmp_path):
    numbers = np.arange(999 * 701, dtype=np.int32).reshape(999, 701)
    (path := tmp_path / "weights").write_bytes(b"head" + numbers.tobytes())
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    array = VIEWS[view](np.frombuffer(mapped, np.int32, offset=4).reshape(numbers.shape))
    expected = VIEWS[view](numbers)
    found = list(pieces(array))
    assert all(x.nbytes == PIECE_BYTES for x in found[:-1])
    assert all(x.flags.c_contiguous for x in found)
    np.testing.assert_array_equal(np.concatenate(found), expected.ravel())
    np.testing.assert_array_equal(contiguous(array), expected)
