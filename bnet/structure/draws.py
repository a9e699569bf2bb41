"""Random numbers that depend only on a key and a row's number, and so not on how the rows are partitioned."""

import numpy as np

from bnet.arrays import Array

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def uniforms(key: int, numbers: Array) -> Array:
    """Return a number strictly between 0 and 1 for each whole number, by the SplitMix64 generator."""
    state = numbers.astype(np.uint64) * _GOLDEN_RATIO + np.uint64(key)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return np.asarray(((state >> np.uint64(12)) + 0.5) / 2**52)


def normals(key: int, numbers: Array) -> Array:
    """Return a standard normal for each whole number, by the Box-Muller transform."""
    radii = np.sqrt(-2 * np.log(uniforms(key, 2 * numbers)))
    return np.asarray(radii * np.cos(2 * np.pi * uniforms(key, 2 * numbers + 1)))


def new_keys(rng: np.random.Generator, count: int) -> list[int]:
    """Return keys for unrelated draws."""
    keys: list[int] = rng.integers(2**63, size=count).tolist()
    return keys
