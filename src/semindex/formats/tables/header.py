"""Recognizing a table of documents by its header."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

from semindex.data.cells import format_cell
from semindex.data.columns import ColumnOverrides, match_columns
from semindex.formats.citations.plain import TEXT_SUFFIXES, is_annif_tsv
from semindex.formats.source import Source
from semindex.formats.tables import delimited

_MAX_NAME_LENGTH = 39
_SAMPLE_ROW_COUNT = 3


def score_header(cells: Sequence[Any], overrides: ColumnOverrides) -> int:
    """Return the number of document fields that `cells` names, or 0 without a title or text."""
    names = tuple(
        name for name in map(format_cell, cells) if len(name) <= _MAX_NAME_LENGTH or any(overrides)
    )
    fields = match_columns(names, overrides)
    return len(fields.keys() - {"remarks"}) if "title" in fields or "text" in fields else 0


def find_document_header(source: Source) -> delimited.Header:
    return delimited.find_header(source, partial(score_header, overrides=source.options.columns))


def is_delimited_table(source: Source, *, has_known_suffix: bool) -> bool:
    """Return whether `source` is CSV or TSV. `has_known_suffix` is true if any format has it.

    Prose can contain "title, abstract, year" too, so the rows must also have equal widths.
    """
    has_overrides = any(source.options.columns)
    may_be_text = source.suffix in TEXT_SUFFIXES or not has_known_suffix
    if may_be_text and not has_overrides and _is_prose(source.head_text):  # avoids parsing
        return False
    header = find_document_header(source)
    has_table_suffix = source.suffix in delimited.CSV_SUFFIXES + delimited.TSV_SUFFIXES
    if header.score and (has_table_suffix or has_overrides):
        return True
    lines = islice(io.StringIO(source.head_text, newline=""), header.line_number - 1, None)
    if header.score:  # the weaker the evidence of the header, the more rows must confirm it
        is_first_line = header.line_number == 1 and ", " not in source.head_text.partition("\n")[0]
        row_count = _SAMPLE_ROW_COUNT - is_first_line - (header.score > 1)
        return _has_uniform_rows(lines, header.separator, row_count)
    if has_known_suffix or is_annif_tsv(source):
        return False
    # A table with unknown column names is still a table, and its reader asks for the column.
    sample = list(islice(lines, _SAMPLE_ROW_COUNT * delimited.MAX_HEADER_ROW))
    return any(_has_uniform_rows(sample, separator, _SAMPLE_ROW_COUNT) for separator in "\t,;")


def _is_prose(text: str) -> bool:
    lines = text.splitlines()[: delimited.MAX_HEADER_ROW]
    return len(lines) < 2 or all(line.endswith(".") for line in map(str.strip, lines) if line)


def _has_uniform_rows(lines: Iterable[str], separator: str, row_count: int) -> bool:
    """Return whether the first `row_count` rows have one width above 1, and start with names."""
    rows = list(islice(filter(any, csv.reader(lines, delimiter=separator)), row_count))
    widths = {len(cells) for cells in rows}
    return (
        len(rows) == row_count
        and len(widths) == 1
        and 1 not in widths
        and all(name.count(" ") < 3 and not name.endswith(".") for name in rows[0][:2])
    )
