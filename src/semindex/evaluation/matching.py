"""Rankings and true labels as ragged arrays, and their comparison.

A *count triple* is (true positives, predicted, support), on the last axis of an array.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semindex.data.label_spellings import get_merge_key, strip_mesh_notation
from semindex.data.scores import compute_f1
from semindex.data.suggestion import Suggestion
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.jit import BoolArray, IntArray, compile_kernel
from semindex.numeric.sparse import (
    build_indptr,
    concatenate_rows,
    deduplicate_row_entries,
    expand_row_indices,
    select_ragged_rows,
)

Float64Array = NDArray[np.float64]
TRUE_POSITIVES, PREDICTED, SUPPORT = range(3)  # the indices in a count triple


class LabelEncoder(dict[str, int]):
    """Map a heading, in any spelling, to its label index.

    A heading that `vocabulary` lacks gets the next free index, and extends `label_names`.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.label_names = [concept.name for concept in vocabulary]
        self._added_label_by_merge_key: dict[str, int] = {}

    def __missing__(self, heading: str) -> int:
        label = self.vocabulary.find_label_index(heading)
        if label is None:
            name = strip_mesh_notation([heading])[heading]
            next_label = len(self.label_names)
            label = self._added_label_by_merge_key.setdefault(get_merge_key(name), next_label)
            if label == next_label:
                self.label_names.append(name)
        self[heading] = label
        return label

    def encode_label_lists(
        self, heading_lists: Sequence[Sequence[str]]
    ) -> tuple[IntArray, IntArray]:
        """Return the `indptr` and the distinct label indices of each list."""
        labels = np.fromiter(map(self.__getitem__, chain.from_iterable(heading_lists)), np.int32)
        indptr = build_indptr(list(map(len, heading_lists))).astype(np.int64)
        return deduplicate_row_entries(indptr, labels, len(self.label_names))


class Rankings(NamedTuple):
    """Each document's distinct labels by descending score, which can include unassigned ones."""

    indptr: IntArray
    labels: IntArray
    scores: Float64Array
    is_assigned: BoolArray
    is_major: BoolArray

    @classmethod
    def from_suggestions(
        cls, suggestions: Sequence[Suggestion], encode_label: Callable[[str], int]
    ) -> Rankings:
        """Convert external predictions, in which every heading counts as assigned."""
        headings = [heading for suggestion in suggestions for heading in suggestion.headings]
        indptr = build_indptr([len(suggestion.headings) for suggestion in suggestions])
        heading_ids = map(attrgetter("id"), headings)
        labels = np.fromiter(map(encode_label, heading_ids), np.int32, len(headings))
        scores = np.fromiter(map(attrgetter("score"), headings), np.float64, len(headings))
        is_major = np.fromiter(map(attrgetter("is_major"), headings), np.bool_, len(headings))
        order, indptr = _sort_row_entries(indptr, labels, scores, int(labels.max(initial=0)) + 1)
        is_assigned = np.ones(len(order), np.bool_)
        return cls(indptr, labels[order], scores[order], is_assigned, is_major[order])

    def select_documents(self, document_indices: IntArray) -> Rankings:
        """Return the rankings of `document_indices`, in that order."""
        return Rankings._make(select_ragged_rows(self, document_indices))

    def filter_entries(self, is_kept: BoolArray) -> Rankings:
        """Return the rankings of all documents, with only the entries flagged in `is_kept`."""
        indptr = np.append(0, np.cumsum(is_kept))[self.indptr]
        return Rankings._make([indptr, *(array[is_kept] for array in self[1:])])


def concatenate_rankings(batches: Iterable[Rankings]) -> Rankings:
    return Rankings._make(concatenate_rows(batches))


