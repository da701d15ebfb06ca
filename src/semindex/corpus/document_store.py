"""Random access to training documents that may not fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter, methodcaller
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from semindex.data.coercion import Documents, coerce_documents
from semindex.data.document import Document
from semindex.formats.reader import Reader
from semindex.numeric.lazy_sequence import LazySequence
from semindex.utils.spool import RecordSpool
from semindex.utils.surrogates import replace_surrogates

# The fields of `Document` that training reads. The others keep their defaults.
TRAINING_FIELDS = (
    "id",
    "title",
    "text",
    "journal",
    "year",
    "labels",
    "major",
    "undecided",
    "qualifiers",
    "note",
    "patient",
    "section",
    "version",
    "origin",
)
_get_training_values = attrgetter(*TRAINING_FIELDS)
_REPORT_INTERVAL = 10_000  # documents


@contextmanager
def open_document_store(
    documents: Documents, sibling_path: Path | None, report_count: Callable[[int], None]
) -> Iterator[LazySequence[Document]]:
    """Read `documents` once, and yield them as a sequence.

    Unless they are in memory already, they are spooled to an unnamed file beside `sibling_path`,
    or in the system's temporary directory. `report_count` periodically receives the count so far.
    """
    if isinstance(documents, Sequence):
        yield LazySequence.from_items(list(coerce_documents(documents)))
        return
    directory = None
    if sibling_path:
        directory = next(path for path in sibling_path.resolve().parents if path.is_dir())
    with RecordSpool[tuple[Any, ...]](tuple, directory) as spool:

        def add_document(document: Document) -> int:
            values = _get_training_values(document)
            try:
                index = spool.append(values)
            except TypeError, UnicodeEncodeError:
                index = spool.append(_make_encodable(values))
            if (index + 1) % _REPORT_INTERVAL == 0:
                report_count(index + 1)
            return index

        def read_document(index: int) -> Document:
            return Document(**dict(zip(TRAINING_FIELDS, spool.read_record(index), strict=True)))

        if isinstance(documents, Reader):
            indices = np.array(documents.collect_documents(add_document))
        else:
            indices = np.fromiter(map(add_document, coerce_documents(documents)), np.int64)
        spool.flush()
        yield LazySequence(read_document, indices)


def _make_encodable(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Convert a data frame's NumPy values, and replace lone surrogates, which are in no word."""
    return tuple(replace_surrogates(msgspec.to_builtins(values, enc_hook=methodcaller("tolist"))))
