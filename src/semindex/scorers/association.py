"""The association scorer uses how often the training documents with a term had each label."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.label_pairs import ColumnSource, PreviousCounts, count_top_pairs
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import IntArray, compile_kernel
from semindex.numeric.sparse import CsrMatrix, gather_row_entries, get_matrix_values, prefetch_rows
from semindex.numeric.stored_name import StoredAs
from semindex.numeric.top_k import append_top_k
from semindex.scorers.base import Scorer, ScorerSettings
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch
from semindex.text.terms import TfidfVectors

_SMOOTHING_COUNT = 2  # pseudo-documents that have the term and no label
_WEIGHTED_SUM, _MAX_PROBABILITY = range(2)  # the columns of the kernel's table of labels


class AssociationSettings(ScorerSettings, frozen=True, tag="association"):
    """A term keeps its top `labels_per_term` labels that share `min_document_count` documents."""

    max_candidates: int = msgspec.field(default=76, name="fill_to")
    labels_per_term: int = 16
    min_document_count: int = msgspec.field(default=3, name="min_documents")


class AssociationParameters(NamedTuple):
    pair_counts: Annotated[CsrMatrix, StoredAs("shared")]  # (terms, labels): documents with both
    term_frequencies: Annotated[IntArray, StoredAs("term_frequencies")]  # documents with the term
    label_count: Annotated[int, StoredAs("label_count")]


class AssociationScorer(Scorer[AssociationSettings, AssociationParameters]):
    """Score a label by P(label | term), averaged over a document's terms by squared tf-idf."""

    settings_type = AssociationSettings
    parameters_type = AssociationParameters
    evidence_type = "words"
    supports_update = True
    is_low_latency = True

    @classmethod
    def fit_parameters(
        cls,
        settings: AssociationSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> AssociationParameters:
        return _count_associations(settings, corpus, context, None)

    def update_parameters(
        self,
        corpus: IncrementalCorpus,
        context: TrainingContext,
        preceding_parameters: Mapping[str, Any],
    ) -> AssociationParameters:
        previous = PreviousCounts(
            corpus.expand_term_rows(self.parameters.pair_counts),
            corpus.expand_term_values(self.parameters.term_frequencies),
            corpus.label_priors,
        )
        return _count_associations(self.settings, corpus, context, previous)

    @property
    def feature_count(self) -> int:
        return 3

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        _score_associations(self.parameters, batch.vectors, candidates, max_candidates)

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        vectors = batch.vectors
        query_indices, entries = gather_row_entries(vectors.indptr, document_indices)
        term_ids = vectors.term_ids[entries]
        pair_counts = get_matrix_values(
            self.parameters.pair_counts, term_ids, labels[query_indices]
        )
        smoothed_frequencies = self.parameters.term_frequencies[term_ids] + _SMOOTHING_COUNT
        weights = vectors.weights[entries] ** 2 * pair_counts / smoothed_frequencies
        return TokenAttributions(
            query_indices,
            vectors.first_tokens[entries],
            vectors.last_tokens[entries],
            weights.astype(np.float32),
        )


def _count_associations(
    settings: AssociationSettings,
    corpus: Corpus,
    context: TrainingContext,
    previous: PreviousCounts | None,
) -> AssociationParameters:
    pair_counts, term_frequencies = count_top_pairs(
        ColumnSource.from_corpus_terms(corpus),
        corpus.label_matrix,
        context,
        max_partner_count=settings.labels_per_term,
        min_pair_count=settings.min_document_count,
        previous=previous,
    )
    return AssociationParameters(
        CsrMatrix.from_scipy(pair_counts), term_frequencies, len(corpus.vocabulary)
    )


@compile_kernel
def _score_associations(
    parameters: AssociationParameters,
    vectors: TfidfVectors,
    candidates: Candidates,
    max_candidates: int,
) -> None:
    (indptr, pair_labels, pair_counts), term_frequencies, label_count = parameters
    labels, counts, features = candidates
    term_ids = vectors.term_ids
    weights = vectors.weights
    inverse_frequencies = np.empty_like(weights)
    for i in range(len(term_ids)):
        smoothed_frequency = np.float32(term_frequencies[term_ids[i]] + _SMOOTHING_COUNT)
        inverse_frequencies[i] = np.float32(1) / smoothed_frequency
    totals = np.zeros((label_count, 2), np.float32)
    touched_labels = np.empty(label_count + 1, np.uint32)  # where `totals` is nonzero
    scores = np.empty(label_count, np.float32)
    is_candidate = np.zeros(label_count, np.uint8)
    for document in range(len(counts)):
        touched_count = 0
        for i in range(vectors.indptr[document], vectors.indptr[document + 1]):
            prefetch_rows(indptr, pair_labels, pair_counts, term_ids, i)
            inverse_frequency = inverse_frequencies[i]
            weight = weights[i] * weights[i]
            for j in range(indptr[term_ids[i]], indptr[term_ids[i] + 1]):
                label = pair_labels[j]
                probability = np.float32(pair_counts[j]) * inverse_frequency
                touched_labels[touched_count] = label
                touched_count += totals[label, _MAX_PROBABILITY] == 0
                totals[label, _WEIGHTED_SUM] += weight * probability
                totals[label, _MAX_PROBABILITY] = max(totals[label, _MAX_PROBABILITY], probability)
        max_score = np.float32(1e-9)
        for i in range(touched_count):
            scores[i] = totals[touched_labels[i], _WEIGHTED_SUM]
            max_score = max(max_score, scores[i])
        new_labels = touched_labels[:touched_count]
        counts[document] = append_top_k(
            labels[document], counts[document], max_candidates, new_labels, scores, is_candidate
        )
        for candidate in range(counts[document]):
            label = labels[document, candidate]
            features[document, candidate, 0] = 4 * np.sqrt(totals[label, _WEIGHTED_SUM])
            features[document, candidate, 1] = totals[label, _WEIGHTED_SUM] / max_score
            features[document, candidate, 2] = 2 * totals[label, _MAX_PROBABILITY]
        for i in range(touched_count):
            totals[touched_labels[i], _WEIGHTED_SUM] = 0
            totals[touched_labels[i], _MAX_PROBABILITY] = 0
