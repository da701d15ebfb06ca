"""CSV and TSV, as rows of cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

from semindex.data.cells import format_cell
from semindex.formats.source import MAX_RECORD_BYTES, Source

CSV_SUFFIXES = (".csv",)
TSV_SUFFIXES = (".tsv", ".tab")
MAX_HEADER_ROW = 50  # exports put their query and date above the header
_MAX_ROW_CELLS = 500_000
_SEPARATORS = "\t,;|"
# A spreadsheet evaluates a cell that starts like this, unless an apostrophe precedes it.
_FORMULA_START = re.compile(r"'*(?:[\t\r]|\s*[-=+@])")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


class Header(NamedTuple):
    score: int  # 0 if no row is a header
    line_number: int
    separator: str


def select_header_row(
    rows: Sequence[Sequence[Any]], score_row: Callable[[Any], int]
) -> tuple[int, int]:
    """Return the score and the index of the first row with the highest score as a header."""
    scores = [score_row(cells) for cells in rows] or [0]
    best_index = scores.index(max(scores))
    widths = [
        sum(bool(format_cell(cell).strip()) for cell in cells) for cells in rows[: best_index + 1]
    ]
    # One known name below a row of equal width is a value, such as "Text" or "Title".
    if scores[best_index] == 1 and widths[-1] > 1 and widths[-1] in widths[:-1]:
        return 0, 0
    return scores[best_index], best_index


def find_header(source: Source, score_row: Callable[[Any], int]) -> Header:
    """Return the line and separator for which `score_row` is highest."""
    lines = list(islice(io.StringIO(source.head_text, newline=""), MAX_HEADER_ROW)) or [""]
    candidates = []
    for separator in _SEPARATORS:
        if separator == "\t" or separator in source.head_text:
            rows = [
                next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                for line in lines
            ]
            score, row_index = select_header_row(rows, score_row)
            candidates.append((score, -row_index, len(rows[row_index]), separator))
    score, negated_row_index, width, separator = max(candidates)
    # In a table of one column, a comma is part of the text.
    return Header(score, 1 - negated_row_index, separator if width > 1 else "\t")


def read_rows(
    source: Source, separator: str, first_line_number: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield the starting line number and the cells of each row from `first_line_number` on."""
    lines = islice(source.read_lines(), first_line_number - 1, None)

    def read_continuation_lines(start_line_number: int, row_bytes: int) -> Iterator[str]:
        for _, line in lines:
            row_bytes += len(line)
            if row_bytes > MAX_RECORD_BYTES:
                raise source.build_size_error(start_line_number)
            yield line

    for line_number, line in lines:
        if len(line) > _MAX_ROW_CELLS and line.count(separator) > _MAX_ROW_CELLS:
            message = f"the row has over {_MAX_ROW_CELLS:,} cells; check that the file is a table"
            raise source.build_error(line_number, message)
        cells = None
        if '"' in line:
            row_lines = chain([line], read_continuation_lines(line_number, len(line)))
            reader = csv.reader(row_lines, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells = next(reader)
            except csv.Error as error:
                # Many programs write TSV without quoting, so there an unbalanced quote is text.
                if separator != "\t" or reader.line_num > 1:
                    raise source.build_error(
                        line_number,
                        f"the row has unbalanced quotes ({error}); correct it, or export the file "
                        "again",
                    ) from error
        cells = cells or line.rstrip("\r\n").split(separator)
        if "'" in line or '"' in line:
            cells = [_unescape_formula(cell) for cell in cells]
        yield line_number, cells


def write_rows(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], stream: BinaryIO, separator: str
) -> None:
    """Write UTF-8 with a byte order mark, without which Excel assumes another encoding."""

    def quote_cell(value: Any) -> str:
        cell = _escape_formula(format_cell(value))
        # A spreadsheet may split at another separator, so every likely one is quoted.
        if any(c in cell for c in '",;\t\r\n') or separator in cell or cell[:1] == " ":
            return '"' + cell.replace('"', '""') + '"'
        return cell

    stream.write("\ufeff".encode())
    for row in chain([columns], rows):
        stream.write(f"{separator.join(map(quote_cell, row))}\r\n".encode())


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA_START.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA_START.match(cell) else cell
