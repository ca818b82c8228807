import numpy as np

from tests.cases.complex_numbers import complexes
from tests.support.case import Case, floats, op

# A matrix serves 1, 2, 7 and 12, the builtin 64, and Bluestein's method 515.
LENGTHS = (1, 2, 7, 12, 64, 515)

CASES = [
    *(op("FFT", str(n), complexes(2, n), dynamic=True) for n in LENGTHS),
    *(op("IFFT", str(n), complexes(2, n), dynamic=True) for n in LENGTHS),
    *(op("RFFT", str(n), floats(2, n), [n], dynamic=True) for n in LENGTHS),
    *(op("IRFFT", str(n), complexes(2, n // 2 + 1), [n], dynamic=True) for n in LENGTHS),
    op("FFT", "vector", complexes(6), dynamic=True),
    op("FFT", "no_rows", complexes(0, 4)),
    op("RFFT", "vector", floats(32), [32], builtins="RESHAPE RFFT2D RESHAPE", dynamic=True),
    op("RFFT", "cut", floats(2, 9), [6], dynamic=True),
    op("RFFT", "cut_for_builtin", floats(2, 3, 40), [32], dynamic=True),
    op("RFFT", "fed_length", floats(2, 20), np.int32([18]), dynamic=True),
    op(
        "RFFT",
        "double",
        floats(2, 32, dtype=np.float64),
        [32],
        Tcomplex=np.complex128,
        allow_float32=True,
    ),
    op("IRFFT", "cut", complexes(2, 9), [6], dynamic=True),
    op("IRFFT", "cut_for_builtin", complexes(2, 20), [32], dynamic=True),
    op("IRFFT", "long_and_even", complexes(301), [600], dynamic=True),
    op("IRFFT", "fed_length", complexes(2, 10), np.int32([17]), dynamic=True),
    op("FFT2D", "plain", complexes(2, 3, 32), dynamic=True),
    op("IFFT2D", "plain", complexes(32, 5), dynamic=True),
    op("FFT3D", "plain", complexes(3, 4, 5), dynamic=True),
    op("IFFT3D", "plain", complexes(2, 3, 2, 5)),
    op("RFFT2D", "plain", floats(2, 5, 6), [5, 6], dynamic=True),
    op("RFFT2D", "cut", floats(5, 33), [4, 32], dynamic=True),
    op("IRFFT2D", "cut", complexes(2, 6, 5), [5, 6], dynamic=True),
    op("RFFT3D", "plain", floats(3, 4, 5), [3, 4, 5], dynamic=True),
    op("IRFFT3D", "plain", complexes(3, 4, 3), [3, 4, 5], dynamic=True),
    Case(
        "whole_signal",
        lambda tf, x: tf.abs(tf.signal.rfft(x)),
        [floats(2, 50)],
        shapes=[[None, None]],
        dynamic=True,
    ),
    Case(
        "stft_and_back",
        lambda tf, x: tf.signal.inverse_stft(tf.signal.stft(x, 48, 16), 48, 16),
        [floats(2, 120)],
        shapes=[[None, None]],
    ),
    # The first and last bins are real, and the sign of their zero decides between π and -π.
    *(
        Case(
            f"phase_{n}",
            lambda tf, x, n=n: tf.math.angle(tf.signal.rfft(x, [n])),
            [floats(6, n)],
        )
        for n in (12, 32)
    ),
    Case("dct", lambda tf, x: tf.signal.dct(x, norm="ortho"), [floats(2, 10)]),
    Case("inverse_dct", lambda tf, x: tf.signal.idct(x), [floats(2, 16)]),
]
