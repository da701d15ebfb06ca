"""One-versus-rest scikit-learn estimators, and the search for their hyperparameters."""

import warnings
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import BoolArray, Float32Array, IntArray
from semindex.scorers.baselines.features import Matrix
from semindex.scorers.baselines.settings import EstimatorName, Hyperparameters

_FOLD_COUNT = 3
# A search on more documents or labels selects the same hyperparameters.
_MAX_SEARCH_DOCUMENT_COUNT = 6000
_MAX_SEARCH_LABEL_COUNT = 16
_MAX_KERNEL_SAMPLE_SIZE = 6000  # documents for one label's kernel SVM
_MAX_LIBLINEAR_DENSE_WIDTH = 1000
_COSINE_CHUNK_SIZE = 512

_SEARCH_GRIDS: dict[EstimatorName, list[Hyperparameters]] = {
    "nb": [Hyperparameters(smoothing=value) for value in (0.003, 0.01, 0.03, 0.1, 0.3, 1)],
    "lr": [Hyperparameters(cost=cost) for cost in (1, 4, 16, 64, 256)],
    "svm-linear": [
        Hyperparameters(cost=cost, negative_ratio=ratio)
        for cost, ratio in product((0.1, 0.3, 1, 3), (3, 0))
    ],
    "svm-rbf": [
        Hyperparameters(cost=cost, gamma=gamma, negative_ratio=ratio)
        for gamma, cost, ratio in product((0.1, 0.5, 2), (1, 4, 16), (3, 10))
    ],
}


def search_hyperparameters(
    estimator_name: EstimatorName, features: Matrix, corpus: Corpus, context: TrainingContext
) -> Hyperparameters:
    """Return the grid point with the best cross-validated, label-weighted average precision."""
    from scipy import sparse
    from sklearn.metrics import average_precision_score

    label_matrix = sparse.csc_array(corpus.label_matrix[:_MAX_SEARCH_DOCUMENT_COUNT])
    document_indices = np.arange(label_matrix.shape[0])
    features = features[: len(document_indices)]
    labels, label_weights = _sample_labels(np.diff(label_matrix.indptr))
    is_true = label_matrix[:, labels].toarray() > 0
    scores = dict.fromkeys(_SEARCH_GRIDS[estimator_name], 0.0)
    for test_rows in np.array_split(document_indices, _FOLD_COUNT):
        training_rows = np.delete(document_indices, test_rows)
        training_features = features[training_rows]
        training_inputs = build_inputs(estimator_name, features[training_rows], training_features)
        test_inputs = build_inputs(estimator_name, features[test_rows], training_features)
        for hyperparameters in scores:
            weights, intercepts = fit_label_classifiers(
                estimator_name, hyperparameters, training_inputs, is_true[training_rows].T, context
            )
            margins = apply_rbf_kernel(test_inputs, hyperparameters.gamma) @ weights + intercepts
            for label_weight, targets, label_margins in zip(
                label_weights, is_true[test_rows].T, margins.T, strict=True
            ):
                if targets.any():
                    precision = average_precision_score(targets, label_margins)
                    scores[hyperparameters] += label_weight * precision
    return max(scores, key=scores.__getitem__)


def build_inputs(
    estimator_name: EstimatorName, features: Matrix, training_features: Matrix
) -> Matrix:
    """Return cosines with the training documents for a kernel SVM, and signs for naive Bayes."""
    if estimator_name == "svm-rbf":
        return compute_cosines(features, training_features)
    return binarize_dense_features(features) if estimator_name == "nb" else features


def compute_cosines(left: Matrix, right: Matrix) -> Float32Array:
    """Return `left @ right.T` as an array, in chunks: a full sparse product would be larger."""
    columns = right.T if isinstance(right, np.ndarray) else right.T.tocsr()
    chunks = (
        left[start : start + _COSINE_CHUNK_SIZE] @ columns
        for start in range(0, left.shape[0], _COSINE_CHUNK_SIZE)
    )
    return np.vstack([c if isinstance(c, np.ndarray) else c.toarray() for c in chunks])


def binarize_dense_features(features: Matrix) -> Matrix:
    """Return 1 where a dense feature is positive. Sparse features are nonnegative, and stay."""
    return (features > 0).astype(np.float32) if isinstance(features, np.ndarray) else features


def apply_rbf_kernel(inputs: Matrix, gamma: float) -> Matrix:
    """Map cosines to kernel values, unless `gamma` is 0. For unit vectors, d² = 2 - 2 cos."""
    return np.exp(2 * gamma * (inputs - 1)) if gamma else inputs


