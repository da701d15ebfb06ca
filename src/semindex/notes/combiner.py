"""Combine the scorers' features into a calibrated probability for each sentence and class.

A logistic regression scores every pair. The few pairs that it does not rule out are rescored by an
MLP, which also has features of the neighboring sentences and of classes with related names.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from semindex.numeric.jit import BoolArray, Float32Array, IntArray, compile_kernel
from semindex.numeric.logistic import fit_logistic_regression
from semindex.numeric.mlp import Mlp, MlpInputs, MlpSettings, fit_mlp
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.base import AnyScorer
from semindex.scorers.pipeline import run_scorers
from semindex.text.batch import Batch

CONTEXT_RADIUS = 8  # the number of sentences on each side that affect a sentence
_MIN_RESCORED_PROBABILITY = 0.01
_PAIR_BLOCK_SIZE = 32  # the number of pairs in one matrix product
_MIN_EMBEDDING_SENTENCE_COUNT = 20  # smaller classes share embedding 0
_CONTEXT_FEATURE_COUNT = 13


class SentenceFeatures(NamedTuple):
    """The input of the combiner."""

    features: Float32Array  # (sentences, classes, features)
    token_counts: IntArray
    note_indices: IntArray

    def select_sentences(self, rows: BoolArray | slice) -> SentenceFeatures:
        return SentenceFeatures._make(array[rows] for array in self)


def compute_sentence_features(
    scorers: Sequence[AnyScorer], batches: Sequence[Batch], note_indices: IntArray, class_count: int
) -> SentenceFeatures:
    """Run `scorers[i]` on `batches[i]`, with every class as a candidate of every sentence."""
    labels = np.tile(np.arange(class_count, dtype=np.uint32), (len(note_indices), 1))
    counts = np.full(len(note_indices), class_count, np.int32)
    candidates = run_scorers(scorers, batches, labels, counts, [class_count] * len(scorers))
    token_counts = np.diff(batches[-1].token_batch.indptr)
    return SentenceFeatures(candidates.features, token_counts, note_indices)


def concatenate_sentence_features(parts: Iterable[SentenceFeatures]) -> SentenceFeatures:
    return SentenceFeatures._make(map(np.concatenate, zip(*parts, strict=True)))


class Combiner(NamedTuple):
    """If there is no second pass, the arrays of `mlp` are empty."""

    # The weights of the features, then that of the log prior, and then the intercept.
    weights: Annotated[Float32Array, StoredAs("weights")]
    log_priors: Annotated[Float32Array, StoredAs("priors")]
    class_groups: Annotated[IntArray, StoredAs("kin")]  # see `NoteCorpus.class_groups`
    embedding_indices: Annotated[IntArray, StoredAs("embeddings")]  # by class
    mlp: Annotated[Mlp, StoredAs("network")]

    def predict_probabilities(self, sentences: SentenceFeatures) -> Float32Array:
        """Return an array of shape (sentences, classes)."""
        probabilities, sentence_indices, labels = _run_first_pass(self, sentences)
        if len(labels) and self.mlp.output_weights.size:
            rows = _build_pair_features(self, sentences, probabilities, sentence_indices, labels)
            inputs = _build_mlp_inputs(self, rows, np.resize(labels, len(rows)))
            rescored = self.mlp.predict_probabilities(inputs)
            probabilities[sentence_indices, labels] = rescored.ravel()[: len(labels)]
        return probabilities


def fit_combiner(
    sentences: SentenceFeatures,
    is_true: BoolArray,
    class_groups: IntArray,
    mlp_settings: MlpSettings | None,
    seed: int,
) -> Combiner:
    """Fit on out-of-fold features. `is_true` has the shape (sentences, classes)."""
    log_priors = np.log(is_true.mean(axis=0) + 1e-4).astype(np.float32)
    has_embedding = is_true.sum(axis=0) >= _MIN_EMBEDDING_SENTENCE_COUNT
    embedding_indices = np.where(has_embedding, np.arange(1, len(log_priors) + 1), 0)
    empty_mlp = Mlp._make([np.zeros((0, 0), np.float32)] * len(Mlp._fields))
    features = np.dstack([sentences.features, np.broadcast_to(log_priors, is_true.shape)])
    weights = fit_logistic_regression(features.reshape(is_true.size, -1), is_true.ravel())
    combiner = Combiner(
        weights, log_priors, class_groups, embedding_indices.astype(np.uint32), empty_mlp
    )
    if mlp_settings is None:
        return combiner

    # Some users give isolated sentences, so every second note is repeated in that form.
    is_repeated = sentences.note_indices % 2 == 0
    isolated = sentences.select_sentences(is_repeated)
    isolated = isolated._replace(note_indices=-1 - np.arange(is_repeated.sum()))
    augmented = concatenate_sentence_features([sentences, isolated])
    is_true = np.concatenate([is_true, is_true[is_repeated]])
    probabilities, sentence_indices, labels = _run_first_pass(combiner, augmented)
    if not len(labels):
        return combiner
    rows = _build_pair_features(combiner, augmented, probabilities, sentence_indices, labels)
    order = np.resize(np.random.default_rng(seed).permutation(len(labels)), len(rows))
    inputs = _build_mlp_inputs(combiner, rows[order], labels[order])
    targets: IntArray = is_true[sentence_indices, labels][order].astype(np.int8)
    mlp = fit_mlp(
        [(inputs, targets.reshape(-1, _PAIR_BLOCK_SIZE, 1))],
        mlp_settings,
        embedding_count=len(log_priors) + 1,
        corpus_size=len(is_repeated),
        seed=seed,
    )
    return combiner._replace(mlp=mlp)


def _run_first_pass(
    combiner: Combiner, sentences: SentenceFeatures
) -> tuple[Float32Array, IntArray, IntArray]:
    """Return every pair's probability, and the sentences and classes of the pairs to rescore."""
    logits = _compute_logits(sentences.features, combiner.weights, combiner.log_priors)
    probabilities = 1 / (1 + np.exp(-logits.clip(-60, 60)))
    pair_indices = np.flatnonzero(probabilities > _MIN_RESCORED_PROBABILITY)
    return probabilities, *np.divmod(pair_indices, len(combiner.log_priors))


