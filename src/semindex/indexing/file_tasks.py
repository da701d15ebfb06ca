"""The work that `suggest_files` does for one file, in a worker process."""

import hashlib
import logging
import sys
import threading
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import tee
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from semindex._version import __version__
from semindex.errors import SemindexError
from semindex.formats.reader import Reader
from semindex.formats.source import ReadOptions
from semindex.formats.writer import write_stream
from semindex.indexing.indexer import Indexer
from semindex.utils.files import open_atomic_file, translate_write_errors
from semindex.utils.stamps import STAMP_DIRECTORY, StampedOutput, hash_file

_KEY_CACHE_DIRECTORY = Path(STAMP_DIRECTORY, ".pmids")

# An operation returns whether it did any work.
type FileOperation = Callable[[FileTask], bool]


class FileTask(NamedTuple):
    """One input file."""

    reader: Reader
    output_name: Path  # relative to the output directory
    current_mask: bytes = b""  # marks the PubMed citations that no other record supersedes

    def apply_mask(self, current_mask: bytes) -> FileTask:
        """Return a copy that reads only the citations in `current_mask`."""
        path, directory = self.reader.files[0]
        reader = self.reader.select_file(Path(path), directory, current_mask)
        return FileTask(reader, self.output_name, current_mask)

    def hash_input(self) -> str:
        return hash_file(Path(self.reader.paths[0]))


class FileResult(NamedTuple):
    """The result of an operation on one file."""

    was_up_to_date: bool = False
    error_message: str | None = None
    warnings: Sequence[str] = ()


class CachedKeys(NamedTuple):
    """The PubMed record keys of the input that was last scanned."""

    input_digest: str | None  # None if nothing is cached
    keys: array[int]


class FileJob(NamedTuple):
    """The settings that all files of one run share."""

    output_directory: Path
    model_directory: Path | None
    model_checksum: int
    device: str
    format_name: str
    suggest_options: dict[str, Any]
    thread_count: int

    def cache_keys(self, task: FileTask) -> bool:
        """Store the keys of the file's PubMed records. Return False if they were up to date."""
        input_digest = task.hash_input()
        if self.load_keys(task.output_name).input_digest == input_digest:
            return False
        keys = task.reader.read_pubmed_keys()
        path = self.output_directory / _KEY_CACHE_DIRECTORY / task.output_name
        with translate_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic_file(path) as file:
            file.write(msgspec.msgpack.encode((input_digest, keys.tobytes())))
        return True

    def load_keys(self, output_name: Path) -> CachedKeys:
        """Return the cached keys. A missing or damaged cache file gives none."""
        try:
            content = (self.output_directory / _KEY_CACHE_DIRECTORY / output_name).read_bytes()
            input_digest, keys = msgspec.msgpack.decode(content, type=tuple[str, bytes])
            return CachedKeys(input_digest, array("q", keys))
        except FileNotFoundError, ValueError:
            return CachedKeys(None, array("q"))

    def refresh_output(self, task: FileTask) -> bool:
        """Index the file. Return False if its output was up to date."""
        output = StampedOutput(self.output_directory, task.output_name)
        source_digest = self._compute_source_digest(task)
        if output.is_up_to_date(source_digest):
            return False
        indexer_input, documents = tee(task.reader)
        indexer = _load_indexer(self.model_directory, self.model_checksum, self.device)
        suggestions = indexer.suggest(
            indexer_input, threads=self.thread_count, **self.suggest_options
        )
        with output.replace_unless_edited(source_digest) as stream:
            write_stream(stream, documents, suggestions, self.format_name)
        return True

    def _compute_source_digest(self, task: FileTask) -> str:
        """Return a hash of everything that the output depends on.

        Stamps store it, so a change to the hashed text makes every existing output out of date.
        """
        sources = (
            f"({__version__!a}, {self.model_checksum}, {self.format_name!a}, "
            f"{sorted(self.suggest_options.items())!a}, "
            f"{_format_read_options(task.reader.options)}, {task.hash_input()!a})"
        )
        return hashlib.sha256(sources.encode() + task.current_mask).hexdigest()


def run_file_tasks(operation: FileOperation, tasks: list[FileTask]) -> list[FileResult]:
    """Return the result of `operation` on each task. A bad file fails only its own task."""
    results = []
    for task in tasks:
        with _capture_warnings() as handler:
            try:
                was_processed = operation(task)
            except (SemindexError, OSError) as error:
                results.append(FileResult(error_message=str(error)))
            else:
                warnings = [record.getMessage() for record in handler.buffer]
                results.append(FileResult(was_up_to_date=not was_processed, warnings=warnings))
    return results


def _format_read_options(options: ReadOptions) -> str:
    """Return `options` as they appear in a source digest. The names here are stored format."""
    columns = options.columns
    return (
        f"Options(format={options.format!a}, encoding={options.encoding!a}, "
        f"columns=Columns(id={columns.id!a}, title={columns.title!a}, text={columns.text!a}, "
        f"labels={columns.labels!a}, note={columns.note!a}, patient={columns.patient!a}), "
        f"annotated={options.annotated!a})"
    )


@lru_cache(maxsize=1)
def _load_indexer(model_directory: Path | None, expected_checksum: int, device: str) -> Indexer:
    indexer = Indexer.load(model_directory, device=device)
    if indexer.manifest.checksum != expected_checksum:
        raise SemindexError("the model changed during the run; run it again")
    return indexer


@contextmanager
def _capture_warnings() -> Iterator[BufferingHandler]:
    """Buffer this thread's log records, so that the process that started the run can log them."""
    thread_id = threading.get_ident()
    handler = BufferingHandler(capacity=sys.maxsize)  # a full buffer would be discarded
    handler.addFilter(lambda record: record.thread == thread_id)
    package_logger = logging.getLogger("semindex")
    package_logger.addHandler(handler)
    try:
        yield handler
    finally:
        package_logger.removeHandler(handler)
