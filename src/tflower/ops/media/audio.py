"""WAV files, spectrograms and mel-frequency cepstral coefficients."""

from __future__ import annotations

import io
import math
import struct
import wave

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder, simplest
from tflower.ops.core.registry import Computed, decomposition, evaluation, shape_rule
from tflower.ops.core.rounding import round_away
from tflower.ops.core.shapes import with_rank
from tflower.ops.text.strings import LOST_ZEROS

_SAMPLE = np.dtype(np.int16)
_FULL_SCALE = 1 << 15
_MEL_FACTOR, _MEL_CORNER_HERTZ = 1127.0, 700.0
_LEAST_BAND_ENERGY = 1e-12


@shape_rule("tf.DecodeWav")
def decode_wav_shapes(
    contents: Value, *, desired_channels: int, desired_samples: int
) -> list[Shape]:
    return [tuple(ANY if size < 0 else size for size in (desired_samples, desired_channels)), ()]


@evaluation("tf.DecodeWav")
def decode_wav(contents: Array, *, desired_channels: int, desired_samples: int) -> list[Computed]:
    """Missing samples are silent, and missing channels repeat the last one."""
    samples, rate = _read_wav(contents.item())
    if desired_samples >= 0:
        samples = samples[:desired_samples]
        samples = np.pad(samples, [(0, desired_samples - len(samples)), (0, 0)])
    if desired_channels >= 0:
        samples = samples[:, np.minimum(np.arange(desired_channels), samples.shape[1] - 1)]
    return [samples / np.float32(_FULL_SCALE), rate]


def _read_wav(contents: bytes) -> tuple[Array, int]:
    try:
        with wave.open(io.BytesIO(contents)) as file:
            header, data = file.getparams(), file.readframes(file.getnframes())
    except (wave.Error, EOFError, RuntimeError, struct.error) as fault:
        raise ValueError(f"the string is not a WAV file: {str(fault) or 'it ends early'}") from None
    if header.sampwidth != _SAMPLE.itemsize:
        raise ValueError(f"the WAV file has {8 * header.sampwidth}-bit samples, not 16-bit ones")
    if len(data) < header.nframes * header.nchannels * header.sampwidth:
        raise ValueError(f"the WAV file is shorter than its header says; {LOST_ZEROS}")
    return np.frombuffer(data, _SAMPLE).reshape(-1, header.nchannels), header.framerate


@shape_rule("tf.EncodeWav")
def encode_wav_shape(audio: Value, rate: Value) -> Shape:
    with_rank(audio, 2)
    return ()


@evaluation("tf.EncodeWav")
def encode_wav(audio: Array, rate: Array) -> bytes:
    if audio.ndim != 2 or not audio.shape[1] or rate <= 0:
        raise ValueError("a WAV file needs a matrix with at least one channel, and a positive rate")
    rounded = round_away(audio * _FULL_SCALE)
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((audio.shape[1], _SAMPLE.itemsize, rate.item(), len(audio), "NONE", ""))
        file.writeframes(rounded.clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(_SAMPLE).tobytes())
    return stream.getvalue()


def _fft_length(window_size: int, stride: int) -> int:
    if window_size < 2 or stride < 1:
        raise ValueError("the window needs two samples or more, and the stride one or more")
    return 1 << (window_size - 1).bit_length()


def _hann_window(size: int) -> Array:
    return np.hanning(size + 1)[:-1]


