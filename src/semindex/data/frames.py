"""Conversion of pandas, polars, PyArrow and NumPy objects to built-in types.

Objects are recognized by their methods, so that none of these libraries is imported.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

_BUILTIN_SCALARS = frozenset({str, int, bool, type(None)})
_MISSING_TYPE_NAMES = frozenset({"NAType", "NaTType"})
_CONVERSION_METHODS = ("as_py", "to_pylist", "to_list", "tolist")
_ARROW_BATCH_SIZE = 1024


class Frame(NamedTuple):
    """A data frame of any supported library, with its column names."""

    columns: tuple[str, ...]
    native: Any

    def iterate_rows(self) -> Iterator[list[Any]]:
        """Yield each row's cells as built-in values."""
        native = self.native
        if hasattr(type(native), "itertuples"):
            rows = native.itertuples(index=False, name=None)
        elif hasattr(native, "iter_rows"):
            rows = native.iter_rows()
        elif hasattr(native, "column_names"):
            rows = _iterate_arrow_rows(native)
        else:
            rows = native  # a NumPy structured array
        return ([convert_to_builtin(cell) for cell in row] for row in rows)


def wrap_frame(value: Any) -> Frame | None:
    """Return `value` as a `Frame`, or None if it is not a data frame."""
    value_type = type(value)  # pandas resolves unknown instance attributes as labels
    if hasattr(value_type, "itertuples"):
        # A named index, as after `set_index("pmid")`, contains a field.
        index_names = getattr(value.index, "names", ())
        if levels := [name for name in index_names if name and name not in value.columns]:
            value = value.reset_index(levels)
        names = value.columns
    elif hasattr(value_type, "collect_schema"):
        value = value.lazy().collect()
        names = value.columns
    elif hasattr(value_type, "column_names") and hasattr(value_type, "to_pylist"):
        names = value.column_names
    elif hasattr(value_type, "dtype") and getattr(value, "ndim", 0) == 1:
        names = getattr(value.dtype, "names", None)
    else:
        names = None
    return None if names is None else Frame(tuple(map(str, names)), value)


def is_array(value: Any) -> bool:
    """Return whether `value` is a series or an array, in which None is a missing value."""
    return any(hasattr(type(value), name) for name in _CONVERSION_METHODS)


def are_builtin_values(values: Iterable[Any]) -> bool:
    """Return whether `values` require no conversion. This is faster than converting them."""
    for value in values:
        value_type = type(value)
        if value_type is list:
            if not _BUILTIN_SCALARS.issuperset(map(type, value)):
                return False
        elif value_type not in _BUILTIN_SCALARS and not (
            value_type is dict and are_builtin_values(value.values())
        ):
            return False
    return True


def convert_to_builtin(value: Any) -> Any:
    """Convert scalars and arrays to built-in values, and NaN, NA and NaT to None."""
    value_type = type(value)
    if value_type in _BUILTIN_SCALARS:
        return value
    if isinstance(value, float):
        return float(value) if value == value else None
    if isinstance(value, list | tuple | set | frozenset):
        return [convert_to_builtin(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): convert_to_builtin(item) for key, item in value.items()}
    if value_type.__name__ in _MISSING_TYPE_NAMES:
        return None
    if value_type.__name__ == "datetime64":  # `tolist` gives an integer for nanoseconds
        return value.astype("datetime64[us]").tolist()
    if value_type.__name__ == "Timestamp":
        return value.to_pydatetime(warn=False)
    for name in _CONVERSION_METHODS:
        if hasattr(value_type, name):
            converted = getattr(value, name)()
            return converted if type(converted) is value_type else convert_to_builtin(converted)
    return value


def _iterate_arrow_rows(table: Any) -> Iterator[Sequence[Any]]:
    for start in range(0, table.num_rows, _ARROW_BATCH_SIZE):
        columns = table.slice(start, _ARROW_BATCH_SIZE).columns
        yield from zip(*(column.to_pylist() for column in columns), strict=True)
