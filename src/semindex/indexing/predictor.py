"""Prediction with a trained model: candidates, ranking, selection and evidence."""

import logging
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semindex.data.document import Document
from semindex.data.scores import SCORE_DECIMALS
from semindex.data.suggestion import Evidence, Heading, Suggestion
from semindex.indexing.candidate_generation import ScorerPipeline
from semindex.indexing.heads import MAJOR_TOPIC_HEAD
from semindex.indexing.model import Model
from semindex.indexing.name_matches import find_assignable_labels, match_exact_names
from semindex.indexing.ranker import NO_SCORE, Ranking
from semindex.indexing.selection import SelectionRule
from semindex.indexing.year_range import drop_uncovered_years, get_covered_years
from semindex.numeric.jit import BoolArray, Float32Array, IntArray
from semindex.scorers.evidence import collect_evidence
from semindex.text.batch import Batch, generate_growing_batches
from semindex.text.unknown_words import UnknownTextDetector
from semindex.utils.executors import ThreadExecutor

logger = logging.getLogger(__name__)


class SelectedLabels(NamedTuple):
    """The labels selected for a batch: one array entry for each, by document and then by score."""

    batch: Batch
    document_indices: IntArray
    labels: IntArray
    scores: NDArray[np.float64]  # rounded to SCORE_DECIMALS
    is_major: BoolArray
    major_probabilities: Float32Array  # conditional on the label applying


class _InputFlags(NamedTuple):
    """For each document of a batch, the conditions that restrict its headings."""

    is_empty: BoolArray  # it has no words
    is_unknown_text: BoolArray  # it is not in the model's language


