"""Atomic writes: after a crash, a path has either its previous content or its new content."""

import bz2
import gzip
import lzma
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from semindex.errors import SemindexError
from semindex.utils.surrogates import check_path_encoding
from semindex.utils.temporary import (
    create_temporary_directory,
    link_unnamed_file,
    open_unnamed_file,
    remove_stale_temporaries,
)

AnyPath = str | os.PathLike[str]

COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.open, mode="wb", preset=3),
}


class _WriteError(SemindexError):
    def __init__(self, path: Path, cause: OSError) -> None:
        hint = "check the directory and its free space"
        super().__init__(f"{path}: cannot write here ({cause.strerror}); {hint}")
        self.cause = cause


def coerce_path(value: object, parameter_name: str = "path") -> Path:
    """Convert an argument of the Python API to a `Path`. Raise if it has another type."""
    if not isinstance(value, str | os.PathLike):
        raise SemindexError(
            f"{parameter_name} has the type {type(value).__name__}; pass a string or a Path"
        )
    return Path(value)


@contextmanager
def open_atomic_file(path: Path, *, follow_symlinks: bool = True) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block raises no exception."""
    check_path_encoding(path)
    if path.exists() and not path.is_file():  # a pipe or device must not be replaced
        with translate_write_errors(path), path.open("wb") as stream:
            yield stream
        return
    target = path.resolve() if follow_symlinks else path.absolute()
    with translate_write_errors(path), ExitStack() as stack:

        def create_staging_path() -> Path:
            return stack.enter_context(create_temporary_directory(target)) / "content"

        remove_stale_temporaries(target.parent)
        unnamed_file = open_unnamed_file(target.parent)
        if unnamed_file is None:
            staging_path = create_staging_path()
        with unnamed_file or staging_path.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed_file:
                if not os.path.lexists(target):
                    with suppress(FileExistsError):
                        link_unnamed_file(file, target)
                        return
                staging_path = create_staging_path()  # a link cannot replace an existing file
                link_unnamed_file(file, staging_path)
        if target.exists() and not target.is_symlink():
            shutil.copymode(target, staging_path)
        staging_path.replace(target)


@contextmanager
def open_atomic_compressed_file(path: Path) -> Iterator[BinaryIO]:
    """Like `open_atomic_file`, but compress the content if `path` has a suffix in `COMPRESSORS`."""
    open_compressor = COMPRESSORS.get(path.suffix.lower(), nullcontext)
    with open_atomic_file(path) as file, open_compressor(file) as stream:
        yield stream


@contextmanager
def create_atomic_directory(path: Path) -> Iterator[Path]:
    """Yield a directory that becomes `path`, which must be absent or empty, on success."""
    with translate_write_errors(path):
        target = path.resolve()
        if not is_absent_or_empty(path):
            raise SemindexError(f"{path}: the path exists and is not empty; choose another path")
        target.parent.mkdir(parents=True, exist_ok=True)
        with create_temporary_directory(target) as temporary_directory:
            staging_directory = temporary_directory / "content"
            staging_directory.mkdir()
            yield staging_directory
            staging_directory.replace(target)


def is_absent_or_empty(path: Path) -> bool:
    """Return whether a directory can replace `path`, after removing stale temporaries in it."""
    remove_stale_temporaries(path)
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def strip_compression_suffix(path: Path) -> Path:
    """Return `path` without a final suffix such as `.gz`."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSORS else path


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Report an OSError as a `SemindexError` about `path`, not about a temporary file.

    In nested blocks, the message names the outermost `path`.
    """
    check_path_encoding(path)
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, _WriteError) as error:
        cause = error if isinstance(error, OSError) else error.cause
        raise _WriteError(path, cause) from cause
