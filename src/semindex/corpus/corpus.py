"""Labeled documents in the form that scorers are fitted on. A corpus holds data only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from semindex.corpus.allowlist import Allowlist
from semindex.corpus.cooccurrence import CooccurrenceStatistics
from semindex.corpus.shards import Shard, project_documents, select_shard_vectors
from semindex.data.document import Document
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.hashing import HashIndex
from semindex.numeric.jit import BoolArray, Float32Array, IntArray
from semindex.numeric.sparse import (
    CsrMatrix,
    build_binary_matrix,
    build_indptr,
    concatenate_matrices,
    stack_matrices,
)
from semindex.text.masking import mask_rare_words
from semindex.text.phrase_matcher import LabelNames
from semindex.text.terms import Dictionary, find_word_ids

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The fields of `Document` that a text encoder reads.
_CITATION_ENCODER_FIELDS = "title", "text", "journal", "section"
_SENTENCE_ENCODER_FIELDS = "text", "section"

get_label_names = lru_cache(maxsize=1)(LabelNames.from_vocabulary)  # shared by a training's fits


@dataclass(frozen=True)
class Corpus:
    """Shuffled shards, with their vocabulary and dictionary.

    The sharding never depends on the number of threads. A task for a cluster binds `shards` or
    arrays, never the corpus, whose vocabulary and cached matrices are large.
    """

    shards: Sequence[Shard]
    vocabulary: Vocabulary
    dictionary: Dictionary
    allowlist: Allowlist | None = field(default=None, kw_only=True)  # only with patient ids

    @property
    def term_count(self) -> int:
        return len(self.dictionary.document_frequencies)

    @property
    def label_names(self) -> LabelNames:
        return get_label_names(self.vocabulary)

    @cached_property
    def shard_offsets(self) -> IntArray:
        """The index of each shard's first document, followed by the number of documents."""
        return build_indptr(list(map(len, self.shards))).astype(np.int64)

    @cached_property
    def label_matrix(self) -> csr_array:
        """The (documents, labels) indicator matrix."""
        return stack_matrices([shard.label_matrix for shard in self.shards])

    @cached_property
    def label_frequencies(self) -> IntArray:
        """The number of documents with each label."""
        frequencies = np.bincount(self.label_matrix.indices, minlength=len(self.vocabulary))
        return frequencies.astype(np.uint32)

    @cached_property
    def tfidf_matrix(self) -> csr_array:
        """The (documents, terms) matrix, which is loaded into memory whole."""
        vectors = concatenate_matrices([shard.vectors for shard in self.shards])
        return vectors.to_scipy(self.term_count)

    def select_vectors(self, document_indices: IntArray) -> CsrMatrix:
        """Return the tf-idf rows of the sorted `document_indices`."""
        return select_shard_vectors(self.shards, self.shard_offsets, document_indices)

    def split_partitions(self, document_count: int) -> list[Self]:
        """Return runs of shards with about `document_count` documents. Each is a random sample."""
        partition_indices = self.shard_offsets[:-1] // document_count
        runs = (np.flatnonzero(partition_indices == i) for i in np.unique(partition_indices))
        return [replace(self, shards=[self.shards[i] for i in run.tolist()]) for run in runs]

    def get_masked_documents(self, shard: Shard) -> list[Document]:
        """Return the text of `shard` that an encoder may read, and therefore memorize."""
        documents = project_documents(shard.batch.documents, _CITATION_ENCODER_FIELDS)
        if self.allowlist is not None:
            _mask_fields(documents, _CITATION_ENCODER_FIELDS, self.allowlist.forms)
        return documents


@dataclass(frozen=True)
class NoteCorpus(Corpus):
    """Sentences of notes, with word statistics that include unlabeled text.

    Nothing fitted on it may store a feature that fewer than three patients have. The dictionary
    and the words of `cooccurrence` meet that rule; check any other feature with a `PatientCounter`.
    If a patient id is missing, the shards' tokens are redacted to the public words.
    """

    cooccurrence: CooccurrenceStatistics

    @cached_property
    def word_matrix(self) -> csr_array:
        """The (sentences, words of `cooccurrence`) indicator matrix, including stop words."""
        word_index = self.cooccurrence.word_index
        word_count = len(word_index.hashes)
        token_batches = (shard.token_batch for shard in self.shards)
        return stack_matrices(
            [
                build_binary_matrix(
                    batch.indptr, find_word_ids(word_index, batch.tokens), word_count
                )
                for batch in token_batches
            ]
        )

    @cached_property
    def class_groups(self) -> IntArray:
        """The (2, classes) group indices, by the prefix and by the suffix of "Tobacco:past"."""
        affixes = [(c.id.partition(":")[0], c.id.rpartition(":")[2]) for c in self.vocabulary]
        return np.array([np.unique(row, return_inverse=True)[1] for row in np.array(affixes).T])

    @cached_property
    def class_masks(self) -> BoolArray:
        """The dense (classes, sentences) indicator matrix."""
        return np.ascontiguousarray(self.label_matrix.toarray().T > 0)

    def get_masked_documents(self, shard: Shard) -> list[Document]:
        """Return the sentences of `shard`, with rare words masked and numbers rounded."""
        documents = project_documents(shard.batch.documents, _SENTENCE_ENCODER_FIELDS)
        _mask_fields(documents, _SENTENCE_ENCODER_FIELDS, self.cooccurrence.form_index)
        return documents


@dataclass(frozen=True)
class IncrementalCorpus(Corpus):
    """New documents for a trained model, whose original corpus is not available.

    The dictionary and the vocabulary are the model's, extended. Label indices do not change.
    """

    undecided_matrix: csr_array  # (documents, labels) that a reviewer neither accepted nor rejected
    previous_term_ids: IntArray  # the id in `dictionary` of each of the model's terms
    total_label_frequencies: IntArray  # over the previous and the new documents
    term_novelty: Float32Array  # 0 to 1: the weight of the new documents among those with the term

    @property
    def label_priors(self) -> Float32Array:
        """The fraction of all documents, previous and new, that have each label."""
        return (self.total_label_frequencies / self.dictionary.document_count).astype(np.float32)

    def iterate_undecided_shards(self) -> Iterator[Shard]:
        """Yield each shard that has undecided labels, with those as its `label_matrix`."""
        for shard, start in zip(self.shards, self.shard_offsets.tolist(), strict=False):
            undecided_matrix = self.undecided_matrix[start : start + len(shard)]
            if undecided_matrix.nnz:
                yield Shard(shard.batch, undecided_matrix)

    def expand_term_values(self, previous_values: NDArray[Any]) -> NDArray[Any]:
        """Reindex one value per previous term by `dictionary`, with 0 for each new term."""
        values = np.zeros(self.term_count, previous_values.dtype)
        values[self.previous_term_ids] = previous_values
        return values

    def expand_term_rows(self, previous_matrix: CsrMatrix) -> CsrMatrix:
        """Reindex one row per previous term by `dictionary`, with an empty row for each new one."""
        row_lengths = self.expand_term_values(np.diff(previous_matrix.indptr))
        return previous_matrix._replace(indptr=build_indptr(row_lengths))


def _mask_fields(
    documents: list[Document], field_names: Sequence[str], allowed_forms: HashIndex
) -> None:
    """Mask the rare words of each field in place. A missing value becomes ""."""
    for name in field_names:
        values = mask_rare_words([getattr(d, name) or "" for d in documents], allowed_forms)
        for document, value in zip(documents, values, strict=True):
            setattr(document, name, value)
