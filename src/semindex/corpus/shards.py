"""Shards: the contiguous runs of documents in which a corpus is stored and processed."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from semindex.data.document import Document
from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import CsrMatrix, concatenate_matrices
from semindex.storage.array_cache import ArrayCache
from semindex.text.batch import Batch, TokenBatch
from semindex.text.terms import TfidfVectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Shard:
    """A batch in memory, with its true labels as a (documents, labels) matrix."""

    def __init__(self, batch: Batch, label_matrix: csr_array) -> None:
        self._batch = batch
        self._postings: CsrMatrix | None = None
        self.label_matrix = label_matrix
        self.years: IntArray = np.array([document.year or 0 for document in batch.documents])

    def __len__(self) -> int:
        return int(self.label_matrix.shape[0])

    @property
    def batch(self) -> Batch:
        return self._batch

    @property
    def token_batch(self) -> TokenBatch:
        return self._batch.token_batch

    @property
    def vectors(self) -> CsrMatrix:
        """The (documents, terms) matrix of tf-idf weights."""
        vectors = self._batch.vectors
        return CsrMatrix(vectors.indptr, vectors.term_ids, vectors.weights)

    def get_postings(self, term_count: int) -> CsrMatrix:
        """Return the (terms, documents) pattern of `vectors`, with an empty `data` array."""
        if self._postings is None:
            self._postings = self.vectors.transpose_pattern(term_count)
        return self._postings


class ShardKeys(NamedTuple):
    """The cache keys of one shard's arrays."""

    tokens: str
    frequencies: str  # removed once the dictionary is built
    vectors: str
    postings: str

    @classmethod
    def from_index(cls, shard_index: int) -> ShardKeys:
        return cls._make(f"{field}-{shard_index}" for field in cls._fields)


class CachedShard(Shard):
    """A shard whose arrays are read from a cache on access. Its vectors have no token spans."""

    def __init__(
        self,
        cache: ArrayCache,
        keys: ShardKeys,
        label_matrix: csr_array,
        years: IntArray,
        documents: Iterable[Document],
        *,
        keep_vectors_mapped: bool,
    ) -> None:
        """`keep_vectors_mapped` is faster, and uses more memory."""
        self._cache = cache
        self._keys = keys
        self._documents = documents
        self._keep_vectors_mapped = keep_vectors_mapped
        self.label_matrix = label_matrix
        self.years = years

    def __getstate__(self) -> dict[str, Any]:
        """Omit the open files. A worker reads no raw text, and maps the cache files itself."""
        local_names = "_documents", "_mapped_vectors"
        return {name: value for name, value in vars(self).items() if name not in local_names}

    @property
    def batch(self) -> Batch:
        no_tokens = np.zeros(0, np.uint32)
        vectors = TfidfVectors(*self.vectors, no_tokens, no_tokens)
        return Batch(list(self._documents), self.token_batch, vectors)

    @property
    def token_batch(self) -> TokenBatch:
        return self._cache.get_value(self._keys.tokens, TokenBatch)

    @property
    def vectors(self) -> CsrMatrix:
        return self._mapped_vectors if self._keep_vectors_mapped else self._load_vectors()

    def get_postings(self, term_count: int) -> CsrMatrix:
        return self._cache.get_value(self._keys.postings, CsrMatrix)

    @cached_property
    def _mapped_vectors(self) -> CsrMatrix:
        return self._load_vectors()

    def _load_vectors(self) -> CsrMatrix:
        return self._cache.get_value(self._keys.vectors, CsrMatrix)


def select_shard_vectors(
    shards: Sequence[Shard], shard_offsets: IntArray, document_indices: IntArray
) -> CsrMatrix:
    """Return the tf-idf rows of the sorted `document_indices`, reading only their shards.

    Shard i holds the documents `shard_offsets[i]:shard_offsets[i + 1]`.
    """
    indptr = np.searchsorted(document_indices, shard_offsets)
    return concatenate_matrices(
        [
            shards[i].vectors.select_rows(
                document_indices[indptr[i] : indptr[i + 1]] - shard_offsets[i]
            )
            for i in np.flatnonzero(np.diff(indptr)).tolist() or [0]
        ]
    )


def project_documents(documents: Iterable[Document], field_names: Sequence[str]) -> list[Document]:
    """Return copies of `documents` that have only the fields `field_names`."""
    return [Document(**{name: getattr(d, name) for name in field_names}) for d in documents]
