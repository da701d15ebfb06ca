import numpy as np

from semindex.scorers.sentence.cue_features import CueFeatures, find_feature_rows


def test_context_flags_outside_format_1_are_ignored():
    row_table = np.arange(16, dtype=np.uint32).reshape(2, 8)
    features = CueFeatures(row_table, np.array([0]), np.array([0]), np.array([1]))
    word_ids = np.zeros(16, np.int32)
    context_flags = np.arange(16, dtype=np.uint8)
    rows = find_feature_rows(features, word_ids, context_flags, np.array([0, 16], np.uint32))
    assert rows[:, 0].tolist() == [*range(8), *range(8)]
