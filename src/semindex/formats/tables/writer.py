"""Writing documents and their headings as CSV, TSV, Excel and Parquet tables."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from semindex.data.document import Document, TableRecord, TaggedRecord
from semindex.data.suggestion import Evidence, Heading
from semindex.formats.file_format import OutputPairs, Tags
from semindex.formats.jsonl import project_document
from semindex.formats.source import Source
from semindex.formats.tables import delimited, parquet, workbook
from semindex.formats.tables.row_spool import RowSpool

# Returns the tags of a `TaggedRecord`, given its format and lines.
type RecordParser = Callable[[str, list[str]], Tags]

OUTPUT_COLUMN_PREFIX = "machine_assigned_"  # readers never take such a column for labels
_ACCEPTED_COLUMNS = ("accepted_headings", "accepted_ids", "accepted_major")


def write_csv(pairs: OutputPairs, stream: BinaryIO, *, parse_tags: RecordParser) -> None:
    with _spool_rows(pairs, parse_tags) as spool:
        # An Excel locale that saves CSV with semicolons also needs them to open the output.
        separator = ";" if spool.separator == ";" else ","
        delimited.write_rows(spool.columns, spool.read_rows(), stream, separator)


def write_tsv(pairs: OutputPairs, stream: BinaryIO, *, parse_tags: RecordParser) -> None:
    with _spool_rows(pairs, parse_tags) as spool:
        delimited.write_rows(spool.columns, spool.read_rows(), stream, "\t")


def write_workbook(pairs: OutputPairs, stream: BinaryIO, *, parse_tags: RecordParser) -> None:
    with _spool_rows(pairs, parse_tags) as spool:
        workbook.write_rows(spool.columns, spool.read_rows(), stream)


def write_parquet(pairs: OutputPairs, stream: BinaryIO, *, parse_tags: RecordParser) -> None:
    with _spool_rows(pairs, parse_tags) as spool:
        rows = spool.read_rows(keep_lists=True)
        parquet.write_rows(spool.columns, spool.column_types, rows, stream)


def select_delimited_format(source: Source, first_document: Document) -> str:
    """Return "csv" or "tsv", whichever keeps the separator of `source`."""
    record = first_document.record
    # A table of one column is always read with tabs, so there only the suffix is evidence.
    has_tabs = isinstance(record, TableRecord) and record.separator == "\t" and record.columns[1:]
    return "tsv" if has_tabs or source.suffix == ".tsv" else "csv"


@contextmanager
def _spool_rows(pairs: OutputPairs, parse_tags: RecordParser) -> Iterator[RowSpool]:
    with RowSpool(OUTPUT_COLUMN_PREFIX) as spool:
        for document, suggestion in pairs:
            record = document.record
            if not isinstance(record, TableRecord):
                record = _build_record(document, parse_tags)
            spool.add_record(_set_headings(record, suggestion.headings) if suggestion else record)
        yield spool


def _build_record(document: Document, parse_tags: RecordParser) -> TableRecord:
    """Return the document's fields, followed by the tags of its `TaggedRecord` if it has one."""
    fields = project_document(document)
    if isinstance(document.record, TaggedRecord):
        format_name, lines = document.record
        for tag, values in parse_tags(format_name, lines).items():
            text = "\n".join(values)
            column = f"{format_name} tag {tag}"
            # The affiliations of a large study can exceed the length of an Excel cell.
            for start in range(0, len(text), workbook.MAX_CELL_LENGTH):
                fields[column] = text[start : start + workbook.MAX_CELL_LENGTH]
                column += " (continued)"
    return TableRecord(tuple(fields), list(fields.values()))


def _set_headings(record: TableRecord, headings: Sequence[Heading]) -> TableRecord:
    """Return `record` with columns for `headings`, in place of those from a previous run."""
    kept_indices = [
        index
        for index, column in enumerate(record.columns)
        if not column.startswith(OUTPUT_COLUMN_PREFIX)
    ]
    columns = [record.columns[index] for index in kept_indices]
    cells = [record.cells[index] for index in kept_indices]
    if accepted_headings := [heading for heading in headings if heading.accepted]:
        columns += _ACCEPTED_COLUMNS
        cells += map("; ".join, _list_heading_fields(accepted_headings))
        headings = [heading for heading in headings if not heading.accepted]
    names, ids, major_names = _list_heading_fields(headings)
    scores = [str(heading.score) for heading in headings]
    fields = {"headings": names, "ids": ids, "scores": scores, "major": major_names}
    if evidence := [_format_evidence(h.name, h.evidence) for h in headings if h.evidence]:
        fields["evidence"] = evidence
    columns += [OUTPUT_COLUMN_PREFIX + name for name in fields]
    cells += map("; ".join, fields.values())
    return TableRecord(tuple(columns), cells, record.separator)


def _list_heading_fields(headings: Sequence[Heading]) -> tuple[list[str], list[str], list[str]]:
    """Return the names, the ids, and the names of the major topics."""
    names = [heading.name for heading in headings]
    ids = [heading.id for heading in headings]
    return names, ids, [heading.name for heading in headings if heading.is_major]


def _format_evidence(heading_name: str, evidence: Evidence) -> str:
    texts = [phrase.text for phrase in evidence.phrases] + [word.text for word in evidence.words]
    return f"{heading_name}: {', '.join(dict.fromkeys(texts))}"
