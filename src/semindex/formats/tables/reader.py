"""Reading documents from CSV, TSV, Excel and Parquet tables."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from semindex.data.cells import format_cell
from semindex.data.columns import NO_OVERRIDES, match_columns, normalize_column_name
from semindex.data.document import Document, TableRecord
from semindex.data.field_mapping import FETCH_CITATIONS_HINT, build_document
from semindex.errors import SemindexError
from semindex.formats.source import Source
from semindex.formats.tables import delimited, parquet, workbook
from semindex.formats.tables.header import find_document_header, score_header

logger = logging.getLogger(__name__)

_MAX_LISTED_COLUMNS = 40


def read_delimited(source: Source) -> Iterator[Document]:
    """Read CSV or TSV, with the separator that gives the best header."""
    header = find_document_header(source)
    if not header.score:
        names = re.split(r"[\t,;|\r\n]", source.head_text[:1000])
        raise _build_missing_header_error(source, has_pmids=_has_pmid_column([names]))
    rows = delimited.read_rows(source, header.separator, header.line_number)
    return _build_documents(source, rows, f"{source.name}, line", header.separator)


def read_workbook(source: Source) -> Iterator[Document]:
    """Read every sheet that has a header."""
    score_row = partial(score_header, overrides=source.options.columns)
    skipped_sheet_names = []
    has_header = has_pmids = False
    for sheet_name, sheet_rows in workbook.read_sheets(source):
        rows = enumerate(sheet_rows, 1)
        first_rows = list(islice(rows, delimited.MAX_HEADER_ROW))
        header_candidates = [cells for _, cells in first_rows]
        score, header_index = delimited.select_header_row(header_candidates, score_row)
        if score:
            table_rows = chain(first_rows[header_index:], rows)
            origin_prefix = f"{source.name}, sheet {sheet_name}, row"
            yield from _build_documents(source, table_rows, origin_prefix)
            has_header = True
        else:
            skipped_sheet_names.append(sheet_name)
            has_pmids |= _has_pmid_column(header_candidates)
    if not has_header:
        raise _build_missing_header_error(source, has_pmids=has_pmids)
    if skipped_sheet_names:
        logger.warning(
            "%s: skipped sheets with no title or abstract: %s", source.name, skipped_sheet_names
        )


def read_parquet(source: Source) -> Iterator[Document]:
    return _build_documents(source, enumerate(parquet.read_rows(source)), f"{source.name}, row")


def _build_documents(
    source: Source, rows: Iterator[tuple[int, list[Any]]], origin_prefix: str, separator: str = ","
) -> Iterator[Document]:
    """`rows` yields each row's number and cells, starting with the header."""
    overrides = source.options.columns
    _, header_cells = next(rows)
    columns = tuple(map(format_cell, header_cells))
    _check_columns(source, columns)
    record_number = 0
    for row_number, cells in rows:
        if cells == header_cells or _is_blank(cells):  # concatenated exports repeat the header
            continue
        if len(cells) != len(columns):
            if not _is_blank(cells[len(columns) :]):
                raise source.build_error(
                    row_number,
                    f"the row has {len(cells)} cells, and the header {len(columns)}; quote any "
                    f"cell with {separator!r} in it",
                )
            cells = (cells + [""] * len(columns))[: len(columns)]
        record_number += 1
        record = TableRecord(columns, cells, separator)
        origin = f"{origin_prefix} {row_number}"
        yield build_document(record, record_number, origin, overrides, is_table=True)


def _is_blank(cells: Sequence[Any]) -> bool:
    return not any(format_cell(cell).strip() for cell in cells)


def _check_columns(source: Source, columns: tuple[str, ...]) -> None:
    """Raise if a column that the options name is missing, or if a text or label column repeats."""
    overrides = source.options.columns
    names = list(map(normalize_column_name, columns))
    for name in overrides:
        if name is not None and normalize_column_name(name) not in names:
            listed_columns = ", ".join(columns[:_MAX_LISTED_COLUMNS])
            raise source.build_error(None, f"there is no column {name!r}; it has {listed_columns}")
    for field, index in match_columns(columns, overrides).items():
        if field in ("title", "text", "labels", "mesh") and names.count(names[index]) > 1:
            raise source.build_error(None, f"two columns are named {columns[index]!r}; rename one")


def _has_pmid_column(rows: Iterable[Sequence[Any]]) -> bool:
    return any(
        "pmid" in match_columns(tuple(map(format_cell, cells)), NO_OVERRIDES) for cells in rows
    )


def _build_missing_header_error(source: Source, *, has_pmids: bool) -> SemindexError:
    overrides = source.options.columns
    expected_names = " or ".join(repr(name) for name in (overrides.title, overrides.text) if name)
    hint = FETCH_CITATIONS_HINT if has_pmids else "add one"
    return source.build_error(
        None,
        f"no header row names a column {expected_names or 'title or abstract'}; {hint}, or specify "
        "--text-column or --title-column",
    )
