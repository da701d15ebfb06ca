"""Construction of a document from a table row or a JSON object."""

import datetime
from collections.abc import Callable, Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any

from semindex.data.cells import MISSING_VALUES, format_cell, parse_labels, parse_qualifiers
from semindex.data.columns import NO_OVERRIDES, ColumnOverrides, match_columns
from semindex.data.dates import parse_year
from semindex.data.document import Document, TableRecord, parse_pmid
from semindex.errors import SemindexError

FETCH_CITATIONS_HINT = (
    "get the citations with `semindex fetch citations --pmids FILE --out citations.xml`"
)

# `build_document` unpacks the fields in this order.
_TEXT_FIELDS = (
    "id", "pmid", "doi", "title", "text", "journal", "year", "indexing_method", "note", "patient",
)  # fmt: skip
_LIST_FIELDS = ("labels", "subjects", "mesh", "major", "qualifiers", "undecided")
_MAX_PLACEHOLDER_LENGTH = max(map(len, MISSING_VALUES))
_MISSING_PATIENT_IDS = MISSING_VALUES | {"<na>", "unknown", "unk", "missing", "?", "--", "."}


def build_table_record(mapping: Mapping[str, Any]) -> TableRecord:
    """Convert a JSON object, including the fields that Annif nests under `metadata`."""
    if "metadata" in mapping and isinstance(metadata := mapping["metadata"], Mapping):
        nested_fields = {str(key): value for key, value in metadata.items() if key not in mapping}
        mapping = {**mapping, **nested_fields}
    return TableRecord(tuple(mapping), list(mapping.values()))


def build_document(
    record: TableRecord,
    record_number: int,
    origin: str | None,
    overrides: ColumnOverrides,
    *,
    is_table: bool,
) -> Document:
    """Return the document for `record`. Its default id is `record_number`, which starts at 1.

    If `is_table`, placeholders such as "N/A" are missing values, and a PMID takes precedence over
    an id column, because a table's ids are often local.
    """
    location = origin or f"document {record_number}"
    get_fields = build_field_getter(record.columns, overrides)
    if get_fields is None:
        has_pmid = "pmid" in match_columns(record.columns, overrides)
        hint = FETCH_CITATIONS_HINT if has_pmid else "add one"
        raise SemindexError(
            f'{location}: the record has no "title" or "text" field; {hint}, or set --text-column'
        )
    values = get_fields([*record.cells, None])
    *texts, labels, subjects, mesh_headings, major, qualifiers, undecided = values
    if labels is None and isinstance(subjects, list) and all(type(s) is dict for s in subjects):
        labels = subjects
    for i, value in enumerate(texts):
        if value is None:
            texts[i] = ""
        elif type(value) is int:
            texts[i] = str(value)
        elif type(value) is not str:
            texts[i] = format_text_field(value, _TEXT_FIELDS[i], location)
        elif is_table:
            value = value.strip()
            is_missing = len(value) <= _MAX_PLACEHOLDER_LENGTH and value.lower() in MISSING_VALUES
            texts[i] = "" if is_missing else value

    record_id, pmid, doi, title, text, journal, year, indexing_method, note, patient = texts
    pmid = pmid and pmid.strip().removesuffix(".0")
    pmid_as_id = pmid if overrides.id is None else ""
    document_id = pmid_as_id if is_table and pmid_as_id else record_id.strip() or pmid_as_id
    document = Document(
        id=document_id or doi.strip() or str(record_number),
        pmid=parse_pmid(pmid) if pmid else None,
        title=title,
        text=text,
        journal=journal.strip() or None,
        year=parse_year(year) if year else None,
        labels=None if labels is None else parse_labels(labels, location),
        major=None if major is None else parse_labels(major, location),
        undecided=parse_labels(undecided, location) if undecided else None,
        qualifiers=parse_qualifiers(qualifiers) if qualifiers else None,
        indexing_method=indexing_method.strip() or None,
        note=(note and note.strip().removesuffix(".0")) or None,
        patient=parse_patient_id(patient) if patient else None,
        origin=origin,
        record=record,
    )
    if document.labels is None and mesh_headings:
        document.set_mesh_headings(parse_labels(mesh_headings, location) or ())
    return document


@lru_cache(maxsize=256)
def build_field_getter(
    column_names: tuple[str, ...], overrides: ColumnOverrides
) -> Callable[[list[Any]], Any] | None:
    """Return a function from cells to field values, or None if there is no title or text column.

    The function returns the last cell for a field without a column, so callers append None.
    """
    column_indices = match_columns(column_names, overrides)
    if "title" not in column_indices and "text" not in column_indices:
        return None
    return itemgetter(*(column_indices.get(field, -1) for field in _TEXT_FIELDS + _LIST_FIELDS))


def format_text_field(value: Any, field: str, location: str) -> str:
    """Return `value` as the text of `field`. Raise if it is not a scalar."""
    if isinstance(value, list | dict) and field == "patient":
        value = _extract_patient_id(value) if isinstance(value, dict) else None
    is_scalar = isinstance(value, str | int | float | datetime.date | datetime.time | None)
    if isinstance(value, list | dict) or (field in ("title", "text") and not is_scalar):
        raise SemindexError(
            f"{location}: the field {field!r} must be a string, not {type(value).__name__}; "
            "correct that field"
        )
    return format_cell(value)


def parse_patient_id(value: str) -> str | None:
    """Return the id, or None for a placeholder, which must not count as a known patient."""
    value = value.strip().removesuffix(".0")
    return None if value.lower() in _MISSING_PATIENT_IDS else value


def _extract_patient_id(patient: dict[str, Any]) -> Any:
    """Return the id of a nested patient object, such as `{"id": 7}` or `{"MRN": "0012"}`."""
    column_indices = match_columns(tuple(patient), NO_OVERRIDES)
    index = column_indices.get("id", column_indices.get("patient"))
    return None if index is None else list(patient.values())[index]