@shape_rule("tf.AudioSpectrogram")
def spectrogram_shape(audio: Value, *, window_size: int, stride: int) -> Shape:
    samples, channels = with_rank(audio, 2)
    bins = _fft_length(window_size, stride) // 2 + 1
    frames = max((samples - window_size) // stride + 1, 0) if isinstance(samples, int) else ANY
    return (channels, frames, bins)


@evaluation("tf.AudioSpectrogram")
def spectrogram(audio: Array, *, window_size: int, stride: int, magnitude_squared: bool) -> Array:
    length = _fft_length(window_size, stride)
    starts = np.arange(0, len(audio) - window_size + 1, stride)
    frames = audio.T[:, starts[:, None] + np.arange(window_size)]
    magnitudes: Array = np.abs(np.fft.rfft(frames * _hann_window(window_size), length))
    return np.square(magnitudes) if magnitude_squared else magnitudes


@decomposition("tf.AudioSpectrogram")
def spectrogram_by_fft(tf: TfBuilder, op: Op) -> Outcome:
    [audio] = op.operands
    window_size, stride = attribute(op, "window_size"), attribute(op, "stride")
    length = _fft_length(window_size, stride)
    frames = _frames(tf, tf.Transpose(audio, [1, 0]), window_size, stride)
    frames = tf.Mul(frames, _hann_window(window_size))
    frames = tf.Pad(frames, [[0, 0], [0, 0], [0, length - window_size]])
    spectra = tf.RFFT(frames, [length], Tcomplex=types.complex64)
    magnitudes = tf.ComplexAbs(spectra, Tout=types.f32)
    return tf.Square(magnitudes) if attribute(op, "magnitude_squared") else magnitudes


def _frames(tf: TfBuilder, audio: Value, window_size: int, stride: int) -> Value:
    """Gathers the longest blocks that no frame cuts, which keeps the table of indices small."""
    channels, samples = tf.sizes(audio)
    block = math.gcd(window_size, stride)

    block_count = simplest(tf.FloorDiv(samples, block))
    frame_count = simplest(
        tf.Maximum(tf.FloorDiv(tf.Sub(samples, window_size - stride), stride), 0)
    )
    whole = tf.Slice(audio, [0, 0], [channels, tf.product([block_count, block])])
    blocks = tf.Reshape(whole, [channels, block_count, block])
    firsts = tf.Mul(tf.ExpandDims(tf.Range(0, frame_count, 1), 1), stride // block)
    gathered = tf.GatherV2(blocks, tf.AddV2(firsts, np.arange(window_size // block)), 1)
    return tf.Reshape(gathered, [channels, frame_count, window_size])


@shape_rule("tf.Mfcc")
def mfcc_shape(powers: Value, rate: Value, *, op: Op, dct_coefficient_count: int) -> Shape:
    _band_centres(op)
    return (*with_rank(powers, 3)[:2], dct_coefficient_count)


def _mel(hertz: Array | float) -> Array:
    return np.asarray(_MEL_FACTOR * np.log1p(hertz / _MEL_CORNER_HERTZ))


def _limits(op: Op) -> tuple[float, float]:
    return attribute(op, "lower_frequency_limit"), attribute(op, "upper_frequency_limit")


def _band_centres(op: Op) -> tuple[Array, float]:
    """In mels, with the distance between them. Each band falls to zero at its neighbours."""
    (low, high), bands = _limits(op), attribute(op, "filterbank_channel_count")
    if not 0 <= low < high:
        raise ValueError(f"the frequency limits are {low} and {high}")
    if not 1 <= attribute(op, "dct_coefficient_count") <= bands:
        raise ValueError("there must be between one coefficient and as many as there are channels")
    edges, spacing = np.linspace(_mel(low), _mel(high), bands + 2, retstep=True)
    return edges[1:-1], float(spacing)


def _cosine_transform(op: Op) -> Array:
    """DCT-II, as a matrix of [bands, coefficients]."""
    bands, count = attribute(op, "filterbank_channel_count"), attribute(op, "dct_coefficient_count")
    angles = np.outer(np.arange(bands) + 0.5, np.arange(count)) * np.pi / bands
    return np.asarray(np.cos(angles) * math.sqrt(2 / bands))


@evaluation("tf.Mfcc")
def mfcc(powers: Array, rate: Array, *, op: Op) -> Computed:
    (centres, spacing), (low, high) = _band_centres(op), _limits(op)
    transform, bins = _cosine_transform(op), powers.shape[2]
    if rate <= 0 or bins < 2:
        raise ValueError("the sample rate must be positive, and a spectrum needs two bins or more")
    bin_hertz = rate.item() / 2 / (bins - 1)
    first, last = int(low / bin_hertz + 1.5), int(high / bin_hertz)
    if last >= bins:  # TensorFlow logs that the spectrum is too short, and gives zeros.
        return np.zeros((*powers.shape[:2], transform.shape[1]))
    mels = _mel(np.arange(first, last + 1) * bin_hertz)
    triangles = np.maximum(1 - np.abs(mels[:, None] - centres) / spacing, 0)
    energies = np.sqrt(powers[..., first : last + 1], dtype=np.float64) @ triangles
    return np.log(np.maximum(energies, _LEAST_BAND_ENERGY)) @ transform


@decomposition("tf.Mfcc")
def mfcc_by_matrices(tf: TfBuilder, op: Op) -> Outcome:
    """The matrices fold to constants, unless the sample rate is an input."""
    powers, rate = op.operands
    (centres, spacing), (low, high) = _band_centres(op), _limits(op)
    bins, rate = powers.size_of(2), tf.cast(rate, types.f32)
    numbers, fft_length = np.arange(bins)[:, None], 2 * (bins - 1)

    mels = tf.Mul(tf.Log1p(tf.Mul(rate, numbers / fft_length / _MEL_CORNER_HERTZ)), _MEL_FACTOR)
    distances = tf.RealDiv(tf.Abs(tf.Sub(mels, centres)), spacing)
    # A bin counts only if all of it lies above the lower limit.
    is_used = tf.Greater(tf.Mul(rate, numbers - 0.5), low * fft_length)
    triangles = tf.Mul(tf.Maximum(tf.Sub(1, distances), 0), tf.cast(is_used, types.f32))
    reaches_limit = tf.Greater(tf.Mul(rate, bins), high * fft_length)
    transform = tf.Mul(tf.cast(reaches_limit, types.f32), _cosine_transform(op))

    energies = tf.BatchMatMulV2(tf.Sqrt(powers), triangles)
    return tf.BatchMatMulV2(tf.Log(tf.Maximum(energies, _LEAST_BAND_ENERGY)), transform)
