"""Rows with differing columns as one table. They are spooled, because any row can add a column."""

import datetime
from collections import Counter
from collections.abc import Iterator
from typing import Any, Self

import msgspec

from semindex.data.cells import format_cell, split_labels
from semindex.data.document import TableRecord
from semindex.utils.spool import RecordSpool
from semindex.utils.surrogates import replace_surrogates

type _ColumnKey = tuple[str, int]  # the name, which can repeat or be blank, and its occurrence

_SCALAR_TYPES = (str, float, bool, type(None))
_MAX_CACHED_LAYOUTS = 1000  # each JSON or tagged record can have different columns


class RowSpool:
    """Collect records, and return them as rows under the union of their columns.

    Columns are in order of first occurrence, except that those with `trailing_prefix` come last.
    Use it as a context manager.
    """

    def __init__(self, trailing_prefix: str) -> None:
        self.separator: str | None = None  # that of the first record
        self._trailing_prefix = trailing_prefix
        self._column_ids: dict[_ColumnKey, int] = {}
        self._layouts: dict[tuple[str, ...], list[int]] = {}  # from column names to column ids
        self._value_types: list[set[type]] = []  # by column id
        self._records = RecordSpool(tuple[list[int], list[Any]], ext_hook=_decode_date)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._records.__exit__(*exception_info)

    @property
    def columns(self) -> list[str]:
        return replace_surrogates([name for name, _ in self._sort_column_keys()])

    @property
    def column_types(self) -> list[set[type]]:
        """The types of the values in each of `columns`, other than None."""
        return [self._value_types[self._column_ids[key]] for key in self._sort_column_keys()]

    def add_record(self, record: TableRecord) -> None:
        self.separator = self.separator or record.separator
        column_ids = self._layouts.get(record.columns) or self._assign_column_ids(record.columns)
        cells = []
        for column_id, value in zip(column_ids, record.cells, strict=True):
            if type(value) not in _SCALAR_TYPES:
                value = _normalize_value(value)
            if value is not None:
                self._value_types[column_id].add(type(value))
            if isinstance(value, datetime.date):
                value = msgspec.msgpack.Ext(0, value.isoformat().encode())
            cells.append(value)
        try:
            self._records.append((column_ids, cells))
        except UnicodeEncodeError:
            self._records.append((column_ids, replace_surrogates(cells)))

    def read_rows(self, *, keep_lists: bool = False) -> Iterator[list[Any]]:
        """Yield the rows. Lists become text, except with `keep_lists` in a column of only lists."""
        column_indices = {
            self._column_ids[key]: index for index, key in enumerate(self._sort_column_keys())
        }
        for column_ids, cells in self._records:
            row: list[Any] = [None] * len(column_indices)
            for column_id, value in zip(column_ids, cells, strict=True):
                if type(value) is list and not (
                    keep_lists and self._value_types[column_id] == {list}
                ):
                    value = _format_list(value)
                row[column_indices[column_id]] = value
            yield row

    def _assign_column_ids(self, columns: tuple[str, ...]) -> list[int]:
        column_ids = []
        occurrence_counts = Counter[str]()
        for name in columns:
            occurrence_counts[name] += 1
            key = name, occurrence_counts[name]
            column_ids.append(self._column_ids.setdefault(key, len(self._column_ids)))
        self._value_types += [set() for _ in range(len(self._column_ids) - len(self._value_types))]
        if len(self._layouts) < _MAX_CACHED_LAYOUTS:
            self._layouts[columns] = column_ids
        return column_ids

    def _sort_column_keys(self) -> list[_ColumnKey]:
        return sorted(self._column_ids, key=lambda key: key[0].startswith(self._trailing_prefix))


def _normalize_value(value: Any) -> Any:
    """Return `value` as a number, a date, a list of strings, or a string."""
    if isinstance(value, datetime.date) or (isinstance(value, int) and abs(value) < 2**53):
        return value
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return list(value)
    if isinstance(value, list | tuple | dict):
        return msgspec.json.encode(replace_surrogates(value), enc_hook=str).decode()
    return format_cell(value)


def _format_list(items: list[str]) -> str:
    """Join `items` with semicolons if `split_labels` reverses that, and use JSON otherwise."""
    text = "; ".join(items)
    if split_labels(text) == items:
        return text
    return msgspec.json.encode(replace_surrogates(items)).decode()


def _decode_date(_code: int, data: memoryview) -> datetime.date:
    text = bytes(data).decode()
    return (datetime.datetime if "T" in text else datetime.date).fromisoformat(text)
