"""Writing documents, with or without their suggestions, in any output format."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from semindex.data.coercion import Documents, coerce_documents
from semindex.data.suggestion import Suggestion
from semindex.errors import SemindexError
from semindex.formats.file_format import FileFormat, OutputPairs
from semindex.formats.pairing import pair_results
from semindex.formats.registry import FILE_FORMATS, get_output_format, list_output_formats
from semindex.formats.signatures import ZIP_SUFFIX
from semindex.utils.files import (
    AnyPath,
    coerce_path,
    open_atomic_compressed_file,
    strip_compression_suffix,
)

_DEFAULT_FORMAT_NAME = "jsonl"
# The default format would be misleading in a file with one of these suffixes.
_UNSUPPORTED_SUFFIXES = {".xml", ".xls", ".ods", ".bib", ".docx", ".pdf", ".html", ZIP_SUFFIX}


def resolve_output_format(path: Path | None, format_name: str | None) -> FileFormat:
    """Return the format `format_name`, or else that of `path`'s suffix, or else JSON Lines."""
    if format_name is not None:
        return get_output_format(format_name)
    suffix = "" if path is None else strip_compression_suffix(path).suffix.lower()
    if suffix != ZIP_SUFFIX:  # archives are only read
        for row in FILE_FORMATS:
            if row.write and suffix in (f".{row.name}", *row.suffixes):
                return row
    if suffix in _UNSUPPORTED_SUFFIXES:
        choices = ", ".join(list_output_formats())
        raise SemindexError(f"{path}: {suffix} is not written; choose from {choices}")
    return get_output_format(_DEFAULT_FORMAT_NAME)


def write(
    path: AnyPath,
    documents: Documents,
    suggestions: Iterable[Suggestion] | None = None,
    *,
    format: str | None = None,
) -> None:
    """Write `documents` to `path` atomically, each with its suggestion if those are given.

    `format` defaults to that of the suffix. RIS, MEDLINE and tables keep every field of the input
    records. Each suggestion must have the id of the document at the same index.
    """
    path = coerce_path(path)
    file_format = resolve_output_format(path, format)
    if file_format.is_binary and strip_compression_suffix(path) != path:
        raise SemindexError(
            f"{path}: {file_format.name} is compressed already; remove the suffix {path.suffix}"
        )
    with open_atomic_compressed_file(path) as stream:
        write_stream(stream, documents, suggestions, file_format.name)


def write_stream(
    stream: BinaryIO,
    documents: Documents,
    suggestions: Iterable[Suggestion] | None,
    format_name: str,
) -> None:
    """Like `write`, but to an open binary stream."""
    write_pairs = get_output_format(format_name).write
    assert write_pairs
    document_iterator = coerce_documents(documents)
    pairs: OutputPairs
    if suggestions is None:
        pairs = ((document, None) for document in document_iterator)
    else:
        pairs = pair_results(document_iterator, suggestions, Suggestion)
    write_pairs(pairs, stream)
