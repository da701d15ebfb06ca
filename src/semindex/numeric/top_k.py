"""Top-k selection inside kernels."""

import numpy as np

from semindex.numeric.jit import Float32Array, IntArray, compile_inline


@compile_inline
def insert_top_k(ids: IntArray, scores: Float32Array, count: int, id_: int, score: float) -> int:
    """Insert into `count` entries sorted by descending score, and return the new count.

    If the arrays are full, the last entry is dropped, so `score` must exceed its score.
    """
    index = min(count, len(ids) - 1)
    while index > 0 and scores[index - 1] < score:
        ids[index] = ids[index - 1]
        scores[index] = scores[index - 1]
        index -= 1
    ids[index] = id_
    scores[index] = score
    return min(count + 1, len(ids))


@compile_inline
def append_top_k(
    ids: IntArray,
    count: int,
    max_count: int,
    new_ids: IntArray,
    new_scores: Float32Array,
    is_present: IntArray,
) -> int:
    """Fill `ids[count:max_count]` with the best `new_ids` not in `ids[:count]`; return the count.

    `is_present` is scratch space with a zero for every possible id, and is restored.
    """
    if count >= max_count:
        return count
    for i in range(count):
        is_present[ids[i]] = 1
    top_ids = ids[count:max_count]
    top_scores = np.empty(max_count - count, np.float32)
    added_count = 0
    min_score = np.float32(-np.inf)
    for i in range(len(new_ids)):
        if new_scores[i] > min_score and not is_present[new_ids[i]]:
            added_count = insert_top_k(top_ids, top_scores, added_count, new_ids[i], new_scores[i])
            if added_count == len(top_ids):
                min_score = top_scores[-1]
    for i in range(count):
        is_present[ids[i]] = 0
    return count + added_count
