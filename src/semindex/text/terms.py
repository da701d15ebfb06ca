"""Term counts, the dictionary, and tf-idf vectors.

A *term* is a stemmed word, a bigram of adjacent stems, or a word of the document's heading. Here a
*heading* is a citation's journal and era, or a sentence's section.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec
import numpy as np

from semindex.numeric.hashing import (
    HashIndex,
    build_hash_index,
    combine_hashes,
    find_hashes,
    find_slot,
)
from semindex.numeric.intrinsics import prefetch_element
from semindex.numeric.jit import Float32Array, HashArray, IntArray, compile_kernel
from semindex.numeric.sparse import CsrMatrix, narrow_indices
from semindex.numeric.stored_name import StoredAs
from semindex.text.tokenizer import FULL_STOP, Tokens
from semindex.utils.executors import ThreadExecutor

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NO_TOKEN = 2**32 - 1  # the token index of a term that comes from the heading
HASH_CHUNK_SIZE = 3_000_000
_HEADING_PREFIX_HASH = np.uint64(1)
_TITLE_COUNT_WEIGHT = 3  # an occurrence in the title or heading counts as this many in the text
_BIGRAM_WEIGHT = 0.6
_SUBLINEAR_TF = 1 + np.log(np.arange(1, 1025, dtype=np.float32))  # indexed by count - 1
_PREFETCH_DISTANCE = 16


class TermSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The selection of a dictionary's terms."""

    use_bigrams: bool = msgspec.field(default=True, name="pairs")
    min_document_count: int = msgspec.field(default=2, name="min_documents")
    max_term_count: int = msgspec.field(default=250_000, name="max_terms")


class TermCounts(NamedTuple):
    """Each document's distinct terms, including those that are in no dictionary."""

    indptr: IntArray
    hashes: HashArray
    counts: IntArray
    first_tokens: IntArray  # the inclusive token range of the term's first occurrence
    last_tokens: IntArray


class DocumentFrequencies(NamedTuple):
    """The sorted term hashes of a set of documents, and the number of documents with each."""

    hashes: HashArray
    frequencies: IntArray
    document_count: int

    @classmethod
    def from_term_counts(cls, term_counts: TermCounts) -> DocumentFrequencies:
        hashes, frequencies = np.unique(term_counts.hashes, return_counts=True)
        document_count = len(term_counts.indptr) - 1
        return cls(hashes, narrow_indices(frequencies, document_count + 1), document_count)


class TfidfVectors(NamedTuple):
    """Each document's dictionary terms as a tf-idf vector of unit length."""

    indptr: IntArray
    term_ids: IntArray
    weights: Float32Array
    first_tokens: IntArray  # as in `TermCounts`
    last_tokens: IntArray

    def to_scipy(self, term_count: int) -> csr_array:
        """Return a copy with the shape (documents, `term_count`)."""
        return CsrMatrix(self.indptr, self.term_ids, self.weights).to_scipy(term_count)


