"""Train a note tagger.

Each quarter of the patients is scored by scorers that were fitted on the other three. Those
features train the combiner and set the thresholds. The final scorers are fitted on all sentences.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from semindex._version import __version__
from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.data.document import Document
from semindex.data.scores import Scores, compute_f1
from semindex.notes.combiner import (
    Combiner,
    SentenceFeatures,
    compute_sentence_features,
    concatenate_sentence_features,
    fit_combiner,
)
from semindex.notes.corpus import open_note_corpus
from semindex.notes.examples import SentenceExample
from semindex.notes.label_scheme import LabelScheme
from semindex.notes.model import ClassSummary, NoteManifest, NoteModel, NoteTrainingSummary
from semindex.notes.preset import NotePreset
from semindex.notes.rule_search import find_rules
from semindex.notes.suppression import select_suppressing_flags
from semindex.numeric.jit import BoolArray, Float32Array
from semindex.scorers.base import AnyScorer
from semindex.scorers.options import NetworkOptions
from semindex.scorers.rdsm.base import find_tag_weights
from semindex.scorers.registry import get_scorer_class
from semindex.text.batch import Batch
from semindex.text.context_triggers import CONTEXT_FLAGS
from semindex.utils.progress import ProgressCallback
from semindex.utils.torchrun import exit_if_secondary_rank

_FOLD_COUNT = 4
_MIN_THRESHOLD = 0.05


class NoteTrainer:
    """One training run. The model depends on the data, the preset, the options and the seed."""

    def __init__(
        self,
        preset: NotePreset,
        options: NetworkOptions,
        context: TrainingContext,
        progress: ProgressCallback,
    ) -> None:
        self._preset = preset
        self._options = options
        self._context = context
        self._progress = progress
        self._step_count = 2 + (_FOLD_COUNT + 1) * len(preset.scorers)
        self._started_step_count = 0

    def train_model(
        self,
        examples: Sequence[SentenceExample],
        scheme: LabelScheme,
        unlabeled_records: Iterable[Document],
        description: str,
    ) -> NoteModel:
        folds = _split_folds(examples, self._context.seed)
        with open_note_corpus(
            folds, scheme.classes, unlabeled_records, self._context, self._report_unlabeled_count
        ) as (corpus, fold_shards):
            features = self._cross_validate(corpus, folds, fold_shards)
            self._start_step("Finding rules")
            training, holdout = _split_corpus(corpus, fold_shards, _FOLD_COUNT - 1)
            rules = find_rules(training, holdout, self._preset.tag_settings, self._context)
            scorers = self._fit_scorers(corpus, "Learning from all sentences")

        exit_if_secondary_rank()
        self._start_step("Calibrating")
        is_true = corpus.class_masks.T
        holdout_start = len(examples) - len(folds[-1])
        is_holdout_assigned = self._predict_holdout(features, corpus, holdout_start)
        is_holdout_true = is_true[holdout_start:]
        combiner = self._fit_combiner(features, is_true, corpus)
        probabilities = combiner.predict_probabilities(features)
        thresholds = _compute_thresholds(probabilities)
        class_flags = select_suppressing_flags(scorers[-1], corpus, probabilities >= thresholds)
        class_summaries = [
            ClassSummary(
                scheme.classes[label],
                int(is_true[:, label].sum()),
                round(float(thresholds[label]), 4),
                [name for name, flag in CONTEXT_FLAGS.items() if flag & flags],
                Scores.from_masks(is_holdout_assigned[:, label], is_holdout_true[:, label]),
            )
            for label, flags in enumerate(class_flags)
        ]
        manifest = NoteManifest(
            package_version=__version__,
            description=description,
            training=_summarize_training(examples, corpus, self._context.seed),
            scheme=scheme,
            classes=class_summaries,
            validation=Scores.from_masks(is_holdout_assigned, is_holdout_true),
            preset=self._preset,
        )
        reference_names = []
        if tag_weights := find_tag_weights(scorers):
            reference_names = tag_weights.encoder.get_reference_names(
                corpus.cooccurrence.word_names
            )
        return NoteModel(manifest, corpus.dictionary, scorers, combiner, reference_names, rules)

    def _report_unlabeled_count(self, record_count: int) -> None:
        self._progress(f"Reading unlabelled text ({record_count:,} records)", 0, self._step_count)

    def _start_step(self, description: str) -> TrainingContext:
        """Report the next step, and return a context that adds status messages to its report."""
        step = self._started_step_count
        self._started_step_count += 1
        self._progress(description, step, self._step_count)
        return self._context.add_status_listener(
            lambda status: self._progress(f"{description}. {status}", step, self._step_count)
        )

    def _fit_scorers(self, corpus: NoteCorpus, description: str) -> list[AnyScorer]:
        scorers = []
        for settings in self._preset.scorers:
            context = self._start_step(description)
            scorer_class = get_scorer_class(settings.type_tag)
            parameters = scorer_class.fit_parameters(settings, corpus, context, self._options)
            scorers.append(scorer_class(settings, parameters, self._options.device))
        return scorers

    def _cross_validate(
        self, corpus: NoteCorpus, folds: list[list[SentenceExample]], fold_shards: list[list[Shard]]
    ) -> SentenceFeatures:
        """Return the out-of-fold features of every sentence, in the order of `corpus`."""
        class_count = len(corpus.vocabulary)
        shard_features = []
        for fold, examples in enumerate(folds):
            training, holdout = _split_corpus(corpus, fold_shards, fold)
            scorers = self._fit_scorers(training, f"Cross-validating ({fold + 1} of {_FOLD_COUNT})")
            remaining_note_indices = (example.note_index for example in examples)
            for shard in holdout.shards:
                note_indices = np.fromiter(remaining_note_indices, np.int64, len(shard))
                batches = [_get_scorer_batch(scorer, shard, corpus) for scorer in scorers]
                shard_features.append(
                    compute_sentence_features(scorers, batches, note_indices, class_count)
                )
        return concatenate_sentence_features(shard_features)

    def _fit_combiner(
        self, features: SentenceFeatures, is_true: BoolArray, corpus: NoteCorpus
    ) -> Combiner:
        mlp_settings = self._preset.network
        return fit_combiner(
            features, is_true, corpus.class_groups, mlp_settings, self._context.seed
        )

    def _predict_holdout(
        self, features: SentenceFeatures, corpus: NoteCorpus, holdout_start: int
    ) -> BoolArray:
        """Assign classes from `holdout_start` on, with a combiner and thresholds from the rest."""
        rows = slice(holdout_start)
        combiner = self._fit_combiner(
            features.select_sentences(rows), corpus.class_masks.T[rows], corpus
        )
        probabilities = combiner.predict_probabilities(features)
        return probabilities[holdout_start:] >= _compute_thresholds(probabilities[rows])


def _split_folds(examples: Sequence[SentenceExample], seed: int) -> list[list[SentenceExample]]:
    """Assign patients to folds at random. Sentences keep their order within a fold."""
    groups = [example.document.split_group or "" for example in examples]
    patients, patient_indices = np.unique(groups, return_inverse=True)
    shuffled_indices = np.random.default_rng(seed).permutation(len(patients))
    example_folds = shuffled_indices[patient_indices] % _FOLD_COUNT
    return [
        [examples[i] for i in np.flatnonzero(example_folds == fold).tolist()]
        for fold in range(_FOLD_COUNT)
    ]


def _split_corpus(
    corpus: NoteCorpus, fold_shards: list[list[Shard]], holdout_fold: int
) -> tuple[NoteCorpus, NoteCorpus]:
    """Return the corpus of the other folds, and that of `holdout_fold`."""
    training_shards = [
        shard for fold, shards in enumerate(fold_shards) if fold != holdout_fold for shard in shards
    ]
    return replace(corpus, shards=training_shards), replace(
        corpus, shards=fold_shards[holdout_fold]
    )


def _get_scorer_batch(scorer: AnyScorer, shard: Shard, corpus: NoteCorpus) -> Batch:
    """Mask rare words if `scorer` reads raw text: its scores would leak them to the combiner."""
    if not scorer.reads_raw_text:
        return shard.batch
    dictionary = corpus.dictionary
    documents = corpus.get_masked_documents(shard)
    return Batch.from_documents(documents, dictionary, dictionary.compute_idf(), use_bigrams=False)


def _compute_thresholds(probabilities: Float32Array) -> Float32Array:
    """Return half of each class's highest expected F1, which is the threshold that attains it.

    This needs calibrated probabilities but no labels, so it is stable for small classes.
    """
    expected_true_positives = np.sort(probabilities, axis=0)[::-1].cumsum(axis=0, dtype=np.float64)
    predicted_counts = np.arange(1, len(probabilities) + 1)[:, None]
    f1 = compute_f1(expected_true_positives, predicted_counts, expected_true_positives[-1])
    return np.asarray(np.maximum(f1.max(axis=0) / 2, _MIN_THRESHOLD), np.float32)


def _summarize_training(
    examples: Sequence[SentenceExample], corpus: NoteCorpus, seed: int
) -> NoteTrainingSummary:
    cooccurrence = corpus.cooccurrence
    return NoteTrainingSummary(
        sentence_count=len(examples),
        note_count=len({example.note_index for example in examples}),
        patient_count=len({example.document.patient for example in examples} - {None}),
        unlabeled_sentence_count=cooccurrence.sentence_count - len(examples),
        word_count=len(cooccurrence.word_names),
        seed=seed,
        public_words_only=cooccurrence.public_only,
    )
