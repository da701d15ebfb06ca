"""Whether a sentence has any label, which separates findings from background text."""

from typing import Annotated, NamedTuple

import numpy as np

from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.hashing import HashIndex
from semindex.numeric.jit import Float32Array
from semindex.numeric.sparse import deduplicate_row_entries, expand_row_indices, replace_data
from semindex.numeric.stored_name import StoredAs
from semindex.numeric.svm import fit_svm
from semindex.scorers.base import Scorer, ScorerSettings
from semindex.scorers.candidates import Candidates
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch
from semindex.text.terms import find_word_ids


class RelevanceSettings(ScorerSettings, frozen=True, tag="relevance"):
    """`cost` is the SVM's C."""

    cost: float = 0.5


class RelevanceParameters(NamedTuple):
    """A linear SVM over L2-normalized binary words, including stop words, which mark tense."""

    word_index: Annotated[HashIndex, StoredAs("words")]
    weights: Annotated[Float32Array, StoredAs("weights")]  # the last is the intercept


class RelevanceScorer(Scorer[RelevanceSettings, RelevanceParameters]):
    """One SVM for all classes, so that rare classes benefit too. It adds no candidates."""

    settings_type = RelevanceSettings
    parameters_type = RelevanceParameters

    @classmethod
    def fit_parameters(
        cls,
        settings: RelevanceSettings,
        corpus: NoteCorpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> RelevanceParameters:
        word_counts = np.diff(corpus.word_matrix.indptr)
        inverse_norms = (word_counts.clip(1) ** -0.5).astype(np.float32)
        features = replace_data(corpus.word_matrix, inverse_norms.repeat(word_counts))
        has_label = np.diff(corpus.label_matrix.indptr) > 0
        costs = settings.cost, settings.cost
        weights, intercept = fit_svm(features, has_label, costs, [context.seed])
        weights = np.append(weights, np.float32(intercept))
        return RelevanceParameters(corpus.cooccurrence.word_index, weights)

    @property
    def feature_count(self) -> int:
        return 1

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        word_index, weights = self.parameters
        token_batch = batch.token_batch
        indptr, word_ids = deduplicate_row_entries(
            token_batch.indptr.astype(np.int64),
            find_word_ids(word_index, token_batch.tokens),
            len(word_index.hashes),
        )
        sums = np.bincount(expand_row_indices(indptr), weights[word_ids], len(indptr) - 1)
        margins = sums / np.sqrt(np.diff(indptr).clip(1)) + weights[-1]
        candidates.features[:, :, 0] = margins[:, None]