class Dictionary(NamedTuple):
    """A model's terms, with the number of training documents that contain each."""

    term_index: Annotated[HashIndex, StoredAs("table")]
    document_frequencies: Annotated[IntArray, StoredAs("frequencies")]
    document_count: Annotated[int, StoredAs("documents")]

    @classmethod
    def from_term_counts(cls, term_counts: TermCounts, settings: TermSettings) -> Dictionary:
        """Return the dictionary of the most frequent terms of one batch."""
        shard = DocumentFrequencies.from_term_counts(term_counts)
        return cls.from_shards([lambda: shard], settings, 1, HASH_CHUNK_SIZE)

    @classmethod
    def from_shards(
        cls,
        shard_loaders: Sequence[Callable[[], DocumentFrequencies]],
        settings: TermSettings,
        thread_count: int | None,
        hash_chunk_size: int,
    ) -> Dictionary:
        """Return the dictionary of the most frequent terms of all shards.

        The hash space is merged in ranges of about `hash_chunk_size` entries, and pruned after
        each range, so that rare terms do not accumulate in memory.
        """
        entry_count = document_count = 0
        for load_shard in shard_loaders:
            shard = load_shard()
            entry_count += len(shard.hashes)
            document_count += shard.document_count
        range_count = entry_count // hash_chunk_size + 1

        hashes = np.zeros(0, np.uint64)
        frequencies = np.zeros(0, np.uint32)
        min_frequency = settings.min_document_count
        for range_hashes, range_frequencies in ThreadExecutor(thread_count).map_ordered(
            lambda range_index: _merge_hash_range(shard_loaders, range_index, range_count),
            range(range_count),
        ):
            hashes = np.append(hashes, range_hashes)
            frequencies = np.append(frequencies, range_frequencies)
            if len(hashes) > settings.max_term_count:
                max_dropped_frequency = int(np.sort(frequencies)[-settings.max_term_count - 1])
                min_frequency = max(min_frequency, max_dropped_frequency + 1)
            is_frequent = frequencies >= min_frequency
            hashes = hashes[is_frequent]
            frequencies = frequencies[is_frequent]
        return cls(build_hash_index(hashes), frequencies, int(document_count))

    def compute_idf(self) -> Float32Array:
        """Return each term's smoothed inverse document frequency."""
        inverse_frequencies = (self.document_count + 1) / (self.document_frequencies + 1)
        return (np.log(inverse_frequencies) + 1).astype(np.float32)

    def compute_tfidf(self, term_counts: TermCounts, idf: Float32Array) -> TfidfVectors:
        """Return the vectors of `term_counts`, without the terms that the dictionary lacks."""
        term_ids = find_hashes(self.term_index, term_counts.hashes)
        return TfidfVectors(*_compute_tfidf(term_counts, term_ids, idf))


def find_word_ids(word_index: HashIndex, tokens: Tokens) -> IntArray:
    """Return the id of each token's term hash in `word_index`, or -1 where it is absent."""
    return find_hashes(word_index, tokens.word_hashes.terms)[tokens.word_indices]


def count_terms(
    tokens: Tokens,
    indptr: IntArray,
    title_ends: IntArray,
    heading_tokens: Tokens,
    *,
    use_bigrams: bool,
) -> TermCounts:
    """Return each document's term counts. The parameters are the fields of a `TokenBatch`."""
    return TermCounts(*_count_terms(tokens, indptr, title_ends, heading_tokens, use_bigrams))


