"""Excel workbooks, as rows of cells."""

import datetime
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, Any, BinaryIO

from semindex.errors import SemindexError
from semindex.formats.source import Source
from semindex.utils.temporary import create_temporary_directory

# Excel's limits
MAX_CELL_LENGTH = 32_767
_MAX_ROW_COUNT = 1_048_576
_MAX_COLUMN_COUNT = 16_384
_MAX_EXACT_NUMBER = 1e15
# Limits for reading, because a whole sheet is loaded into memory
_MAX_UNCOMPRESSED_BYTES = 300 << 20
_MAX_CELL_COUNT = 12_000_000

_NONEMPTY_CELL_REFERENCE = re.compile(rb""" r=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
_DECLARED_STRING_COUNT = re.compile(rb"""uniqueCount=["'](\d+)""")
_CHUNK_BYTES = 1 << 20
_CHUNK_OVERLAP_BYTES = 200


def read_sheets(source: Source) -> Iterator[tuple[str, Iterator[list[Any]]]]:
    """Yield each non-empty sheet's name and rows, from row 1. A formula gives its cached value."""
    from python_calamine import CalamineError, CalamineWorkbook

    with source.open_seekable() as file:
        _check_size(source, file)
        file.seek(0)
        try:
            workbook = CalamineWorkbook.from_filelike(file)
            for sheet_name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
                if sheet.height:
                    yield sheet_name, sheet.iter_rows()
        except CalamineError as error:
            message = f"the workbook is corrupt ({error}); save it again"
            raise source.build_error(None, message) from error


def _check_size(source: Source, file: IO[bytes]) -> None:
    """The parser allocates a sheet's bounding rectangle, and aborts the process if that fails."""
    hint = "save the sheet as CSV, which has no such limit"
    with zipfile.ZipFile(file) as archive:
        members = [m for m in archive.infolist() if m.filename.lower().endswith((".xml", ".rels"))]
        uncompressed_size = sum(member.file_size for member in members)
        source.check_expansion(uncompressed_size, sum(member.compress_size for member in members))
        if uncompressed_size > _MAX_UNCOMPRESSED_BYTES:
            message = f"the workbook holds over {_MAX_UNCOMPRESSED_BYTES >> 20} MB; {hint}"
            raise source.build_error(None, message)
        for member in members:
            with archive.open(member) as stream:
                if _exceeds_cell_limit(stream):
                    message = f"a sheet spans over {_MAX_CELL_COUNT:,} cells; {hint}"
                    raise source.build_error(None, message)


def _exceeds_cell_limit(stream: IO[bytes]) -> bool:
    """Return whether a sheet's bounding rectangle, or a declared string count, is too large."""
    column_count = row_count = 0
    xml = b""
    while chunk := stream.read(_CHUNK_BYTES):
        xml = xml[-_CHUNK_OVERLAP_BYTES:] + chunk
        if references := _NONEMPTY_CELL_REFERENCE.findall(xml):
            column_letters, row_numbers = map(set, zip(*references, strict=True))
            column_count = max(column_count, *map(_parse_column_number, column_letters))
            row_count = max(row_count, *(int(digits[:12]) for digits in row_numbers))
        string_counts = (int(digits[:12]) for digits in _DECLARED_STRING_COUNT.findall(xml[:1000]))
        if max([column_count * row_count, *string_counts]) > _MAX_CELL_COUNT:
            return True
    return False


def _parse_column_number(letters: bytes) -> int:
    """Return 1 for A, 27 for AA, and so on."""
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters[:8])))


def write_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], stream: BinaryIO) -> None:
    """Write one sheet. A string is always written as text, never as a formula or a link."""
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "use_zip64": True}
    with (
        create_temporary_directory() as directory,  # XlsxWriter spools cells to named files
        Workbook(stream, options | {"tmpdir": directory}) as workbook,
    ):
        sheet = workbook.add_worksheet()
        date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        sheet.freeze_panes(1, 0)
        for row_index, row in enumerate(chain([columns], rows)):
            if row_index >= _MAX_ROW_COUNT or len(row) > _MAX_COLUMN_COUNT:
                raise SemindexError(
                    f"the table exceeds Excel's {_MAX_ROW_COUNT:,} rows or {_MAX_COLUMN_COUNT:,} "
                    "columns; write CSV"
                )
            for column_index, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(row_index, column_index, value)
                elif isinstance(value, int | float) and abs(value) < _MAX_EXACT_NUMBER:
                    sheet.write_number(row_index, column_index, value)
                elif isinstance(value, datetime.date) and not getattr(value, "tzinfo", None):
                    sheet.write_datetime(row_index, column_index, value, date_format)
                elif value is not None and (text := str(value)):
                    if len(text) > MAX_CELL_LENGTH:
                        raise SemindexError(
                            f"record {row_index}: {columns[column_index]!r} is longer than the "
                            f"{MAX_CELL_LENGTH:,} characters of an Excel cell; write CSV"
                        )
                    if text.startswith("<r>") and text.endswith("</r>"):
                        # As one string, XlsxWriter would take this for XML, and not escape it.
                        fragments = text[:1], text[1:2], text[2:]
                        sheet.write_rich_string(row_index, column_index, *fragments)
                    else:
                        sheet.write_string(row_index, column_index, text)
