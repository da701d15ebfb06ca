"""LDA topic mixtures, which replace entities outside biomedicine."""

from typing import TYPE_CHECKING

import numpy as np

from semindex.numeric.jit import Float32Array
from semindex.numeric.sparse import expand_row_indices, replace_data

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TOPIC_COUNT = 64
_MAX_DOCUMENT_COUNT = 12_000
_EPOCH_COUNT = 2
_BATCH_SIZE = 500
_INFERENCE_ITERATION_COUNT = 10


def fit_topics(word_counts: csr_array, seed: int) -> Float32Array:
    """Return P(word | topic), of shape (words, topics), given counts of (documents, words)."""
    from sklearn.decomposition import LatentDirichletAllocation

    sample = word_counts[:_MAX_DOCUMENT_COUNT].astype(np.float32)
    model = LatentDirichletAllocation(
        _TOPIC_COUNT,
        learning_decay=0,
        learning_offset=1,
        batch_size=_BATCH_SIZE,
        total_samples=sample.shape[0],
        max_doc_update_iter=25,
        random_state=seed % 2**32,
    )
    # With no decay, the first update replaces the random initial counts. Otherwise they outweigh
    # the counts of a small corpus, and the topics hardly separate.
    for _ in range(_EPOCH_COUNT):
        for start in range(0, sample.shape[0], _BATCH_SIZE):
            model.partial_fit(sample[start : start + _BATCH_SIZE])
            model.set_params(learning_decay=0.5)
    weights = model.components_.T
    return np.ascontiguousarray(weights / weights.sum(axis=0), np.float32)


def infer_topic_mixtures(topics: Float32Array, word_counts: csr_array) -> Float32Array:
    """Return (documents, topics) mixtures, by expectation-maximization from a uniform mixture."""
    mixtures = np.ones((word_counts.shape[0], topics.shape[1]), np.float32)
    row_indices = expand_row_indices(word_counts.indptr)
    entry_topics = topics[word_counts.indices]
    for _ in range(_INFERENCE_ITERATION_COUNT):
        likelihoods = np.einsum("ck,ck->c", mixtures[row_indices], entry_topics) + 1e-30
        mixtures *= replace_data(word_counts, word_counts.data / likelihoods) @ topics
        mixtures += 1 / topics.shape[1]
    return np.asarray(mixtures / mixtures.sum(axis=1, keepdims=True), np.float32)
