"""Temporary files and directories that do not outlast a killed process for long.

A temporary file has no name where the system allows that. A temporary directory holds a lock,
which the system releases when its process ends, so a later run can tell that it is stale.
"""

import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

# Eight digits that read as a date are far likelier to be a user's choice than a random token.
_TEMPORARY_NAME = re.compile(r"(?s)\..+\.(?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}\.part")
_LOCK_NAME = ".lock"
_BUFFER_BYTES = 1 << 18
_ENTRIES_PER_CALL = 100
_calls_to_skip: dict[Path, int] = {}


def open_unnamed_file(directory: Path) -> BinaryIO | None:
    """Open a file that `link_unnamed_file` can name. None where the system has no such files."""
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return open(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b", _BUFFER_BYTES)
    return None


def link_unnamed_file(file: BinaryIO, path: Path) -> None:
    """Give `file` the name `path`, which must not exist."""
    os.link(f"/proc/self/fd/{file.fileno()}", path, follow_symlinks=True)


@contextmanager
def create_temporary_directory(sibling_path: Path | None = None) -> Iterator[Path]:
    """Yield a private directory next to `sibling_path`, or in the system's temporary directory."""
    sibling_path = sibling_path or Path(tempfile.gettempdir(), "semindex")
    remove_stale_temporaries(sibling_path.parent)
    prefix = os.fsencode(sibling_path.name)[:100].decode(errors="ignore")
    while True:
        directory = sibling_path.with_name(f".{prefix}.{secrets.token_hex(4)}.part")
        if not _TEMPORARY_NAME.fullmatch(directory.name):
            continue
        directory.mkdir(0o700)
        try:
            if lock := _acquire_lock(directory):  # another run may remove it before it is locked
                with lock:
                    yield directory
                return
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def remove_stale_temporaries(directory: Path) -> None:
    """Remove what this user's killed processes left in `directory`."""
    if skip_count := _calls_to_skip.pop(directory, 0):
        _calls_to_skip[directory] = skip_count - 1
        return
    try:
        names = os.listdir(directory)
    except OSError:
        return
    # Listing a large directory for every file that is written to it would take quadratic time.
    if skip_count := len(names) // _ENTRIES_PER_CALL:
        _calls_to_skip[directory] = skip_count
    for name in filter(_TEMPORARY_NAME.fullmatch, names):
        with suppress(OSError):
            _remove_if_stale(directory / name)


def _remove_if_stale(path: Path) -> None:
    status = path.lstat()
    if sys.platform != "win32" and status.st_uid != os.geteuid():
        return
    if stat.S_ISREG(status.st_mode):  # from version 0.1.0
        path.unlink()
    elif stat.S_ISDIR(status.st_mode):
        if sys.platform == "win32":
            (path / _LOCK_NAME).unlink(missing_ok=True)  # fails while its owner has it open
        else:
            with (path / _LOCK_NAME).open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path, ignore_errors=True)
        shutil.rmtree(path, ignore_errors=True)  # NFS keeps a file for as long as it is open


def _acquire_lock(directory: Path) -> BinaryIO | None:
    """Return the locked file, or None if `directory` was removed meanwhile.

    The lock is on a file because NFS shares no lock on a directory between machines.
    """
    try:
        lock = (directory / _LOCK_NAME).open("ab")
    except FileNotFoundError:
        return None
    if sys.platform != "win32":
        with suppress(OSError):  # without locks, no other run can acquire it either
            fcntl.flock(lock, fcntl.LOCK_EX)
    if (directory / _LOCK_NAME).exists():
        return lock
    lock.close()
    return None
