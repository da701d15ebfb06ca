"""The arrays that scorers exchange with the pipeline."""

from typing import NamedTuple

import numpy as np

from semindex.numeric.jit import Float32Array, IntArray, compile_kernel
from semindex.numeric.top_k import append_top_k

# How a mention is worded: with other inflections or word order, as a synonym, or as the name.
LOOSE_MATCH, SYNONYM_MATCH, PREFERRED_MATCH = range(3)


class Candidates(NamedTuple):
    """The candidate table of a batch, with one scorer's feature columns."""

    labels: IntArray  # (documents, candidates)
    counts: IntArray  # the number of candidates that each document has so far
    features: Float32Array  # (documents, candidates, features); zero until written


class TokenAttributions(NamedTuple):
    """Token spans that support queries. A query is a (document, label) pair to explain."""

    query_indices: IntArray
    first_tokens: IntArray
    last_tokens: IntArray  # inclusive
    weights: Float32Array


class Mentions(NamedTuple):
    """Occurrences of labels' names, in text order. A *sense* is a (phrase, label) pair."""

    indptr: IntArray  # of each document's mentions
    senses: IntArray
    labels: IntArray
    first_tokens: IntArray
    last_tokens: IntArray  # inclusive
    match_types: IntArray


@compile_kernel
def add_dense_candidates(
    dense_features: Float32Array, candidates: Candidates, max_candidates: int
) -> None:
    """Add the best labels and copy the features, for a scorer that scores every label.

    `dense_features` has the shape (features, documents, labels), and feature 0 ranks the labels.
    """
    labels, counts, features = candidates
    all_labels = np.arange(dense_features.shape[2])
    is_candidate = np.zeros(len(all_labels), np.uint8)
    for document in range(len(counts)):
        scores = dense_features[0, document]
        counts[document] = append_top_k(
            labels[document], counts[document], max_candidates, all_labels, scores, is_candidate
        )
        for column in range(len(dense_features)):
            for candidate in range(counts[document]):
                label = labels[document, candidate]
                features[document, candidate, column] = dense_features[column, document, label]
