"""Run a model's scorers on a batch, and build the ranker's input."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from semindex.indexing.label_features import RECENCY_COLUMN, LabelFeatures
from semindex.numeric.jit import BoolArray, Float32Array, IntArray
from semindex.scorers.base import AnyScorer
from semindex.scorers.pipeline import run_scorers
from semindex.text.batch import Batch

# A candidate's features are its label's log frequency, its label's hierarchy features, and then
# each scorer's columns.
_HIERARCHY_OFFSET = 1


class CandidateTable(NamedTuple):
    """The candidates of a batch, with the features from all scorers."""

    labels: IntArray  # (documents, candidates)
    counts: IntArray  # the number of candidates of each document
    features: Float32Array  # (documents, candidates, features)
    document_features: Float32Array  # (documents, features)

    def cast_features(self, dtype: type) -> CandidateTable:
        """Return a copy whose candidate features have `dtype`."""
        return self._replace(features=self.features.astype(dtype))


class ScorerPipeline:
    """Fitted scorers. `label_frequencies` counts each label in the scorers' training documents."""

    def __init__(
        self,
        scorers: Sequence[AnyScorer],
        label_features: LabelFeatures,
        label_frequencies: IntArray,
    ) -> None:
        self._scorers = scorers
        self._candidate_limits = [
            min(scorer.settings.candidate_limit, len(label_frequencies)) for scorer in scorers
        ]
        self._label_columns = np.column_stack(
            [np.log1p(label_frequencies) / 4, label_features.hierarchy_features]
        ).astype(np.float32)

    def generate_candidates(
        self, batch: Batch, disabled_scorers: Container[int] = ()
    ) -> CandidateTable:
        """Return the table of `batch`. Scorers with an index in `disabled_scorers` give zeros."""
        document_count = len(batch.documents)
        label_column_count = self._label_columns.shape[1]
        labels, counts, features = run_scorers(
            self._scorers,
            [batch] * len(self._scorers),
            np.zeros((document_count, max(self._candidate_limits)), np.uint32),
            np.zeros(document_count, np.int32),
            self._candidate_limits,
            reserved_column_count=label_column_count,
            disabled_scorers=disabled_scorers,
        )
        features[:, :, :label_column_count] = self._label_columns.take(labels, axis=0)
        # Recency counts against a heading only in old documents, so it requires a year.
        is_undated = [not document.year for document in batch.documents]
        features[is_undated, :, _HIERARCHY_OFFSET + RECENCY_COLUMN] = 0
        return CandidateTable(labels, counts, features, _compute_document_features(batch))


def get_scorer_offset(label_features: LabelFeatures) -> int:
    """Return the index of the first feature column that a scorer writes."""
    return _HIERARCHY_OFFSET + int(label_features.hierarchy_features.shape[1])


def build_candidate_mask(counts: IntArray, column_count: int) -> BoolArray:
    """Return, with the shape (documents, `column_count`), whether an entry holds a candidate."""
    return np.arange(column_count) < counts[:, None]


def _compute_document_features(batch: Batch) -> Float32Array:
    """Return features of each document's length and year: indexing practice differs by era."""
    token_batch = batch.token_batch
    years = np.array([document.year or 0 for document in batch.documents])
    is_dated = years > 0
    return np.column_stack(
        [
            np.ones(len(years)),
            np.log(np.diff(token_batch.indptr).clip(1, 1000)) - 5,
            token_batch.title_ends == token_batch.indptr[1:],  # it has only a title
            is_dated,
            is_dated * ((years - 2005) / 15).clip(-2, 1.4),
            is_dated * ((1995 - years) / 15).clip(0, 1),
            is_dated * ((years - 2018) / 3).clip(0, 1.5),
        ]
    ).astype(np.float32)
