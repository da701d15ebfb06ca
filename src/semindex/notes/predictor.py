"""Apply a note model to records."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from semindex.data.coercion import Documents
from semindex.data.document import Document
from semindex.data.note_fields import coerce_notes
from semindex.data.scores import SCORE_DECIMALS
from semindex.data.tagged_note import Label, LabelEvidence, Sentence, TaggedNote
from semindex.notes.combiner import CONTEXT_RADIUS, compute_sentence_features
from semindex.notes.contexts import ClassCues, ConceptFinder, collect_contexts
from semindex.notes.evidence import collect_label_evidence
from semindex.notes.model import NoteModel
from semindex.notes.sentence_labels import SentenceLabels, concatenate_sentence_labels
from semindex.notes.sentences import Sentences, batch_by_note
from semindex.notes.suppression import compute_cue_weights
from semindex.numeric.jit import BoolArray, Float32Array
from semindex.numeric.sparse import expand_row_indices, group_by_row
from semindex.text.batch import Batch
from semindex.text.context_triggers import CONTEXT_FLAGS
from semindex.text.unknown_words import UnknownTextDetector
from semindex.utils.dask_executor import connect_cluster
from semindex.utils.executors import ThreadExecutor

logger = logging.getLogger(__name__)

# It bounds memory for a long note, and is large because threads scale only with long kernels.
_DEFAULT_WINDOW_SIZE = 16_384


class _ScoredWindow(NamedTuple):
    """Consecutive sentences. `batch` adds neighbors on both sides, which get no labels."""

    batch: Batch
    offset: int  # the index of the batch's first sentence among all sentences
    core: slice  # the batch without the neighbors
    scores: Float32Array  # (sentences of the batch, classes)
    is_assigned: BoolArray
    cues: ClassCues
    is_unfamiliar: BoolArray  # by sentence of the batch

    @property
    def sentence_range(self) -> slice:
        """The core's indices among all sentences."""
        return slice(self.offset + self.core.start, self.offset + self.core.stop)


