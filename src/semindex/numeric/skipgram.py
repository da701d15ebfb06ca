"""Skip-gram with negative sampling (Mikolov et al. 2013), by single-threaded SGD."""

from collections.abc import Sequence

import numba
import numpy as np

from semindex.numeric.jit import Float32Array, IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import build_indptr

_MAX_WINDOW_RADIUS = 4
_NEGATIVE_COUNT = 4
_SUBSAMPLING_THRESHOLD = 1e-4  # as a fraction of all tokens
_INITIAL_LEARNING_RATE = 0.05
_FINAL_LEARNING_RATE = 1e-4
_NOISE_EXPONENT = 0.75
_NOISE_TABLE_SIZE = 1 << 20
_MAX_LOGIT = 6  # beyond it the sigmoid is saturated, and the update is skipped


def train_skipgram(
    documents: Sequence[IntArray],
    word_count: int,
    dimension_count: int,
    epoch_count: int,
    seed: int,
) -> Float32Array:
    """Return a vector for each word id under `word_count`. An id that never occurs gets zeros."""
    word_ids = np.concatenate(documents)
    indptr = build_indptr(list(map(len, documents)))
    counts = np.bincount(word_ids, minlength=word_count)
    ratios = _SUBSAMPLING_THRESHOLD * len(word_ids) / np.maximum(counts, 1)
    keep_probabilities = np.sqrt(ratios) + ratios
    cumulative_noise = np.cumsum(counts**_NOISE_EXPONENT)
    quantiles = np.linspace(0, cumulative_noise[-1], _NOISE_TABLE_SIZE, endpoint=False)
    noise_table = np.searchsorted(cumulative_noise, quantiles, "right").astype(np.int32)

    generator = np.random.default_rng(seed)
    input_vectors = generator.random((word_count, dimension_count), np.float32)
    input_vectors[:] = (2 * input_vectors - 1) / dimension_count
    input_vectors[counts == 0] = 0
    output_vectors = np.zeros_like(input_vectors)
    learning_rates = np.linspace(
        _INITIAL_LEARNING_RATE, _FINAL_LEARNING_RATE, epoch_count * len(documents), dtype=np.float32
    )
    for epoch_learning_rates in learning_rates.reshape(epoch_count, -1):
        is_sampled = generator.random(len(word_ids)) < keep_probabilities[word_ids]
        _train_epoch(
            word_ids[is_sampled].astype(np.int32),
            np.flatnonzero(is_sampled).searchsorted(indptr),
            epoch_learning_rates,
            noise_table,
            generator,
            input_vectors,
            output_vectors,
        )
    return input_vectors


@compile_kernel
def _train_epoch(
    word_ids: IntArray,
    indptr: IntArray,
    learning_rates: Float32Array,
    noise_table: IntArray,
    generator: np.random.Generator,
    input_vectors: Float32Array,
    output_vectors: Float32Array,
) -> None:
    """Update the vectors in place. `learning_rates` has one value for each document."""
    gradient = np.empty(input_vectors.shape[1], np.float32)
    targets = np.empty(1 + _NEGATIVE_COUNT, np.int32)
    for document, learning_rate in enumerate(learning_rates):
        start = indptr[document]
        end = indptr[document + 1]
        for center in range(start, end):
            targets[0] = word_ids[center]
            radius = 1 + int(generator.random() * _MAX_WINDOW_RADIUS)
            for context in range(max(start, center - radius), min(end, center + radius + 1)):
                if context == center:
                    continue
                for i in range(1, len(targets)):
                    targets[i] = noise_table[int(generator.random() * len(noise_table))]
                _train_pair(
                    word_ids[context],
                    targets,
                    learning_rate,
                    input_vectors,
                    output_vectors,
                    gradient,
                )


@compile_inline
def _train_pair(
    word_id: int,
    targets: IntArray,
    learning_rate: float,
    input_vectors: Float32Array,
    output_vectors: Float32Array,
    gradient: Float32Array,
) -> None:
    """Take one step of logistic regression: `targets[0]` is positive, and the others negative."""
    gradient[:] = 0
    for i, target in enumerate(targets):
        logit = _dot_rows(input_vectors, word_id, output_vectors, target)
        if abs(logit) >= _MAX_LOGIT or (i > 0 and target == targets[0]):
            continue
        step = np.float32(learning_rate * ((i == 0) - 1 / (1 + np.exp(-logit))))
        for dimension in range(len(gradient)):
            gradient[dimension] += step * output_vectors[target, dimension]
            output_vectors[target, dimension] += step * input_vectors[word_id, dimension]
    for dimension in range(len(gradient)):
        input_vectors[word_id, dimension] += gradient[dimension]


# Unlike `compile_inline`, this may reorder its sum, which SIMD needs. Compilation fixes the order.
@numba.njit(fastmath={"contract", "reassoc"}, forceinline=True)  # type: ignore[untyped-decorator]
def _dot_rows(left: Float32Array, left_row: int, right: Float32Array, right_row: int) -> np.float32:
    total = np.float32(0)
    for column in range(left.shape[1]):
        total += left[left_row, column] * right[right_row, column]
    return total
