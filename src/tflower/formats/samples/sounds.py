"""WAV files, as waveforms from -1 to 1 in the shape of an input."""

from __future__ import annotations

import struct
import wave
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from tflower.formats import require_fetched
from tflower.formats.files import os_errors
from tflower.formats.samples.decoder import Decoder, Sample, spaced
from tflower.formats.samples.finding import Found
from tflower.formats.samples.preparation import Preparation
from tflower.ir import types
from tflower.ir.diagnostics import error
from tflower.ir.types import Array, TensorType

_SPEECH_RATE, _OTHER_RATES = 16000, (8000, 22050, 44100, 48000)
_SHORTEST_CLIP = 4000
"""A shorter input may well take features, such as a spectrogram in one row."""
_MOST_UPSAMPLING = 64
_FEATURES = "if the model takes features such as a spectrogram, compute them and give .npz files"


class Sounds(Decoder):
    noun = "clip"

    def __init__(self, found: Found, inputs: Mapping[str, TensorType], how: Preparation) -> None:
        super().__init__(found, inputs, how)
        self._name, type = self.only_input()
        sizes = self.sizes(self._name)
        has_channels = len(sizes) > 1 and sizes[-1] in (1, 2)
        outer = sizes[:-1] if has_channels else sizes
        self._channels = sizes[-1] or 1 if has_channels else 1
        self.channel_axis = -1 if has_channels else None
        self._is_pcm = type.dtype is types.i16
        is_waveform = outer and all(size == 1 for size in outer[1:-1]) and outer[-1] not in (0, 1)
        if not is_waveform or not (self._is_pcm or type.dtype.is_float):
            raise self.unsuited(self._name, _FEATURES)
        self._length, self.batch = outer[-1], outer[0] or 1 if len(outer) > 1 else 1
        self._shape = (*[1] * (len(outer) - 1), -1, *[self._channels] * has_channels)
        self._rate = how.sample_rate

    def samples(self, most: int | None) -> Iterator[Sample]:
        files = self.chosen_files(most)
        # A file that is not read counts as one clip.
        self.total, left = len(self.found.files) - len(files), most
        for index, path in enumerate(files):
            clips = self._clips(self._waveform(path))
            chosen = spaced(len(clips), left and left // (len(files) - index))
            self.total, left = self.total + len(clips), left and left - len(chosen)
            for number in chosen:
                clip = clips[number].reshape(self._shape)
                if self._is_pcm:
                    clip = np.round(clip * 2**15).clip(-(2**15), 2**15 - 1)
                label = f"{path}, clip {number + 1}" if len(clips) > 1 else str(path)
                yield Sample(label, {self._name: clip})

    def _waveform(self, path: Path) -> Array:
        waveform, rate = _decoded(path)
        self._rate = self._rate or self._evident_rate(path, rate, len(waveform))
        self.facts["sample_rate"] = self._rate
        assumed = "" if self.how.sample_rate else ", which is assumed to be the model's rate"
        self.steps[f"at {self._rate} Hz{assumed}"] = None
        if (channels := waveform.shape[1]) != self._channels:
            self.steps["mixed to one channel" if channels > 1 else "in both channels"] = None
            waveform = waveform.mean(1, keepdims=True).repeat(self._channels, 1)
        if rate == self._rate:
            return waveform
        if not self.how.sample_rate or self._rate > _MOST_UPSAMPLING * rate:
            message = f"{path} is at {rate} Hz, and not at {self._rate} Hz as expected"
            raise error("bad-input", message, hint="give the model's rate with --sample-rate")
        self.steps[f"resampled from {rate} Hz"] = None
        count = max(1, round(len(waveform) * self._rate / rate))
        return np.fft.irfft(np.fft.rfft(waveform, axis=0), count, 0) * (count / len(waveform))

    def _evident_rate(self, path: Path, rate: int, frames: int) -> int:
        """A model does not state its rate, and sound at another one calibrates it wrongly."""
        length = self._length or _SPEECH_RATE
        is_other_second = any(abs(length / other - 1) < 0.03 for other in _OTHER_RATES)
        is_speech = rate == _SPEECH_RATE and length >= _SHORTEST_CLIP and not is_other_second
        if is_speech or self._length in (rate, frames):
            return rate
        takes = f"'{self._name}' takes {self._length or 'any number of'} samples"
        message = f"{path} is at {rate} Hz and {takes}, so the model's rate is not evident"
        raise error("bad-usage", message, hint=f"give it with --sample-rate; {_FEATURES}")

    def _clips(self, waveform: Array) -> Array:
        length = self._length or len(waveform)
        if len(waveform) < length:
            self.steps[f"padded with silence to {length} samples"] = None
            waveform = np.pad(waveform, [(0, length - len(waveform)), (0, 0)])
        elif len(waveform) > length:
            self.steps[f"cut into whole clips of {length} samples"] = None
        return waveform[: len(waveform) // length * length].reshape(-1, length, self._channels)


def _decoded(path: Path) -> tuple[Array, int]:
    """Frames by channels, and their rate."""
    with os_errors("read", path), path.open("rb") as stream:
        require_fetched(stream.read(64), path)
        stream.seek(0)
        try:
            with wave.open(stream) as file:
                channels, width, rate = file.getparams()[:3]
                # A recorder that streams cannot know the length, and states the largest one.
                data = file.readframes(min(file.getnframes(), path.stat().st_size))
            if not rate or width > 4 or not (frames := len(data) // (channels * width)):
                raise wave.Error("it holds no sound")
        except (wave.Error, EOFError, RuntimeError, struct.error) as fault:
            cause = str(fault) or "it ends early"
            cause = "its samples are not plain integers" if "unknown" in cause else cause
            hint = "save it as 16-bit PCM, as with `ffmpeg -i IN.wav -c:a pcm_s16le OUT.wav`"
            raise error(
                "bad-file", f"{path} is not a usable WAV file: {cause}", hint=hint
            ) from None
    # Each sample becomes the high bytes of an int32. Only those of one byte are unsigned.
    wide = np.zeros((frames, channels, 4), np.uint8)
    wide[..., -width:] = np.frombuffer(data, np.uint8, wide.size // 4 * width).reshape(
        frames, channels, width
    )
    wide[..., -1] ^= 0x80 if width == 1 else 0
    return wide.view("<i4")[..., 0].astype(np.float32) / 2**31, rate
