"""Read texts with entity annotations, from IOB, brat or PubTator files."""

from pathlib import Path

from semindex.formats.annotations import bioc, brat, iob
from semindex.formats.file_format import FileFormat
from semindex.formats.note_reader import NoteReader
from semindex.formats.registry import get_input_format
from semindex.formats.source import ReadOptions, Source
from semindex.utils.files import AnyPath


class _EntityReader(NoteReader):
    def _detect_format(self, source: Source, directory: Path | None) -> FileFormat:
        if brat.find_annotation_file(source.path):
            return get_input_format("text")
        if bioc.is_pubtator(source):
            return get_input_format("pubtator")
        return get_input_format("iob" if iob.is_iob(source) else "text")


def read_entities(*paths: AnyPath, encoding: str = "utf-8") -> NoteReader:
    """Stream documents with `annotations`. A file of another format gives a document without."""
    return _EntityReader(paths, ReadOptions(encoding=encoding, annotated=True), None, set())
