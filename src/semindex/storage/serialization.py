"""Convert between nested `NamedTuple`s of arrays and a flat mapping of named arrays.

An array's name is the dotted path of its fields' `StoredAs` names, such as `lexicon.matcher.sieve`.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from semindex.numeric.stored_name import StoredAs


def flatten_arrays(
    value: Any, name: str, *, is_temporary: bool = False
) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield each array or number in `value` with its name under `name`. None is omitted.

    With `is_temporary`, for caches, a field without `StoredAs` is stored under its identifier.
    """
    if isinstance(value, tuple):
        fields = _get_stored_fields(type(value), is_temporary)
        for (stored_name, _), field_value in zip(fields, value, strict=True):
            field_name = f"{name}.{stored_name}"
            yield from flatten_arrays(field_value, field_name, is_temporary=is_temporary)
    elif value is not None:
        yield name, np.ascontiguousarray(value)


def restore_arrays[Value](
    value_type: type[Value], name: str, arrays: Mapping[str, Any], *, is_temporary: bool = False
) -> Value:
    """Rebuild the value that `flatten_arrays` stored under `name`.

    Raise KeyError if a required array is missing, and ValueError if no field reads a stored array.
    """
    unread_arrays = {key: array for key, array in arrays.items() if _is_within(key, name)}
    value: Value = _pop_value(value_type, name, unread_arrays, is_temporary)
    if unread_arrays:
        raise ValueError(f"unknown array {min(unread_arrays)!r}")
    return value


def _pop_value(value_type: Any, name: str, arrays: dict[str, Any], is_temporary: bool) -> Any:
    if type(None) in get_args(value_type):
        if not any(_is_within(key, name) for key in arrays):
            return None
        value_type = get_args(value_type)[0]
    if isinstance(value_type, type) and issubclass(value_type, tuple):
        field_values = [
            _pop_value(field_type, f"{name}.{stored_name}", arrays, is_temporary)
            for stored_name, field_type in _get_stored_fields(value_type, is_temporary)
        ]
        return value_type(*field_values)
    array = arrays.pop(name)
    return array.item() if value_type in (int, float) else array


@cache
def _get_stored_fields(tuple_type: Any, is_temporary: bool) -> list[tuple[str, Any]]:
    """Return the stored name and the type of each field of a `NamedTuple` class."""
    field_types = get_type_hints(tuple_type)
    annotations = get_type_hints(tuple_type, include_extras=True)
    fields = []
    for field in tuple_type._fields:
        names = [item.name for item in get_args(annotations[field]) if isinstance(item, StoredAs)]
        if not names and not is_temporary:
            raise TypeError(f"{tuple_type.__name__}.{field} requires a StoredAs annotation")
        fields.append((names[0] if names else field, field_types[field]))
    return fields


def _is_within(array_name: str, name: str) -> bool:
    return f"{array_name}.".startswith(f"{name}.")
