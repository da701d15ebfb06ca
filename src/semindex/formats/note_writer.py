"""Write tagged notes. To add a format, write its function and add one row to `NOTE_FORMATS`."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from semindex.data.coercion import Documents
from semindex.data.document import Document
from semindex.data.note_fields import coerce_notes
from semindex.data.tagged_note import UNFAMILIAR_NOTICE, TaggedNote
from semindex.errors import SemindexError
from semindex.formats import jsonl, note_page
from semindex.formats.annotations import brat
from semindex.formats.pairing import pair_results
from semindex.formats.tables import delimited, workbook
from semindex.formats.terminal import replace_unprintable
from semindex.utils.files import (
    AnyPath,
    coerce_path,
    create_atomic_directory,
    open_atomic_compressed_file,
    strip_compression_suffix,
)
from semindex.utils.spool import RecordSpool
from semindex.utils.surrogates import replace_surrogates

logger = logging.getLogger(__name__)

_INVALID_FILE_NAME_CHARACTER = re.compile(r"[^\w.-]|^\.")
_MAX_FILE_STEM_BYTES = 200
_MAX_DISPLAYED_SENTENCE_LENGTH = 300
_METADATA_COLUMNS = "id", "note_id", "patient_id", "unfamiliar"

type _NotePairs = Iterable[tuple[Document, TaggedNote]]
type _RowWriter = Callable[[Sequence[str], Iterable[Sequence[Any]], BinaryIO], None]


class NoteFormat(NamedTuple):
    """An output format, which has either `write` or `generate_files`."""

    name: str
    suffixes: tuple[str, ...] = ()  # those that select it, besides ".NAME"
    # The last argument has the labels that get a column even if no note has them.
    write: Callable[[_NotePairs, BinaryIO, Iterable[str]], None] | None = None
    # Yields the name and the content of each file of a directory.
    generate_files: Callable[[_NotePairs], Iterator[tuple[str, bytes]]] | None = None
    is_binary: bool = False

    @property
    def is_directory(self) -> bool:
        return self.generate_files is not None


def write_notes(
    path: AnyPath,
    records: Documents,
    tagged: Iterable[TaggedNote],
    *,
    format: str | None = None,
    labels: Iterable[str] = (),
) -> None:
    """Atomically write a file, or a new directory for brat and i2b2.

    A table has a column for each of `labels`, and for every other label that a note has.
    """
    path = coerce_path(path)
    note_format = resolve_note_format(path, format)
    if note_format.generate_files:
        with create_atomic_directory(path) as directory:
            for file_name, content in note_format.generate_files(_pair_notes(records, tagged)):
                (directory / file_name).write_bytes(content)
    else:
        with open_atomic_compressed_file(path) as stream:
            write_note_stream(stream, records, tagged, note_format, labels)


def write_note_stream(
    stream: BinaryIO,
    records: Documents,
    tagged_notes: Iterable[TaggedNote],
    note_format: NoteFormat,
    labels: Iterable[str],
) -> None:
    """Write as `write_notes` does, in a format that is not a directory."""
    assert note_format.write
    note_format.write(_pair_notes(records, tagged_notes), stream, labels)


def resolve_note_format(path: Path | None, format_name: str | None) -> NoteFormat:
    """Return the format `format_name`, or else that of the suffix of `path`."""
    if not format_name:
        suffix = strip_compression_suffix(path).suffix.lower() if path else ""
        for note_format in NOTE_FORMATS.values():
            if suffix in (f".{note_format.name}", *note_format.suffixes):
                return note_format
        format_name = suffix
    if format_name not in NOTE_FORMATS:
        choices = ", ".join(NOTE_FORMATS)
        raise SemindexError(f"there is no format {format_name!r}; choose from {choices}")
    return NOTE_FORMATS[format_name]


def _pair_notes(records: Documents, tagged_notes: Iterable[TaggedNote]) -> _NotePairs:
    return pair_results(coerce_notes(records), tagged_notes, TaggedNote)


def _write_json_lines(pairs: _NotePairs, stream: BinaryIO, _: Iterable[str]) -> None:
    jsonl.write_lines((note for _, note in pairs), stream)


def _write_html(pairs: _NotePairs, stream: BinaryIO, _: Iterable[str]) -> None:
    note_page.write_page(pairs, stream)


def _write_label_table(
    write_rows: _RowWriter, pairs: _NotePairs, stream: BinaryIO, labels: Iterable[str]
) -> None:
    """Write one row for each note, and one column for each label.

    Rows are spooled, because the last note may add a column. They contain no note text. A note with
    unfamiliar text has empty cells instead of 0, and adds the column `unfamiliar`.
    """
    all_labels = set(labels)
    has_note_ids = has_patient_ids = has_unfamiliar_text = False
    with RecordSpool(list[Any]) as spool:
        for record, note in pairs:
            is_unfamiliar = note.has_unfamiliar_text
            all_labels.update(note.labels)
            has_note_ids |= record.note not in (None, record.id)
            has_patient_ids |= record.patient is not None
            has_unfamiliar_text |= is_unfamiliar
            row = [note.id, record.note, record.patient, int(is_unfamiliar), note.labels]
            try:
                spool.append(row)
            except UnicodeEncodeError:
                spool.append(replace_surrogates(row))
        is_shown = True, has_note_ids, has_patient_ids, has_unfamiliar_text
        label_columns = sorted(all_labels)

        def build_cells(row: list[Any]) -> list[Any]:
            *_, is_unfamiliar, note_labels = row
            absent_value = None if is_unfamiliar else 0
            indicators = (1 if label in note_labels else absent_value for label in label_columns)
            return [*compress(row, is_shown), *indicators]

        columns = [*compress(_METADATA_COLUMNS, is_shown), *label_columns]
        write_rows(columns, map(build_cells, spool), stream)


def _write_delimited(
    separator: str, pairs: _NotePairs, stream: BinaryIO, labels: Iterable[str]
) -> None:
    _write_label_table(partial(delimited.write_rows, separator=separator), pairs, stream, labels)


def _write_terminal_text(pairs: _NotePairs, stream: BinaryIO, _: Iterable[str]) -> None:
    for record, note in pairs:
        lines = _format_note_lines(record.text, note)
        stream.write("".join(f"{replace_unprintable(line)}\n" for line in lines).encode())


def _format_note_lines(text: str, note: TaggedNote) -> Iterator[str]:
    summary = UNFAMILIAR_NOTICE if note.unfamiliar else "; ".join(note.labels) or "no labels"
    yield f"{note.id}  {summary}"
    for sentence in () if note.unfamiliar else note.sentences:
        suppressed_cues = [
            (c.kind, cue) for c in sentence.context for cue in c.cues if cue.withheld
        ]
        if sentence.labels or suppressed_cues or sentence.unfamiliar:
            excerpt = text[sentence.start : sentence.end][:_MAX_DISPLAYED_SENTENCE_LENGTH]
            yield f"  {' '.join(excerpt.split())}"
        if sentence.unfamiliar:
            yield f"    {UNFAMILIAR_NOTICE}"
        for label in sentence.labels:
            yield f"    {label.score:.2f}  {label.id}"
            if label.evidence:
                yield f"          words: {', '.join(word.text for word in label.evidence.words)}"
                for tag in label.evidence.tags:
                    yield f"          tag: {tag.text} is {tag.rule}"
        for context_kind, cue in suppressed_cues:
            yield f"    not reported ({context_kind.replace('_', ' ')}): {cue.id}"
    yield ""


def _assign_file_stems(pairs: _NotePairs) -> Iterator[tuple[str, str, TaggedNote]]:
    """Yield a unique file stem, the text and the note. An id is input, and must not be a path."""
    stem_counts = Counter[str]()
    for record, note in pairs:
        stem = _INVALID_FILE_NAME_CHARACTER.sub("_", note.id)
        stem = stem.encode()[:_MAX_FILE_STEM_BYTES].decode(errors="ignore") or "_"
        stem_counts[stem.casefold()] += 1
        count = stem_counts[stem.casefold()]
        yield stem if count == 1 else f"{stem}~{count}", record.text, note


def _generate_brat_files(pairs: _NotePairs) -> Iterator[tuple[str, bytes]]:
    labels: set[str] = set()
    for stem, text, note in _assign_file_stems(pairs):
        labels.update(label.id for sentence in note.sentences for label in sentence.labels)
        if note.has_unfamiliar_text:
            labels.add(brat.UNFAMILIAR_ENTITY_TYPE)
        yield f"{stem}.txt", text.encode(errors="replace")
        yield f"{stem}.ann", brat.format_standoff(text, note).encode(errors="replace")
    yield "annotation.conf", brat.format_configuration(labels).encode()


def _generate_i2b2_files(pairs: _NotePairs) -> Iterator[tuple[str, bytes]]:
    from semindex.formats.annotations import i2b2  # imports lxml

    nonstandard_id_count = 0
    for stem, text, note in _assign_file_stems(pairs):
        nonstandard_id_count += not i2b2.NOTE_ID_PATTERN.fullmatch(stem)
        yield f"{stem}.xml", i2b2.encode_note(text, note)
    if nonstandard_id_count:
        logger.warning(
            "%d ids do not have the form 301-01, which the official scorer uses to pair files",
            nonstandard_id_count,
        )


NOTE_FORMATS = {
    note_format.name: note_format
    for note_format in (
        NoteFormat("jsonl", ("", ".json", ".txt"), _write_json_lines),
        NoteFormat("csv", write=partial(_write_delimited, ",")),
        NoteFormat("tsv", write=partial(_write_delimited, "\t")),
        NoteFormat("xlsx", write=partial(_write_label_table, workbook.write_rows), is_binary=True),
        NoteFormat("html", (".htm",), _write_html),
        NoteFormat("table", write=_write_terminal_text),
        NoteFormat("brat", generate_files=_generate_brat_files),
        NoteFormat("i2b2", generate_files=_generate_i2b2_files),
    )
}
