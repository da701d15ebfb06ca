"""The first two steps of RDSM: referring and discretizing."""

import numpy as np

from semindex.corpus.cooccurrence import CooccurrenceStatistics
from semindex.corpus.corpus import NoteCorpus
from semindex.numeric.jit import BoolArray, Float32Array, IntArray

_PAPER_THRESHOLDS = 0, 0.005


def select_references(
    corpus: NoteCorpus, is_positive: BoolArray, reference_count: int
) -> tuple[IntArray, Float32Array]:
    """Return the word ids in descending order of P(j) I(j)², and the imbalance I(j) of each."""
    sentence_counts = corpus.word_matrix.sum(axis=0)
    positive_counts = is_positive.astype(np.float64) @ corpus.word_matrix
    negative_counts = sentence_counts - positive_counts
    class_odds = is_positive.sum() / max(int((~is_positive).sum()), 1)
    imbalances = (positive_counts - class_odds * negative_counts) / sentence_counts.clip(1)
    seen_words = np.flatnonzero(sentence_counts)
    scores = (sentence_counts * imbalances**2)[seen_words]
    references = seen_words[np.argsort(-scores, kind="stable")[:reference_count]]
    return references, imbalances[references].astype(np.float32)


def compute_distances(
    cooccurrence: CooccurrenceStatistics, references: IntArray, pair_counts: Float32Array
) -> Float32Array:
    """Return P(r | j) - P(r) for each word j and reference r, overwriting `pair_counts`.

    `pair_counts` has the shape (words, references), and counts the sentences that contain both.
    """
    frequencies = cooccurrence.sentence_frequencies.astype(np.float32)
    pair_counts /= frequencies[:, None]
    pair_counts -= frequencies[references] / np.float32(cooccurrence.sentence_count)
    return pair_counts


def discretize_distances(distances: Float32Array, interval_count: int) -> IntArray:
    """Return the index of each distance's interval. Interval 0 holds all non-positive distances.

    The paper gives thresholds for three intervals. With more, the thresholds are quantiles of each
    reference's positive distances.
    """
    thresholds: Float32Array
    if interval_count <= len(_PAPER_THRESHOLDS) + 1:
        thresholds = np.array(_PAPER_THRESHOLDS[: interval_count - 1], np.float32)[:, None]
    else:
        quantiles = np.arange(interval_count - 1) / (interval_count - 1)
        thresholds = np.zeros((len(quantiles), distances.shape[1]), np.float32)
        for reference, column in enumerate(distances.T):
            if (column > 0).any():
                thresholds[1:, reference] = np.quantile(column[column > 0], quantiles[1:])
    codes = np.zeros(distances.shape, np.uint8)
    for threshold in thresholds:
        codes += distances > threshold
    return codes
