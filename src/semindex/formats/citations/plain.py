"""Plain text, in which a file is one document, and Annif's corpus formats."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from semindex.data.columns import NO_OVERRIDES
from semindex.data.document import Document, TableRecord
from semindex.data.field_mapping import build_document
from semindex.formats.source import MAX_RECORD_BYTES, Source, open_source
from semindex.utils.surrogates import replace_surrogates

TEXT_SUFFIXES = (".txt", ".text", ".md")
SUBJECT_SUFFIXES = (".tsv", ".key")  # in order of preference
_ANNIF_LINE = re.compile(r"[^\t\r\n]*\t(?:<[^>\s]+>|https?://)")


def read_documents(source: Source) -> Iterator[Document]:
    """Yield one document. Line endings are unchanged, so that offsets refer to the file's text."""
    text = source.open_text().read(MAX_RECORD_BYTES + 1)
    if len(text) > MAX_RECORD_BYTES:
        raise source.build_size_error(None)
    source.check_decoding(text, 1)
    name = source.path.stem if source.suffix in TEXT_SUFFIXES else source.path.name
    yield Document(id=replace_surrogates(name), text=text, origin=source.name)


def add_directory_fields(document: Document, source: Source, directory: Path) -> None:
    """Prefix the id with the file's subdirectory in `directory`, and read its subject file."""
    document.id = "/".join([*source.path.parts[len(directory.parts) : -1], document.id])
    if subjects_path := find_subjects_path(source.path):
        with open_source(subjects_path, source.options) as subjects_source:
            document.labels = _read_subjects(subjects_source)


def find_subjects_path(text_path: Path) -> Path | None:
    """Return Annif's subject file for x.txt, which is x.tsv or x.key, if it exists."""
    stem, extension = os.path.splitext(text_path)
    paths = (stem + suffix for suffix in SUBJECT_SUFFIXES if extension == ".txt")
    return next((Path(path) for path in paths if os.path.isfile(path)), None)


def _read_subjects(source: Source) -> list[str]:
    """A line is a label, or `<uri>` with an optional tab and label."""
    subjects = (line.partition("\t")[0].strip() for _, line in source.read_lines())
    return [subject.removeprefix("<").removesuffix(">") for subject in subjects if subject]


def is_annif_tsv(source: Source) -> bool:
    return bool(_ANNIF_LINE.match(source.head_text.lstrip()))


def read_annif_tsv(source: Source) -> Iterator[Document]:
    """Yield a document for each line: a text, a tab, and URIs. There is no header or quoting."""
    lines = ((line_number, line) for line_number, line in source.read_lines() if line.strip())
    for record_number, (line_number, line) in enumerate(lines, 1):
        text, _, uris = line.rstrip("\r\n").partition("\t")
        record = TableRecord(("text", "subject_uris"), [text, uris], "\t")
        origin = source.format_location(line_number)
        document = build_document(record, record_number, origin, NO_OVERRIDES, is_table=False)
        document.labels = [uri.strip("<>") for uri in uris.split()] or None
        yield document
