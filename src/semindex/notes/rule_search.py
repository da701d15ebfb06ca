"""Rank the tags and words of each class as single-feature classifiers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.data.scores import Scores, compute_f1
from semindex.notes.rules import ClassRules, Rule, WordGroup
from semindex.numeric.jit import BoolArray, IntArray
from semindex.scorers.rdsm.tag_encoder import fit_tag_encoder
from semindex.scorers.rdsm.tag_settings import TagSettings

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_RULE_COUNT = 10  # of tags, and of words, for each class
_MAX_CANDIDATE_COUNT = 60  # before duplicate tags are removed
_MAX_EXAMPLE_COUNT = 12


def find_rules(
    training: NoteCorpus, holdout: NoteCorpus, settings: TagSettings, context: TrainingContext
) -> list[ClassRules]:
    """Return each class's rules, which are ranked on `training` and also scored on `holdout`."""
    search = _RuleSearch(training, holdout, settings, context)
    return list(context.map_local(search.find_class_rules, range(len(training.class_masks))))


class _RuleSearch:
    def __init__(
        self,
        training: NoteCorpus,
        holdout: NoteCorpus,
        settings: TagSettings,
        context: TrainingContext,
    ) -> None:
        self._training = training
        self._holdout = holdout
        self._has_subsets = bool(settings.samples)
        self._encoder = fit_tag_encoder(settings, training, context)
        self._word_names = training.cooccurrence.word_names
        self._reference_names = self._encoder.get_reference_names(self._word_names)
        self._sentence_counts = training.word_matrix.sum(axis=0)

    def find_class_rules(self, label: int) -> ClassRules:
        class_id = self._training.vocabulary.concepts[label].id
        return ClassRules(class_id, self._find_tag_rules(label), self._find_word_rules(label))

    def _find_word_rules(self, label: int) -> list[Rule]:
        matrices = self._training.word_matrix, self._holdout.word_matrix
        word_ids = _rank_columns(matrices[0], self._training.class_masks[label])
        return [
            Rule(self._word_names[word_id], [], *self._score_column(matrices, word_id, label))
            for word_id in word_ids[:_MAX_RULE_COUNT]
        ]

    def _find_tag_rules(self, label: int) -> list[Rule]:
        if not self._has_subsets:
            return []
        encoder = self._encoder
        shards = self._training.shards
        tag_index = encoder.find_shared_tags(shards, label)
        training_matrix = encoder.encode_shards(shards, label, tag_index)
        holdout_matrix = encoder.encode_shards(self._holdout.shards, label, tag_index)
        tag_ids = _rank_columns(training_matrix, self._training.class_masks[label])
        matrices = training_matrix[:, tag_ids], holdout_matrix[:, tag_ids]
        example_word_ids, subset_indices = encoder.find_tag_examples(shards, label, tag_index)
        word_hashes = encoder.hash_words(np.arange(len(self._word_names)), label)
        word_order = self._rank_words(label)

        rules_by_examples: dict[bytes, Rule] = {}
        for column, tag_id in enumerate(tag_ids):
            ngram = example_word_ids[tag_id]
            subset = subset_indices[tag_id]
            matching_words = [
                word_order[hashes[word_order, subset] == hashes[word_id, subset]]
                for hashes, word_id in zip(word_hashes, ngram, strict=True)
            ]
            key = np.concatenate([ids[:_MAX_EXAMPLE_COUNT] for ids in matching_words]).tobytes()
            if len(rules_by_examples) < _MAX_RULE_COUNT and key not in rules_by_examples:
                rules_by_examples[key] = Rule(
                    encoder.format_tag(ngram, label, subset, self._reference_names),
                    list(map(self._build_word_group, matching_words)),
                    *self._score_column(matrices, column, label),
                )
        return list(rules_by_examples.values())

    def _rank_words(self, label: int) -> IntArray:
        """Return all word ids, the most predictive first, and then the most frequent."""
        corpus = self._training
        positive_counts = corpus.class_masks[label].astype(np.float32) @ corpus.word_matrix
        scores = positive_counts**2 / self._sentence_counts.clip(1)
        return np.lexsort((-corpus.cooccurrence.sentence_frequencies, -scores))

    def _build_word_group(self, word_ids: IntArray) -> WordGroup:
        examples = [self._word_names[word_id] for word_id in word_ids[:_MAX_EXAMPLE_COUNT]]
        return WordGroup(len(word_ids), examples)

    def _score_column(self, matrices: Sequence[csr_array], column: int, label: int) -> list[Scores]:
        """Return the training and holdout scores, given the feature matrix of each."""
        return [
            Scores.from_masks(matrix[:, [column]].toarray()[:, 0] > 0, corpus.class_masks[label])
            for matrix, corpus in zip(matrices, (self._training, self._holdout), strict=True)
        ]


def _rank_columns(binary_features: csr_array, is_positive: BoolArray) -> IntArray:
    """Return the columns with the highest F1 in descending order, omitting those with F1 0."""
    true_positive_counts = is_positive.astype(np.float32) @ binary_features
    f1 = compute_f1(true_positive_counts, binary_features.sum(axis=0), is_positive.sum())
    columns = np.argsort(-f1, kind="stable")[:_MAX_CANDIDATE_COUNT]
    return np.asarray(columns[true_positive_counts[columns] > 0])
