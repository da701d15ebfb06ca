"""The labels of many sentences, as parallel sequences."""

from collections.abc import Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from semindex.data import i2b2
from semindex.data.tagged_note import LabelEvidence
from semindex.notes.label_scheme import LabelScheme
from semindex.numeric.jit import Float32Array, IntArray


class SentenceLabels(NamedTuple):
    """One element for each assigned label. `sentence_indices` is sorted."""

    sentence_indices: IntArray
    labels: Sequence[str]
    scores: Float32Array
    evidence: Sequence[LabelEvidence | None]

    def sort_by_score(self) -> SentenceLabels:
        """Return a copy with each sentence's labels in descending order of score."""
        order = np.argsort(2.0 * self.sentence_indices - self.scores, kind="stable")
        indices = order.tolist()
        return SentenceLabels(
            self.sentence_indices,
            list(map(self.labels.__getitem__, indices)),
            self.scores[order],
            list(map(self.evidence.__getitem__, indices)),
        )

    def decode_i2b2_keys(
        self, classes: Sequence[str], class_scores: Float32Array
    ) -> SentenceLabels:
        """Return i2b2 keys instead of classes. A key has the evidence of its concept.

        `class_scores` has the shape (sentences, classes).
        """
        sentence_indices = []
        keys = []
        scores = []
        evidence = []
        rows = zip(self.sentence_indices.tolist(), self.labels, self.evidence, strict=True)
        for sentence, sentence_rows in groupby(rows, itemgetter(0)):
            evidence_by_class = {name: item for _, name, item in sentence_rows}
            score_by_class = dict(zip(classes, class_scores[sentence].tolist(), strict=True))
            for key, score in i2b2.decode_keys(score_by_class, evidence_by_class.keys()):
                sentence_indices.append(sentence)
                keys.append(key)
                scores.append(score)
                evidence.append(evidence_by_class[key.partition(":")[0]])
        return SentenceLabels(
            np.array(sentence_indices, np.int64), keys, np.array(scores, np.float32), evidence
        )

    def aggregate_note_labels(
        self, scheme: LabelScheme, note_indices: IntArray, note_count: int
    ) -> list[tuple[str, ...]]:
        """Return the labels of each note. `note_indices` has the note of each sentence."""
        label_notes = note_indices[self.sentence_indices]
        return scheme.select_note_labels(label_notes, self.labels, self.scores, note_count)


def concatenate_sentence_labels(parts: Sequence[SentenceLabels]) -> SentenceLabels:
    """Join `parts`, which may be empty, without changing their sentence indices."""
    return SentenceLabels(
        np.concatenate([np.zeros(0, np.int64), *(part.sentence_indices for part in parts)]),
        list(chain.from_iterable(part.labels for part in parts)),
        np.concatenate([np.zeros(0, np.float32), *(part.scores for part in parts)]),
        list(chain.from_iterable(part.evidence for part in parts)),
    )
