"""Linear SVMs with L2 regularization and squared hinge loss, fitted by dual coordinate descent.

`fit_svms` fits `LANE_COUNT` classifiers on the same features, one in each SIMD *lane*.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from semindex.numeric.intrinsics import LANE_COUNT, add_scaled_row, prefetch_element
from semindex.numeric.jit import BoolArray, Float32Array, IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import CsrMatrix, replace_data

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SINGLE_SVM_EPOCH_COUNT = 10
_BIAS_FEATURE = np.float32(0.25)  # the value of the constant feature
_PREFETCH_DISTANCE = 12


class SvmWeights(NamedTuple):
    """The nonzero weights in coordinate format, and each lane's intercept."""

    term_ids: IntArray
    lanes: IntArray
    values: Float32Array
    intercepts: Float32Array


class SvmChunk(NamedTuple):
    """The training documents that are in memory at one time."""

    vectors: CsrMatrix
    positive_masks: IntArray  # bit k is set if the document is positive for lane k
    # Shape (documents, lanes): margins that the fitted ones are added to. No rows means none.
    base_margins: Float32Array


def fit_svms(
    chunk_loaders: Sequence[Callable[[], SvmChunk]],
    pruning_thresholds: Float32Array,
    costs: tuple[float, float],
    epoch_count: int,
    seed: list[int],
) -> SvmWeights:
    """Return the weights of one classifier for each lane, loading one chunk at a time.

    `costs` weights the errors on negatives and on positives. A weight is dropped unless its
    magnitude exceeds its term's threshold. With base margins, the intercepts stay at zero.
    """
    term_ids: IntArray = np.arange(len(pruning_thresholds))
    if len(chunk_loaders) == 1:
        single_chunk = chunk_loaders[0]()
        term_ids, compact_vectors = _compact_columns(single_chunk.vectors, len(term_ids))
        chunk_loaders = [lambda: single_chunk._replace(vectors=compact_vectors)]
        pruning_thresholds = pruning_thresholds[term_ids]
    weights = np.zeros((len(term_ids), LANE_COUNT), np.float32)
    intercepts = np.zeros(LANE_COUNT, np.float32)
    generator = np.random.default_rng(seed)
    duals_by_chunk: dict[int, Float32Array] = {}
    for _ in range(epoch_count):
        for chunk_index, load_chunk in enumerate(chunk_loaders):
            chunk = load_chunk()
            document_count = len(chunk.positive_masks)
            if chunk_index not in duals_by_chunk:
                duals_by_chunk[chunk_index] = np.zeros((document_count, LANE_COUNT), np.float32)
            order = generator.permutation(document_count)
            _descend_lanes(chunk, order, duals_by_chunk[chunk_index], weights, intercepts, *costs)
        # Pruning after each epoch lets the other weights compensate, and reduces overfitting.
        _prune_weights(weights, pruning_thresholds)
    rows, lanes = np.divmod(np.flatnonzero(weights.ravel() != 0).astype(np.int32), LANE_COUNT)
    return SvmWeights(term_ids[rows], lanes, weights[rows, lanes], intercepts)


def fit_svm(
    features: csr_array, is_positive: BoolArray, costs: tuple[float, float], seed: list[int]
) -> tuple[Float32Array, float]:
    """Return the weights and the intercept of one classifier. Rows need not have unit length.

    `costs`, for negatives and positives, are relative to the mean squared norm of the rows, like
    SVM-light's default.
    """
    squared_norms = np.asarray(replace_data(features, features.data**2).sum(axis=1), np.float32)
    mean_squared_norm = max(float(squared_norms.mean()), 1e-6)
    generator = np.random.default_rng(seed)
    order = np.concatenate(
        [generator.permutation(len(squared_norms)) for _ in range(_SINGLE_SVM_EPOCH_COUNT)]
    )
    class_diagonals = 0.5 * mean_squared_norm / np.array(costs, np.float32)
    diagonals = class_diagonals[is_positive.astype(np.int64)]
    matrix = CsrMatrix(
        features.indptr.astype(np.int64), features.indices.astype(np.uint32), features.data
    )
    weights = np.zeros(features.shape[1], np.float32)
    intercept = _descend_single(
        matrix, is_positive, order, squared_norms, diagonals, mean_squared_norm / 4, weights
    )
    return weights, intercept


