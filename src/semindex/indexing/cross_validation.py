"""Fit a preset's scorers, and fit the ranker on their out-of-fold output.

The ranker must see the scorers' output on documents that they were not fitted on. Each scorer is
therefore fitted once for each fold that the ranker needs, without that fold, and finally on all
documents.

A scorer whose `fit_schedule` is "once" (a network) is too slow for that. It is fitted without a
small set of *reserved* documents, on which the ranker is then fine-tuned.
"""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.corpus.folds import FoldAssignment
from semindex.corpus.training_context import TrainingContext
from semindex.indexing.candidate_generation import ScorerPipeline
from semindex.indexing.label_features import LabelFeatures, build_label_features
from semindex.indexing.manifest import ValidationScores
from semindex.indexing.out_of_fold import OutOfFoldBatch, OutOfFoldScorer
from semindex.indexing.preset import Preset
from semindex.indexing.ranker import Ranker
from semindex.indexing.ranker_training import fit_ranker
from semindex.indexing.thresholds import Thresholds, select_thresholds, validate_ranker
from semindex.numeric.jit import IntArray
from semindex.scorers.base import AnyScorer
from semindex.scorers.options import NetworkOptions
from semindex.scorers.registry import get_scorer_class
from semindex.storage.serialization import flatten_arrays
from semindex.utils.progress import ProgressCallback

_MAX_THRESHOLD_BATCH_COUNT = 24

type _ScorersByIndex = Mapping[int, AnyScorer]  # by index in the preset


class StepProgress:
    """Report the status of a training run, with the number of completed steps."""

    def __init__(self, progress: ProgressCallback, preset: Preset, fold_count: int) -> None:
        self._progress = progress
        self._completed_count = 0
        per_fold_count = len(preset.scorers) - len(find_network_indices(preset))
        # Sharding and the ranker are one step each, and so is each fit of a per-fold scorer.
        self._step_count = 2 + (fold_count + 1) * per_fold_count

    def report_status(self, message: str) -> None:
        self._progress(message, self._completed_count, self._step_count)

    def complete_step(self) -> None:
        self._completed_count += 1


class ValidatedRanker(NamedTuple):
    """The result of cross-validation."""

    ranker: Ranker
    thresholds: Thresholds
    validation: ValidationScores


class _CachedRanker(NamedTuple):
    """A `ValidatedRanker` as arrays."""

    ranker: Ranker
    results_json: IntArray  # the bytes of [thresholds, validation]


