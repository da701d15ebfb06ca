"""The rules in which the fields of a clinical note differ from those of a citation."""

from collections.abc import Iterator

from msgspec.structs import replace

from semindex.data.cells import format_cell
from semindex.data.coercion import Documents, coerce_documents
from semindex.data.columns import NO_OVERRIDES, ColumnOverrides, match_columns
from semindex.data.document import Document, TableRecord
from semindex.errors import SemindexError


def coerce_notes(records: Documents) -> Iterator[Document]:
    """Convert any supported `records` argument of the Python API to notes."""
    return map(normalize_note, coerce_documents(records))


def normalize_note(document: Document, overrides: ColumnOverrides = NO_OVERRIDES) -> Document:
    """Return `document` with the note in `text`, and with no labels for a blank labels cell.

    Only `text` is tagged. Most sentences have no label, so a blank cell does not mean unknown.
    """
    if document.title and not document.text:
        document = _resolve_text(document, overrides)
    record = document.record
    if document.labels is None and isinstance(record, TableRecord):
        index = match_columns(record.columns, overrides).get("labels")
        if index is not None and record.cells[index] is not None:
            document = replace(document, labels=[])
    return document


def _resolve_text(document: Document, overrides: ColumnOverrides) -> Document:
    """Return a copy with the text of a record in which only a title was recognized."""
    record = document.record
    if isinstance(record, TableRecord):
        column_indices = match_columns(record.columns, overrides)
        if (index := column_indices.get("text", column_indices.get("remarks"))) is not None:
            text = format_cell(record.cells[index])
            # Without its title, an empty note is not reported as a citation that lacks an abstract.
            return replace(document, text=text, title=document.title if text else "")
        matched_indices = column_indices.values()
        lengths_by_column = {
            record.columns[index]: len(cell)
            for index, cell in enumerate(record.cells)
            if index not in matched_indices and isinstance(cell, str) and " " in cell.strip()
        }
        if lengths_by_column:
            longest_column = max(lengths_by_column, key=lengths_by_column.__getitem__)
            raise SemindexError(
                f"{document.location}: the note has a title but no text column; rename its "
                f"column, such as {longest_column!r}, to 'text', or set --text-column"
            )
    return replace(document, text=document.title, title="")
