"""Evaluate a note tagger: by sentence as the RDSM paper does, and by note as i2b2 does."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from semindex.data.coercion import Documents
from semindex.data.document import Document
from semindex.data.note_fields import coerce_notes
from semindex.data.scores import Scores
from semindex.errors import SemindexError
from semindex.evaluation.curves import ScoreCounts, compute_auc
from semindex.notes.label_scheme import get_record_labels, has_sentence_labels
from semindex.notes.sentence_labels import SentenceLabels, concatenate_sentence_labels
from semindex.notes.sentences import Sentences, batch_by_note
from semindex.notes.tagger import NoteTagger
from semindex.numeric.jit import BoolArray, Float32Array
from semindex.utils.executors import ThreadExecutor
from semindex.utils.progress import SkipCounter

logger = logging.getLogger(__name__)

type _LabelsByNote = defaultdict[object, set[str]]


class ClassScores(Scores, frozen=True):
    """The sentence-level scores of one class, or their mean over classes."""

    auc: float | None  # None if the sentences are all positive or all negative
    support: int


class SentenceReport(msgspec.Struct, frozen=True):
    """Sentence-level scores. The field names are JSON keys."""

    count: int
    micro: Scores
    macro: ClassScores  # the mean over the classes that are true or assigned at least once
    classes: dict[str, ClassScores]


class NoteReport(msgspec.Struct, frozen=True):
    """Note-level scores. The field names are JSON keys."""

    notes: int
    missing: int  # the number of notes without a prediction, whose labels are all false negatives
    micro: Scores  # over the notes' label sets; this is i2b2's primary score
    sentences: SentenceReport | None  # None if only whole notes can be compared


class _LabeledSentence(NamedTuple):
    true_classes: set[str]
    scores: Float32Array  # one for each class of the model
    is_assigned: BoolArray


class _TaggedBatch(NamedTuple):
    sentences: Sentences
    predicted_labels: SentenceLabels
    labeled_sentences: list[_LabeledSentence]


def evaluate_notes(
    records: Documents,
    tagger: NoteTagger | None = None,
    *,
    predictions: Iterable[tuple[str, Iterable[str]]] | None = None,
    threads: int | None = None,
) -> NoteReport:
    """Compare the true labels with those of `tagger`, or with `predictions` of (id, labels)."""
    if (tagger is None) == (predictions is None):
        raise SemindexError(
            "pass either a model (tagger, --model) or predictions (--predictions), but not both"
        )
    if not isinstance(tagger, NoteTagger | None):
        raise SemindexError(
            f"tagger has the type {type(tagger).__name__}; pass a NoteTagger, such as "
            "NoteTagger.load(path)"
        )
    labeled_records = _select_labeled_records(coerce_notes(records))
    if tagger is None:
        return _evaluate_predictions(labeled_records, predictions or ())
    return _evaluate_tagger(labeled_records, tagger, threads)


def score_labeled_sentences(
    tagger: NoteTagger, records: list[Document]
) -> tuple[Float32Array, BoolArray]:
    """Return the scores and the assignments, of shape (labeled sentences, classes)."""
    sentences = [
        sentence
        for batch in batch_by_note(records)
        for sentence in _tag_batch(tagger, batch).labeled_sentences
    ]
    return np.array([s.scores for s in sentences]), np.array([s.is_assigned for s in sentences])


def _select_labeled_records(records: Iterable[Document]) -> Iterator[Document]:
    skipped = SkipCounter()
    for record in records:
        if record.labels is None and record.annotations is None:
            skipped["records without labels"] += 1
        else:
            yield record
    skipped.log_counts()


def _evaluate_predictions(
    records: Iterable[Document], predictions: Iterable[tuple[str, Iterable[str]]]
) -> NoteReport:
    labels_by_record_id = defaultdict[str, set[str]](set)
    for record_id, labels in predictions:
        labels_by_record_id[record_id].update(labels)
    true_labels: _LabelsByNote = defaultdict(set)
    assigned_labels: _LabelsByNote = defaultdict(set)
    for record in records:
        note_key = record.note_key or record.id
        true_labels[note_key] |= get_record_labels(record)
        if record.id in labels_by_record_id:
            assigned_labels[note_key] |= labels_by_record_id[record.id]
    return _build_note_report(true_labels, assigned_labels, None)


def _evaluate_tagger(
    records: Iterable[Document], tagger: NoteTagger, thread_count: int | None
) -> NoteReport:
    true_labels: _LabelsByNote = defaultdict(set)
    labeled_sentences: list[_LabeledSentence] = []
    label_batches: list[SentenceLabels] = []
    note_index_by_key: dict[object, int] = {}
    note_indices: list[int] = []  # one for each sentence of all batches
    executor = ThreadExecutor(thread_count)
    for batch in executor.map_ordered(partial(_tag_batch, tagger), batch_by_note(records)):
        sentence_indices = batch.predicted_labels.sentence_indices + len(note_indices)
        label_batches.append(batch.predicted_labels._replace(sentence_indices=sentence_indices))
        labeled_sentences += batch.labeled_sentences
        sentence_counts = np.diff(batch.sentences.indptr).tolist()
        for record, sentence_count in zip(batch.sentences.records, sentence_counts, strict=True):
            # A record without a note key is a note of its own.
            note_key = record.note_key or len(note_index_by_key)
            note_index = note_index_by_key.setdefault(note_key, len(note_index_by_key))
            note_indices += [note_index] * sentence_count
            true_labels[note_index] |= get_record_labels(record)

    scheme = tagger.manifest.scheme
    note_labels = concatenate_sentence_labels(label_batches).aggregate_note_labels(
        scheme, np.array(note_indices, np.int64), len(note_index_by_key)
    )
    assigned_labels: _LabelsByNote = defaultdict(set, enumerate(map(set, note_labels)))
    sentence_report = (
        _build_sentence_report(labeled_sentences, scheme.classes) if labeled_sentences else None
    )
    return _build_note_report(true_labels, assigned_labels, sentence_report)


def _tag_batch(tagger: NoteTagger, records: list[Document]) -> _TaggedBatch:
    """A record without annotations is evaluated as one sentence, even if the tagger splits it."""
    scheme = tagger.manifest.scheme
    sentences = Sentences.from_records(records)
    scores, is_assigned, predicted_labels = tagger.predictor.predict_sentences(sentences)
    labeled_sentences: list[_LabeledSentence] = []
    for i, record in enumerate(records):
        rows = slice(*sentences.indptr[i : i + 2])
        if record.annotations is None:
            sentence = _LabeledSentence(
                scheme.get_classes(record.labels or ()),
                scores[rows].max(axis=0, initial=0),
                np.asarray(is_assigned[rows].any(axis=0)),
            )
            labeled_sentences.append(sentence)
        elif has_sentence_labels(record):
            true_classes = map(scheme.get_classes, sentences.find_true_labels(i))
            labeled_sentences += map(
                _LabeledSentence, true_classes, scores[rows], is_assigned[rows], strict=True
            )
    return _TaggedBatch(sentences, predicted_labels, labeled_sentences)


def _build_note_report(
    true_labels: _LabelsByNote,
    assigned_labels: _LabelsByNote,
    sentence_report: SentenceReport | None,
) -> NoteReport:
    if not true_labels:
        raise SemindexError("no record has labels to compare with; check the files")
    micro = Scores.from_counts(
        sum(len(true_labels[note] & labels) for note, labels in assigned_labels.items()),
        sum(map(len, assigned_labels.values())),
        sum(map(len, true_labels.values())),
    )
    missing_count = len(true_labels) - len(assigned_labels)
    return NoteReport(len(true_labels), missing_count, micro, sentence_report)


def _build_sentence_report(
    sentences: list[_LabeledSentence], model_classes: list[str]
) -> SentenceReport:
    true_class_sets, score_rows, assignment_rows = zip(*sentences, strict=True)
    unknown_classes = sorted(set[str]().union(*true_class_sets).difference(model_classes))
    if unknown_classes:
        logger.warning(
            "the model lacks %d of the classes, which count as false negatives",
            len(unknown_classes),
        )
    class_names = model_classes + unknown_classes
    padding = (0, 0), (0, len(unknown_classes))
    scores = np.pad(score_rows, padding)
    is_assigned = np.pad(assignment_rows, padding)
    is_true = np.array([[name in classes for name in class_names] for classes in true_class_sets])
    scores_by_class = {
        name: _compute_class_scores(scores[:, i], is_assigned[:, i], is_true[:, i])
        for i, name in enumerate(class_names)
        if is_true[:, i].any() or is_assigned[:, i].any()
    }
    class_scores = scores_by_class.values()
    defined_aucs = [s.auc for s in class_scores if s.auc is not None]
    macro = ClassScores(
        precision=_compute_mean([s.precision for s in class_scores]),
        recall=_compute_mean([s.recall for s in class_scores]),
        f1=_compute_mean([s.f1 for s in class_scores]),
        auc=_compute_mean(defined_aucs) if defined_aucs else None,
        support=int(is_true.sum()),
    )
    micro = Scores.from_masks(is_assigned, is_true)
    return SentenceReport(len(sentences), micro, macro, scores_by_class)


def _compute_class_scores(
    scores: Float32Array, is_assigned: BoolArray, is_true: BoolArray
) -> ClassScores:
    support = int(is_true.sum())
    score_counts = ScoreCounts.from_pairs(scores.astype(np.float64), is_true)
    auc = compute_auc(score_counts.compute_roc_curve(len(scores), support))
    metrics = Scores.from_masks(is_assigned, is_true)
    return ClassScores(metrics.precision, metrics.recall, metrics.f1, auc, support)


def _compute_mean(values: list[float]) -> float:
    """Return the mean of `values`, or 0 if there are none."""
    return sum(values) / (len(values) or 1)
