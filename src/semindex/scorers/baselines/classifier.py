"""Naive Bayes, logistic regression and SVMs, on any of the feature representations."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from msgspec.structs import replace

from semindex.corpus.corpus import Corpus
from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import CsrMatrix, stack_matrices
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.base import TunedSettings
from semindex.scorers.baselines import estimators
from semindex.scorers.baselines.base import BaselineScorer
from semindex.scorers.baselines.features import FeatureExtractor, Matrix, fit_feature_extractor
from semindex.scorers.baselines.settings import ClassifierSettings, EstimatorName, Hyperparameters
from semindex.scorers.candidates import Candidates, TokenAttributions, add_dense_candidates
from semindex.scorers.dse.sources import resolve_sources
from semindex.scorers.options import SOURCE_OPTION_NAMES, NetworkOptions
from semindex.text.batch import Batch

_MAX_MATRIX_SIZE = 2**29  # elements of one dense float32 matrix: 2 GB
_QUERY_CHUNK_SIZE = 256


class ClassifierParameters(NamedTuple):
    """A model that is linear in the features, or in the kernel values of its support vectors."""

    extractor: Annotated[FeatureExtractor, StoredAs("features")]
    labels: Annotated[IntArray, StoredAs("labels")]  # those seen in training
    # Log frequencies, with which the ranker corrects the bias of negative sampling.
    log_priors: Annotated[Float32Array, StoredAs("priors")]
    weights: Annotated[Float32Array, StoredAs("weights")]  # (inputs, labels)
    intercepts: Annotated[Float32Array, StoredAs("intercepts")]
    binarizes_features: Annotated[int, StoredAs("reads_signs")]  # a boolean
    gamma: Annotated[Float32Array, StoredAs("gamma")]  # one element; 0 without a kernel
    dense_support_vectors: Annotated[Float32Array | None, StoredAs("dense_supports")] = None
    sparse_support_vectors: Annotated[CsrMatrix | None, StoredAs("sparse_supports")] = None


class ClassifierScorer(BaselineScorer[ClassifierSettings, ClassifierParameters]):
    """A one-versus-rest classifier for each label seen in training."""

    settings_type = ClassifierSettings
    parameters_type = ClassifierParameters
    evidence_type = "words"
    required_position = "first"
    required_extra = "sklearn"
    is_cacheable = False  # its features depend on the files in `NetworkOptions`

    @classmethod
    def get_option_names(cls, settings: ClassifierSettings) -> frozenset[str]:
        return SOURCE_OPTION_NAMES if settings.sources else frozenset()

    @classmethod
    def resolve_settings(
        cls, settings: ClassifierSettings, options: NetworkOptions, vocabulary: Vocabulary | None
    ) -> ClassifierSettings:
        if not settings.sources:
            return settings
        return replace(settings, sources=resolve_sources(settings.sources, options, vocabulary))

    @classmethod
    def tune_settings(
        cls,
        settings: ClassifierSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> TunedSettings[ClassifierSettings, ClassifierParameters]:
        """Extract the features and search for the hyperparameters."""
        extractor = fit_feature_extractor(settings, corpus, context, options)
        _check_memory(settings.estimator, extractor, corpus)
        shard_features = {id(s): extractor.extract_features(s.batch) for s in corpus.shards}
        hyperparameters = settings.hyperparameters or estimators.search_hyperparameters(
            settings.estimator, stack_matrices(list(shard_features.values())), corpus, context
        )
        return TunedSettings(
            replace(settings, hyperparameters=hyperparameters),
            partial(
                _fit_classifier, settings.estimator, hyperparameters, extractor, shard_features
            ),
        )

    @classmethod
    def fit_parameters(
        cls,
        settings: ClassifierSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> ClassifierParameters:
        return cls.tune_settings(settings, corpus, context, options).fit_parameters(corpus, context)

    @property
    def feature_count(self) -> int:
        return 3

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        parameters = self.parameters
        inputs = self._build_inputs(parameters.extractor.extract_features(batch))
        margins = inputs @ parameters.weights + parameters.intercepts
        columns = [
            margins,
            margins - margins.max(axis=1, keepdims=True),
            np.broadcast_to(parameters.log_priors, margins.shape),
        ]
        add_dense_candidates(np.stack(columns).astype(np.float32), candidates, max_candidates)
        candidates.labels[:] = parameters.labels[candidates.labels]

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        parameters = self.parameters
        features = parameters.extractor.extract_features(batch)
        columns = np.searchsorted(parameters.labels, labels)
        chunks = []
        for start in range(0, len(labels), _QUERY_CHUNK_SIZE):
            queries = slice(start, start + _QUERY_CHUNK_SIZE)
            documents = document_indices[queries]
            gradients = parameters.weights[:, columns[queries]].T
            if parameters.gamma.any():
                support_weights = gradients * self._build_inputs(features[documents])
                gradients = support_weights @ self._get_support_vectors(features.shape[1])
            chunk = parameters.extractor.attribute_tokens(batch, documents, gradients)
            chunks.append(chunk._replace(query_indices=chunk.query_indices + start))
        return TokenAttributions._make(map(np.concatenate, zip(*chunks, strict=True)))

    def _build_inputs(self, features: Matrix) -> Matrix:
        """Return the matrix that the weights multiply."""
        parameters = self.parameters
        if parameters.gamma.any():
            support_vectors = self._get_support_vectors(features.shape[1])
            cosines = estimators.compute_cosines(features, support_vectors)
            return estimators.apply_rbf_kernel(cosines, parameters.gamma.item())
        if parameters.binarizes_features:
            return estimators.binarize_dense_features(features)
        return features

    def _get_support_vectors(self, column_count: int) -> Matrix:
        sparse_vectors = self.parameters.sparse_support_vectors
        if sparse_vectors is None:
            return self.parameters.dense_support_vectors
        return sparse_vectors.to_scipy(column_count)


def _fit_classifier(
    estimator_name: EstimatorName,
    hyperparameters: Hyperparameters,
    extractor: FeatureExtractor,
    shard_features: Mapping[int, Matrix],
    corpus: Corpus,
    context: TrainingContext,
) -> ClassifierParameters:
    """Fit on `corpus`. `shard_features` has the features of each of its shards, by `id`."""
    features = stack_matrices([shard_features[id(shard)] for shard in corpus.shards])
    labels = np.flatnonzero(corpus.label_frequencies)
    label_rows = corpus.label_matrix.T.tocsr()
    weights, intercepts = estimators.fit_label_classifiers(
        estimator_name,
        hyperparameters,
        estimators.build_inputs(estimator_name, features, features),
        (label_rows[[label]].toarray()[0] > 0 for label in labels),
        context,
    )
    parameters = ClassifierParameters(
        extractor=extractor,
        labels=labels,
        log_priors=np.log(corpus.label_frequencies[labels] / features.shape[0]).astype(np.float32),
        weights=weights,
        intercepts=intercepts,
        binarizes_features=estimator_name == "nb",
        gamma=np.array([hyperparameters.gamma], np.float32),
    )
    if not hyperparameters.gamma:
        return parameters
    is_support = weights.any(axis=1)
    is_support[0] = True  # so that the matrix is never empty
    rows = np.flatnonzero(is_support)
    parameters = parameters._replace(weights=weights[rows])
    if isinstance(features, np.ndarray):
        return parameters._replace(dense_support_vectors=features[rows])
    return parameters._replace(sparse_support_vectors=CsrMatrix.from_scipy(features[rows]))


def _check_memory(
    estimator_name: EstimatorName, extractor: FeatureExtractor, corpus: Corpus
) -> None:
    """Raise if the weights, the kernel matrix or the dense features would be too large."""
    sample = extractor.extract_features(corpus.shards[0].batch)
    document_count = corpus.label_matrix.shape[0]
    has_kernel = estimator_name == "svm-rbf"
    input_count = document_count if has_kernel else sample.shape[1]
    _check_matrix_size(int(np.count_nonzero(corpus.label_frequencies)), input_count, "labels")
    if isinstance(sample, np.ndarray):
        _check_matrix_size(document_count, max(input_count, sample.shape[1]), "documents")
    elif has_kernel:
        _check_matrix_size(document_count, input_count, "documents")


def _check_matrix_size(row_count: int, column_count: int, row_name: str) -> None:
    if row_count * column_count > _MAX_MATRIX_SIZE:
        raise SemindexError(
            f"this baseline requires {column_count:,} values for each of {row_count:,} {row_name}, "
            f"which exceeds 2 GB; use fewer {row_name}, or --preset default"
        )
