"""Select a ranker's thresholds, and validate it, on out-of-fold batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semindex.data.scores import SCORE_DECIMALS, Scores, compute_f1
from semindex.indexing.heads import HEADING_HEAD, MAJOR_TOPIC_HEAD, OUTPUT_HEADS, OutputHead
from semindex.indexing.manifest import ValidationScores
from semindex.indexing.out_of_fold import UNKNOWN_TARGET, OutOfFoldBatch
from semindex.indexing.ranker import Ranker, Ranking
from semindex.numeric.jit import BoolArray, Float32Array

_THRESHOLD_GRID = np.arange(5, 96) / 100
_SMOOTHING_WINDOW_SIZE = 9  # grid points
_F1_TOLERANCE = 0.003
_MIN_MAJOR_TOPIC_COUNT = 20


class Thresholds(NamedTuple):
    """The minimum score for each output head."""

    heading: float
    major_topic: float | None  # None marks no heading as major


class _HeadPredictions(NamedTuple):
    """The scores of one output head, with its targets."""

    scores: Float32Array  # (documents, candidates); 0 for a document without targets
    is_true: BoolArray
    support: int  # the number of true labels, candidates or not

    def compute_scores(self, is_predicted: BoolArray) -> Scores:
        true_positive_count = int((is_predicted & self.is_true).sum())
        return Scores.from_counts(true_positive_count, int(is_predicted.sum()), self.support)

    def select_threshold(self) -> float:
        """Return the lowest threshold whose smoothed micro-F1 is nearly the maximum.

        The optimal threshold is about half the attainable F1. New data is harder than a random
        sample of the training data, so the low end of the plateau generalizes better than the peak.
        """
        predicted_counts, true_positive_counts = (
            len(scores) - np.searchsorted(np.sort(scores), _THRESHOLD_GRID)
            for scores in (self.scores.ravel(), self.scores[self.is_true])
        )
        f1 = compute_f1(true_positive_counts, predicted_counts, self.support)
        window = np.bartlett(_SMOOTHING_WINDOW_SIZE)
        smoothed_f1 = np.convolve(f1, window / window.sum(), "same")
        return float(_THRESHOLD_GRID[np.argmax(smoothed_f1 >= smoothed_f1.max() - _F1_TOLERANCE)])


def select_thresholds(
    ranker: Ranker,
    batches: Sequence[OutOfFoldBatch],
    *,
    is_single_label: bool,
    has_major_topic_head: bool,
) -> Thresholds:
    """Return the thresholds for `ranker`. One that only calibrates has no major-topic head."""
    predictions = _predict_heads(ranker, batches)
    major_topics = predictions[MAJOR_TOPIC_HEAD]
    marks_major_topics = has_major_topic_head and major_topics.support >= _MIN_MAJOR_TOPIC_COUNT
    return Thresholds(
        heading=0.0 if is_single_label else predictions[HEADING_HEAD].select_threshold(),
        major_topic=major_topics.select_threshold() if marks_major_topics else None,
    )


def validate_ranker(
    ranker: Ranker,
    batches: Sequence[OutOfFoldBatch],
    thresholds: Thresholds,
    *,
    is_single_label: bool,
) -> ValidationScores:
    """Return the scores on `batches`, which `ranker` must not have been fitted on."""
    predictions = _predict_heads(ranker, batches)
    headings = predictions[HEADING_HEAD]
    is_assigned = headings.scores >= thresholds.heading
    if is_single_label:
        is_assigned &= np.arange(is_assigned.shape[1]) == headings.scores.argmax(axis=1)[:, None]
    scores = headings.compute_scores(is_assigned)

    major_topics = predictions[MAJOR_TOPIC_HEAD]
    major_f1 = None
    if thresholds.major_topic and major_topics.support:
        is_major = is_assigned & (major_topics.scores >= thresholds.major_topic)
        major_f1 = round(major_topics.compute_scores(is_major).f1, SCORE_DECIMALS)
    return ValidationScores(
        document_count=len(is_assigned),
        precision=round(scores.precision, SCORE_DECIMALS),
        recall=round(scores.recall, SCORE_DECIMALS),
        f1=round(scores.f1, SCORE_DECIMALS),
        candidate_recall=round(headings.compute_scores(headings.is_true).recall, SCORE_DECIMALS),
        major_f1=major_f1,
    )


def _predict_heads(
    ranker: Ranker, batches: Sequence[OutOfFoldBatch]
) -> dict[OutputHead, _HeadPredictions]:
    rankings = (ranker.rank_candidates(batch.restore_table()) for batch in batches)
    ranking = Ranking._make(map(np.concatenate, zip(*rankings, strict=True)))
    is_true = np.concatenate([batch.targets == 1 for batch in batches])
    true_counts = np.concatenate([batch.true_counts for batch in batches])
    predictions = {}
    for head in OUTPUT_HEADS:
        counts = true_counts[:, head.column]
        is_known = counts != UNKNOWN_TARGET
        scores = ranking.compute_head_scores(head) * is_known[:, None]
        support = int(counts[is_known].sum())
        predictions[head] = _HeadPredictions(scores, is_true[..., head.column], support)
    return predictions
