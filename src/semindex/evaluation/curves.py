"""Metrics over all thresholds: ROC, precision-recall and calibration curves."""

from typing import NamedTuple

import numpy as np

from semindex.evaluation.matching import Float64Array
from semindex.numeric.jit import BoolArray

_MIN_CALIBRATION_SCORE = 0.1  # exclusive
_CALIBRATION_BIN_COUNT = 10
_CURVE_SAMPLE_COUNT = 200


class ScoreCounts(NamedTuple):
    """Distinct scores, descending, with the number of (document, label) pairs that have each."""

    scores: Float64Array
    pair_counts: Float64Array
    true_counts: Float64Array

    @classmethod
    def from_pairs(cls, scores: Float64Array, is_true: BoolArray) -> ScoreCounts:
        """Return the counts of pairs with these `scores`, in any order."""
        return aggregate_score_counts(scores, np.ones(len(scores)), is_true)

    def compute_roc_curve(self, pair_count: int, support: int) -> Float64Array | None:
        """Return rows of (false positive rate, true positive rate), or None with only one class.

        `pair_count` and `support` include the unscored pairs, which tie below every score.
        """
        if not 0 < support < pair_count:
            return None
        false_positive_counts = np.cumsum(self.pair_counts - self.true_counts)
        rates = np.column_stack(
            [false_positive_counts / (pair_count - support), np.cumsum(self.true_counts) / support]
        )
        return np.vstack([[0, 0], rates, [1, 1]])

    def compute_precision_recall_curve(self, support: int) -> Float64Array:
        """Return rows of (recall, precision)."""
        true_positive_counts = np.cumsum(self.true_counts)
        recalls = true_positive_counts / max(support, 1)
        return np.column_stack([recalls, true_positive_counts / np.cumsum(self.pair_counts)])

    def compute_calibration_bins(self) -> Float64Array:
        """Return (mean score, true fraction, pair count) for each nonempty bin above 0.1."""
        is_included = self.scores > _MIN_CALIBRATION_SCORE
        scores, pair_counts, true_counts = (array[is_included] for array in self)
        bins = np.minimum(scores * _CALIBRATION_BIN_COUNT, _CALIBRATION_BIN_COUNT - 1)
        sums = np.column_stack(
            [
                np.bincount(bins.astype(np.int64), weights)
                for weights in (scores * pair_counts, true_counts, pair_counts)
            ]
        )
        sums = sums[sums[:, 2] > 0]
        return np.column_stack([sums[:, :2] / sums[:, 2:], sums[:, 2]])


def aggregate_score_counts(
    scores: Float64Array, pair_counts: Float64Array, true_counts: Float64Array | BoolArray
) -> ScoreCounts:
    """Return the counts summed over equal `scores`."""
    negated_scores, score_indices = np.unique(-scores, return_inverse=True)
    sums = (np.bincount(score_indices, counts) for counts in (pair_counts, true_counts))
    return ScoreCounts._make([-negated_scores, *sums])


def compute_auc(roc_curve: Float64Array | None) -> float | None:
    """Return the area under `roc_curve`: the probability that a true pair outranks a false one."""
    return None if roc_curve is None else float(np.trapezoid(roc_curve[:, 1], roc_curve[:, 0]))


def downsample_curve(curve: Float64Array) -> Float64Array:
    """Return the points of `curve` on either side of evenly spaced distances along it."""
    if not len(curve):
        return curve
    distances = np.append(0, np.cumsum(np.abs(np.diff(curve, axis=0)).sum(axis=1)))
    next_points = np.searchsorted(distances, np.linspace(0, distances.max(), _CURVE_SAMPLE_COUNT))
    return curve[np.unique(np.append(next_points, np.maximum(next_points - 1, 0)))]
