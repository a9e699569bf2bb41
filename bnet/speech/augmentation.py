"""Data augmentation: each recording as it is, and as it might be among others, in another voice and room."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.speech.features import STEP_SECONDS, features

_ALTERED_COPIES = 2
# So many recordings are joined into one, so that they share a voice, a noise and a normalisation.
_JOINED = 5
_CHANCE_OF_PAUSE, _LONGEST_PAUSE_IN_FRAMES = 0.3, 30
# The largest change of the vocal tract's length, and the largest coefficient of the filter that tilts the spectrum.
_WARP, _TILT = 0.1, 0.5
# The ranges of the peak and of the noise, in powers of 10.
_LOG_PEAK, _LOG_NOISE = (-0.5, 0), (-4, -2)


class Recording(NamedTuple):
    """A recording with its transcript, and its name for messages."""

    name: str
    words: tuple[str, ...]
    samples: Array


class Example(NamedTuple):
    """The features of a recording or of an altered copy, as (frames, dimensions). No two have the same name."""

    name: str
    words: tuple[str, ...]
    frames: Array


def training_examples(recordings: Sequence[Recording], rate: int) -> Iterator[Example]:
    """Yield each recording, and then the altered copies, which are the same on every run."""
    for number, recording in enumerate(recordings):
        yield Example(f"{recording.name} ({number})", recording.words, features(recording.samples, rate))
    rng = np.random.default_rng(0)
    for copy in range(_ALTERED_COPIES):
        groups = np.array_split(rng.permutation(len(recordings)), math.ceil(len(recordings) / _JOINED))
        for group in groups:
            altered = _altered_together([recordings[number].samples for number in group], rate, rng)
            for number, frames in zip(group, altered, strict=True):
                yield Example(f"{recordings[number].name} ({number}, {copy})", recordings[number].words, frames)


def _altered_together(signals: Sequence[Array], rate: int, rng: np.random.Generator) -> list[Array]:
    """Return the features of each signal, after they have been joined, given noise and warped as one."""
    frame_step = round(STEP_SECONDS * rate)
    pieces = [_altered(signal, frame_step, rng) for signal in signals]
    joined = np.concatenate(pieces)
    joined += rng.normal(0, 10 ** rng.uniform(*_LOG_NOISE), len(joined))
    warp = round(1 + rng.uniform(-_WARP, _WARP), 2)
    boundaries = np.cumsum([len(piece) // frame_step for piece in pieces[:-1]])
    return np.split(features(joined, rate, warp), boundaries)


def _altered(signal: Array, frame_step: int, rng: np.random.Generator) -> Array:
    """Return a signal with another level and spectral tilt, perhaps with pauses, and a whole number of frames long."""
    pause_lengths = frame_step * rng.integers(_LONGEST_PAUSE_IN_FRAMES, size=2)
    before, after = np.where(rng.random(2) < _CHANCE_OF_PAUSE, pause_lengths, 0)
    to_whole_frame = -len(signal) % frame_step
    scaled = signal / abs(signal).max() * 10 ** rng.uniform(*_LOG_PEAK)
    padded = np.pad(scaled, (before, after + to_whole_frame))
    return np.convolve(padded, [1, rng.uniform(-_TILT, _TILT)], "same")
