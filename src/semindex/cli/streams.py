"""The input and output of commands: files, `--text` values and the standard streams."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from semindex import Document, SemindexError, Suggestion, write
from semindex.cli.options import ReadFunction
from semindex.formats.reader import Reader
from semindex.formats.writer import resolve_output_format, write_stream
from semindex.utils.files import AnyPath


def open_input(
    read: ReadFunction, files: list[str] | None, texts: list[str] | None = None
) -> tuple[Iterable[Document], Reader]:
    """Return the documents from `texts`, `files` or standard input, and the reader of the files.

    With `texts`, the reader has no files.
    """
    if files and texts:
        raise SemindexError("both files and --text were given; specify one or the other")
    if texts:
        # Undecodable bytes in an argument become lone surrogates, which no output can encode.
        texts = [text.encode(errors="replace").decode() for text in texts]
        return [Document(id=str(i), text=text) for i, text in enumerate(texts, 1)], read()
    if not files and sys.stdin.isatty():
        raise SemindexError("no input; provide files or directories, or redirect standard input")
    reader = read(*files or ["-"])
    return reader, reader


def is_terminal_output(output_path: Path | None) -> bool:
    """Return whether results go to a terminal, where they replace the progress bar."""
    return output_path is None and sys.stdout.isatty()


def write_results(
    documents: Iterable[Document],
    suggestions: Iterable[Suggestion] | None,
    output_path: Path | None,
    format_name: str | None,
) -> None:
    """Write to `output_path`, or to standard output if it is None."""
    if output_path is not None:
        write(output_path, documents, suggestions, format=format_name)
        return
    is_terminal = is_terminal_output(output_path)
    file_format = resolve_output_format(None, format_name or ("table" if is_terminal else None))
    if file_format.is_binary and is_terminal:
        raise SemindexError(f"{file_format.name} cannot be written to a terminal; specify --out")
    write_stream(sys.stdout.buffer, documents, suggestions, file_format.name)
    sys.stdout.buffer.flush()


def protect_inputs(output_path: Path | None, input_paths: Iterable[AnyPath | None]) -> None:
    """Raise if writing `output_path` would replace an input. None stands for an unset option.

    A directory on either side stands for the files of the model in it. The comparison uses inodes,
    so it also detects links and redirected standard input.
    """
    if output_path is None or not output_path.exists():
        return
    output_ids = _get_file_ids([output_path])
    if not output_ids:
        return
    stdin_status = os.fstat(0)
    if output_ids & {(stdin_status.st_dev, stdin_status.st_ino), *_get_file_ids(input_paths)}:
        verb = "contains" if output_path.is_dir() else "is"
        raise SemindexError(
            f"{output_path}: the output {verb} one of the inputs; choose another output path"
        )


def _get_file_ids(paths: Iterable[AnyPath | None]) -> set[tuple[int, int]]:
    """Return the device and inode of each regular file."""
    from semindex.storage.model_directory import list_model_files

    file_paths = []
    for path in map(Path, filter(None, paths)):
        file_paths += list_model_files(path) if path.is_dir() else [path]
    statuses = (path.stat() for path in file_paths if path.is_file())
    return {(status.st_dev, status.st_ino) for status in statuses}
