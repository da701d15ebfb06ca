"""Fit the ranker on the scorers' out-of-fold output."""

from functools import partial

import numpy as np

from semindex.indexing.candidate_generation import CandidateTable, get_scorer_offset
from semindex.indexing.heads import HEADING_HEAD
from semindex.indexing.label_features import LABEL_EMBEDDING_COLUMN, NO_EMBEDDING, LabelFeatures
from semindex.indexing.out_of_fold import UNKNOWN_TARGET, OutOfFoldBatch
from semindex.indexing.ranker import Ranker, RankerSettings, build_first_pass_inputs, run_first_pass
from semindex.indexing.rerank_features import CONTEXT_FEATURE_COUNT, SUMMARY_FEATURE_COUNT
from semindex.numeric.jit import IntArray
from semindex.numeric.logistic import fit_logistic_regression
from semindex.numeric.mlp import Mlp, MlpInputs, fit_embeddings, fit_mlp

# The first pass only selects the candidates to rerank, and does not improve with more documents.
_FIRST_PASS_DOCUMENT_COUNT = 16_000


def fit_ranker(
    label_features: LabelFeatures,
    batches: list[OutOfFoldBatch],
    settings: RankerSettings | None,
    seed: int,
    initial_ranker: Ranker | None = None,
) -> Ranker:
    """Return a ranker fitted on `batches`. The list may be emptied, to release its memory.

    Without `settings`, the ranker only calibrates the scorers' features, and ignores the labels'.
    """
    if settings is None:
        return _fit_calibration(label_features, batches)
    document_count = sum(len(batch.targets) for batch in batches)
    fit_pass = partial(
        fit_mlp,
        embedding_count=label_features.embedding_count,
        corpus_size=document_count,
        seed=seed,
    )
    stride = -(-document_count // _FIRST_PASS_DOCUMENT_COUNT)
    training_batches = [
        (build_first_pass_inputs(label_features, batch.restore_table()), batch.targets)
        for batch in batches[::stride]
    ]
    initial_mlp = initial_ranker.first_pass if initial_ranker else None
    first_pass = fit_pass(training_batches, settings.first_pass, initial_mlp=initial_mlp)

    rerank_count = min(settings.rerank_count, batches[0].targets.shape[1])
    training_batches = _build_rerank_batches(label_features, first_pass, batches, rerank_count)
    initial_mlp = initial_ranker.second_pass if initial_ranker else None
    second_pass = fit_pass(training_batches, settings.second_pass, initial_mlp=initial_mlp)
    return Ranker(label_features, first_pass, second_pass, rerank_count)


def build_logistic_ranker(
    label_features: LabelFeatures,
    weights: list[float],
    intercept: float,
    sample_table: CandidateTable,
) -> Ranker:
    """Return a ranker that is a logistic regression on the last `len(weights)` features.

    Only the shapes of `sample_table` are used.
    """
    feature_count = sample_table.features.shape[2]
    padding = feature_count - len(weights), CONTEXT_FEATURE_COUNT
    padded_weights = np.pad(np.array(weights, np.float32), padding)
    document_feature_count = sample_table.document_features.shape[1]
    summary_feature_count = len(label_features.frequent_labels) + SUMMARY_FEATURE_COUNT
    embedding_count = label_features.embedding_count
    first_pass = Mlp.from_logistic_regression(
        padded_weights[:feature_count], intercept, document_feature_count, embedding_count
    )
    second_pass = Mlp.from_logistic_regression(
        padded_weights, intercept, document_feature_count + summary_feature_count, embedding_count
    )
    return Ranker(label_features, first_pass, second_pass, rerank_count=1)


def fit_label_embeddings(
    ranker: Ranker, labels: IntArray, batches: list[OutOfFoldBatch], seed: int
) -> Ranker:
    """Return a copy of `ranker` with a fitted embedding for each of `labels`. Empty `batches`."""
    embedding_indices = ranker.label_features.embedding_indices.copy()
    label_rows = embedding_indices[:, LABEL_EMBEDDING_COLUMN]
    previous_count = len(ranker.first_pass.embeddings)
    new_labels = labels[label_rows[labels] == NO_EMBEDDING]
    label_rows[new_labels] = previous_count + np.arange(len(new_labels))
    label_features = ranker.label_features._replace(embedding_indices=embedding_indices)

    # A new embedding starts as a copy of the row that its label used so far.
    source_rows = np.append(np.arange(previous_count), np.full_like(new_labels, NO_EMBEDDING))
    first_pass, second_pass = (
        mlp._replace(embeddings=mlp.embeddings[source_rows])
        for mlp in (ranker.first_pass, ranker.second_pass)
    )
    rerank_batches = _build_rerank_batches(label_features, first_pass, batches, ranker.rerank_count)
    second_pass = fit_embeddings(second_pass, label_rows[labels], rerank_batches, seed)
    return Ranker(label_features, first_pass, second_pass, ranker.rerank_count)


def _fit_calibration(label_features: LabelFeatures, batches: list[OutOfFoldBatch]) -> Ranker:
    scorer_offset = get_scorer_offset(label_features)
    features = []
    is_true = []
    for batch in batches:
        targets = batch.targets[..., HEADING_HEAD.column]
        is_known = targets != UNKNOWN_TARGET
        features.append(batch.restore_table().features[is_known, scorer_offset:])
        is_true.append(targets[is_known] > 0)
    feature_matrix = np.vstack(features)
    del features
    *weights, intercept = fit_logistic_regression(feature_matrix, np.concatenate(is_true))
    return build_logistic_ranker(label_features, weights, intercept, batches[0].float16_table)


def _build_rerank_batches(
    label_features: LabelFeatures, first_pass: Mlp, batches: list[OutOfFoldBatch], rerank_count: int
) -> list[tuple[MlpInputs, IntArray]]:
    """Return the second pass's inputs and targets. Each batch is removed from `batches`."""
    rerank_batches = []
    while batches:
        batch = batches.pop(0)
        _, (candidate_indices, is_candidate, inputs) = run_first_pass(
            label_features, first_pass, batch.restore_table(), rerank_count
        )
        targets = np.take_along_axis(batch.targets, candidate_indices[..., None], axis=1)
        targets[~is_candidate] = UNKNOWN_TARGET
        rerank_batches.append((inputs, targets))
    return rerank_batches
