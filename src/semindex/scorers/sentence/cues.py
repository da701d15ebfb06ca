"""A sentence is positive if any of its words is a *cue*, given the word's neighbors and context.

Each token has odds of being a cue for each class, and a sentence's odds are their sum. A model of
tokens is thus learned from sentence labels, and "denies" can affect "smoking" but not "drinks".
"""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.hashing import HashIndex
from semindex.numeric.intrinsics import LANE_COUNT, add_scaled_row
from semindex.numeric.jit import BoolArray, Float32Array, IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import build_indptr, gather_row_entries
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.base import Scorer, ScorerSettings
from semindex.scorers.candidates import Candidates, TokenAttributions, add_dense_candidates
from semindex.scorers.options import NetworkOptions
from semindex.scorers.sentence.cue_features import (
    CueFeatures,
    build_cue_features,
    find_feature_rows,
    merge_cue_features,
)
from semindex.text.batch import Batch, TokenBatch
from semindex.text.terms import find_word_ids

_INTERCEPT_OFFSET = 3  # a token's initial log-odds are this much lower than those of its class
_MIN_SENTENCE_ODDS = 1e-3


class CueSettings(ScorerSettings, frozen=True, tag="cues"):
    """Training minimizes the cross-entropy of sentences with AdaGrad."""

    epoch_count: int = msgspec.field(default=4, name="epochs")
    learning_rate: float = msgspec.field(default=0.5, name="rate")
    # The weight of the gradients of related classes, such as Tobacco:none for Tobacco:past.
    gradient_sharing: float = msgspec.field(default=0.5, name="sharing")
    # AdaGrad's initial sum of squared gradients.
    initial_accumulator: float = msgspec.field(default=0.02, name="damping")


class CueParameters(NamedTuple):
    """A token's log-odds are the sum of its features' weights, plus the intercept."""

    word_index: Annotated[HashIndex, StoredAs("words")]
    features: Annotated[CueFeatures, StoredAs("features")]
    weights: Annotated[Float32Array, StoredAs("weights")]  # (blocks of classes, rows, lanes)
    intercepts: Annotated[Float32Array, StoredAs("intercepts")]


class _AdagradSettings(NamedTuple):
    """Tobacco:past shares word gradients with Tobacco:none, and other gradients with Drug:past."""

    learning_rate: float
    gradient_sharing: float
    feature_scales: Float32Array
    is_word_feature: BoolArray  # the others describe the word's neighbors or context
    class_groups: IntArray  # see `NoteCorpus.class_groups`


