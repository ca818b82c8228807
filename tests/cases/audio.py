import numpy as np

from tests.support.case import Case, floats, ints, op
from tests.support.text import RunOnly, float32, int32, run_only, text, wav

STEREO = ints(6, 2, low=-32768, high=32768, dtype=np.int16)
SOUND = floats(400, 2, low=-1, high=1)
POWERS = floats(2, 3, 129, low=0, high=50)


def features(tf, audio, rate=16000):
    powers = tf.raw_ops.AudioSpectrogram(
        input=audio, window_size=160, stride=60, magnitude_squared=True
    )
    return tf.raw_ops.Mfcc(spectrogram=powers, sample_rate=rate, filterbank_channel_count=20)


def encoded_bytes(tf, audio):
    return tf.io.decode_raw(tf.audio.encode_wav(audio, 44100), tf.uint8)


CASES = [
    run_only("DecodeWav", "whole", text(wav(STEREO))),
    run_only("DecodeWav", "cropped", text(wav(STEREO)), desired_channels=1, desired_samples=4),
    run_only("DecodeWav", "padded", text(wav(STEREO)), desired_channels=3, desired_samples=9),
    run_only("DecodeWav", "with_notes", text(wav(STEREO, 22050, b"LIST\4\0\0\0INFO"))),
    run_only("DecodeWav", "no_samples", text(wav(STEREO[:0]))),
    RunOnly("encode", encoded_bytes, [floats(9, 2)]),
    RunOnly("encode_ties", encoded_bytes, [float32([[0.5], [1.5], [-2.5]]) / 32768]),
    op("AudioSpectrogram", "overlapping", SOUND, window_size=100, stride=40, dynamic=True),
    op("AudioSpectrogram", "coprime", SOUND, window_size=64, stride=33, magnitude_squared=True),
    op("AudioSpectrogram", "with_gaps", SOUND[:, :1], window_size=30, stride=90, dynamic=True),
    op("AudioSpectrogram", "one_frame", SOUND[:8], window_size=8, stride=3),
    op("AudioSpectrogram", "too_short", SOUND[:5], window_size=16, stride=4, dynamic=True),
    op("Mfcc", "defaults", POWERS, 16000),
    op("Mfcc", "fed_rate", POWERS, int32(11025), dct_coefficient_count=40),
    op("Mfcc", "to_nyquist", POWERS, 8000, lower_frequency_limit=0, filterbank_channel_count=15),
    op("Mfcc", "limit_between_bins", POWERS, 16000, lower_frequency_limit=156.25),
    op("Mfcc", "beyond_nyquist", POWERS, 4000),
    op("Mfcc", "silence", np.zeros_like(POWERS), 16000),
    Case("features", features, [SOUND[:, :1]], shapes=[[None, 1]], dynamic=True),
]
