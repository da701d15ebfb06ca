"""A cache for the intermediate results of a training run."""

import mmap
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from semindex.errors import SemindexError
from semindex.storage.serialization import flatten_arrays, restore_arrays
from semindex.utils.files import open_atomic_file

# A cache file holds aligned arrays, a JSON index, and a footer.
_ALIGNMENT_BYTES = 64
_FOOTER = struct.Struct("<II")  # the index's size, and the CRC-32 of all bytes before the footer
_ArrayIndex = dict[str, tuple[str, list[int], int]]  # name to (dtype, shape, offset)


class ArrayCache:
    """Map keys to `NamedTuple`s of arrays, in memory or in a directory that processes can share.

    A value read from a directory is memory-mapped, so it uses memory only while it is referenced.
    """

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory
        self._values: dict[str, Any] = {}

    def __contains__(self, key: str) -> bool:
        """A file counts only if its checksum matches, because kernels do not check bounds."""
        if self.directory is None:
            return key in self._values
        path = self.directory / key
        if not path.is_file() or path.stat().st_size < _FOOTER.size:
            return False
        content = _map_file(path)
        _, checksum = _FOOTER.unpack(content[-_FOOTER.size :])
        return bool(zlib.crc32(memoryview(content)[: -_FOOTER.size]) == checksum)

    def put_value(self, key: str, value: Any) -> None:
        """Store `value` atomically."""
        if self.directory is None:
            self._values[key] = value
            return
        index: _ArrayIndex = {}
        checksum = 0
        with open_atomic_file(self.directory / key) as file:
            for name, array in flatten_arrays(value, "", is_temporary=True):
                index[name] = array.dtype.str, list(array.shape), file.tell()
                padding = bytes(-array.nbytes % _ALIGNMENT_BYTES)
                for buffer in array.reshape(-1).view(np.uint8).data, padding:
                    file.write(buffer)
                    checksum = zlib.crc32(buffer, checksum)
            index_json = msgspec.json.encode(index)
            file.write(index_json)
            file.write(_FOOTER.pack(len(index_json), zlib.crc32(index_json, checksum)))

    def get_value[Value](self, key: str, value_type: type[Value]) -> Value:
        """Return the value stored under `key`."""
        if self.directory is None:
            return self._values[key]  # type: ignore[no-any-return]
        content = _map_file(self.directory / key)
        index_size, _ = _FOOTER.unpack(content[-_FOOTER.size :])
        index_json = content[-_FOOTER.size - index_size : -_FOOTER.size]
        index = msgspec.json.decode(index_json, type=_ArrayIndex)
        arrays = {
            name: np.ndarray(shape, np.dtype(dtype), content, offset)
            for name, (dtype, shape, offset) in index.items()
        }
        return restore_arrays(value_type, "", arrays, is_temporary=True)

    def get_or_compute[Value](
        self, key: str, value_type: type[Value], compute: Callable[[], Value]
    ) -> Value:
        """Return the value under `key`, calling `compute` only if no run has stored it yet."""
        if key in self:
            return self.get_value(key, value_type)
        value = compute()
        self.put_value(key, value)
        return value

    def remove_value(self, key: str) -> None:
        """Remove the value under `key`, if there is one."""
        self._values.pop(key, None)
        if self.directory is not None:
            (self.directory / key).unlink(missing_ok=True)


def _map_file(path: Path) -> mmap.mmap:
    """Map `path` copy-on-write: Numba would compile every kernel again for read-only arrays."""
    try:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    except FileNotFoundError as error:
        raise SemindexError(
            f"{path}: a cache file of this training run was deleted; use one --out for each run"
        ) from error
