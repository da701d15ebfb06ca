"""Significance tests and confidence intervals for comparing methods."""

import msgspec
import numpy as np

from semindex.evaluation.matching import Float64Array, compute_count_metrics
from semindex.numeric.jit import IntArray

_RESAMPLE_COUNT = 1000
SIGNIFICANCE_LEVEL = 0.05


class FriedmanResult(msgspec.Struct, frozen=True):
    """A Friedman test with Nemenyi's post hoc test. The field names are JSON keys."""

    blocks: int
    mean_ranks: dict[str, float]  # rank 1 is best
    chi_square: float
    f: float  # Iman and Davenport's statistic; infinite if every block has the same ranking
    p: float
    critical_difference: float  # a larger difference between mean ranks is significant


def run_friedman_test(scores_by_method: dict[str, list[float]]) -> FriedmanResult:
    """Test each method's scores in the same blocks. It requires two methods and two blocks."""
    from scipy import stats

    ranks = stats.rankdata(-np.array(list(scores_by_method.values())).T, axis=1)
    block_count, method_count = ranks.shape
    mean_ranks = ranks.mean(axis=0)
    between_squares = block_count * np.square(mean_ranks - ranks.mean()).sum()
    within_squares = np.square(ranks - mean_ranks).sum()
    # This form of Kendall's W accounts for ties.
    concordance = between_squares / (between_squares + within_squares) if between_squares else 0.0
    if concordance < 1:
        f_statistic = (block_count - 1) * concordance / (1 - concordance)
        p_value = stats.f.sf(f_statistic, method_count - 1, (method_count - 1) * (block_count - 1))
    else:
        # The F distribution would give 0, so use the exact probability that all blocks agree.
        f_statistic = np.inf
        p_value = np.prod(1 / np.arange(1, method_count + 1)) ** (block_count - 1)
    critical_range = stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, method_count, np.inf)
    standard_error = np.sqrt(method_count * (method_count + 1) / (12 * block_count))
    return FriedmanResult(
        blocks=block_count,
        mean_ranks=dict(zip(scores_by_method, mean_ranks.tolist(), strict=True)),
        chi_square=float(block_count * (method_count - 1) * concordance),
        f=float(f_statistic),
        p=float(p_value),
        critical_difference=float(critical_range * standard_error),
    )


def bootstrap_f1(counts: IntArray, seed: int) -> Float64Array:
    """Return micro-F1 of shape (resamples, methods), from count triples of (units, methods, 3).

    Every method gets the same resamples of the units, so differences between methods are paired.
    """
    generator = np.random.default_rng(seed)
    unit_count = len(counts)
    flat_counts = counts.reshape(unit_count, -1).astype(np.float64)
    resamples = (generator.integers(unit_count, size=unit_count) for _ in range(_RESAMPLE_COUNT))
    sums = np.array([np.bincount(units, minlength=unit_count) @ flat_counts for units in resamples])
    return compute_count_metrics(sums.reshape(_RESAMPLE_COUNT, -1, 3))[..., 2]


def compute_confidence_interval(bootstrap_values: Float64Array) -> tuple[float, float]:
    """Return the 95% percentile interval of `bootstrap_values`."""
    quantiles = [SIGNIFICANCE_LEVEL / 2, 1 - SIGNIFICANCE_LEVEL / 2]
    lower, upper = np.quantile(bootstrap_values, quantiles).tolist()
    return lower, upper
