import numpy as np

from semindex.data.scores import Scores, compute_f1


def test_f1_is_the_same_for_numbers_and_arrays():
    counts = [(2, 3, 5), (0, 4, 0), (0, 0, 0), (7, 7, 7)]
    expected = [0.5, 0, 0, 1]
    assert [compute_f1(*row) for row in counts] == expected
    assert compute_f1(*np.array(counts).T).tolist() == expected


def test_f1_keeps_the_float32_dtype():
    counts = np.array([0, 2], np.float32)
    assert compute_f1(counts, counts, 0).dtype == np.float32


def test_scores_from_masks_are_zero_without_positives():
    is_predicted = np.array([True, True, False, False])
    is_true = np.array([True, False, False, False])
    assert Scores.from_masks(is_predicted, is_true) == Scores(0.5, 1, 2 / 3)
    assert Scores.from_masks(is_predicted[2:], is_true[2:]) == Scores(0, 0, 0)
