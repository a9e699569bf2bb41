"""Numba's cache of machine code, extended so that a damaged or full cache only costs time."""

import contextlib
import io
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys

from bnet.checksums import read_intact, with_checksum


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """The cache of one kernel. Making one raises RuntimeError if numba finds no folder that it can write to."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, source_stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the saved machine code for one signature, or None."""
        # Numba would first import all that it needs for compiling, which takes far longer than loading.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save the machine code for one signature, if the disk takes it."""
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """A kernel's index and data files, each of which counts as missing unless it ends in its checksum."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        # An index that is begun afresh reuses the names of data files, which may still hold another signature's code.
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None

    def _load_index(self) -> Any:
        return super()._load_index() if read_intact(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if read_intact(self._data_path(name)) else None

    @contextlib.contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        buffer = io.BytesIO()
        yield buffer
        with super()._open_for_write(path) as file:
            file.write(with_checksum(buffer.getvalue()))
