"""Evaluate the suggestions of an indexing model, or external predictions."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from semindex.data.coercion import Documents, coerce_documents
from semindex.data.document import Document
from semindex.data.suggestion import Suggestion
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.evaluation.accumulator import MetricAccumulator
from semindex.evaluation.hierarchy import build_evaluation_hierarchy
from semindex.evaluation.matching import LabelEncoder, Rankings, match_rankings
from semindex.evaluation.predictions import PredictionTable
from semindex.evaluation.report import Report
from semindex.formats.reader import Reader
from semindex.indexing.indexer import Indexer
from semindex.indexing.selection import SelectionRule
from semindex.numeric.jit import BoolArray, IntArray
from semindex.utils.executors import prefetch_items
from semindex.utils.progress import SkipCounter, ignore_progress

logger = logging.getLogger(__name__)

_PREDICTION_BATCH_SIZE = 2048
_MAX_SAMPLE_SIZE = 5000

type RankedBatch = tuple[Sequence[Document], Rankings]


class Evaluation(NamedTuple):
    """A report, with the additional data that the HTML page shows."""

    report: Report
    accumulator: MetricAccumulator
    label_frequencies: IntArray | None
    sample: list[tuple[Document, list[int]]]  # the first documents, with their true labels


def evaluate(
    documents: Documents,
    indexer: Indexer | None = None,
    *,
    predictions: Iterable[Suggestion] | None = None,
    skip_automated: bool = False,
    threads: int | None = None,
    progress: Callable[[int], None] = ignore_progress,
) -> Report:
    """Evaluate `indexer`, by default the starter model, or `predictions` matched by document id.

    With `predictions`, the model only resolves heading names and supplies training frequencies.
    `skip_automated` excludes the records that NLM marks as indexed by software alone. `progress`
    receives the number of documents evaluated so far.
    """
    return run_evaluation(
        documents,
        indexer,
        predictions=predictions,
        skip_automated=skip_automated,
        thread_count=threads,
        progress=progress,
    ).report


def run_evaluation(
    documents: Documents,
    indexer: Indexer | None,
    *,
    predictions: Iterable[Suggestion] | None,
    skip_automated: bool,
    thread_count: int | None,
    progress: Callable[[int], None],
) -> Evaluation:
    """Return the report of `evaluate`, with the data behind it."""
    if not isinstance(indexer, Indexer | None):
        raise SemindexError(
            f"indexer has the type {type(indexer).__name__}; pass an Indexer, such as "
            "Indexer.load(path)"
        )
    is_default_model = indexer is None
    indexer = indexer or Indexer.load()
    labeled_documents = _select_labeled_documents(documents, skip_automated=skip_automated)
    label_encoder = LabelEncoder(indexer.vocabulary)
    if predictions is None:
        ranked_batches = rank_labels(indexer, labeled_documents, thread_count)
    else:
        table = PredictionTable(predictions, label_encoder)
        is_known = table.rankings.labels < len(indexer.label_frequencies)
        # The starter's vocabulary applies only if it has most of the predicted labels.
        if is_default_model and 2 * is_known.sum() <= len(is_known):
            label_encoder = table.reencode_without_vocabulary(label_encoder)
        ranked_batches = _pair_predictions(table, labeled_documents)

    vocabulary = label_encoder.vocabulary
    hierarchy = build_evaluation_hierarchy(vocabulary)
    accumulator = MetricAccumulator(label_encoder.label_names, hierarchy)
    unknown_labels = _UnknownLabelCounter(vocabulary)
    sample: list[tuple[Document, list[int]]] = []

    def encode_true_labels() -> Iterator[tuple[Sequence[Document], Rankings, IntArray, IntArray]]:
        for batch, rankings in ranked_batches:
            accumulator.major_topic_counts += _count_major_topics(batch, rankings, label_encoder)
            heading_lists = [document.labels or () for document in batch]
            yield batch, rankings, *label_encoder.encode_label_lists(heading_lists)

    for batch, rankings, true_indptr, true_labels in prefetch_items(encode_true_labels()):
        accumulator.add_batch(batch, match_rankings(rankings, true_indptr, true_labels))
        unknown_labels.add_batch(batch, true_indptr, true_labels)
        for i, document in enumerate(batch[: _MAX_SAMPLE_SIZE - len(sample)]):
            sample.append((document, true_labels[true_indptr[i] : true_indptr[i + 1]].tolist()))
        progress(accumulator.document_count)
    unknown_labels.report_counts()
    label_frequencies = indexer.label_frequencies if len(vocabulary) else None
    report = accumulator.build_report(label_frequencies)
    return Evaluation(report, accumulator, label_frequencies, sample)


def rank_labels(
    indexer: Indexer,
    documents: Iterable[Document],
    thread_count: int | None,
    is_allowed: BoolArray | None = None,
) -> Iterator[RankedBatch]:
    """Yield batches with all their candidates ranked. `is_allowed` is a mask of labels."""
    if is_allowed is None:
        is_allowed = np.ones(len(indexer.vocabulary), np.bool_)
    selection_rule = SelectionRule(limit=None, threshold=0, is_allowed=is_allowed)
    for selected in indexer.predict_batches(documents, selection_rule, thread_count):
        batch, rows, labels, scores, is_major, _ = selected
        indptr = np.searchsorted(rows, np.arange(len(batch.documents) + 1))
        ranks = np.arange(len(rows)) - indptr[rows]
        is_assigned = indexer.manifest.is_assigned(ranks, scores)
        yield batch.documents, Rankings(indptr, labels, scores, is_assigned, is_major)


def _count_major_topics(
    documents: Sequence[Document], rankings: Rankings, label_encoder: LabelEncoder
) -> IntArray:
    """Return the count triple of major topics, over the documents that mark them."""
    topic_lists = list(map(label_encoder.vocabulary.get_major_topics, documents))
    marked_rows = np.flatnonzero([topics is not None for topics in topic_lists])
    predicted_topics = rankings.filter_entries(rankings.is_major).select_documents(marked_rows)
    true_indptr, true_topics = label_encoder.encode_label_lists(
        [topics for topics in topic_lists if topics is not None]
    )
    matched = match_rankings(predicted_topics, true_indptr, true_topics)
    return np.asarray(matched.count_by_document().sum(axis=0))


def _pair_predictions(
    table: PredictionTable, documents: Iterable[Document]
) -> Iterator[RankedBatch]:
    for batch in batched(documents, _PREDICTION_BATCH_SIZE, strict=False):
        yield batch, table.pop_rankings(batch)
    table.report_mismatches()


def _select_labeled_documents(documents: Documents, *, skip_automated: bool) -> Iterator[Document]:
    has_labeled_document = False
    skipped = SkipCounter()
    for document in coerce_documents(documents):
        if document.labels is None:
            skipped["documents without labels"] += 1
        elif document.undecided:
            skipped["documents that are only partly reviewed"] += 1
        elif skip_automated and document.is_automated:
            skipped["documents that NLM's software labeled"] += 1
        else:
            has_labeled_document = True
            yield document
    if not has_labeled_document:
        source_name = documents.name if isinstance(documents, Reader) else "the data"
        raise SemindexError(
            f"{source_name}: no document has labels to compare with{skipped.format_counts()}; "
            "add labeled documents"
        )
    skipped.log_counts()


class _UnknownLabelCounter:
    """Count the true labels that the vocabulary lacks. They remain in the metrics."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._total_count = 0
        self._unknown_count = 0
        self._first_occurrence = ""

    def add_batch(self, documents: Sequence[Document], indptr: IntArray, labels: IntArray) -> None:
        unknown_entries = np.flatnonzero(labels >= len(self._vocabulary))
        self._total_count += len(labels)
        self._unknown_count += len(unknown_entries)
        if len(unknown_entries) and not self._first_occurrence:
            document = documents[np.searchsorted(indptr, unknown_entries[0], "right") - 1]
            heading = next(
                heading
                for heading in document.labels or ()
                if self._vocabulary.find_label_index(heading) is None
            )
            self._first_occurrence = f"{document.location}: the label {heading!r}"

    def report_counts(self) -> None:
        """Log a warning if some labels are unknown, and raise if all are."""
        if not self._unknown_count or not len(self._vocabulary):
            return
        message = f"{self._first_occurrence} is not in the model's vocabulary"
        if self._unknown_count == self._total_count:
            raise SemindexError(
                f"{message}, nor is any other; pass the model for these labels as indexer (--model)"
            )
        logger.warning(
            "%s; %d uses of such labels still count as true labels", message, self._unknown_count
        )
