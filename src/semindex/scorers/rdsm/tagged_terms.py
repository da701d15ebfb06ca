"""One SVM for each class, over semantic tags, words, bigrams and the section heading.

There are two differences from the paper. Each feature is scaled by its effect on the log-odds of
the class. A tag counts once for each word that has it, so its weight can be added to the words'.
"""

from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.hashing import find_hashes
from semindex.numeric.jit import BoolArray, Float32Array, IntArray
from semindex.numeric.sparse import build_binary_matrix, replace_data
from semindex.numeric.stored_name import StoredAs
from semindex.numeric.svm import fit_svm
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.options import NetworkOptions
from semindex.scorers.rdsm.base import TagScorerSettings, TagWeightScorer
from semindex.scorers.rdsm.tag_encoder import fit_tag_encoder
from semindex.scorers.rdsm.tag_settings import TagSettings
from semindex.scorers.rdsm.tag_weights import ClassTagWeights, TagWeights
from semindex.scorers.rdsm.term_weights import (
    TERM_FEATURE_COUNT,
    TermWeights,
    compute_length_factors,
)
from semindex.text.batch import Batch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PRIOR_SENTENCE_COUNT = 4
_NEGATIVE_SHIFT_FACTOR = 0.6  # for the scale of a feature that lowers the odds of the class
_BASE_TERM_SCALE = 0.5  # the scale of a term that does not change the odds
_NON_WORD_FACTOR = 0.6  # for the scale of a bigram or of a heading's word


class TaggedTermSettings(TagScorerSettings, frozen=True, tag="terms"):
    """`tag_settings` must be for single words. `cost` is the SVM's C for negative sentences."""

    tag_settings: TagSettings = msgspec.field(
        default=TagSettings(samples=((12, 4),), weighted_sampling=True), name="tags"
    )
    cost: float = 0.3
    positive_cost: float = 0.9


class TaggedTermParameters(NamedTuple):
    """`term_weights` includes the tags' weights. `tag_weights` is only for explanations."""

    term_weights: Annotated[TermWeights, StoredAs("terms")]
    tag_weights: Annotated[TagWeights, StoredAs("tags")]


class TaggedTermScorer(TagWeightScorer[TaggedTermSettings, TaggedTermParameters]):
    """Its features are those of `TermWeights`."""

    settings_type = TaggedTermSettings
    parameters_type = TaggedTermParameters
    evidence_type = "words"

    @classmethod
    def fit_parameters(
        cls,
        settings: TaggedTermSettings,
        corpus: NoteCorpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> TaggedTermParameters:
        from scipy import sparse

        encoder = fit_tag_encoder(settings.tag_settings, corpus, context)
        term_matrix = corpus.tfidf_matrix.sign()
        length_factors = compute_length_factors(np.diff(term_matrix.indptr))
        term_word_ids = find_hashes(encoder.word_index, corpus.dictionary.term_index.hashes)
        is_word = term_word_ids >= 0
        costs = settings.cost, settings.positive_cost

        def fit_class(label: int) -> tuple[Float32Array, ClassTagWeights]:
            is_positive = corpus.class_masks[label]
            word_tags = encoder.hash_words(term_word_ids[is_word], label)[0]
            subset_count = word_tags.shape[1]
            tags, tag_ids = np.unique(word_tags.ravel(), return_inverse=True)
            indptr = np.append(0, np.cumsum(is_word)) * subset_count
            term_tag_matrix = build_binary_matrix(indptr, tag_ids, len(tags))
            tag_counts = term_matrix @ term_tag_matrix

            term_scales = _compute_feature_scales(term_matrix, is_positive) + _BASE_TERM_SCALE
            term_factors = np.where(is_word, 1, _NON_WORD_FACTOR)
            tag_matrix = replace_data(tag_counts, np.sign(tag_counts.data))
            tag_scales = _compute_feature_scales(tag_matrix, is_positive) / subset_count**0.5
            scales = np.append(term_scales * term_factors, tag_scales).astype(np.float32)

            features = sparse.hstack([term_matrix, tag_counts], format="csr")
            features.data *= scales[features.indices] * length_factors.repeat(
                np.diff(features.indptr)
            )
            weights, intercept = fit_svm(features, is_positive, costs, [context.seed, label])
            term_weights, tag_weights = np.split(weights * scales, [term_matrix.shape[1]])
            total_weights = term_weights + term_tag_matrix @ tag_weights
            return total_weights, ClassTagWeights(tags, tag_weights, intercept)

        results = context.map_local(fit_class, range(len(corpus.class_masks)))
        weight_columns, classes = zip(*results, strict=True)
        merged_tags = TagWeights.from_classes(encoder, classes)
        merged_terms = TermWeights.from_matrix(
            np.column_stack(weight_columns), merged_tags.intercepts
        )
        return TaggedTermParameters(merged_terms, merged_tags)

    @property
    def feature_count(self) -> int:
        return TERM_FEATURE_COUNT

    @property
    def tag_weights(self) -> TagWeights:
        return self.parameters.tag_weights

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        self.parameters.term_weights.add_candidates(batch, candidates, max_candidates)

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        return self.parameters.term_weights.compute_attributions(batch, document_indices, labels)


def _compute_feature_scales(binary_features: csr_array, is_positive: BoolArray) -> Float32Array:
    """Return the size of the shift in the class's log-odds when each feature is present."""
    prior = (is_positive.sum() + 0.5) / (len(is_positive) + 1)
    probabilities = is_positive.astype(np.float32) @ binary_features + _PRIOR_SENTENCE_COUNT * prior
    probabilities /= binary_features.sum(axis=0) + _PRIOR_SENTENCE_COUNT
    shifts = np.log(probabilities / (1 - probabilities) * (1 - prior) / prior)
    return np.asarray(np.maximum(shifts, -_NEGATIVE_SHIFT_FACTOR * shifts), np.float32)
