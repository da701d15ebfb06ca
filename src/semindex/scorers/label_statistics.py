"""Features from each label's use in training: how often its name occurs with it, and since when.

For example, a drug is assigned where it is named, and "Treatment Outcome" where it is not.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.data.mesh import estimate_introduction_year
from semindex.data.vocabulary import Concept
from semindex.numeric.jit import Float32Array, IntArray, compile_kernel
from semindex.numeric.sparse import expand_row_indices
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.base import Scorer, ScorerSettings
from semindex.scorers.candidates import Candidates
from semindex.scorers.lexicon import (
    LexiconParameters,
    LexiconSettings,
    MatchCounters,
    build_lexicon,
    count_matches,
)
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch

_UNKNOWN_YEAR = 9999  # later than any label's introduction
_YEAR_FEATURE_COUNT = 3
_DOCUMENT_FEATURE_COUNT = 2
_CONCEPT_PROPERTY_COUNT = 5
# The columns of `document_counts`: the documents that have the label; that mention its name, and
# those of them that have the label; and the same two for mentions in the title.
_ASSIGNED, _MATCHED, _CORRECT, _TITLE_MATCHED, _TITLE_CORRECT, _COLUMN_COUNT = range(6)


class LabelStatisticsSettings(ScorerSettings, frozen=True, tag="habits"):
    pass


class LabelStatisticsParameters(NamedTuple):
    """One row for each label."""

    document_counts: Annotated[IntArray, StoredAs("counts")]
    first_years: Annotated[IntArray, StoredAs("first_years")]  # `_UNKNOWN_YEAR` if none is dated
    # The introduction year, the numbers of synonyms, tree numbers and words, and 1 if the name is
    # inverted, as in "Receptors, Dopamine".
    concept_properties: Annotated[IntArray, StoredAs("facts")]


class LabelStatisticsScorer(Scorer[LabelStatisticsSettings, LabelStatisticsParameters]):
    """Compute features for the other scorers' candidates, and add none."""

    settings_type = LabelStatisticsSettings
    parameters_type = LabelStatisticsParameters
    required_position = "last"
    supports_update = True
    is_low_latency = True

    @classmethod
    def fit_parameters(
        cls,
        settings: LabelStatisticsSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> LabelStatisticsParameters:
        parameters = _initialize_parameters(corpus.vocabulary.concepts)
        _add_corpus(parameters, build_lexicon(corpus), corpus, context)
        return parameters

    def update_parameters(
        self,
        corpus: IncrementalCorpus,
        context: TrainingContext,
        preceding_parameters: Mapping[str, Any],
    ) -> LabelStatisticsParameters:
        new_concepts = corpus.vocabulary.concepts[len(self.parameters.document_counts) :]
        array_pairs = zip(self.parameters, _initialize_parameters(new_concepts), strict=True)
        parameters = LabelStatisticsParameters._make(map(np.concatenate, array_pairs))
        # Building a lexicon takes longer than the rest of a small update.
        lexicon = preceding_parameters.get(LexiconSettings().type_tag) or build_lexicon(corpus)
        _add_corpus(parameters, lexicon, corpus, context, corpus.iterate_undecided_shards())
        return parameters

    @property
    def feature_count(self) -> int:
        return int(self._label_features.shape[1]) + _YEAR_FEATURE_COUNT + _DOCUMENT_FEATURE_COUNT

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        tokens = batch.token_batch.tokens
        indptr = batch.token_batch.indptr
        is_number = tokens.word_hashes.terms != tokens.word_hashes.stems
        number_tokens = np.flatnonzero(is_number[tokens.word_indices])
        number_fractions = np.diff(number_tokens.searchsorted(indptr)) / np.diff(indptr).clip(1)
        title_lengths = batch.token_batch.title_ends - indptr[:-1]
        document_features = np.array(
            [4 * np.sqrt(number_fractions), np.log(title_lengths.clip(0, 60) + 1.0) - 2], np.float32
        )
        years = np.array([d.year or _UNKNOWN_YEAR for d in batch.documents], np.float32)
        _write_features(
            self._label_features, self._label_years, years, document_features, candidates
        )

    def get_first_use_years(self) -> IntArray:
        return self.parameters.first_years

    @cached_property
    def _label_features(self) -> Float32Array:
        counts = self.parameters.document_counts.T.astype(np.float32)
        assigned, matched, correct, title_matched, title_correct = counts
        properties = self.parameters.concept_properties.T.astype(np.float32)
        _, synonym_counts, tree_number_counts, word_counts, is_inverted = properties
        return np.column_stack(
            [
                2 * (correct + 0.6) / (assigned + 1),
                2 * (correct + 0.3) / (matched + 1),
                2 * (title_correct + 0.7) / (title_matched + 1),
                2 * (correct - title_correct + 0.3) / (matched - title_matched + 1),
                np.log1p(matched) / 4,
                np.log1p(synonym_counts) / 2,
                np.log1p(tree_number_counts),
                word_counts.clip(0, 8) / 2,
                is_inverted,
            ]
        )

    @cached_property
    def _label_years(self) -> Float32Array:
        """The (labels, 2) years of introduction and of first use; 0 where unknown."""
        _, first_years, concept_properties = self.parameters
        first_years = np.where(first_years < _UNKNOWN_YEAR, first_years, 0)
        return np.column_stack([concept_properties[:, 0], first_years]).astype(np.float32)


def _initialize_parameters(concepts: Sequence[Concept]) -> LabelStatisticsParameters:
    properties = [
        (
            estimate_introduction_year(concept.id),
            len(concept.synonyms),
            len(concept.tree_numbers),
            len(concept.name.split()),
            "," in concept.name,
        )
        for concept in concepts
    ]
    property_array = np.array(properties).clip(0, _UNKNOWN_YEAR).astype(np.uint16)
    return LabelStatisticsParameters(
        np.zeros((len(concepts), _COLUMN_COUNT), np.uint32),
        np.full(len(concepts), _UNKNOWN_YEAR, np.uint16),
        property_array.reshape(-1, _CONCEPT_PROPERTY_COUNT),
    )


def _add_corpus(
    parameters: LabelStatisticsParameters,
    lexicon: LexiconParameters,
    corpus: Corpus,
    context: TrainingContext,
    undecided_shards: Iterable[Shard] = (),
) -> None:
    """Update the counts and the first years of `parameters` in place."""
    counts = parameters.document_counts
    counts[:, _ASSIGNED] += corpus.label_frequencies
    counters = [
        MatchCounters(counts[:, _MATCHED], counts[:, _CORRECT]),
        MatchCounters(counts[:, _TITLE_MATCHED], counts[:, _TITLE_CORRECT], is_title_only=True),
    ]
    count_matches(lexicon, corpus, context, counters, "label", undecided_shards)
    for shard in corpus.shards:
        years = np.where(shard.years > 0, shard.years, _UNKNOWN_YEAR).clip(0, _UNKNOWN_YEAR)
        entry_years = years.astype(np.uint16)[expand_row_indices(shard.label_matrix.indptr)]
        np.minimum.at(parameters.first_years, shard.label_matrix.indices, entry_years)


@compile_kernel
def _write_features(
    label_features: Float32Array,
    label_years: Float32Array,
    document_years: Float32Array,
    document_features: Float32Array,
    candidates: Candidates,
) -> None:
    """`document_features` has the shape (features, documents)."""
    labels, counts, features = candidates
    year_column = label_features.shape[1]
    document_column = year_column + _YEAR_FEATURE_COUNT
    zero = np.float32(0)
    for document in range(len(counts)):
        year = document_years[document]
        for i in range(counts[document]):
            label = labels[document, i]
            for column in range(year_column):
                features[document, i, column] = label_features[label, column]
            # The years by which the document predates the label's introduction and first use.
            introduction_gap = max(label_years[label, 0] + np.float32(3) - year, zero)
            use_gap = max(label_years[label, 1] - year, zero)
            clipped_gap = min(introduction_gap, np.float32(6))
            features[document, i, year_column] = clipped_gap / np.float32(3)
            features[document, i, year_column + 1] = introduction_gap > 4
            features[document, i, year_column + 2] = use_gap / (use_gap + np.float32(4))
            for column in range(len(document_features)):
                features[document, i, document_column + column] = document_features[
                    column, document
                ]