class Predictor:
    """A model with the lookup tables that prediction derives from it. It is thread-safe."""

    def __init__(self, model: Model) -> None:
        self._model = model
        label_features = model.ranker.label_features
        self._pipeline = ScorerPipeline(model.scorers, label_features, label_features.frequencies)
        self._idf = model.dictionary.compute_idf()
        self._label_ids = np.array([concept.id for concept in model.vocabulary], object)
        self._label_names = np.array([concept.name for concept in model.vocabulary], object)

    @cached_property
    def is_assignable(self) -> BoolArray:
        """For each label, whether the model can propose it."""
        return find_assignable_labels(self._model)

    def predict_batches(
        self, documents: Iterable[Document], selection_rule: SelectionRule, thread_count: int | None
    ) -> Iterator[SelectedLabels]:
        """Return a stream of each batch's selected labels."""
        select_labels = partial(self._select_labels, selection_rule=selection_rule)
        executor = ThreadExecutor(thread_count)
        results = executor.map_ordered(select_labels, generate_growing_batches(documents))
        return _log_flagged_inputs(results)

    def generate_suggestions(
        self,
        documents: Iterable[Document],
        selection_rule: SelectionRule,
        thread_count: int | None,
        *,
        with_evidence: bool,
        with_major_probability: bool,
    ) -> Iterator[Suggestion]:
        """Return a stream of one suggestion for each document, in input order."""
        build_suggestions = partial(
            self._build_suggestions,
            selection_rule=selection_rule,
            with_evidence=with_evidence,
            with_major_probability=with_major_probability,
        )
        executor = ThreadExecutor(thread_count)
        results = executor.map_ordered(build_suggestions, generate_growing_batches(documents))
        return (suggestion for batch in _log_flagged_inputs(results) for suggestion in batch)

    def explain_headings(
        self, document: Document, heading_ids: Iterable[str]
    ) -> dict[str, Evidence]:
        """Return the evidence in `document` for each of `heading_ids` that the vocabulary has."""
        label_indices = self._model.vocabulary.label_indices
        known_ids = [heading_id for heading_id in heading_ids if heading_id in label_indices]
        labels = np.array([label_indices[heading_id] for heading_id in known_ids], np.int64)
        batch = self._build_batch([document])
        evidence = collect_evidence(self._model.scorers, batch, np.zeros_like(labels), labels)
        return dict(zip(known_ids, evidence, strict=True))

    @cached_property
    def _covered_years(self) -> tuple[int, int] | None:
        return get_covered_years(self._model)

    @cached_property
    def _unknown_text_detector(self) -> UnknownTextDetector:
        return UnknownTextDetector(self._model.dictionary, self._model.vocabulary)

    def _build_batch(self, documents: list[Document]) -> Batch:
        return Batch.from_documents(
            drop_uncovered_years(documents, self._covered_years),
            self._model.dictionary,
            self._idf,
            use_bigrams=self._model.manifest.preset.terms.use_bigrams,
        )

    def _select_labels(
        self, documents: list[Document], selection_rule: SelectionRule
    ) -> tuple[SelectedLabels, _InputFlags]:
        batch = self._build_batch(documents)
        ranking = self._model.ranker.rank_candidates(self._pipeline.generate_candidates(batch))
        is_empty = np.diff(batch.token_batch.indptr) == 0
        is_unknown_text = self._restrict_unknown_text(batch, ranking)
        ranking.scores[is_empty] = NO_SCORE

        document_indices, candidate_indices = selection_rule.select_candidates(ranking)
        selected = Ranking._make(array[document_indices, candidate_indices] for array in ranking)
        major_threshold = self._model.manifest.major_threshold or np.inf
        selected_labels = SelectedLabels(
            batch,
            document_indices,
            labels=selected.labels.astype(np.int64),
            scores=selected.scores.astype(np.float64).round(SCORE_DECIMALS),
            is_major=selected.compute_head_scores(MAJOR_TOPIC_HEAD) >= major_threshold,
            major_probabilities=selected.probabilities[:, MAJOR_TOPIC_HEAD.column],
        )
        return selected_labels, _InputFlags(is_empty, is_unknown_text)

    def _restrict_unknown_text(self, batch: Batch, ranking: Ranking) -> BoolArray:
        """Return whether each document is in an unknown language.

        In `ranking`, such a document keeps only the candidates whose exact names it contains.
        """
        detector = self._unknown_text_detector
        is_unknown_text = detector.detect_citations(batch)
        rows = np.flatnonzero(is_unknown_text)
        if len(rows):
            flagged_batch = self._build_batch([batch.documents[row] for row in rows.tolist()])
            token_batch = flagged_batch.token_batch
            matches = match_exact_names(self._model, token_batch, ranking.labels[rows])
            is_unknown_text[rows] = detector.detect_citations(flagged_batch, matches.is_in_phrase)
            is_dropped = is_unknown_text[rows, None] & ~matches.is_named
            ranking.scores[rows] = np.where(is_dropped, NO_SCORE, ranking.scores[rows])
        return is_unknown_text

    def _build_suggestions(
        self,
        documents: list[Document],
        selection_rule: SelectionRule,
        *,
        with_evidence: bool,
        with_major_probability: bool,
    ) -> tuple[list[Suggestion], _InputFlags]:
        selected, input_flags = self._select_labels(documents, selection_rule)
        batch, document_indices, labels, scores, is_major, major_probabilities = selected
        columns = self._label_ids[labels], self._label_names[labels], scores, is_major
        headings = list(map(Heading, *(column.tolist() for column in columns), strict=True))
        if with_major_probability:
            for heading, probability in zip(headings, major_probabilities.tolist(), strict=True):
                heading.major = round(probability, SCORE_DECIMALS)
        if with_evidence:
            label_evidence = collect_evidence(self._model.scorers, batch, document_indices, labels)
            for heading, evidence in zip(headings, label_evidence, strict=True):
                heading.evidence = evidence

        indptr = np.searchsorted(document_indices, np.arange(len(documents) + 1))
        suggestions = [
            Suggestion(document.id, headings[start:end], is_unknown_text)
            for document, (start, end), is_unknown_text in zip(
                documents,
                pairwise(indptr.tolist()),
                input_flags.is_unknown_text.tolist(),
                strict=True,
            )
        ]
        return suggestions, input_flags


def _log_flagged_inputs[Result](results: Iterator[tuple[Result, _InputFlags]]) -> Iterator[Result]:
    """Yield each result, and at the end warn about the numbers of flagged documents."""
    document_count = empty_count = unknown_count = 0
    for result, (is_empty, is_unknown_text) in results:
        document_count += len(is_empty)
        empty_count += int(is_empty.sum())
        unknown_count += int(is_unknown_text.sum())
        yield result
    if empty_count:
        logger.warning(
            "%d of %d documents had no words, and got no headings", empty_count, document_count
        )
    if unknown_count:
        logger.warning(
            "%d of %d documents are not in the model's language, and got only headings whose exact "
            "names they contain",
            unknown_count,
            document_count,
        )
