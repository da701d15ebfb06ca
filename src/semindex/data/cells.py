"""Parsing of one cell or JSON value as text, labels or qualifiers."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from semindex.data.mesh import DESCRIPTOR_ID_PATTERN
from semindex.errors import SemindexError

# Placeholders for a missing value, in lower case.
MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "none", "null", "-", "[no abstract available]"}
_MISSING_LABELS_VALUES = MISSING_VALUES - {"none", "-"}  # these two can be label names

_LIST_SEPARATOR_PATTERN = re.compile(r"[;|\r\n]")
_URI_PATTERN = re.compile(r"<?https?://")
_NUMBER_PATTERN = re.compile(r"\d+\.?")
# A collection as Python, NumPy, pandas or polars prints it. NumPy separates items by spaces.
_COLLECTION_PATTERN = re.compile(r"""\[.*\]|[({]["'].*[)}]|array\(\[.*\)""", re.DOTALL)
_QUOTED_ITEM_PATTERN = re.compile(r"""(["'])(.*?)\1(?=\s*[,\])}]|\s+(?:["']|None\b|nan\b))""")
_MAX_QUOTED_COLLECTION_LENGTH = 10_000  # the pattern above takes quadratic time


def format_cell(value: Any) -> str:
    """Return `value` as text. Data frames store the id 123 as 123.0, and a blank cell as NaN."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, Decimal):  # a database's NUMERIC column: 123.00 or 1.23E+2
        integer = value.to_integral_value()
        return "" if value.is_nan() else format(integer if integer == value else value, "f")
    return "" if value is None else str(value)


def parse_labels(value: Any, location: str) -> Sequence[str] | None:
    """Return the labels in a collection or cell: None if it is blank, and no labels for `[]`."""
    try:
        if type(value) is list and "".join(value).encode().isalnum() and all(value):
            return value  # fast path: alphanumeric ids require no normalization
    except TypeError, UnicodeError:
        pass
    if not isinstance(value, list | tuple | set):
        if isinstance(value, Iterable) and not isinstance(value, str):
            raise SemindexError(
                f"{location}: labels must be a list, not {type(value).__name__}; correct that field"
            )
        value = split_labels(format_cell(value).strip())
        if value is None:
            return None
    labels = []
    for item in value:
        if item is None:
            continue
        label = (item.get("uri") or item.get("label")) if isinstance(item, dict) else item
        if not isinstance(label, str | int | float | Decimal):
            raise SemindexError(
                f"{location}: each label must be an id or a name; correct that field"
            )
        name = format_cell(label).strip()
        labels.append(name.strip("<>") if _URI_PATTERN.match(name) else name)
    return list(filter(None, labels))


def split_labels(cell: str) -> list[Any] | None:
    """Return the labels in `cell`, or None if it is a missing value.

    Commas and spaces separate only ids and URIs, because names contain them.
    """
    if cell.lower() in _MISSING_LABELS_VALUES:
        return None
    if _COLLECTION_PATTERN.fullmatch(cell) and (labels := _parse_collection(cell)) is not None:
        return labels
    tokens = cell.replace(",", " ").replace(";", " ").split()
    if all(_URI_PATTERN.match(token) or DESCRIPTOR_ID_PATTERN.match(token) for token in tokens):
        return [label for token in tokens for label in token.split("|")]
    return [label.strip() for label in _LIST_SEPARATOR_PATTERN.split(cell)]


def parse_qualifiers(value: Any) -> dict[str, list[str]] | None:
    """Parse qualifiers by label, as `semindex convert` writes them. Return None for other data."""
    try:
        qualifiers = msgspec.json.decode(value) if isinstance(value, str) else value
        return msgspec.convert(qualifiers, dict[str, list[str]]) if qualifiers else None
    except msgspec.DecodeError, RecursionError:
        return None


def _parse_collection(cell: str) -> list[Any] | None:
    """Parse a JSON array or a printed collection. Return None for a name in brackets."""
    try:
        return msgspec.json.decode(cell, type=list[Any])
    except msgspec.DecodeError, RecursionError:
        pass
    if cell.startswith("array("):
        cell = cell[len("array(") : cell.rfind("]") + 1]
    if len(cell) < _MAX_QUOTED_COLLECTION_LENGTH and (items := _QUOTED_ITEM_PATTERN.findall(cell)):
        return [label.replace(f"\\{quote}", quote) for quote, label in items]
    tokens = cell[1:-1].replace(",", " ").split()
    is_id_list = all(
        _NUMBER_PATTERN.fullmatch(token) or DESCRIPTOR_ID_PATTERN.match(token) for token in tokens
    )
    return [token.removesuffix(".") for token in tokens] if is_id_list else None
