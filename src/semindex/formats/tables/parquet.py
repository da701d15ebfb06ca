"""Parquet, as rows of cells."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from itertools import batched
from typing import Any, BinaryIO

from semindex.data.cells import format_cell
from semindex.formats.source import MAX_RECORD_BYTES, Source
from semindex.utils.extras import require_extra

_READ_BATCH_SIZE = 128
_WRITE_BATCH_SIZE = 8192


def read_rows(source: Source) -> Iterator[list[Any]]:
    """Yield the column names, and then each row."""
    arrow, parquet = _import_pyarrow()
    with source.open_seekable() as file:
        try:
            table = parquet.ParquetFile(file)
            batch_size = min(_READ_BATCH_SIZE, MAX_RECORD_BYTES // _check_row_size(source, table))
            yield table.schema_arrow.names
            for batch in table.iter_batches(batch_size, use_threads=False):
                column_values = (column.to_pylist() for column in batch.columns)
                yield from map(list, zip(*column_values, strict=True))
        except MemoryError as error:
            message = "the decompressed rows do not fit in memory; split the file"
            raise source.build_error(None, message) from error
        except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
            message = "the Parquet file is corrupt; export it again"
            raise source.build_error(None, message) from error


def _check_row_size(source: Source, table: Any) -> int:
    """Return the largest mean row size of any row group, in bytes. Raises if it is excessive."""
    row_bytes = 1
    for group in map(table.metadata.row_group, range(table.num_row_groups)):
        chunks = [group.column(i) for i in range(group.num_columns)]
        uncompressed_size = sum(chunk.total_uncompressed_size for chunk in chunks)
        compressed_size = sum(chunk.total_compressed_size for chunk in chunks)
        source.check_expansion(uncompressed_size, compressed_size)
        row_bytes = max(row_bytes, uncompressed_size // max(group.num_rows, 1))
    if row_bytes > MAX_RECORD_BYTES:
        raise source.build_size_error(None)
    return row_bytes


def write_rows(
    columns: Sequence[str],
    column_types: Sequence[set[type]],
    rows: Iterable[Sequence[Any]],
    stream: BinaryIO,
) -> None:
    """`column_types` has the types of each column's values. A mixed column is written as text."""
    arrow, parquet = _import_pyarrow()
    arrow_types = [_select_arrow_type(arrow, value_types) for value_types in column_types]
    unique_names = [
        f"{name} ({index + 1})" if name in columns[:index] else name
        for index, name in enumerate(columns)
    ]
    schema = arrow.schema(zip(unique_names, arrow_types, strict=True))
    with parquet.ParquetWriter(stream, schema) as writer:
        for batch in batched(rows, _WRITE_BATCH_SIZE, strict=False):
            arrays = [
                _format_values(values) if arrow_type == arrow.string() else values
                for arrow_type, values in zip(arrow_types, zip(*batch, strict=True), strict=True)
            ]
            writer.write_batch(arrow.record_batch(arrays, schema=schema))


def _select_arrow_type(arrow: Any, value_types: set[type]) -> Any:
    candidates: list[tuple[set[type], Any]] = [
        ({str}, arrow.string()),
        ({bool}, arrow.bool_()),
        ({int}, arrow.int64()),
        ({int, float}, arrow.float64()),
        ({list}, arrow.list_(arrow.string())),
        ({datetime.date}, arrow.date32()),
        ({datetime.datetime}, arrow.timestamp("us")),
    ]
    for accepted_types, arrow_type in candidates:
        if value_types <= accepted_types:
            return arrow_type
    return arrow.string()


def _format_values(values: Iterable[Any]) -> list[str | None]:
    return [None if value is None else format_cell(value) for value in values]


def _import_pyarrow() -> tuple[Any, Any]:
    """Return `pyarrow` and `pyarrow.parquet`, which have no type annotations."""
    require_extra("parquet")
    return import_module("pyarrow"), import_module("pyarrow.parquet")