class MatchedRankings(NamedTuple):
    """Rankings with the true labels of the same documents."""

    rankings: Rankings
    is_true: BoolArray  # for each entry of `rankings`
    true_indptr: IntArray
    true_labels: IntArray
    is_recalled: BoolArray  # whether each true label was assigned

    def count_by_document(self) -> IntArray:
        """Return a count triple for each document."""
        return self._count_by_group(
            expand_row_indices(self.rankings.indptr),
            expand_row_indices(self.true_indptr),
            len(self.true_indptr) - 1,
        )

    def count_by_label(self, label_count: int) -> IntArray:
        """Return a count triple for each label."""
        return self._count_by_group(self.rankings.labels, self.true_labels, label_count)

    def _count_by_group(
        self, ranked_groups: IntArray, true_groups: IntArray, group_count: int
    ) -> IntArray:
        """The arrays give the group of each entry of `rankings` and of `true_labels`."""
        subsets = (
            true_groups[self.is_recalled],
            ranked_groups[self.rankings.is_assigned],
            true_groups,
        )
        return np.column_stack([np.bincount(groups, minlength=group_count) for groups in subsets])


def match_rankings(
    rankings: Rankings, true_indptr: IntArray, true_labels: IntArray
) -> MatchedRankings:
    """Compare each document's ranking with its true labels."""
    label_count = int(max(rankings.labels.max(initial=0), true_labels.max(initial=0)) + 1)
    true_entries = _find_true_entries(
        rankings.indptr.astype(np.int64),
        rankings.labels.astype(np.int64),
        true_indptr,
        true_labels,
        label_count,
    )
    is_true = true_entries >= 0
    is_recalled = np.zeros(len(true_labels), np.bool_)
    is_recalled[true_entries[is_true]] = rankings.is_assigned[is_true]
    return MatchedRankings(rankings, is_true, true_indptr, true_labels, is_recalled)


def compute_count_metrics(counts: IntArray | Float64Array) -> Float64Array:
    """Convert count triples to (precision, recall, F1, Jaccard similarity), on the last axis.

    A ratio with a zero denominator is 0.
    """
    true_positive_count, predicted_count, support = np.moveaxis(counts, -1, 0)
    metrics = (
        true_positive_count / np.maximum(predicted_count, 1),
        true_positive_count / np.maximum(support, 1),
        compute_f1(true_positive_count, predicted_count, support),
        true_positive_count / np.maximum(predicted_count + support - true_positive_count, 1),
    )
    return np.asarray(np.stack(metrics, -1), np.float64)


@compile_kernel
def _sort_row_entries(
    indptr: IntArray, labels: IntArray, scores: Float64Array, label_count: int
) -> tuple[IntArray, IntArray]:
    """Return each row's entries by descending score, without repeated labels, and their indptr."""
    order = np.empty(len(labels), np.int64)
    new_indptr = np.zeros(len(indptr), np.int64)
    last_row_by_label = np.full(label_count, -1, np.int32)
    entry_count = 0
    for row in range(len(indptr) - 1):
        start = np.int64(indptr[row])
        for offset in np.argsort(-scores[start : indptr[row + 1]], kind="mergesort"):
            entry = start + offset
            if last_row_by_label[labels[entry]] != row:
                last_row_by_label[labels[entry]] = row
                order[entry_count] = entry
                entry_count += 1
        new_indptr[row + 1] = entry_count
    return order[:entry_count], new_indptr


@compile_kernel
def _find_true_entries(
    indptr: IntArray,
    labels: IntArray,
    true_indptr: IntArray,
    true_labels: IntArray,
    label_count: int,
) -> IntArray:
    """Return each entry's index in `true_labels`, or -1 if its label is not true for its row."""
    true_entries = np.empty(len(labels), np.int64)
    last_entry_by_label = np.full(label_count, -1)
    for row in range(len(indptr) - 1):
        for true_entry in range(true_indptr[row], true_indptr[row + 1]):
            last_entry_by_label[true_labels[true_entry]] = true_entry
        for entry in range(indptr[row], indptr[row + 1]):
            last_entry = last_entry_by_label[labels[entry]]
            true_entries[entry] = last_entry if last_entry >= true_indptr[row] else -1
    return true_entries
