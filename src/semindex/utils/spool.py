"""Records in an unnamed temporary file, for data that may not fit in memory."""

import tempfile
import threading
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import msgspec

from semindex.utils.files import translate_write_errors


class RecordSpool[Record]:
    """An append-only sequence of MessagePack records. Use it as a context manager.

    The file has no name, so it disappears even if the process is killed. Memory use is 8 bytes a
    record. Threads may share `read_record` once all records are appended.
    """

    def __init__(
        self,
        record_type: type[Record],
        directory: Path | None = None,
        *,
        ext_hook: Callable[[int, memoryview], Any] | None = None,
    ) -> None:
        """`directory` defaults to the system's. `ext_hook` decodes `msgspec.msgpack.Ext` values."""
        self._directory = directory or Path(tempfile.gettempdir())
        with translate_write_errors(self._directory):
            self._file: Any = tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
        self._encode = msgspec.msgpack.Encoder().encode
        self._decode = msgspec.msgpack.Decoder(record_type, ext_hook=ext_hook).decode
        self._offsets = array("q", [0])
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.raw.close()  # discards the buffer, whose flush would fail again on a full disk

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[Record]:
        self.flush()
        self._file.seek(0)
        for index in range(len(self)):
            yield self._decode(self._file.read(self._offsets[index + 1] - self._offsets[index]))

    def append(self, record: Record) -> int:
        """Store `record`, and return its index."""
        try:
            byte_count = self._file.write(self._encode(record))
        except OSError:
            with translate_write_errors(self._directory):  # too slow to enter for every record
                raise
        self._offsets.append(self._offsets[-1] + byte_count)
        return len(self._offsets) - 2

    def flush(self) -> None:
        """Write buffered records. Call this before `read_record`."""
        with translate_write_errors(self._directory):
            self._file.flush()

    def read_record(self, index: int) -> Record:
        """Return one record. The read is unbuffered, because access is in random order."""
        start = self._offsets[index]
        with self._lock:
            self._file.raw.seek(start)
            content = self._file.raw.read(self._offsets[index + 1] - start)
        return self._decode(content)
