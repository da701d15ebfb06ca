"""Datasets, and their splits into training and test documents."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from semindex.corpus.examples import Example, build_examples
from semindex.data.coercion import Documents, coerce_documents
from semindex.data.document import Document
from semindex.data.suggestion import Suggestion
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.formats.reader import Reader
from semindex.numeric.jit import BoolArray, IntArray
from semindex.numeric.lazy_sequence import LazySequence
from semindex.storage.vocabularies import resolve_vocabulary
from semindex.utils.files import AnyPath
from semindex.utils.surrogates import encode_json

_TEST_FRACTION = 0.3
# The fields that a method may read. `major` and `record` are cleared, and `origin` is for messages.
_get_digest_fields = attrgetter(
    "id", "pmid", "title", "text", "journal", "year", "labels", "undecided", "qualifiers",
    "indexing_method", "note", "patient", "section", "annotations", "version",
)  # fmt: skip


class Dataset(NamedTuple):
    """Labeled documents to compare methods on. Without `test`, they are split at random.

    `predictions` maps the name of another tool to its suggestions for the test documents.
    """

    documents: Documents
    test: Documents | None = None
    vocabulary: Vocabulary | AnyPath | None = None
    predictions: Mapping[str, Iterable[Suggestion]] = {}


class Split(NamedTuple):
    """Indices into `PreparedDataset.documents`."""

    training_indices: IntArray
    test_indices: IntArray


class PreparedDataset:
    """A dataset with resolved labels, and its splits."""

    def __init__(
        self, name: str, dataset: Dataset, *, split_count: int, top_labels: int | None, seed: int
    ) -> None:
        self.name = name
        self.has_random_splits = dataset.test is None
        self.has_label_limit = top_labels is not None
        documents = _copy_documents(dataset.documents)
        test_documents = [] if dataset.test is None else _copy_documents(dataset.test)
        examples, self.vocabulary = build_examples(
            LazySequence.from_items(documents + test_documents),
            None if dataset.vocabulary is None else resolve_vocabulary(dataset.vocabulary),
            skip_unknown_labels=True,
            source_name=name,
        )
        test_object_ids = set(map(id, test_documents))
        # The labels that are trained and evaluated.
        self.label_mask = _select_labels(
            examples, test_object_ids, len(self.vocabulary), top_labels
        )

        self.documents: list[Document] = []
        self.label_lists: list[list[int]] = []
        is_test = []
        for example in examples:
            labels = [label for label in example.labels if self.label_mask[label]]
            if labels or not example.labels:  # drop a document that has only excluded labels
                label_ids = [self.vocabulary.concepts[label].id for label in labels]
                self.documents.append(replace(example.document, labels=label_ids, major=None))
                self.label_lists.append(labels)
                is_test.append(id(example.document) in test_object_ids)
        self.group_indices = _assign_groups(self.documents)

        if self.has_random_splits:
            generators = (np.random.default_rng([seed, i]) for i in range(split_count))
            test_masks = [_draw_test_mask(self.group_indices, rng) for rng in generators]
        else:
            test_masks = [np.array(is_test)]
        self.splits = [Split(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in test_masks]
        if not all(len(indices) for split in self.splits for indices in split):
            raise SemindexError(
                f"{name}: the training or test set of a split has no labeled document; check the "
                "files, and that they have several notes and patients"
            )

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the vocabulary and the documents."""
        digest = hashlib.sha256(encode_json(self.vocabulary.concepts))
        for document in self.documents:
            # `json` escapes lone surrogates. A Python caller's value may have any type.
            digest.update(json.dumps(_get_digest_fields(document), default=repr).encode())
        return digest.hexdigest()

    @cached_property
    def tested_indices(self) -> IntArray:
        """The sorted indices of the documents that are in the test set of any split."""
        return np.unique(np.concatenate([split.test_indices for split in self.splits]))

    def select_documents(self, indices: IntArray) -> list[Document]:
        """Return the documents at `indices`."""
        return [self.documents[i] for i in indices.tolist()]

    def find_duplicate_ids(self, split: Split) -> list[str]:
        """Return the ids of the test documents whose text also occurs in the training set."""
        texts = self._normalized_texts
        training_texts = {texts[i] for i in split.training_indices.tolist()}
        test_indices = split.test_indices.tolist()
        return [self.documents[i].id for i in test_indices if texts[i] in training_texts]

    def count_training_labels(self, split: Split) -> IntArray:
        """Return the number of training documents of each label."""
        labels = [label for i in split.training_indices.tolist() for label in self.label_lists[i]]
        return np.bincount(np.array(labels, np.int64), minlength=len(self.vocabulary))

    @cached_property
    def _normalized_texts(self) -> list[str]:
        return ["".join(f"{d.title}{d.text}".casefold().split()) for d in self.documents]


def _copy_documents(source: Documents) -> list[Document]:
    """Object identity marks a test document, and the caller may put one object in both sets."""
    documents = (
        source.list_current_documents() if isinstance(source, Reader) else coerce_documents(source)
    )
    return [replace(document, record=None) for document in documents]


def _select_labels(
    examples: Iterable[Example], test_object_ids: set[int], label_count: int, top_labels: int | None
) -> BoolArray:
    """Return a mask of the `top_labels` most frequent training labels, or of all labels in use."""
    label_mask = np.zeros(label_count, np.bool_)
    if top_labels is None:
        label_mask[[label for example in examples for label in example.labels]] = True
    else:
        training_examples = (e for e in examples if id(e.document) not in test_object_ids)
        frequencies = Counter(label for example in training_examples for label in example.labels)
        ranked_labels = sorted(frequencies, key=lambda label: (-frequencies[label], label))
        label_mask[ranked_labels[:top_labels]] = True
    return label_mask


def _assign_groups(documents: Sequence[Document]) -> IntArray:
    """Return each document's group index. One without a patient or note is a group by itself."""
    indices_by_key: dict[str | int, int] = {}
    keys = (document.split_group or i for i, document in enumerate(documents))
    return np.array([indices_by_key.setdefault(key, len(indices_by_key)) for key in keys])


def _draw_test_mask(group_indices: IntArray, generator: np.random.Generator) -> BoolArray:
    """Add random groups to the test set until it has `_TEST_FRACTION` of the documents."""
    group_sizes = np.bincount(group_indices)
    order = generator.permutation(len(group_sizes))
    offsets = np.cumsum(group_sizes[order]) - group_sizes[order]
    return np.isin(group_indices, order[offsets < _TEST_FRACTION * len(group_indices)])
