"""Precision, recall and F1, for both training and evaluation."""

from typing import TYPE_CHECKING, Any, Self, overload

import msgspec

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

# Scores are rounded before they are compared with a threshold, so the displayed score decides.
SCORE_DECIMALS = 4


@overload
def compute_f1(
    true_positive_count: float, predicted_count: float, support: float, *, epsilon: float = 0
) -> float: ...
@overload
def compute_f1(
    true_positive_count: NDArray[Any],
    predicted_count: ArrayLike,
    support: ArrayLike,
    *,
    epsilon: float = 0,
) -> NDArray[Any]: ...
def compute_f1(
    true_positive_count: Any, predicted_count: Any, support: Any, *, epsilon: float = 0
) -> Any:
    """Return F1 from counts, which are numbers or broadcastable arrays.

    `epsilon` is added to the denominator. F1 is 0 where nothing is predicted and nothing is true.
    """
    denominator = predicted_count + support + epsilon
    # Adding the comparison replaces 0 by 1 in both numbers and arrays, without importing NumPy.
    return 2 * true_positive_count / (denominator + (denominator == 0))


class Scores(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Precision, recall and F1. Manifests store these field names."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def from_counts(cls, true_positive_count: int, predicted_count: int, support: int) -> Self:
        """Return the scores for these counts. A ratio with a zero denominator is 0."""
        return cls(
            true_positive_count / (predicted_count or 1),
            true_positive_count / (support or 1),
            compute_f1(true_positive_count, predicted_count, support),
        )

    @classmethod
    def from_masks(cls, is_predicted: NDArray[np.bool_], is_true: NDArray[np.bool_]) -> Self:
        """Return the scores for two boolean arrays of the same shape."""
        true_positive_count = int((is_predicted & is_true).sum())
        return cls.from_counts(true_positive_count, int(is_predicted.sum()), int(is_true.sum()))
