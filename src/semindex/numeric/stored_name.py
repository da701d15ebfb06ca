"""Explicit names for stored arrays, so that renaming a field never changes a model format."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StoredAs:
    """The name under which a model stores a `NamedTuple` field. Every stored field has one.

    For example: `indptr: Annotated[IntArray, StoredAs("bounds")]`.
    """

    name: str