class CueScorer(Scorer[CueSettings, CueParameters]):
    """Its feature is the scaled log-odds of the sentence."""

    settings_type = CueSettings
    parameters_type = CueParameters
    evidence_type = "words"

    @classmethod
    def fit_parameters(
        cls,
        settings: CueSettings,
        corpus: NoteCorpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> CueParameters:
        word_index = corpus.cooccurrence.word_index
        token_batches = [shard.batch.token_batch for shard in corpus.shards]
        features, feature_scales, is_word_feature = build_cue_features(corpus, context)
        rows = np.concatenate([_find_batch_rows(features, word_index, b) for b in token_batches])
        # Only the rows that occur in training get weights.
        is_seen = np.bincount(rows.ravel(), minlength=features.row_table.max() + 1) > 0
        is_seen[0] = False
        compact_rows = (np.cumsum(is_seen) * is_seen).astype(np.uint32)
        features = features._replace(row_table=compact_rows[features.row_table])
        rows = compact_rows[rows]

        indptr = build_indptr(np.concatenate([np.diff(batch.indptr) for batch in token_batches]))
        generator = np.random.default_rng(context.seed)
        sentence_order = np.concatenate(
            [generator.permutation(len(indptr) - 1) for _ in range(settings.epoch_count)]
        )
        intercepts = np.log(corpus.class_masks.mean(axis=1) + 1e-4) - _INTERCEPT_OFFSET
        class_groups = corpus.class_groups

        def fit_block(first_label: int) -> Float32Array:
            block = slice(first_label, first_label + LANE_COUNT)
            targets = corpus.class_masks[block].T.astype(np.float32, order="C")
            prior_odds = np.exp(intercepts[block]).astype(np.float32)
            weights = np.zeros((compact_rows.max() + 1, LANE_COUNT), np.float32)
            accumulators = np.full_like(weights, settings.initial_accumulator)
            adagrad = _AdagradSettings(
                settings.learning_rate,
                settings.gradient_sharing,
                feature_scales,
                is_word_feature,
                class_groups[:, block].copy(),
            )
            _run_adagrad(
                weights, accumulators, rows, indptr, targets, prior_odds, sentence_order, adagrad
            )
            return weights

        blocks = list(context.map_local(fit_block, range(0, len(intercepts), LANE_COUNT)))
        features, merged_weights = merge_cue_features(features, np.array(blocks))
        return CueParameters(word_index, features, merged_weights, intercepts.astype(np.float32))

    @property
    def feature_count(self) -> int:
        return 1

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        word_index, features, weights, intercepts = self.parameters
        rows = _find_batch_rows(features, word_index, batch.token_batch)
        indptr = batch.token_batch.indptr
        odds = np.hstack([_compute_sentence_odds(block, rows, indptr) for block in weights])
        log_odds = np.log(odds[:, : len(intercepts)]) + intercepts
        add_dense_candidates(np.asarray(log_odds[None] / 4, np.float32), candidates, max_candidates)

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        word_index, features, weights, intercepts = self.parameters
        token_batch = batch.token_batch
        sentences, query_sentences = np.unique(document_indices, return_inverse=True)
        token_sentences, tokens = gather_row_entries(token_batch.indptr, sentences)
        indptr = np.searchsorted(token_sentences, np.arange(len(sentences) + 1)).astype(np.uint32)
        word_ids = find_word_ids(word_index, token_batch.tokens)[tokens]
        rows = find_feature_rows(features, word_ids, token_batch.context_flags[tokens], indptr)
        query_indices, entries = gather_row_entries(indptr, query_sentences)
        probabilities = _compute_cue_probabilities(
            weights, intercepts, rows, entries, labels[query_indices]
        )
        return TokenAttributions(query_indices, tokens[entries], tokens[entries], probabilities)


def _find_batch_rows(features: CueFeatures, word_index: HashIndex, batch: TokenBatch) -> IntArray:
    word_ids = find_word_ids(word_index, batch.tokens)
    return find_feature_rows(features, word_ids, batch.context_flags, batch.indptr)


@compile_inline
def _approximate_exp(value: np.float32) -> np.float32:
    """Return (1 + value / 64) ** 64. Unlike `exp`, it vectorizes, and it is never denormal."""
    result = np.float32(1) + (value if value > -25 else np.float32(-25)) * np.float32(1 / 64)
    for _ in range(6):
        result *= result
    return result


@compile_inline
def _add_token_odds(
    weights: Float32Array,
    rows: IntArray,
    token_odds: Float32Array,
    sentence_odds: Float32Array,
    sentence: int,
) -> None:
    """Write `token_odds`, without the intercept, and add them to `sentence_odds[sentence]`."""
    values = token_odds.ravel()[: len(rows) * LANE_COUNT]
    values[:] = 0
    for token in range(len(rows)):
        for i in range(rows.shape[1]):
            add_scaled_row(token_odds, token, np.float32(1), weights, rows[token, i])
    for i in range(len(values)):
        values[i] = _approximate_exp(values[i])
    for token in range(len(rows)):
        add_scaled_row(sentence_odds, sentence, np.float32(1), token_odds, token)


@compile_inline
def _allocate_token_odds(indptr: IntArray) -> Float32Array:
    return np.empty((np.diff(indptr).max(), LANE_COUNT), np.float32)


@compile_kernel
def _compute_sentence_odds(weights: Float32Array, rows: IntArray, indptr: IntArray) -> Float32Array:
    """Return one block's odds, without the intercept, with the shape (sentences, lanes)."""
    sentence_odds = np.full((len(indptr) - 1, LANE_COUNT), _MIN_SENTENCE_ODDS, np.float32)
    token_odds = _allocate_token_odds(indptr)
    for sentence in range(len(sentence_odds)):
        sentence_rows = rows[indptr[sentence] : indptr[sentence + 1]]
        _add_token_odds(weights, sentence_rows, token_odds, sentence_odds, sentence)
    return sentence_odds


@compile_kernel
def _compute_cue_probabilities(
    weights: Float32Array,
    intercepts: Float32Array,
    rows: IntArray,
    tokens: IntArray,
    labels: IntArray,
) -> Float32Array:
    """Return the probability that `tokens[i]` is a cue for `labels[i]`."""
    probabilities = np.empty(len(tokens), np.float32)
    for i in range(len(tokens)):
        log_odds = intercepts[labels[i]]
        block, lane = divmod(labels[i], LANE_COUNT)
        for k in range(rows.shape[1]):
            log_odds += weights[block, rows[tokens[i], k], lane]
        probabilities[i] = 1 / (1 + np.exp(-log_odds))
    return probabilities


@compile_kernel
def _run_adagrad(
    weights: Float32Array,
    accumulators: Float32Array,
    rows: IntArray,
    indptr: IntArray,
    targets: Float32Array,
    prior_odds: Float32Array,
    sentence_order: IntArray,
    settings: _AdagradSettings,
) -> None:
    """Update one block's `weights` and their sums of squared gradients in place."""
    token_odds = _allocate_token_odds(indptr)
    sentence_odds = np.empty((1, LANE_COUNT), np.float32)
    errors = np.zeros(LANE_COUNT, np.float32)
    gradients = np.zeros((2, LANE_COUNT), np.float32)  # for word features, and for the others
    group_sums = np.zeros(settings.class_groups.max() + 1, np.float32)
    sharing = np.float32(settings.gradient_sharing)
    for sentence in sentence_order:
        sentence_rows = rows[indptr[sentence] : indptr[sentence + 1]]
        sentence_odds[:] = _MIN_SENTENCE_ODDS
        _add_token_odds(weights, sentence_rows, token_odds, sentence_odds, 0)
        for lane in range(len(prior_odds)):
            probability = 1 - 1 / (1 + prior_odds[lane] * sentence_odds[0, lane])
            errors[lane] = (probability - targets[sentence, lane]) / sentence_odds[0, lane]
        for token in range(len(sentence_rows)):
            for lane in range(len(errors)):
                gradient = errors[lane] * token_odds[token, lane]
                gradients[0, lane] = gradients[1, lane] = gradient if abs(gradient) > 1e-9 else 0
            for grouping in range(len(settings.class_groups)):
                groups = settings.class_groups[grouping]
                lane_gradients = gradients[grouping]
                for lane, group in enumerate(groups):
                    group_sums[group] += lane_gradients[lane]
                for lane, group in enumerate(groups):
                    lane_gradients[lane] += sharing * (group_sums[group] - lane_gradients[lane])
                group_sums[:] = 0
            for i, row in enumerate(sentence_rows[token]):
                scale = settings.feature_scales[i]
                lane_gradients = gradients[0 if settings.is_word_feature[i] else 1]
                step_size = np.float32(settings.learning_rate) * scale
                for lane in range(weights.shape[1] if row else 0):
                    gradient = scale * lane_gradients[lane]
                    accumulators[row, lane] += gradient * gradient
                    weights[row, lane] -= step_size * gradient / np.sqrt(accumulators[row, lane])
