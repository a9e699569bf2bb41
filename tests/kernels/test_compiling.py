"""Kernels in numba's surroundings: other people's compiled code, its settings, and a cache that is damaged or full."""

import errno
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from bnet.kernels.compiling import kernel


def new_kernel():
    """Return a kernel that has nothing in memory, as in a new process."""

    @kernel(allocates=False)
    def scaled(number):
        return number * 1234567

    return scaled


def is_loaded_from_cache():
    scaled = new_kernel()
    assert scaled(2) == 2469134
    return bool(scaled.stats.cache_hits)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return tmp_path


DAMAGE = {
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(4),
    "text": lambda content: b"not a pickle",
    "shuffled": lambda content: np.random.default_rng(0).permutation(np.frombuffer(content, np.uint8)).tobytes(),
}


@pytest.mark.parametrize("extension", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_compiled_again_and_mended(cache, extension, damage):
    assert not is_loaded_from_cache()
    [path] = cache.glob(f"*/*.{extension}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert not is_loaded_from_cache()
    assert is_loaded_from_cache()


def test_changed_machine_code_is_not_run(cache):
    assert not is_loaded_from_cache()
    [path] = cache.glob("*/*.nbc")
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 1
    path.write_bytes(content)
    assert not is_loaded_from_cache()


def test_code_for_another_signature_is_not_run(cache):
    scaled = new_kernel()
    assert (scaled(2), scaled(0.5)) == (2469134, 617283.5)
    for_integers, for_floats = sorted(cache.glob("*/*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert new_kernel()(0.5) == 617283.5


def test_a_full_disk_only_costs_time(cache, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    assert not is_loaded_from_cache()
    assert not list(cache.glob("*/*"))


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.float64, np.bool_])
@pytest.mark.parametrize("order", ["C", "F"])
def test_entries_are_found_as_numpy_finds_them(cache, dtype, order):
    def shuffle(array, last, unsigned):
        array[last, unsigned, -2] = array[0, last, unsigned]
        array[1][-1][unsigned] = 1.0
        return array[-2, 1, last]

    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    expected = array.copy()
    assert kernel(allocates=False)(shuffle)(array, -1, np.uint8(2)) == shuffle(expected, -1, np.uint8(2))
    assert (array == expected).all()


def test_an_internal_kernel_serves_other_kernels_and_refuses_python(cache):
    @kernel(allocates=True, internal=True)
    def ramp(size):
        return np.arange(size)

    assert kernel(allocates=True)(lambda size: ramp(size + 1))(2).tolist() == [0, 1, 2]
    with pytest.raises(TypeError):
        ramp(2)


def test_other_code_still_compiles(cache):
    assert new_kernel()(1) == 1234567
    scope = {}
    exec("def double(x): return 2 * x", scope)
    assert numba.njit(scope["double"])(21) == 42


def test_disabling_the_jit_affects_only_other_code(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import numba, numpy as np\n"
        "from bnet.kernels import atomics, compiling\n"
        "last = compiling.kernel(allocates=False)(lambda array: atomics.load(array, max(0, array.size - 1)))\n"
        "print(last(np.arange(5)), type(numba.njit(lambda: 0)).__name__)\n"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, check=True)
    assert result.stdout == "4 function\n"