def _merge_hash_range(
    shard_loaders: Sequence[Callable[[], DocumentFrequencies]], range_index: int, range_count: int
) -> tuple[HashArray, IntArray]:
    """Return the hashes and summed frequencies in one of `range_count` equal ranges of hashes."""
    min_hash = np.uint64(2**64 * range_index // range_count)
    max_hash = np.uint64(2**64 * (range_index + 1) // range_count - 1)
    shard_hashes = []
    shard_frequencies = []
    for load_shard in shard_loaders:
        hashes, frequencies, _ = load_shard()
        in_range = slice(hashes.searchsorted(min_hash), hashes.searchsorted(max_hash, "right"))
        # A view would keep the whole shard in memory.
        shard_hashes.append(hashes[in_range].copy())
        shard_frequencies.append(frequencies[in_range].copy())
    hashes = np.concatenate(shard_hashes)
    frequencies = np.concatenate(shard_frequencies)
    del shard_hashes, shard_frequencies  # the sort below is the peak of memory use
    distinct_hashes, hash_indices = np.unique(hashes, return_inverse=True)
    return distinct_hashes, np.bincount(hash_indices, frequencies).astype(np.uint32)


@compile_kernel
def _count_terms(
    tokens: Tokens,
    token_indptr: IntArray,
    title_ends: IntArray,
    heading_tokens: Tokens,
    use_bigrams: bool,
) -> tuple[IntArray, HashArray, IntArray, IntArray, IntArray]:
    word_indices = tokens.word_indices
    punctuation_levels = tokens.punctuation_levels
    word_terms = tokens.word_hashes.terms
    is_stop_word = tokens.word_hashes.is_stop_word
    capacity = 2 * len(word_indices) + len(heading_tokens.word_indices) + 1
    hashes = np.empty(capacity, np.uint64)
    counts = np.empty(capacity, np.uint32)
    first_tokens = np.empty(capacity, np.uint32)
    last_tokens = np.empty(capacity, np.uint32)
    indptr = np.zeros(len(token_indptr), np.uint32)
    entry_count = 0
    for document in range(len(token_indptr) - 1):
        heading_words = heading_tokens.word_indices[
            heading_tokens.indptr[document] : heading_tokens.indptr[document + 1]
        ]
        token_count = np.int64(token_indptr[document + 1] - token_indptr[document])
        slots = np.zeros(6 * token_count + 2 * len(heading_words) + 1, np.uint32)
        for word in heading_words:
            term_hash = combine_hashes(_HEADING_PREFIX_HASH, heading_tokens.word_hashes.stems[word])
            slot = find_slot(slots, hashes, term_hash)
            if not slots[slot] and not heading_tokens.word_hashes.is_stop_word[word]:
                hashes[entry_count] = term_hash
                counts[entry_count] = _TITLE_COUNT_WEIGHT
                first_tokens[entry_count] = last_tokens[entry_count] = NO_TOKEN
                entry_count += 1
                slots[slot] = entry_count
        previous_token = np.int64(-1)  # the last one in this sentence that is not a stop word
        for token in range(token_indptr[document], token_indptr[document + 1]):
            if punctuation_levels[token] == FULL_STOP:
                previous_token = np.int64(-1)
            if is_stop_word[word_indices[token]]:
                continue
            term_hash = word_terms[word_indices[token]]
            first_token = np.int64(token)
            for is_bigram in range(2 if use_bigrams and previous_token >= 0 else 1):
                if is_bigram:
                    term_hash = combine_hashes(word_terms[word_indices[previous_token]], term_hash)
                    first_token = previous_token
                slot = find_slot(slots, hashes, term_hash)
                if not slots[slot]:
                    hashes[entry_count] = term_hash
                    counts[entry_count] = 0
                    first_tokens[entry_count] = first_token
                    last_tokens[entry_count] = token
                    entry_count += 1
                    slots[slot] = entry_count
                is_in_title = token < title_ends[document]
                counts[slots[slot] - 1] += _TITLE_COUNT_WEIGHT if is_in_title else 1
            previous_token = np.int64(token)
        indptr[document + 1] = entry_count
    return (
        indptr,
        hashes[:entry_count],
        counts[:entry_count],
        first_tokens[:entry_count],
        last_tokens[:entry_count],
    )


@compile_kernel
def _compute_tfidf(
    term_counts: TermCounts, source_ids: IntArray, idf: Float32Array
) -> tuple[IntArray, IntArray, Float32Array, IntArray, IntArray]:
    """`source_ids` has the term id of each entry of `term_counts`, or -1 to drop the entry."""
    source_indptr, _, counts, source_first_tokens, source_last_tokens = term_counts
    indptr = np.zeros(len(source_indptr), np.uint32)
    term_ids = np.empty(len(source_ids), np.uint32)
    weights = np.empty(len(source_ids), np.float32)
    first_tokens = np.empty(len(source_ids), np.uint32)
    last_tokens = np.empty(len(source_ids), np.uint32)
    entry_count = 0
    for document in range(len(source_indptr) - 1):
        squared_norm = 0.0
        for i in range(source_indptr[document], source_indptr[document + 1]):
            prefetch_element(idf, source_ids[min(i + _PREFETCH_DISTANCE, len(source_ids) - 1)])
            if source_ids[i] >= 0:
                weight = _SUBLINEAR_TF[min(counts[i], len(_SUBLINEAR_TF)) - 1] * idf[source_ids[i]]
                weight *= 1.0 if source_first_tokens[i] == source_last_tokens[i] else _BIGRAM_WEIGHT
                term_ids[entry_count] = source_ids[i]
                weights[entry_count] = weight
                first_tokens[entry_count] = source_first_tokens[i]
                last_tokens[entry_count] = source_last_tokens[i]
                squared_norm += weight * weight
                entry_count += 1
        indptr[document + 1] = entry_count
        scale = np.float32(1 / np.sqrt(squared_norm))
        for i in range(indptr[document], entry_count):
            weights[i] *= scale
    return (
        indptr,
        term_ids[:entry_count],
        weights[:entry_count],
        first_tokens[:entry_count],
        last_tokens[:entry_count],
    )