class CrossValidator:
    """The fits of one training run. `shard_ranges` has each shard's indices in `assignment`."""

    def __init__(
        self,
        preset: Preset,
        corpus: Corpus,
        shard_ranges: list[range],
        assignment: FoldAssignment,
        context: TrainingContext,
        options: NetworkOptions,
        steps: StepProgress,
    ) -> None:
        self._preset = preset
        self._corpus = corpus
        self._shard_ranges = shard_ranges
        self._assignment = assignment
        self._context = context.add_status_listener(steps.report_status)
        self._device = options.device
        self._steps = steps
        self.is_single_label = bool((np.diff(assignment.label_matrix.indptr) == 1).all())

        self._scorer_classes = [get_scorer_class(settings.type_tag) for settings in preset.scorers]
        self._tuned_settings = [
            scorer_class.tune_settings(settings, corpus, self._context, options)
            for scorer_class, settings in zip(self._scorer_classes, preset.scorers, strict=True)
        ]
        self._network_indices = find_network_indices(preset)
        self._is_cacheable = all(
            scorer_class.is_cacheable
            for index, scorer_class in enumerate(self._scorer_classes)
            if index not in self._network_indices
        )

    def fit_networks(self) -> _ScorersByIndex:
        """Return the scorers that are fitted once, without the reserved documents."""
        networks = {}
        for index in self._network_indices:
            settings, fit_parameters = self._tuned_settings[index]
            corpus = self._exclude_documents(self._assignment.reserved)
            parameters = fit_parameters(corpus, self._context)
            networks[index] = self._scorer_classes[index](settings, parameters, self._device)
        return networks

    def fit_scorers(
        self, networks: _ScorersByIndex, holdout: range, status_message: str
    ) -> list[AnyScorer]:
        """Return all scorers in order: `networks`, and the others fitted without `holdout`."""
        corpus = self._exclude_documents(holdout)
        scorers = []
        for index, (settings, fit_parameters) in enumerate(self._tuned_settings):
            if index in networks:
                scorers.append(networks[index])
                continue
            self._steps.report_status(status_message)
            scorer_class = self._scorer_classes[index]
            parameters = self._get_or_compute(
                f"{settings.type_tag}-{holdout.start}-{holdout.stop}",
                scorer_class.parameters_type,
                partial(fit_parameters, corpus, self._context),
            )
            scorers.append(scorer_class(settings, parameters, self._device))
            self._steps.complete_step()
        return scorers

    def fit_validated_ranker(self, networks: _ScorersByIndex) -> ValidatedRanker:
        """Return the ranker, from the cache if an interrupted run has completed it."""
        # Networks are fitted again in each run, with options that may differ, so the key has them.
        checksums = [
            zlib.crc32(array.data)
            for network in networks.values()
            for _, array in flatten_arrays(network.parameters, "")
        ]
        ranker, results_json = self._get_or_compute(
            f"ranking-{zlib.crc32(np.array(checksums).data)}",
            _CachedRanker,
            partial(self._cross_validate, networks),
        )
        thresholds, validation = msgspec.json.decode(
            results_json.tobytes(), type=tuple[Thresholds, ValidationScores]
        )
        return ValidatedRanker(ranker, thresholds, validation)

    def _cross_validate(self, networks: _ScorersByIndex) -> _CachedRanker:
        assignment = self._assignment
        label_features = build_label_features(self._corpus, self._context)
        training_batches: list[OutOfFoldBatch] = []
        validation_batches: list[OutOfFoldBatch] = []
        for fold_index, fold in enumerate(assignment.folds):
            fold_scorer = self._fit_fold_scorer(networks, label_features, fold_index)
            if networks and fold_index == 0:
                self._steps.report_status("Scoring the network's holdout")
                reserved_examples = list(assignment.select_examples(assignment.reserved))
                reserved_batches = fold_scorer.score_holdout(reserved_examples)
            if len(networks) < len(self._preset.scorers):
                # The networks were fitted on this fold, so they are disabled.
                fold_training, fold_validation = fold_scorer.score_holdout(
                    list(assignment.select_examples(fold)), disabled_scorers=networks
                )
                training_batches += fold_training
                validation_batches += fold_validation
                del fold_training  # so that `fit_ranker` can release the batches
            del fold_scorer

        self._steps.report_status("Learning to rank")
        settings = self._preset.ranker
        seed = self._context.seed
        initial_ranker = None
        if networks:
            if training_batches:
                initial_ranker = fit_ranker(label_features, training_batches, settings, seed)
            training_batches, validation_batches = reserved_batches
        stride = -(-len(training_batches) // _MAX_THRESHOLD_BATCH_COUNT)
        threshold_batches = training_batches[::stride]
        ranker = fit_ranker(label_features, training_batches, settings, seed, initial_ranker)
        thresholds = select_thresholds(
            ranker,
            threshold_batches,
            is_single_label=self.is_single_label,
            has_major_topic_head=settings is not None,
        )
        validation = validate_ranker(
            ranker, validation_batches, thresholds, is_single_label=self.is_single_label
        )
        self._steps.complete_step()
        results_json = msgspec.json.encode([thresholds, validation])
        return _CachedRanker(ranker, np.frombuffer(results_json, np.uint8))

    def _fit_fold_scorer(
        self, networks: _ScorersByIndex, label_features: LabelFeatures, fold_index: int
    ) -> OutOfFoldScorer:
        folds = self._assignment.folds
        # The reserved documents precede the first fold, and are held out with it.
        holdout = folds[fold_index] if fold_index else range(folds[0].stop)
        status_message = f"Cross-validating ({fold_index + 1} of {len(folds)})"
        scorers = self.fit_scorers(networks, holdout, status_message)
        label_frequencies = self._exclude_documents(holdout).label_frequencies
        return OutOfFoldScorer(
            ScorerPipeline(scorers, label_features, label_frequencies),
            self._corpus.dictionary,
            len(self._corpus.vocabulary),
            self._preset.terms.use_bigrams,
            self._context,
        )

    def _exclude_documents(self, holdout: range) -> Corpus:
        """Return the corpus without `holdout`, which consists of whole shards."""
        shards = [
            shard
            for shard, shard_range in zip(self._corpus.shards, self._shard_ranges, strict=True)
            if shard_range.start not in holdout
        ]
        return replace(self._corpus, shards=shards)

    def _get_or_compute[Value](
        self, key: str, value_type: type[Value], compute: Callable[[], Value]
    ) -> Value:
        """Bypass the cache if any scorer's fit depends on options, which the run's key omits."""
        if self._is_cacheable:
            return self._context.cache.get_or_compute(key, value_type, compute)
        return compute()


def find_network_indices(preset: Preset) -> list[int]:
    """Return the indices of the scorers that are fitted once, and not for each fold."""
    return [
        index
        for index, settings in enumerate(preset.scorers)
        if get_scorer_class(settings.type_tag).fit_schedule == "once"
    ]
