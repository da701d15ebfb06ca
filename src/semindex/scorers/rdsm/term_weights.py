"""A linear classifier for each of a few classes, over the binary terms of a sentence."""

from typing import Annotated, NamedTuple

import numpy as np

from semindex.numeric.intrinsics import LANE_COUNT, add_scaled_row
from semindex.numeric.jit import Float32Array, IntArray, compile_kernel
from semindex.numeric.sparse import gather_row_entries
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.candidates import Candidates, TokenAttributions, add_dense_candidates
from semindex.text.batch import Batch
from semindex.text.terms import TfidfVectors

TERM_FEATURE_COUNT = 2  # the margin, and the highest weight of a term


class TermWeights(NamedTuple):
    """A margin is the sum of the terms' weights times the length factor, plus the intercept."""

    weights: Annotated[Float32Array, StoredAs("weights")]  # (blocks of classes, terms, lanes)
    intercepts: Annotated[Float32Array, StoredAs("intercepts")]

    @classmethod
    def from_matrix(cls, weights: Float32Array, intercepts: Float32Array) -> TermWeights:
        """`weights` has the shape (terms, classes)."""
        padded = np.pad(weights, ((0, 0), (0, -len(intercepts) % LANE_COUNT))).astype(np.float32)
        blocks = np.array(np.hsplit(padded, padded.shape[1] // LANE_COUNT))
        return cls(blocks, intercepts.astype(np.float32))

    def add_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        """Add the best classes to `candidates`, with `TERM_FEATURE_COUNT` features."""
        length_factors = compute_length_factors(np.diff(batch.vectors.indptr))
        features = _compute_features(self, batch.vectors, length_factors)
        add_dense_candidates(features, candidates, max_candidates)

    def compute_attributions(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        """Return each term of each query, with its weight."""
        vectors = batch.vectors
        query_indices, entries = gather_row_entries(vectors.indptr, document_indices)
        blocks, lanes = np.divmod(labels[query_indices], LANE_COUNT)
        weights = self.weights[blocks, vectors.term_ids[entries], lanes]
        return TokenAttributions(
            query_indices, vectors.first_tokens[entries], vectors.last_tokens[entries], weights
        )


def compute_length_factors(term_counts: IntArray) -> Float32Array:
    """Return the factor for the features of each sentence.

    It falls more slowly than L2 normalization, because one word can make a long sentence positive.
    """
    return ((25 / (6 + term_counts)) ** 0.3).astype(np.float32)


@compile_kernel
def _compute_features(
    model: TermWeights, vectors: TfidfVectors, length_factors: Float32Array
) -> Float32Array:
    """Return an array of shape (features, documents, classes)."""
    class_count = len(model.intercepts)
    features = np.empty((TERM_FEATURE_COUNT, len(length_factors), class_count), np.float32)
    sums = np.empty((1, LANE_COUNT), np.float32)
    maxima = np.empty(LANE_COUNT, np.float32)
    for block in range(len(model.weights)):
        weights = model.weights[block]
        first_label = block * LANE_COUNT
        for document in range(len(length_factors)):
            sums[:] = 0
            maxima[:] = 0
            for term in vectors.term_ids[vectors.indptr[document] : vectors.indptr[document + 1]]:
                add_scaled_row(sums, 0, length_factors[document], weights, term)
                for lane in range(weights.shape[1]):
                    weight = weights[term, lane]
                    maxima[lane] = weight if weight > maxima[lane] else maxima[lane]
            for label in range(first_label, min(first_label + LANE_COUNT, class_count)):
                features[0, document, label] = (
                    sums[0, label - first_label] + model.intercepts[label]
                )
                features[1, document, label] = maxima[label - first_label]
    return features
