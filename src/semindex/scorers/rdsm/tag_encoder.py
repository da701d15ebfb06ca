"""The last two steps of RDSM, sampling and merging, which turn n-grams into semantic tags.

A word's *code* for a reference is the interval of its distance. A *tag* is the conjunction of an
n-gram's codes on one subset of a class's references, and is identified by a hash.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np

from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.patient_counts import PatientCounter, hash_patient_ids
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.hashing import (
    HASH_SEED,
    HashIndex,
    build_hash_index,
    combine_hashes,
    find_hashes,
)
from semindex.numeric.jit import Float32Array, HashArray, IntArray, compile_kernel
from semindex.numeric.sparse import (
    CsrMatrix,
    build_binary_matrix,
    expand_row_indices,
    get_matrix_values,
)
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.rdsm.references import (
    compute_distances,
    discretize_distances,
    select_references,
)
from semindex.scorers.rdsm.tag_settings import TagSettings
from semindex.text.batch import TokenBatch
from semindex.text.terms import find_word_ids

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ALL_SUBSETS = slice(None)
_SUBSET_CHUNK_SIZE = 20


class Ngrams(NamedTuple):
    """The n-grams of a batch that consist of known words."""

    indptr: IntArray  # by document
    first_tokens: IntArray
    word_indices: IntArray  # (n-grams, positions), as indices into `word_ids`
    word_ids: IntArray  # distinct


class TagEncoder(NamedTuple):
    """Maps n-grams to tags. A word that occurs only in unlabeled text has codes too."""

    word_index: Annotated[HashIndex, StoredAs("words")]
    references: Annotated[IntArray, StoredAs("references")]  # word ids
    codes: Annotated[CsrMatrix, StoredAs("codes")]  # (words, references)
    # (classes, subsets, positions in an n-gram, subset size), as indices into `references` or -1
    subsets: Annotated[IntArray, StoredAs("subsets")]

    def split_subsets(self) -> list[slice]:
        """Return chunks of the subsets, which bound the memory that a long text's tags take."""
        starts = range(0, max(self.subsets.shape[1], 1), _SUBSET_CHUNK_SIZE)
        return [slice(start, start + _SUBSET_CHUNK_SIZE) for start in starts]

    def find_ngrams(self, token_batch: TokenBatch) -> Ngrams:
        """Return the n-grams that have tags."""
        token_word_ids = find_word_ids(self.word_index, token_batch.tokens)
        ngram_length = self.subsets.shape[2]
        string_indices = expand_row_indices(token_batch.tokens.indptr)
        tokens = np.arange(len(token_word_ids) - ngram_length + 1)[:, None] + np.arange(
            ngram_length
        )
        is_within_string = string_indices[tokens[:, 0]] == string_indices[tokens[:, -1]]
        tokens = tokens[is_within_string & (token_word_ids[tokens] >= 0).all(axis=1)]
        word_ids, word_indices = np.unique(token_word_ids[tokens], return_inverse=True)
        first_tokens = tokens[:, 0]
        indptr = np.searchsorted(first_tokens, token_batch.indptr)
        return Ngrams(indptr, first_tokens, word_indices, word_ids)

    def hash_words(self, word_ids: IntArray, label: int, chunk: slice = _ALL_SUBSETS) -> HashArray:
        """Return hashes of shape (positions, words, subsets). An n-gram's tag is their sum."""
        subsets = self.subsets[label, chunk]
        if not len(subsets):  # each word is its own tag
            factors = np.arange(subsets.shape[1], dtype=np.uint64) + np.uint64(3 * label)
            hashes = self.word_index.hashes[word_ids] * (2 * factors[:, None] + 1)
            return np.asarray(hashes)[..., None]
        first_subset = label * self.subsets.shape[1] + (chunk.start or 0)
        return _hash_codes(
            self.codes, word_ids.astype(np.int64), subsets, len(self.references), first_subset
        )

    def hash_ngrams(self, ngrams: Ngrams, label: int, chunk: slice = _ALL_SUBSETS) -> HashArray:
        """Return the tags, with the shape (n-grams, subsets)."""
        first_hashes, *other_hashes = self.hash_words(ngrams.word_ids, label, chunk)
        tags: HashArray = first_hashes.take(ngrams.word_indices[:, 0], axis=0)
        for position, hashes in enumerate(other_hashes, 1):
            tags += hashes.take(ngrams.word_indices[:, position], axis=0)
        return tags

    def find_shared_tags(self, shards: Sequence[Shard], label: int) -> HashIndex:
        """Return the tags that enough patients have. A rare tag could identify a single n-gram."""
        counter = PatientCounter()
        for shard in shards:
            ngrams = self.find_ngrams(shard.token_batch)
            tags = self.hash_ngrams(ngrams, label)
            tag_counts = np.diff(ngrams.indptr) * tags.shape[1]
            patient_hashes = np.repeat(hash_patient_ids(shard.batch.documents), tag_counts)
            counter.add_occurrences(tags.ravel(), patient_hashes)
        return build_hash_index(counter.get_shared_features()[0])

    def encode_ngrams(
        self, ngrams: Ngrams, label: int, tag_index: HashIndex, chunk: slice = _ALL_SUBSETS
    ) -> csr_array:
        """Return a binary matrix of shape (documents, tags of `tag_index`)."""
        tags = self.hash_ngrams(ngrams, label, chunk)
        tag_ids = find_hashes(tag_index, tags.ravel())
        return build_binary_matrix(ngrams.indptr * tags.shape[1], tag_ids, len(tag_index.hashes))

    def encode_shards(self, shards: Sequence[Shard], label: int, tag_index: HashIndex) -> csr_array:
        """Return the matrix of `encode_ngrams` for the documents of all `shards`."""
        from scipy import sparse

        matrices = [
            self.encode_ngrams(self.find_ngrams(shard.token_batch), label, tag_index)
            for shard in shards
        ]
        return sparse.vstack(matrices, format="csr")

    def find_tag_examples(
        self, shards: Sequence[Shard], label: int, tag_index: HashIndex
    ) -> tuple[IntArray, IntArray]:
        """Return, for each tag of `tag_index`, the word ids of one n-gram and the tag's subset."""
        row_count = len(tag_index.hashes) + 1  # the id -1 of an unknown tag selects the last row
        example_word_ids = np.zeros((row_count, self.subsets.shape[2]), np.int64)
        subset_indices = np.zeros(row_count, np.int64)
        for shard in shards:
            ngrams = self.find_ngrams(shard.token_batch)
            ngrams = ngrams._replace(word_indices=np.unique(ngrams.word_indices, axis=0))
            for subset, tags in enumerate(self.hash_ngrams(ngrams, label).T):
                tag_ids = find_hashes(tag_index, tags.copy())
                example_word_ids[tag_ids] = ngrams.word_ids[ngrams.word_indices]
                subset_indices[tag_ids] = subset
        return example_word_ids[:-1], subset_indices[:-1]

    def get_reference_names(self, word_names: Sequence[str]) -> list[str]:
        """Return the name of each reference, given the name of each word id."""
        return [word_names[word_id] for word_id in self.references]

    def format_tag(
        self, word_ids: IntArray, label: int, subset: int, reference_names: Sequence[str]
    ) -> str:
        """Return an n-gram's tag in the notation of the paper, such as `(mg,2)&(dog,0)`."""
        conjunctions = []
        for word_id, padded_columns in zip(word_ids, self.subsets[label, subset], strict=True):
            columns = np.sort(padded_columns[padded_columns >= 0]).astype(np.int64)
            codes = get_matrix_values(self.codes, np.full(len(columns), word_id, np.int64), columns)
            pairs = sorted(zip(codes.tolist(), columns, strict=True), key=lambda pair: -pair[0])
            conjunctions.append(
                "&".join(f"({reference_names[column]},{code:.0f})" for code, column in pairs)
            )
        return " then ".join(conjunctions)


