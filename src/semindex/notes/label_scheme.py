"""The mapping from labels to the classes of sentences, and from sentences to a note's labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from semindex.data import i2b2
from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import group_by_row
from semindex.utils.progress import SkipCounter

_STATUS_VALUES = {
    "absent", "active", "current", "ever", "ex", "former", "future", "never", "no", "non", "none",
    "past", "present", "quit", "unknown", "yes",
}  # fmt: skip
# A status is not exclusive if a larger fraction of the notes that have it have several values.
_MAX_MIXED_NOTE_FRACTION = 0.25


class LabelScheme(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A note has at most one label of each of `exclusive_sets`."""

    is_i2b2: bool
    exclusive_sets: list[list[str]] = msgspec.field(name="exclusive")
    classes: list[str] = []

    @property
    def labels(self) -> list[str]:
        """The labels that are known in advance. Other i2b2 keys are decoded from classes."""
        return list(i2b2.DEFAULT_KEYS.values()) if self.is_i2b2 else self.classes

    def get_classes(self, labels: Iterable[str]) -> set[str]:
        """Return the classes of a sentence that has `labels`."""
        if self.is_i2b2:
            return {name for key in labels for name in i2b2.get_key_classes(key)}
        return set(labels)

    def select_note_labels(
        self, note_indices: IntArray, labels: Sequence[str], scores: Float32Array, note_count: int
    ) -> list[tuple[str, ...]]:
        """Return each note's distinct labels in descending order of score.

        The three parallel arguments have one element for each label of each sentence.
        """
        if self.is_i2b2:
            default_keys = list(i2b2.DEFAULT_KEYS.values())
            note_indices = np.append(note_indices, np.arange(note_count).repeat(len(default_keys)))
            labels = [*labels, *default_keys * note_count]
            scores = np.append(scores, np.full(note_count * len(default_keys), -1, np.float32))
        # A label outside the exclusive sets is a set by itself.
        set_id_by_label = {label: set_id for set_id, label in enumerate(dict.fromkeys(labels))}
        for set_id, exclusive_labels in enumerate(self.exclusive_sets, len(set_id_by_label)):
            set_id_by_label |= dict.fromkeys(exclusive_labels, set_id)
        set_ids = np.fromiter(map(set_id_by_label.__getitem__, labels), np.int64, len(labels))
        order = np.argsort(4.0 * note_indices - scores, kind="stable")  # scores are in [-1, 1]
        _, first_indices = np.unique(((set_ids << 32) + note_indices)[order], return_index=True)
        selected = order[np.sort(first_indices)]
        selected_labels = map(labels.__getitem__, selected.tolist())
        return group_by_row(selected_labels, note_indices[selected], note_count)


def infer_label_scheme(
    records: Sequence[Document], exclusive_sets: Iterable[Iterable[str]]
) -> LabelScheme:
    """Return a scheme without classes. It adds exclusive sets of labels such as Tobacco:past."""
    labels_by_note = defaultdict[object, set[str]](set)
    for index, record in enumerate(records):
        labels_by_note[record.note_key or index] |= get_record_labels(record)
    labels = set[str]().union(*labels_by_note.values())
    user_sets = [sorted(set(names)) for names in exclusive_sets]
    if unknown_labels := {name for names in user_sets for name in names} - labels:
        raise SemindexError(
            f"no record has the exclusive label {min(unknown_labels)!r}; check exclusive "
            "(--exclusive)"
        )
    has_only_i2b2_concepts = all(
        label.partition(":")[0] in i2b2.CONCEPT_ATTRIBUTES for label in labels
    )
    if has_only_i2b2_concepts and any(map(i2b2.get_key_attributes, labels)):
        if invalid_count := sum(not i2b2.get_key_attributes(label) for label in labels):
            SkipCounter({"i2b2 keys whose values are not valid": invalid_count}).log_counts()
        return LabelScheme(True, [*user_sets, *map(_list_concept_keys, i2b2.DEFAULT_KEYS)])
    status_sets = _find_status_sets(labels.difference(*user_sets), labels_by_note.values())
    return LabelScheme(False, user_sets + status_sets)


def get_record_labels(record: Document) -> set[str]:
    """Return the labels of `record`, including those of its annotations."""
    return {*(record.labels or ()), *(label for label, *_ in record.annotations or ())}


def has_sentence_labels(record: Document) -> bool:
    """Return whether each sentence's labels are known. Some i2b2 files have keys without spans."""
    labels_needing_spans = set(record.labels or ()) - set(i2b2.DEFAULT_KEYS.values())
    return record.annotations is None or bool(record.annotations) or not labels_needing_spans


def _list_concept_keys(concept: str) -> list[str]:
    [values] = i2b2.CONCEPT_ATTRIBUTES[concept].values()
    return [f"{concept}:{value}" for value in values]


def _find_status_sets(labels: set[str], note_label_sets: Iterable[set[str]]) -> list[list[str]]:
    labels_by_prefix = defaultdict[str, set[str]](set)
    for label in labels:
        labels_by_prefix[label.rpartition(":")[0]].add(label)
    status_sets = []
    for prefix, members in sorted(labels_by_prefix.items()):
        values = {label.rpartition(":")[2].strip().lower() for label in members}
        if prefix and len(members) > 1 and values <= _STATUS_VALUES:
            value_counts = [len(note & members) for note in note_label_sets if note & members]
            mixed_note_count = sum(count > 1 for count in value_counts)
            if mixed_note_count <= _MAX_MIXED_NOTE_FRACTION * len(value_counts):
                status_sets.append(sorted(members))
    return status_sets
