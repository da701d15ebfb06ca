"""Writing an input file back with the headings that a reviewer decided on."""

from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from semindex.data.suggestion import Suggestion
from semindex.formats.detection import detect_format
from semindex.formats.jsonl import write_reviewed_lines
from semindex.formats.reader import Reader
from semindex.formats.registry import get_output_format
from semindex.formats.signatures import ZIP_SUFFIX
from semindex.formats.source import open_source
from semindex.formats.writer import write_stream


def write_reviewed_file(reader: Reader, suggestions: Iterator[Suggestion], stream: BinaryIO) -> str:
    """Write the single file of `reader` with `suggestions`, and return the output's suffix.

    The output has the input's format if that format can hold headings, and is JSON Lines otherwise.
    """
    with open_source(reader.paths[0], reader.options) as source:
        file_format = detect_format(source)
        remaining_documents = iter(reader)
        first_document = next(remaining_documents)
        documents = chain([first_document], remaining_documents)
        if select_format := file_format.select_reviewed_format:
            file_format = get_output_format(select_format(source, first_document))
        if file_format.write_reviewed:
            return file_format.write_reviewed(source, documents, suggestions, stream)
        if not file_format.write or source.suffix == ZIP_SUFFIX:
            return write_reviewed_lines(documents, suggestions, stream)
        write_stream(stream, documents, suggestions, file_format.name)
        return source.suffix