def fit_tag_encoder(
    settings: TagSettings, corpus: NoteCorpus, context: TrainingContext
) -> TagEncoder:
    """Select each class's references, sample their subsets, and compute every word's codes."""
    from scipy import sparse

    cooccurrence = corpus.cooccurrence
    labels = range(len(corpus.class_masks))
    sampled_ids = np.array(
        [_sample_subsets(settings, corpus, label, context.seed) for label in labels]
    )
    references = np.unique(sampled_ids[sampled_ids >= 0])

    def compute_codes(chunk_references: IntArray, pair_counts: Float32Array) -> csr_array:
        distances = compute_distances(cooccurrence, chunk_references, pair_counts)
        return sparse.csr_array(discretize_distances(distances, settings.interval_count))

    code_chunks = list(cooccurrence.map_references(compute_codes, references, context))
    codes = CsrMatrix.from_scipy(sparse.hstack(code_chunks, format="csr"))
    subsets = np.where(sampled_ids < 0, -1, np.searchsorted(references, sampled_ids))
    return TagEncoder(cooccurrence.word_index, references, codes, subsets.astype(np.int32))


def _sample_subsets(settings: TagSettings, corpus: NoteCorpus, label: int, seed: int) -> IntArray:
    """Return word ids of shape (subsets, positions in an n-gram, subset size), padded with -1."""
    sizes = [size for subset_count, size in settings.samples for _ in range(subset_count)]
    sampled_ids = np.full((len(sizes), settings.ngram_length, max(sizes, default=0)), -1)
    references, _ = select_references(corpus, corpus.class_masks[label], settings.reference_count)
    if not len(references):
        return sampled_ids
    ranks = np.arange(len(references)) if settings.weighted_sampling else np.zeros(len(references))
    sampling_weights = 1 / (10 + ranks)
    probabilities = sampling_weights / sampling_weights.sum()
    generator = np.random.default_rng([seed, label])
    for subset, position in np.ndindex(sampled_ids.shape[:2]):
        size = min(sizes[subset], len(references))
        sampled_ids[subset, position, :size] = generator.choice(
            references, size, replace=False, p=probabilities
        )
    return sampled_ids


@compile_kernel
def _hash_codes(
    codes: CsrMatrix, word_ids: IntArray, subsets: IntArray, reference_count: int, first_subset: int
) -> HashArray:
    """Implement `hash_words`. `first_subset` is the index of `subsets[0]` among all classes'."""
    indptr, columns, values = codes
    subset_count, ngram_length, subset_size = subsets.shape
    hashes = np.empty((ngram_length, len(word_ids), subset_count), np.uint64)
    word_codes = np.zeros(reference_count + 1, np.uint8)  # the padding -1 reads the last element
    for i, word_id in enumerate(word_ids):
        for j in range(indptr[word_id], indptr[word_id + 1]):
            word_codes[columns[j]] = values[j]
        for position in range(ngram_length):
            for subset in range(subset_count):
                salt = np.uint64((first_subset + subset) * ngram_length + position)
                tag = combine_hashes(HASH_SEED, salt)
                for k in range(subset_size):
                    tag = combine_hashes(tag, np.uint64(word_codes[subsets[subset, position, k]]))
                # Without this last round, the sums of different pairs of hashes could collide.
                hashes[position, i, subset] = combine_hashes(tag, HASH_SEED)
        word_codes[:] = 0
    return hashes
