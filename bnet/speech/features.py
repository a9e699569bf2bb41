"""Mel-frequency cepstra with their first and second differences. Stored models depend on every number here."""

import functools

import numpy as np
from scipy.fft import dct
from scipy.ndimage import correlate1d, maximum_filter1d, uniform_filter1d

from bnet.arrays import Array

FRAME_SECONDS, STEP_SECONDS = 0.03, 0.01
CEPSTRA = 13
DIMENSIONS = 3 * CEPSTRA
_FILTERS, _LOWEST_HERTZ = 24, 100
# Loudness and colour are measured against so many frames around each, since both change from word to word.
_NEARBY = 81
# Anything this far below the loudest sound nearby counts as the same silence.
_DYNAMIC_RANGE = 1e-5
# The colour nearby is partly the room's and the voice's, and partly the word's own, so only this share is removed.
_COLOUR_REMOVED = 0.5
_SLOPE = np.arange(-2, 3) / 10


def features(samples: Array, rate: int, warp: float = 1) -> Array:
    """A row for each whole step of the samples. `warp` scales the frequencies, as another voice would."""
    length, step = round(FRAME_SECONDS * rate), round(STEP_SECONDS * rate)
    padded = np.pad(np.append(0, samples[1:] - 0.97 * samples[:-1]), (length // 2 - step // 2, length + step))
    frames = np.lib.stride_tricks.sliding_window_view(padded, length)[::step][: max(len(samples) // step, 1)]
    size = 1 << length.bit_length()
    parts = (frames[first : first + 4096] * np.hamming(length) for first in range(0, len(frames), 4096))
    bands = np.concatenate([abs(np.fft.rfft(part, size)) ** 2 @ _mel_filters(rate, size, warp) for part in parts])
    power = bands.mean(axis=1)
    loudest = np.maximum(maximum_filter1d(power, _NEARBY), 1e-3 * power.max() + 1e-300)
    cepstra = dct(np.log(bands / loudest[:, None] + _DYNAMIC_RANGE), norm="ortho")[:, :CEPSTRA]
    loudness = (power / loudest)[:, None] ** 0.25
    sums, weights = (
        uniform_filter1d(each, _NEARBY, axis=0, mode="constant") for each in (loudness * cepstra, loudness)
    )
    slopes = correlate1d(cepstra, _SLOPE, axis=0, mode="nearest")
    cepstra[:, 1:] -= _COLOUR_REMOVED * (sums / (weights + 0.01))[:, 1:]
    return np.hstack([cepstra, slopes, correlate1d(slopes, _SLOPE, axis=0, mode="nearest")])


@functools.lru_cache(64)
def _mel_filters(rate: int, size: int, warp: float) -> Array:
    """Triangles, as frequencies by filters."""
    mels = np.log1p(np.fft.rfftfreq(size, 1 / rate) * warp / 700)
    corners = np.linspace(np.log1p(_LOWEST_HERTZ / 700), np.log1p(0.45 * rate / 700), _FILTERS + 2)
    return np.asarray(np.maximum(1 - abs(mels[:, None] - corners[1:-1]) / (corners[1] - corners[0]), 0))
