"""Pairing documents with their results for output."""

from collections.abc import Iterable, Iterator

from semindex.data.document import Document
from semindex.data.suggestion import Suggestion
from semindex.data.tagged_note import TaggedNote
from semindex.errors import SemindexError


def pair_results[Result: (Suggestion, TaggedNote)](
    documents: Iterator[Document], results: Iterable[Result], result_type: type[Result]
) -> Iterator[tuple[Document, Result]]:
    """Yield each document with its result. Raises unless their ids and counts are equal."""
    hint = f"provide one {result_type.__name__} for each document, in the same order"
    if isinstance(results, result_type):
        results = [results]
    if not isinstance(results, Iterable):
        raise SemindexError(f"the results have the type {type(results).__name__}; {hint}")
    result_count = 0
    for result_count, result in enumerate(results, 1):
        if not isinstance(result, result_type):
            raise SemindexError(
                f"result {result_count} has the type {type(result).__name__}; {hint}"
            )
        if (document := next(documents, None)) is None:
            raise SemindexError(
                f"there are more results than the {result_count - 1} documents; {hint} (an "
                "iterator of documents can be read only once)"
            )
        if result.id != document.id:
            raise SemindexError(
                f"result {result_count} has the id {result.id!r}, but document {result_count} has "
                f"the id {document.id!r}; {hint}"
            )
        yield document, result
    if next(documents, None) is not None:
        raise SemindexError(f"there are more documents than the {result_count} results; {hint}")
