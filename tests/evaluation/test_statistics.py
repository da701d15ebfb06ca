import numpy as np
import pytest
from scipy import stats

from semindex.evaluation.statistics import (
    bootstrap_f1,
    compute_confidence_interval,
    run_friedman_test,
)


@pytest.mark.parametrize("seed", range(5))
def test_friedman_test_matches_scipy_with_ties(seed):
    scores = (np.random.default_rng(seed).random((4, 7)) + np.arange(4)[:, None] / 9).round(1)
    result = run_friedman_test(dict(zip("abcd", scores, strict=True)))
    expected_chi_square = stats.friedmanchisquare(*scores).statistic
    expected_f = 6 * expected_chi_square / (7 * 3 - expected_chi_square)
    assert (result.chi_square, result.f) == pytest.approx((expected_chi_square, expected_f))
    assert result.p == pytest.approx(stats.f.sf(expected_f, 3, 18))
    assert sum(result.mean_ranks.values()) == pytest.approx(10)
    assert result.critical_difference == pytest.approx(2.569 * (4 * 5 / 42) ** 0.5, rel=1e-3)


def test_friedman_p_value_is_exact_if_all_blocks_agree_or_tie():
    result = run_friedman_test({"low": [0.1, 0.2, 0.3], "high": [0.4, 0.5, 0.6]})
    assert (result.mean_ranks, result.p) == ({"low": 2, "high": 1}, 0.25)
    assert run_friedman_test({"a": [1, 1], "b": [1, 1]}).p == 1


def test_bootstrap_is_paired_and_matches_binomial_intervals():
    baseline_true_positives = np.arange(1000) % 2
    improved_true_positives = np.where(np.arange(1000) < 40, 1, baseline_true_positives)
    counts = np.ones((1000, 2, 3), int)
    counts[:, :, 0] = np.column_stack([baseline_true_positives, improved_true_positives])
    baseline_f1, improved_f1 = bootstrap_f1(counts, seed=0).T
    assert compute_confidence_interval(baseline_f1) == pytest.approx((0.469, 0.531), abs=0.005)
    difference_interval = compute_confidence_interval(improved_f1 - baseline_f1)
    assert difference_interval == pytest.approx((0.012, 0.029), abs=0.003)
