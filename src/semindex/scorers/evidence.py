"""Convert the scorers' token attributions into phrases and words of the original text."""

from collections.abc import Iterable, Sequence
from operator import getitem
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semindex.data.suggestion import Evidence, Span, Word
from semindex.numeric.jit import IntArray, compile_kernel
from semindex.numeric.sparse import group_by_row
from semindex.numeric.top_k import insert_top_k
from semindex.scorers.base import AnyScorer
from semindex.scorers.candidates import TokenAttributions
from semindex.text.batch import Batch
from semindex.text.terms import NO_TOKEN

_MAX_WORD_COUNT = 5
_MAX_PHRASE_COUNT = 20
_FIELD_NAMES = np.array(["title", "text"], object)


def collect_evidence(
    scorers: Sequence[AnyScorer], batch: Batch, document_indices: IntArray, labels: IntArray
) -> list[Evidence]:
    """Return the evidence in document `document_indices[i]` for `labels[i]`.

    Words come from the last scorer that has any, because presets put the most accurate one last.
    """
    phrase_groups: list[tuple[IntArray, list[Span]]] = []
    word_groups: list[tuple[IntArray, list[Word]]] = []
    needs_words = np.ones(len(labels), np.bool_)
    for scorer in reversed(scorers):
        has_word_evidence = scorer.evidence_type == "words"
        queries = np.flatnonzero(needs_words | (not has_word_evidence))
        if scorer.evidence_type is None or not len(queries):
            continue
        attributions = scorer.explain_labels(batch, document_indices[queries], labels[queries])
        max_count = _MAX_WORD_COUNT if has_word_evidence else _MAX_PHRASE_COUNT
        top_indices, weight_fractions = _select_top_attributions(
            attributions, len(queries), max_count
        )
        query_indices = queries[attributions.query_indices[top_indices]]
        span_columns = _get_span_columns(
            batch, attributions.first_tokens[top_indices], attributions.last_tokens[top_indices]
        )
        if has_word_evidence:
            words = list(map(Word, *span_columns, weight_fractions.round(4).tolist(), strict=True))
            word_groups.append((query_indices, words))
            needs_words[query_indices] = False
        else:
            phrase_groups.append((query_indices, list(map(Span, *span_columns, strict=True))))
    phrases_by_query = _group_by_query(phrase_groups, len(labels))
    words_by_query = _group_by_query(word_groups, len(labels))
    return list(map(Evidence, phrases_by_query, words_by_query, strict=True))


def _group_by_query[Item](
    groups: list[tuple[IntArray, list[Item]]], query_count: int
) -> list[list[Item]]:
    """Return the items of each query. A group has the query index of each of its items."""
    query_indices = np.concatenate([np.zeros(0, np.int64), *(indices for indices, _ in groups)])
    items = [item for _, group_items in groups for item in group_items]
    order = np.argsort(query_indices, kind="stable")
    sorted_items = map(items.__getitem__, order.tolist())
    return list(map(list, group_by_row(sorted_items, query_indices[order], query_count)))


def _get_span_columns(
    batch: Batch, first_tokens: IntArray, last_tokens: IntArray
) -> tuple[Iterable[Any], ...]:
    """Return the text, the field name, and the start and end character offsets of each span."""
    tokens = batch.token_batch.tokens
    fields = np.array([field for d in batch.documents for field in (d.title, d.text)], object)
    field_indices = np.searchsorted(tokens.indptr, first_tokens, "right") - 1
    starts = tokens.starts[first_tokens].tolist()
    ends = tokens.ends[last_tokens].tolist()
    slices = map(slice, starts, ends, strict=True)
    texts = map(getitem, fields[field_indices].tolist(), slices, strict=True)
    return texts, _FIELD_NAMES[field_indices % 2].tolist(), starts, ends


@compile_kernel
def _select_top_attributions(
    attributions: TokenAttributions, query_count: int, max_count: int
) -> tuple[IntArray, NDArray[np.float64]]:
    """Return the indices of each query's top attributions, and their fractions of its total weight.

    Only attributions with a positive weight and a token span count.
    """
    query_indices, first_tokens, _, weights = attributions
    top_indices = np.zeros((query_count, max_count), np.int64)
    top_weights = np.zeros((query_count, max_count), np.float32)
    top_counts = np.zeros(query_count, np.int64)
    total_weights = np.zeros(query_count)
    for i, query in enumerate(query_indices):
        if weights[i] > 0 and first_tokens[i] != NO_TOKEN:
            total_weights[query] += weights[i]
            if weights[i] > top_weights[query, -1]:
                top_counts[query] = insert_top_k(
                    top_indices[query], top_weights[query], top_counts[query], i, weights[i]
                )
    indices = np.empty(top_counts.sum(), np.int64)
    fractions = np.empty(top_counts.sum())
    offset = 0
    for query in range(query_count):
        for rank in range(top_counts[query]):
            indices[offset] = top_indices[query, rank]
            fractions[offset] = top_weights[query, rank] / total_weights[query]
            offset += 1
    return indices, fractions
