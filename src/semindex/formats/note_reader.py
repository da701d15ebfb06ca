"""Read clinical notes, optionally with their annotations."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from semindex.data.columns import ColumnOverrides
from semindex.data.document import Deletion, Document, TableRecord
from semindex.data.note_fields import normalize_note
from semindex.errors import SemindexError
from semindex.formats import jsonl
from semindex.formats.annotations import brat
from semindex.formats.citations.plain import TEXT_SUFFIXES
from semindex.formats.detection import detect_format
from semindex.formats.file_format import FileFormat
from semindex.formats.reader import Reader
from semindex.formats.registry import get_input_format, is_delimited_table, validate_input_format
from semindex.formats.source import ReadOptions, Source, open_source
from semindex.utils.files import AnyPath


class NoteReader(Reader):
    """A reader that treats a text file as one note, regardless of its content."""

    def __init__(
        self,
        paths: tuple[AnyPath, ...],
        options: ReadOptions,
        attribute: str | None,
        label_filter: set[str],
    ) -> None:
        """`label_filter` has the case-folded labels or types to keep. If empty, it keeps all."""
        super().__init__(paths, options)
        self._attribute = attribute
        self._label_filter = label_filter
        self._seen_attributes: set[str] = set()

    def __iter__(self) -> Iterator[Document]:
        has_selected_label = False
        for document in super().__iter__():
            if self._label_filter and document.labels is not None:
                document.labels = list(filter(self._is_selected, document.labels))
                has_selected_label |= bool(document.labels)
                if document.annotations:
                    document.annotations = [
                        item for item in document.annotations if self._is_selected(item.label)
                    ]
            yield document
        folded_attributes = set(map(str.casefold, self._seen_attributes))
        if self._attribute and self._attribute.casefold() not in folded_attributes:
            raise SemindexError(
                f"{self.name}: no brat annotation has the attribute {self._attribute!r}; they "
                f"have {', '.join(sorted(self._seen_attributes)) or 'none'}"
            )
        if self._label_filter and not has_selected_label:
            raise SemindexError(f"{self.name}: no label matches only (--only); check its values")

    def _is_selected(self, label: str) -> bool:
        label_type = label.partition(":")[0]
        return label.casefold() in self._label_filter or label_type.casefold() in self._label_filter

    def _detect_format(self, source: Source, directory: Path | None) -> FileFormat:
        if source.suffix not in TEXT_SUFFIXES:
            return detect_format(source)
        # Excel saves tab-separated tables as .txt.
        is_table = directory is None and is_delimited_table(source)
        return get_input_format("csv" if is_table else "text")

    def _read_source(self, source: Source, directory: Path | None) -> Iterator[Document | Deletion]:
        for record in super()._read_source(source, directory):
            if not isinstance(record, Document):
                yield record
                continue
            note = normalize_note(record, self.options.columns)
            if note.labels is None and not isinstance(note.record, TableRecord):
                self._add_brat_annotations(note, source)
            yield note

    def _add_brat_annotations(self, note: Document, source: Source) -> None:
        if self.options.annotated and (annotation_path := brat.find_annotation_file(source.path)):
            with open_source(annotation_path, self.options) as annotation_source:
                standoff = brat.read_standoff(annotation_source, note.text, self._attribute)
            note.annotations = standoff.annotations
            note.labels = sorted({annotation.label for annotation in standoff.annotations})
            self._seen_attributes |= standoff.attribute_names


def read_notes(
    *paths: AnyPath,
    annotated: bool = True,
    attribute: str | None = None,
    only: Iterable[str] = (),
    format: str | None = None,
    encoding: str = "utf-8",
    id_column: str | None = None,
    text_column: str | None = None,
    labels_column: str | None = None,
    note_column: str | None = None,
    patient_column: str | None = None,
) -> NoteReader:
    """Stream notes, or their sentences, from files and directories.

    The value of the brat `attribute` is appended to the label, as in Tobacco:past. `only` lists
    the labels or types to keep. If `annotated` is false, spans are neither read nor checked.
    """
    columns = ColumnOverrides(
        id_column, None, text_column, labels_column, note_column, patient_column
    )
    options = ReadOptions(validate_input_format(format), encoding, columns, annotated)
    return NoteReader(paths, options, attribute, {name.casefold() for name in only})


class _NotePrediction(msgspec.Struct):
    id: str | int
    labels: list[str]


def read_note_labels(*paths: AnyPath) -> Iterator[tuple[str, Iterable[str]]]:
    """Yield each note's id and labels, from i2b2 XML or from the JSON Lines of `notes tag`."""
    reader = read_notes(*paths, annotated=False)
    for path, _ in reader.files:
        with open_source(path, reader.options) as source:
            if detect_format(source).name == "i2b2":
                from semindex.formats.annotations import i2b2  # imports lxml

                yield from ((note.id, note.labels or ()) for note in i2b2.read_documents(source))
            else:
                for _, prediction in jsonl.decode_lines(source, _NotePrediction):
                    yield str(prediction.id), prediction.labels
