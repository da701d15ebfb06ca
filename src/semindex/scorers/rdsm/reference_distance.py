"""The reference distance estimator: a linear classifier whose weights are reference distances."""

import numpy as np

from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.hashing import find_hashes
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.svm import fit_svm
from semindex.scorers.base import Scorer
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.options import NetworkOptions
from semindex.scorers.rdsm.base import TagScorerSettings
from semindex.scorers.rdsm.references import compute_distances, select_references
from semindex.scorers.rdsm.term_weights import (
    TERM_FEATURE_COUNT,
    TermWeights,
    compute_length_factors,
)
from semindex.text.batch import Batch

_SVM_COSTS = 0.1, 0.3  # for negative and positive sentences


class ReferenceDistanceSettings(TagScorerSettings, frozen=True, tag="distances"):
    """The estimator reads only `tag_settings.reference_count`. A model's rules use the rest."""


class ReferenceDistanceScorer(Scorer[ReferenceDistanceSettings, TermWeights]):
    """A sum of one estimator for each reference, weighted by the reference's imbalance.

    Labels only select the references, and set the scale and the intercept.
    """

    settings_type = ReferenceDistanceSettings
    parameters_type = TermWeights
    evidence_type = "words"

    @classmethod
    def fit_parameters(
        cls,
        settings: ReferenceDistanceSettings,
        corpus: NoteCorpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> TermWeights:
        from scipy import sparse

        word_weights = _sum_distances(corpus, settings.tag_settings.reference_count, context)
        word_index = corpus.cooccurrence.word_index
        term_word_ids = find_hashes(word_index, corpus.dictionary.term_index.hashes)
        weights = word_weights[term_word_ids] * (term_word_ids >= 0)[:, None]
        term_matrix = corpus.tfidf_matrix.sign()
        length_factors = compute_length_factors(np.diff(term_matrix.indptr))
        estimates = length_factors[:, None] * (term_matrix @ weights)
        intercepts = np.zeros(len(corpus.class_masks), np.float32)
        for label, is_positive in enumerate(corpus.class_masks):
            features = sparse.csr_array(estimates[:, [label]])
            seed = [context.seed, label]
            scale, intercepts[label] = fit_svm(features, is_positive, _SVM_COSTS, seed)
            weights[:, label] *= scale
        return TermWeights.from_matrix(weights, intercepts)

    @property
    def feature_count(self) -> int:
        return TERM_FEATURE_COUNT

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        self.parameters.add_candidates(batch, candidates, max_candidates)

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        return self.parameters.compute_attributions(batch, document_indices, labels)


def _sum_distances(
    corpus: NoteCorpus, reference_count: int, context: TrainingContext
) -> Float32Array:
    """Return the weighted sums of distances, with the shape (words, classes)."""
    cooccurrence = corpus.cooccurrence
    imbalances = np.zeros((len(cooccurrence.word_names), len(corpus.class_masks)), np.float32)
    for label, is_positive in enumerate(corpus.class_masks):
        class_references, class_imbalances = select_references(corpus, is_positive, reference_count)
        imbalances[class_references, label] = class_imbalances

    def sum_chunk(references: IntArray, pair_counts: Float32Array) -> Float32Array:
        return compute_distances(cooccurrence, references, pair_counts) @ imbalances[references]

    all_references = np.flatnonzero(imbalances.any(axis=1))
    chunk_sums = list(cooccurrence.map_references(sum_chunk, all_references, context))
    return np.asarray(np.sum(chunk_sums, axis=0))
