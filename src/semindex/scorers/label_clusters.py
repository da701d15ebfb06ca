"""Cluster the labels that are assigned to similar documents."""

from typing import TYPE_CHECKING

import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.corpus.label_pairs import ColumnSource, count_top_pairs
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TERMS_PER_LABEL = 100
_MIN_DOCUMENT_FRACTION = 1 / 2000  # a rarer term is shared by too few labels to be useful
# Label vectors are built from the leading documents, and from the first few with each label.
_SAMPLE_SIZE = 60_000
_MIN_SAMPLES_PER_LABEL = 4
_ITERATION_COUNT = 6


def cluster_labels(corpus: Corpus, context: TrainingContext, cluster_size: int) -> IntArray:
    """Return the labels that occur, ordered so that each run of `cluster_size` is a cluster."""
    frequencies = corpus.label_frequencies
    frequency_order = np.argsort(-frequencies.astype(np.int64), kind="stable")
    labels = frequency_order[: np.count_nonzero(frequencies)]
    if len(labels) <= 2 * cluster_size:
        return labels
    # The most frequent labels have no topic, and would add every document to their clusters.
    frequent_labels = labels[:cluster_size]
    other_labels = labels[cluster_size:]
    vectors = _build_label_vectors(corpus, context)[other_labels]
    order = _bisect_clusters(vectors, cluster_size, np.random.default_rng(context.seed))
    return np.append(frequent_labels, other_labels[order])


def _build_label_vectors(corpus: Corpus, context: TrainingContext) -> csr_array:
    """Return a unit vector for each label, over its most associated terms."""
    dictionary = corpus.dictionary
    postings = corpus.label_matrix.T.tocsr()
    ranks = np.arange(postings.nnz) - np.repeat(postings.indptr[:-1], np.diff(postings.indptr))
    documents = np.union1d(
        postings.indices[ranks < _MIN_SAMPLES_PER_LABEL],
        np.arange(min(postings.shape[1], _SAMPLE_SIZE)),
    )
    min_frequency = dictionary.document_count * _MIN_DOCUMENT_FRACTION
    term_ids = np.flatnonzero(dictionary.document_frequencies >= min_frequency)
    pair_counts, _ = count_top_pairs(
        ColumnSource.from_matrix(corpus.label_matrix[documents]),
        corpus.select_vectors(documents).to_scipy(corpus.term_count)[:, term_ids],
        context,
        max_partner_count=_TERMS_PER_LABEL,
        min_pair_count=1,
    )
    vectors = pair_counts.astype(np.float32)
    vectors.data *= dictionary.compute_idf()[term_ids][vectors.indices]
    norms = np.sqrt(vectors.power(2).sum(axis=1))
    vectors.data /= np.repeat(norms, np.diff(vectors.indptr))
    return vectors


def _bisect_clusters(
    vectors: csr_array, cluster_size: int, generator: np.random.Generator
) -> IntArray:
    """Order rows by recursive balanced spherical 2-means, splitting at whole clusters."""
    row_count = vectors.shape[0]
    if row_count <= cluster_size:
        return np.arange(row_count)
    left_size = -(-row_count // cluster_size) // 2 * cluster_size
    order = generator.permutation(row_count)
    transposed = vectors.T
    for _ in range(_ITERATION_COUNT):
        is_left = np.zeros(row_count, np.float32)
        is_left[order[:left_size]] = 1
        sums = transposed @ is_left, transposed @ (1 - is_left)
        left_centroid, right_centroid = (x / (np.sqrt(np.square(x).sum()) + 1e-9) for x in sums)
        order = np.argsort(vectors @ (right_centroid - left_centroid), kind="stable")
    halves = order[:left_size], order[left_size:]
    return np.concatenate(
        [half[_bisect_clusters(vectors[half], cluster_size, generator)] for half in halves]
    )
