"""Distinguish the outputs that a run wrote from files that the user has edited since.

Each output has a *stamp* under `.semindex`, which maps the digest of the output's content to the
digest of its sources. The last entry is the newest.
"""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec

from semindex.errors import SemindexError
from semindex.utils.files import open_atomic_file, translate_write_errors

logger = logging.getLogger(__name__)

STAMP_DIRECTORY = ".semindex"
_EMPTY_DIGEST = hashlib.sha256().hexdigest()


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file's content."""
    with path.open("rb") as file:
        return _hash_stream(file)


class StampedOutput(NamedTuple):
    """The file `name` in the output directory `directory`."""

    directory: Path
    name: Path | str

    @property
    def path(self) -> Path:
        return self.directory / self.name

    @property
    def stamp_path(self) -> Path:
        return self.directory / STAMP_DIRECTORY / self.name

    def is_up_to_date(self, source_digest: str) -> bool:
        """Return whether the file was made from these sources. Warn if it was then edited."""
        stamp = self._read_stamp()
        content_digest = self._hash_output()
        if content_digest in stamp or content_digest in (None, _EMPTY_DIGEST):
            return stamp.get(content_digest or "") == source_digest
        newest_source_digest = next(reversed(stamp.values()), None)
        if newest_source_digest != source_digest:
            return False
        logger.warning("kept %s, which was edited; delete it to have it written again", self.path)
        return True

    @contextmanager
    def replace_unless_edited(self, source_digest: str = "") -> Iterator[BinaryIO]:
        """Yield a stream that atomically replaces the file, or raise if the file was edited.

        The check runs after the block, so it also detects an edit made during the block.
        """
        with translate_write_errors(self.path):
            for path in self.path, self.stamp_path:
                path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic_file(self.path) as file:
            yield file
            file.seek(0)
            new_digest = _hash_stream(file)
            old_digest = self._hash_output()
            stamp = {}
            if old_digest is not None and old_digest != new_digest:
                self._check_content_digest(old_digest)
                # With both entries, the stamp is valid whenever the process is killed.
                stamp[old_digest] = self._read_stamp().get(old_digest, "")
            stamp[new_digest] = source_digest
            self.stamp_path.write_bytes(msgspec.json.encode(stamp))

    def check_unedited(self) -> None:
        """Raise if replacing the file would lose content that no run wrote."""
        self._check_content_digest(self._hash_output())

    def back_up_if_unstamped(self) -> None:
        """Rename the file if it has no stamp, because it may have been edited."""
        if self.path.exists() and not self.stamp_path.exists():
            backup_paths = (self.path.with_stem(f"{self.path.stem}.backup-{i}") for i in count(1))
            backup_path = next(path for path in backup_paths if not path.exists())
            self.path.rename(backup_path)
            logger.warning(
                "%s may have been edited, so it is kept as %s", self.path, backup_path.name
            )

    def _check_content_digest(self, content_digest: str | None) -> None:
        is_known = content_digest in (None, _EMPTY_DIGEST, *self._read_stamp())
        if is_known or self._matches_size_stamp():
            return
        cause = "was changed since it was written"
        if not self.stamp_path.exists():
            cause = "is not from semindex"
        raise SemindexError(f"{self.path}: the file {cause}; move or delete it, or change --out")

    def _hash_output(self) -> str | None:
        return hash_file(self.path) if self.path.exists() else None

    def _read_stamp(self) -> dict[str, str]:
        try:
            return msgspec.json.decode(self.stamp_path.read_bytes(), type=dict[str, str])
        except FileNotFoundError, ValueError:
            return {}

    def _matches_size_stamp(self) -> bool:
        """Check a stamp of version 0.1.0, which recorded only the size, just after the output."""
        if not self.stamp_path.exists():
            return False
        output_status = self.path.stat()
        stamp_status = self.stamp_path.stat()
        return (
            self.stamp_path.read_bytes().endswith(b" %d" % output_status.st_size)
            and output_status.st_mtime_ns <= stamp_status.st_mtime_ns
            and output_status.st_ctime_ns <= stamp_status.st_ctime_ns
        )


def _hash_stream(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()
