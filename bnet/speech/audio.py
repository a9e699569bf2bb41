"""Reads recordings as one channel at a chosen sample rate."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import soundfile

from bnet.arrays import Array
from bnet.errors import DataError

MAX_SECONDS = 600
_LOWEST_RATE, _HIGHEST_RATE = 4000, 384_000
# About three steps of a 16-bit recording.
_QUIETEST = 1e-4


def rate_of(path: Path) -> int:
    """Return a recording's sample rate, in hertz."""
    with _opened(path) as sound:
        return int(sound.samplerate)


def read_audio(path: Path, rate: int) -> Array:
    """Return a recording mixed to mono, with its mean removed, and resampled to `rate`. The shape is (samples,)."""
    with _opened(path) as sound:
        blocks = [block.mean(axis=1) for block in sound.blocks(2**16, always_2d=True)]
        samples = np.concatenate([[], *blocks])
        if not len(samples):
            raise DataError(f"{path} is empty: it has no samples")
        if not np.isfinite(samples).all():
            raise DataError(f"cannot read {path}: some of its samples are not numbers")
        samples -= samples.mean()
        if abs(samples).max() < _QUIETEST:
            raise DataError(f"{path} is silent")
        if rate == sound.samplerate:
            return samples  # This spares loading scipy.signal, which is slow.
        divisor = math.gcd(rate, sound.samplerate)
        return np.asarray(scipy.signal.resample_poly(samples, up=rate // divisor, down=sound.samplerate // divisor))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Open a recording, check its rate and length, and turn any failure to read it into a DataError."""
    try:
        if not path.stat().st_size:
            raise DataError(f"{path} is empty")
        with soundfile.SoundFile(path) as sound:
            if not _LOWEST_RATE <= sound.samplerate <= _HIGHEST_RATE or sound.frames > MAX_SECONDS * sound.samplerate:
                raise DataError(f"{path} must have a rate from 4 to 384 kHz, and last up to {MAX_SECONDS} seconds")
            yield sound
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    except (soundfile.SoundFileError, TypeError) as error:
        raise DataError(f"cannot read {path} as a WAV file: {getattr(error, 'error_string', error)}") from None