class SentencePredictor:
    """Scores sentences and assigns their labels. It is thread-safe."""

    def __init__(self, model: NoteModel, window_size: int = _DEFAULT_WINDOW_SIZE) -> None:
        """`window_size` is the number of sentences scored at once, and does not affect results."""
        self._model = model
        self._window_size = window_size
        self._scheme = model.manifest.scheme
        self._class_names = np.array(self._scheme.classes, object)
        self._idf = model.dictionary.compute_idf()
        self._detector = UnknownTextDetector(model.dictionary)
        classes = model.manifest.classes
        # Output scores are rounded, and the rounded score decides whether a class is assigned.
        thresholds = np.array([summary.threshold for summary in classes], np.float32)
        self._thresholds = thresholds - 10**-SCORE_DECIMALS / 2
        self._suppressing_flags = np.array(
            [sum(CONTEXT_FLAGS[name] for name in c.suppressing_contexts) for c in classes]
        )

    def tag_records(
        self,
        records: Documents,
        *,
        explain: bool,
        concept_finder: ConceptFinder | None,
        thread_count: int | None,
        cluster_address: str | None,
    ) -> Iterator[TaggedNote]:
        """Yield one result for each record, and then log how many were unfamiliar."""
        tag_batch = partial(self._tag_batch, explain=explain, concept_finder=concept_finder)
        note_count = unfamiliar_count = 0
        with connect_cluster(cluster_address) as cluster:
            executor = cluster or ThreadExecutor(thread_count)
            batches = batch_by_note(coerce_notes(records))
            for note in chain.from_iterable(executor.map_ordered(tag_batch, batches)):
                note_count += 1
                unfamiliar_count += note.unfamiliar
                yield note
        if unfamiliar_count:
            logger.warning(
                "%d of %d records are not in the model's language, and got no labels",
                unfamiliar_count,
                note_count,
            )

    def predict_sentences(
        self, sentences: Sentences
    ) -> tuple[Float32Array, BoolArray, SentenceLabels]:
        """Return the scores and assignments, of shape (sentences, classes), and the labels."""
        shape = len(sentences.documents), len(self._class_names)
        scores = np.zeros(shape, np.float32)
        is_assigned = np.zeros(shape, np.bool_)
        window_labels = []
        for window in self._score_windows(sentences):
            scores[window.sentence_range] = window.scores[window.core]
            is_assigned[window.sentence_range] = window.is_assigned[window.core]
            window_labels.append(self._collect_labels(window, None))
        return scores, is_assigned, concatenate_sentence_labels(window_labels)

    def _tag_batch(
        self, records: list[Document], explain: bool, concept_finder: ConceptFinder | None
    ) -> list[TaggedNote]:
        sentences = Sentences.from_records(records)
        tagged_sentences: list[Sentence] = []
        window_labels = []
        is_unfamiliar = np.zeros(len(sentences.documents), np.bool_)
        for window in self._score_windows(sentences):
            batch_range = slice(window.offset, window.offset + len(window.scores))
            starts = sentences.starts[batch_range]
            labels = self._collect_labels(window, starts.tolist() if explain else None)
            window_labels.append(labels)
            rounded_scores = labels.scores.astype(np.float64).round(SCORE_DECIMALS).tolist()
            output_labels = map(Label, labels.labels, rounded_scores, labels.evidence, strict=True)
            batch_sentences = map(
                Sentence,
                starts.tolist(),
                sentences.ends[batch_range].tolist(),
                group_by_row(output_labels, labels.sentence_indices - window.offset, len(starts)),
                collect_contexts(
                    window.batch.token_batch,
                    window.cues,
                    self._scheme.classes,
                    starts,
                    concept_finder,
                ),
                window.is_unfamiliar.tolist(),
                strict=True,
            )
            tagged_sentences += list(batch_sentences)[window.core]
            is_unfamiliar[window.sentence_range] = window.is_unfamiliar[window.core]

        record_indices = expand_row_indices(sentences.indptr)
        labels = concatenate_sentence_labels(window_labels)
        record_ids = [record.id for record in records]
        record_labels = labels.aggregate_note_labels(self._scheme, record_indices, len(records))
        record_sentences = group_by_row(tagged_sentences, record_indices, len(records))
        notes = list(map(TaggedNote, record_ids, record_labels, record_sentences, strict=True))
        for index in _find_unfamiliar_records(sentences, is_unfamiliar, labels):
            notes[index].labels = ()  # removes i2b2's default keys
            notes[index].unfamiliar = True
        return notes

    def _score_windows(self, sentences: Sentences) -> Iterator[_ScoredWindow]:
        model = self._model
        sentence_count = len(sentences.documents)
        for start in range(0, sentence_count, self._window_size):
            end = min(start + self._window_size, sentence_count)
            offset = max(start - CONTEXT_RADIUS, 0)
            documents = sentences.documents[offset : end + CONTEXT_RADIUS]
            note_indices = sentences.note_indices[offset : end + CONTEXT_RADIUS]
            batch = Batch.from_documents(
                documents, model.dictionary, self._idf, use_bigrams=True, with_contexts=True
            )
            # Negation in another language is not detected, so no label would be reliable.
            is_unfamiliar = self._detector.detect_sentences(batch, note_indices, CONTEXT_RADIUS)
            token_batch = batch.token_batch
            token_batch.context_flags[is_unfamiliar.repeat(np.diff(token_batch.indptr))] = 0

            features = compute_sentence_features(
                model.scorers, [batch] * len(model.scorers), note_indices, len(self._class_names)
            )
            scores = model.combiner.predict_probabilities(features)
            scores[(features.token_counts == 0) | is_unfamiliar] = 0
            core = slice(start - offset, end - offset)
            is_assigned = np.zeros(scores.shape, np.bool_)
            is_assigned[core] = (scores[core] >= self._thresholds) & ~is_unfamiliar[core, None]
            cues = self._suppress_labels(batch, scores, is_assigned)
            yield _ScoredWindow(batch, offset, core, scores, is_assigned, cues, is_unfamiliar)

    def _suppress_labels(
        self, batch: Batch, scores: Float32Array, is_assigned: BoolArray
    ) -> ClassCues:
        """Clear the suppressed pairs in `scores` and `is_assigned`, and return the cues."""
        token_batch = batch.token_batch
        has_context = np.zeros(len(scores), np.bool_)
        has_context[expand_row_indices(token_batch.indptr)[token_batch.context_flags > 0]] = True
        pair_indices = np.flatnonzero(is_assigned & has_context[:, None])
        sentence_indices, labels = np.divmod(pair_indices, scores.shape[1])
        cues = compute_cue_weights(self._model.scorers[-1], batch, sentence_indices, labels)
        is_suppressed = cues.depends_on_context(self._suppressing_flags[labels])
        suppressed_pairs = sentence_indices[is_suppressed], labels[is_suppressed]
        scores[suppressed_pairs] = 0
        is_assigned[suppressed_pairs] = False
        has_cue = cues.first_tokens >= 0
        arrays = labels, cues.first_tokens, cues.last_tokens, is_suppressed
        return ClassCues._make(array[has_cue] for array in arrays)

    def _collect_labels(
        self, window: _ScoredWindow, sentence_offsets: list[int] | None
    ) -> SentenceLabels:
        """Return the assigned labels. They have evidence if `sentence_offsets` is given."""
        rows, classes = np.divmod(np.flatnonzero(window.is_assigned), len(self._class_names))
        evidence: Sequence[LabelEvidence | None] = [None] * len(rows)
        if sentence_offsets:
            evidence = collect_label_evidence(
                self._model, window.batch, rows, classes, sentence_offsets
            )
        class_names = self._class_names[classes].tolist()
        labels = SentenceLabels(rows, class_names, window.scores[rows, classes], evidence)
        if self._scheme.is_i2b2:
            labels = labels.decode_i2b2_keys(self._scheme.classes, window.scores)
        labels = labels._replace(sentence_indices=labels.sentence_indices + window.offset)
        return labels.sort_by_score()


def _find_unfamiliar_records(
    sentences: Sentences, is_unfamiliar: BoolArray, labels: SentenceLabels
) -> list[int]:
    """Return the indices of the mostly unfamiliar records that have no labeled sentence."""
    record_indices = expand_row_indices(sentences.indptr)
    signed_lengths = np.where(is_unfamiliar, 1, -1) * (sentences.ends - sentences.starts)
    excess_lengths = np.bincount(record_indices, signed_lengths, len(sentences.records))
    excess_lengths[record_indices[labels.sentence_indices]] = 0
    return np.flatnonzero(excess_lengths > 0).tolist()
