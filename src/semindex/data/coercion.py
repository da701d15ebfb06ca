"""Conversion of the Python API's `documents` argument to `Document` objects."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from operator import attrgetter, itemgetter
from typing import Any, Protocol

import msgspec

from semindex.data.cells import parse_labels
from semindex.data.columns import NO_OVERRIDES, match_columns, normalize_column_name
from semindex.data.dates import VALID_YEARS, parse_year
from semindex.data.document import Annotation, Document, TableRecord
from semindex.data.field_mapping import (
    build_document,
    build_field_getter,
    build_table_record,
    format_text_field,
    parse_patient_id,
)
from semindex.data.frames import Frame, are_builtin_values, convert_to_builtin, is_array, wrap_frame
from semindex.errors import SemindexError

_OPTIONAL_TEXT_FIELDS = ("pmid", "journal", "indexing_method", "note", "patient", "section")
_OPTIONAL_TEXT_TYPES = frozenset({str, type(None)})
_READER_LABEL_TYPES = frozenset({list, type(None)})
_get_optional_texts = attrgetter(*_OPTIONAL_TEXT_FIELDS)


class ArrowStream(Protocol):
    """A data frame, table or series."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type DocumentLike = Document | Mapping[str, Any] | str
type Documents = Iterable[DocumentLike] | DocumentLike | ArrowStream


def coerce_documents(documents: Documents) -> Iterator[Document]:
    """Convert one document, an iterable of documents, a data frame or a series."""
    items: Any = documents
    if isinstance(documents, Document | Mapping | str) or _is_named_row(documents):
        items = [documents]
    elif frame := wrap_frame(documents):
        return _convert_frame(frame)
    elif isinstance(documents, bytes | bytearray | memoryview) or not _is_iterable(documents):
        raise SemindexError(
            f"the documents have the type {type(documents).__name__}; provide Documents, dicts, "
            "strings or a data frame, and for a file use read(path)"
        )
    elif is_array(documents):
        items = ("" if item is None else item for item in map(convert_to_builtin, items))
    return map(coerce_document, items, count(1))


def coerce_document(value: Any, record_number: int) -> Document:
    """Convert a document, string, mapping or pandas row. `record_number` is its default id."""
    if isinstance(value, Document):
        return value if _has_declared_types(value) else _convert_fields(value, record_number)
    if isinstance(value, str):
        return Document(id=str(record_number), text=str.__str__(value))
    if isinstance(value, dict | Mapping) or _is_named_row(value):
        return _convert_mapping(value, record_number)
    if value is not None and convert_to_builtin(value) is None:  # NaN in a list made from a column
        return Document(id=str(record_number))
    raise SemindexError(
        f"document {record_number} has the type {type(value).__name__}; provide a Document, a dict "
        "or a string"
    )


def _is_iterable(value: Any) -> bool:
    """Avoid `iter(value)`, which starts a reader. A 0-dimensional array has `__iter__` too."""
    return isinstance(value, Iterable | Sequence) and getattr(value, "ndim", 1) != 0


def _is_named_row(value: Any) -> bool:
    """Return whether `value` is a pandas row, from `itertuples`, `iterrows` or `iloc`."""
    if isinstance(value, tuple):
        return hasattr(value, "_asdict")
    if not hasattr(type(value), "iloc") or value.ndim != 1:
        return False
    # Short aliases such as "t1" and "n2" are more likely to be ids in a column's index.
    names = tuple(
        name
        for name in value.index[:1000]
        if isinstance(name, str) and len(normalize_column_name(name)) > 2
    )
    return build_field_getter(names, NO_OVERRIDES) is not None


def _convert_mapping(row: Any, record_number: int) -> Document:
    mapping = row._asdict() if issubclass(type(row), tuple) else row
    record = build_table_record({str(key): value for key, value in mapping.items()})
    if are_builtin_values(record.cells):
        return _convert_record(record, record_number)
    cells = [convert_to_builtin(cell) for cell in record.cells]
    index = match_columns(record.columns, NO_OVERRIDES).get("labels")
    if index is not None and cells[index] is None and record.cells[index] is not None:
        cells[index] = ""  # pandas reads a blank cell as NaN
    return _convert_record(TableRecord(record.columns, cells), record_number)


def _convert_frame(frame: Frame) -> Iterator[Document]:
    if build_field_getter(frame.columns, NO_OVERRIDES) is None:
        raise SemindexError(
            f"the data frame has no 'title' or 'text' column; rename one of {frame.columns[:40]}"
        )
    index = match_columns(frame.columns, NO_OVERRIDES).get("labels")
    label_cells = () if index is None else (cells[index] for cells in frame.iterate_rows())
    first_label_cell: Any = next((cell for cell in label_cells if cell is not None), [])
    # In a column of strings or numbers, a missing value is equivalent to a blank cell in CSV.
    has_scalar_labels = not isinstance(first_label_cell, list)
    for record_number, cells in enumerate(frame.iterate_rows(), 1):
        if index is not None and has_scalar_labels and cells[index] is None:
            cells[index] = ""
        yield _convert_record(TableRecord(frame.columns, cells), record_number)


def _convert_record(record: TableRecord, record_number: int) -> Document:
    document = build_document(record, record_number, None, NO_OVERRIDES, is_table=False)
    if "annotations" in record.columns:
        document.annotations = _parse_annotations(record.cells[record.columns.index("annotations")])
    return document


def _parse_annotations(value: Any) -> list[Annotation] | None:
    """Parse (label, start, end) triples or dicts. Return None for data of any other structure."""
    try:
        triples = [
            itemgetter(*Annotation._fields)(item) if type(item) is dict else item for item in value
        ]
        return msgspec.convert(triples, list[Annotation])
    except KeyError, TypeError, msgspec.ValidationError:
        return None


def _has_declared_types(document: Document) -> bool:
    """The `Document` constructor does not validate, so fields may hold a data frame's values."""
    if document.origin is not None and type(document.labels) in _READER_LABEL_TYPES:
        return True  # fast path: a reader created the document
    if not type(document.id) is type(document.title) is type(document.text) is str:
        return False
    year = document.year
    if year is not None and (type(year) is not int or year not in VALID_YEARS):
        return False
    if not _OPTIONAL_TEXT_TYPES.issuperset(map(type, _get_optional_texts(document))):
        return False
    for labels in document.labels, document.major, document.undecided:
        if labels is not None and (type(labels) is not list or set(map(type, labels)) - {str}):
            return False
    return True


def _convert_fields(document: Document, record_number: int) -> Document:
    """Return a copy of `document` whose fields have their declared types."""
    location = document.origin or f"document {record_number}"

    def convert_text(field: str) -> str:
        return format_text_field(convert_to_builtin(getattr(document, field)), field, location)

    fields: dict[str, Any] = {field: convert_text(field) for field in ("id", "title", "text")}
    fields |= {field: convert_text(field) or None for field in _OPTIONAL_TEXT_FIELDS}
    fields["patient"] = parse_patient_id(fields["patient"] or "")
    for field in "labels", "major", "undecided":
        fields[field] = parse_labels(convert_to_builtin(getattr(document, field)), location)
    return msgspec.structs.replace(document, year=parse_year(convert_text("year")), **fields)
