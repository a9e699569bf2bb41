"""Reads recordings as one channel at a chosen sample rate."""

import math
import os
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
# The energy of a louder sample could overflow.
_LOUDEST = 1e100
_SAMPLES_AT_ONCE = 2**16


def rate_of(path: Path) -> int:
    """Return a recording's sample rate, in hertz."""
    if os.path.exists(path) and path.is_fifo():
        raise DataError(f"{path} is a pipe, and training reads each recording twice; save it as a file")
    with _opened(path) as sound:
        return int(sound.samplerate)


def read_audio(path: Path, rate: int) -> Array:
    """Return a recording mixed to mono, with its mean removed, and resampled to `rate`. The shape is (samples,)."""
    with _opened(path) as sound:
        samples = np.concatenate([[], *_mono_blocks(sound, path)])
        if not len(samples):
            raise DataError(f"{path} is empty: it has no samples")
        samples -= samples.mean()
        if abs(samples).max() < _QUIETEST:
            raise DataError(f"{path} is silent")
        if rate == sound.samplerate:
            return samples  # This spares loading scipy.signal, which is slow.
        divisor = math.gcd(rate, sound.samplerate)
        return np.asarray(scipy.signal.resample_poly(samples, up=rate // divisor, down=sound.samplerate // divisor))


def _mono_blocks(sound: Any, path: Path) -> Iterator[Array]:
    """Yield the samples until they run out. The header's count is no guide in a stream, or in a file cut short."""
    count = 0
    while len(block := sound.read(_SAMPLES_AT_ONCE, always_2d=True)):
        count += len(block)
        if count > MAX_SECONDS * sound.samplerate:
            raise _out_of_range(path)
        if not abs(block).max() <= _LOUDEST:
            raise DataError(f"cannot read {path}: some of its samples are not numbers, or are over {_LOUDEST}")
        yield block.mean(axis=1)


def _out_of_range(path: Path) -> DataError:
    return DataError(f"{path} must have a rate from 4 to 384 kHz, and last up to {MAX_SECONDS} seconds")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Open a recording, check its rate and length, and turn any failure to read it into a DataError."""
    try:
        if not path.stat().st_size and not path.is_fifo():
            raise DataError(f"{path} is empty")
        with soundfile.SoundFile(path) as sound:
            is_too_long = sound.seekable() and sound.frames > MAX_SECONDS * sound.samplerate
            if is_too_long or not _LOWEST_RATE <= sound.samplerate <= _HIGHEST_RATE:
                raise _out_of_range(path)
            yield sound
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    except (soundfile.SoundFileError, TypeError) as error:
        raise DataError(f"cannot read {path} as a WAV file: {getattr(error, 'error_string', error)}") from None