def fit_label_classifiers(
    estimator_name: EstimatorName,
    hyperparameters: Hyperparameters,
    inputs: Matrix,
    label_targets: Iterable[BoolArray],
    context: TrainingContext,
) -> tuple[Float32Array, Float32Array]:
    """Return (inputs, labels) weights and the intercepts, given each label's document mask."""
    has_kernel = hyperparameters.gamma != 0
    inputs = apply_rbf_kernel(inputs, hyperparameters.gamma)
    if not isinstance(inputs, np.ndarray):  # liblinear's dtypes, or it would copy for each label
        inputs = inputs.astype(np.float64)
        inputs.indices = inputs.indices.astype(np.int32)
        inputs.indptr = inputs.indptr.astype(np.int32)

    def fit_label(task: tuple[int, BoolArray]) -> tuple[Float32Array, float]:
        label_index, is_true = task
        weights = np.zeros(inputs.shape[1], np.float32)
        if is_true.all() or not is_true.any():
            return weights, 1 if is_true.any() else -1
        generator = np.random.default_rng([context.seed, label_index])
        rows = _sample_documents(is_true, hyperparameters, generator)
        sample = inputs if len(rows) == len(is_true) else inputs[rows]
        estimator = _build_estimator(estimator_name, hyperparameters, sample, context.seed % 2**32)
        estimator.fit(sample[:, rows] if has_kernel else sample, is_true[rows])
        if estimator_name == "nb":
            return _linearize_naive_bayes(estimator, is_bernoulli=isinstance(sample, np.ndarray))
        if has_kernel:
            weights[rows[estimator.support_]] = estimator.dual_coef_[0]
        else:
            weights[:] = estimator.coef_[0]
        return weights, estimator.intercept_[0]

    with warnings.catch_warnings(action="ignore"):  # a poor grid point may not converge
        results = context.map_local(fit_label, enumerate(label_targets))
        weights, intercepts = zip(*results, strict=True)
    return np.array(weights, np.float32).T.copy(), np.array(intercepts, np.float32)


def _sample_labels(frequencies: IntArray) -> tuple[IntArray, IntArray]:
    """Return labels at even quantiles of all assignments, and the number of quantiles of each.

    Frequent labels therefore have the weight that they have in micro-F1.
    """
    order = np.argsort(-frequencies, kind="stable")
    fractions = (np.arange(_MAX_SEARCH_LABEL_COUNT) + 0.5) / _MAX_SEARCH_LABEL_COUNT
    ranks = np.searchsorted(np.cumsum(frequencies[order]), fractions * frequencies.sum())
    return np.unique(order[ranks], return_counts=True)


def _sample_documents(
    is_true: BoolArray, hyperparameters: Hyperparameters, generator: np.random.Generator
) -> IntArray:
    """Return sorted document indices, by the paper's negative sampling."""
    positives = generator.permutation(np.flatnonzero(is_true))
    negatives = generator.permutation(np.flatnonzero(~is_true))
    if hyperparameters.negative_ratio:
        negatives = negatives[: hyperparameters.negative_ratio * len(positives)]
    fraction = 1.0
    if hyperparameters.gamma:
        fraction = min(_MAX_KERNEL_SAMPLE_SIZE / (len(positives) + len(negatives)), 1)
    samples = [rows[: int(np.ceil(fraction * len(rows)))] for rows in (positives, negatives)]
    return np.sort(np.concatenate(samples))


def _build_estimator(
    estimator_name: EstimatorName, hyperparameters: Hyperparameters, inputs: Matrix, seed: int
) -> Any:
    """liblinear's dual solvers are not used, because threads would share their random generator."""
    from sklearn import linear_model, naive_bayes, svm

    cost = hyperparameters.cost
    is_dense = isinstance(inputs, np.ndarray)
    if estimator_name == "svm-rbf":
        return svm.SVC(C=cost, kernel="precomputed", random_state=seed)
    if estimator_name == "nb":
        estimator_type = naive_bayes.BernoulliNB if is_dense else naive_bayes.MultinomialNB
        return estimator_type(alpha=hyperparameters.smoothing)
    if is_dense and inputs.shape[1] > _MAX_LIBLINEAR_DENSE_WIDTH:
        return linear_model.SGDClassifier(
            "log_loss" if estimator_name == "lr" else "hinge",
            alpha=1 / cost / len(inputs),
            max_iter=5,
            tol=None,
            average=2 * len(inputs),
            random_state=seed,
        )
    if estimator_name == "lr":
        return linear_model.LogisticRegression(C=cost, solver="liblinear", tol=1e-3)
    return svm.LinearSVC(C=cost, dual=False, tol=1e-3)


def _linearize_naive_bayes(estimator: Any, *, is_bernoulli: bool) -> tuple[Float32Array, float]:
    """Return the weights and the intercept of the estimator's log-odds."""
    log_present = estimator.feature_log_prob_
    log_absent = np.log1p(-np.exp(log_present)) if is_bernoulli else np.zeros_like(log_present)
    intercept = np.diff(estimator.class_log_prior_)[0] + np.diff(log_absent.sum(axis=1))[0]
    return np.diff(log_present - log_absent, axis=0)[0], intercept