def _build_mlp_inputs(combiner: Combiner, rows: Float32Array, labels: IntArray) -> MlpInputs:
    block_count = len(rows) // _PAIR_BLOCK_SIZE
    embedding_indices = np.zeros((block_count, _PAIR_BLOCK_SIZE, 2), np.uint32)
    embedding_indices[..., 0] = combiner.embedding_indices[labels].reshape(-1, _PAIR_BLOCK_SIZE)
    constant_feature = np.ones((block_count, 1), np.float32)
    blocks = rows.reshape(block_count, _PAIR_BLOCK_SIZE, -1)
    return MlpInputs(blocks, constant_feature, embedding_indices)


@compile_kernel
def _compute_logits(
    features: Float32Array, weights: Float32Array, log_priors: Float32Array
) -> Float32Array:
    logits = np.empty(features.shape[:2], np.float32)
    for sentence in range(len(logits)):
        for label in range(len(log_priors)):
            logit = weights[-1] + weights[-2] * log_priors[label]
            for i in range(features.shape[2]):
                logit += weights[i] * features[sentence, label, i]
            logits[sentence, label] = logit
    return logits


@compile_kernel
def _build_pair_features(
    combiner: Combiner,
    sentences: SentenceFeatures,
    probabilities: Float32Array,
    sentence_indices: IntArray,
    labels: IntArray,
) -> Float32Array:
    """Return the MLP's row for each pair, padded with zeros to a multiple of the block size."""
    features, token_counts, note_indices = sentences
    groups = combiner.class_groups
    sentence_count, _, scorer_feature_count = features.shape
    indptr = np.searchsorted(sentence_indices, np.arange(sentence_count + 1))
    row_count = len(labels) + -len(labels) % _PAIR_BLOCK_SIZE
    rows = np.zeros((row_count, scorer_feature_count + _CONTEXT_FEATURE_COUNT), np.float32)
    for i in range(len(labels)):
        sentence = sentence_indices[i]
        label = labels[i]

        # The same class in the neighboring sentences of the note.
        previous_probability = next_probability = neighbor_sum = neighbor_max = np.float32(0)
        neighbor_count = preceding_count = 0
        window_end = min(sentence + CONTEXT_RADIUS + 1, sentence_count)
        for neighbor in range(max(sentence - CONTEXT_RADIUS, 0), window_end):
            if neighbor != sentence and note_indices[neighbor] == note_indices[sentence]:
                probability = probabilities[neighbor, label]
                if neighbor == sentence - 1:
                    previous_probability = probability
                if neighbor == sentence + 1:
                    next_probability = probability
                neighbor_sum += probability
                neighbor_max = max(neighbor_max, probability)
                neighbor_count += 1
                preceding_count += neighbor < sentence

        # The other classes in the same sentence.
        other_class_sum = same_prefix_max = same_suffix_max = np.float32(0)
        for other_label in labels[indptr[sentence] : indptr[sentence + 1]]:
            probability = probabilities[sentence, other_label] * np.float32(other_label != label)
            other_class_sum += probability
            has_same_prefix = np.float32(groups[0, other_label] == groups[0, label])
            has_same_suffix = np.float32(groups[1, other_label] == groups[1, label])
            same_prefix_max = max(same_prefix_max, probability * has_same_prefix)
            same_suffix_max = max(same_suffix_max, probability * has_same_suffix)

        probability = probabilities[sentence, label]
        context_features = (
            np.float32(np.log(probability / (1 - probability + 1e-4)) / 3),
            np.float32(combiner.log_priors[label] / 3 + 1),
            np.float32(np.log(token_counts[sentence] + 1.0) - 2.5),
            np.float32(neighbor_count > 0),
            np.float32(np.sqrt(preceding_count / CONTEXT_RADIUS)),
            np.float32(np.sqrt((neighbor_count - preceding_count) / CONTEXT_RADIUS)),
            previous_probability,
            next_probability,
            np.float32(2 * neighbor_sum / max(neighbor_count, 1)),
            neighbor_max,
            np.float32(other_class_sum / 3),
            same_prefix_max,
            same_suffix_max,
        )
        row = rows[i]
        for column in range(scorer_feature_count):
            row[column] = features[sentence, label, column]
        for column in range(_CONTEXT_FEATURE_COUNT):
            row[scorer_feature_count + column] = context_features[column]
    return rows