@compile_inline
def _update_dual(dual: Any, margin: Any, squared_norm: Any, diagonal: Any) -> Any:
    """Return a dual variable after one step. `margin` is positive if the class is correct.

    `diagonal` is 1 / (2 * cost), which the squared hinge loss adds to the kernel's diagonal.
    """
    gradient = margin - np.float32(1) + diagonal * dual
    return max(dual - gradient / (squared_norm + diagonal), np.float32(0))


@compile_kernel
def _descend_single(
    matrix: CsrMatrix,
    is_positive: BoolArray,
    order: IntArray,
    squared_norms: Float32Array,
    diagonals: Float32Array,
    squared_bias: float,
    weights: Float32Array,
) -> float:
    """Update `weights` for each row in `order`, and return the intercept."""
    indptr, indices, data = matrix
    duals = np.zeros(len(squared_norms))
    intercept = 0.0
    for i in order:
        sign = 1 if is_positive[i] else -1
        margin = intercept
        for j in range(indptr[i], indptr[i + 1]):
            margin += weights[indices[j]] * data[j]
        dual = _update_dual(duals[i], sign * margin, squared_norms[i] + squared_bias, diagonals[i])
        step = sign * (dual - duals[i])
        duals[i] = dual
        if step:
            intercept += squared_bias * step
            for j in range(indptr[i], indptr[i + 1]):
                weights[indices[j]] += step * data[j]
    return intercept


@compile_kernel
def _compact_columns(vectors: CsrMatrix, term_count: int) -> tuple[IntArray, CsrMatrix]:
    """Return the term ids that occur, and `vectors` over only those, for cache locality."""
    column_by_term = np.zeros(term_count, np.uint32)  # 1-based; 0 if the term has not occurred
    term_ids = np.empty(term_count, np.int32)
    columns = np.empty(len(vectors.indices), np.uint32)
    column_count = 0
    for i, term_id in enumerate(vectors.indices):
        if not column_by_term[term_id]:
            term_ids[column_count] = term_id
            column_count += 1
            column_by_term[term_id] = column_count
        columns[i] = column_by_term[term_id] - 1
    return term_ids[:column_count], CsrMatrix(vectors.indptr, columns, vectors.data)


@compile_kernel
def _descend_lanes(
    chunk: SvmChunk,
    order: IntArray,
    duals: Float32Array,
    weights: Float32Array,
    intercepts: Float32Array,
    negative_cost: float,
    positive_cost: float,
) -> None:
    """Update `duals`, `weights` and `intercepts` for each document in `order`."""
    (indptr, term_ids, data), positive_masks, base_margins = chunk
    margins = np.empty((1, LANE_COUNT), np.float32)
    steps = np.empty((1, LANE_COUNT), np.float32)
    squared_bias = np.float32(0) if len(base_margins) else _BIAS_FEATURE * _BIAS_FEATURE
    negative_diagonal = np.float32(0.5 / negative_cost)
    positive_diagonal = np.float32(0.5 / positive_cost)
    for i in order:
        for lane in range(LANE_COUNT):
            margins[0, lane] = base_margins[i, lane] if len(base_margins) else intercepts[lane]
        squared_norm = squared_bias
        for j in range(indptr[i], indptr[i + 1]):
            upcoming_term = term_ids[min(j + _PREFETCH_DISTANCE, len(term_ids) - 1)]
            row_offset = np.int64(upcoming_term) * LANE_COUNT
            prefetch_element(weights, row_offset)  # a row spans two cache lines
            prefetch_element(weights, row_offset + LANE_COUNT // 2)
            add_scaled_row(margins, 0, data[j], weights, term_ids[j])
            squared_norm += data[j] * data[j]
        has_changed = False
        for lane in range(LANE_COUNT):
            is_positive = positive_masks[i] >> lane & 1
            sign = np.float32(1) if is_positive else np.float32(-1)
            diagonal = positive_diagonal if is_positive else negative_diagonal
            dual = _update_dual(duals[i, lane], sign * margins[0, lane], squared_norm, diagonal)
            steps[0, lane] = sign * (dual - duals[i, lane])
            duals[i, lane] = dual
            intercepts[lane] += squared_bias * steps[0, lane]
            has_changed |= steps[0, lane] != 0
        if has_changed:
            for j in range(indptr[i], indptr[i + 1]):
                add_scaled_row(weights, term_ids[j], data[j], steps, 0)


@compile_kernel
def _prune_weights(weights: Float32Array, thresholds: Float32Array) -> None:
    for row in range(len(thresholds)):
        for lane in range(LANE_COUNT):
            weight = weights[row, lane]
            weights[row, lane] = weight if abs(weight) > thresholds[row] else np.float32(0)
