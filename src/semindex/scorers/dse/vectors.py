"""Word vectors. Row 0 belongs to the unknown word, and row i + 1 to word i of a word index."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np

from semindex.errors import SemindexError
from semindex.formats.word2vec import read_word2vec
from semindex.numeric.clustering import center_and_normalize
from semindex.numeric.hashing import HashIndex
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.skipgram import train_skipgram
from semindex.numeric.sparse import build_binary_matrix
from semindex.text.terms import find_word_ids
from semindex.text.tokenizer import tokenize

_TARGET_TOKEN_COUNT = 12_000_000  # a small corpus gets more epochs, to approach this total
_MAX_EPOCH_COUNT = 15
_NOISELESS_WORD_COUNT = 500
_MAX_FILE_WORD_COUNT = 1_000_000


def train_word_vectors(
    documents: Sequence[IntArray], word_count: int, dimension_count: int, seed: int
) -> Float32Array:
    """Return reproducible skip-gram vectors for the word ids under `word_count`."""
    token_count = max(sum(map(len, documents)), 1)
    epoch_count = int(np.clip(_TARGET_TOKEN_COUNT / token_count, 1, _MAX_EPOCH_COUNT))
    vectors = train_skipgram(documents, word_count, dimension_count, epoch_count, seed)
    # In a small vocabulary all words share their contexts and converge. Noise separates them.
    noise = np.random.default_rng(seed).standard_normal(vectors.shape, np.float32)
    noise_level = max(1 - word_count / _NOISELESS_WORD_COUNT, 0)
    noise_scales = np.abs(vectors).mean(axis=1, keepdims=True) * 4 * noise_level
    return np.asarray(vectors + noise_scales * noise, np.float32)


def load_word_vectors(
    path: Path, word_index: HashIndex, dimension_count: int, chunk_size: int = 8192
) -> Float32Array:
    """Read the vectors of `word_index` from a word2vec file, `chunk_size` entries at a time.

    A stem takes the vector of its first word in the file, which is the most frequent. Longer
    vectors are reduced to their principal components, and shorter ones are padded.
    """
    vectors_by_id: dict[int, Float32Array] = {}
    for entries in batched(read_word2vec(path, _MAX_FILE_WORD_COUNT), chunk_size, strict=False):
        tokens = tokenize([word for word, _ in entries])
        single_word_entries = np.flatnonzero(np.diff(tokens.indptr) == 1)
        word_ids = find_word_ids(word_index, tokens)[tokens.indptr[single_word_entries]]
        is_known = word_ids >= 0
        for i, word_id in zip(
            single_word_entries[is_known], word_ids[is_known].tolist(), strict=True
        ):
            vectors_by_id.setdefault(word_id, entries[i][1])
    if not vectors_by_id:
        raise SemindexError(
            f"{path}: no word of word_vectors (--word-vectors) occurs in the corpus; check the "
            "file's language"
        )
    loaded_ids = np.array(sorted(vectors_by_id))
    loaded_vectors = np.nan_to_num([vectors_by_id[i] for i in loaded_ids], posinf=0, neginf=0)
    if loaded_vectors.shape[1] > dimension_count:
        centered = loaded_vectors - loaded_vectors.mean(axis=0)
        _, eigenvectors = np.linalg.eigh(centered.T @ centered)
        loaded_vectors = centered @ eigenvectors[:, -dimension_count:]
    vectors = np.zeros((len(word_index.hashes) + 1, dimension_count), np.float32)
    vectors[loaded_ids + 1, : loaded_vectors.shape[1]] = loaded_vectors
    return vectors


def embed_names(
    names: Sequence[str], word_index: HashIndex, word_vectors: Float32Array
) -> Float32Array:
    """Return the normalized sum of each name's word vectors, or zeros if it has no known word."""
    tokens = tokenize(names)
    word_ids = find_word_ids(word_index, tokens)
    word_matrix = build_binary_matrix(tokens.indptr, word_ids, len(word_index.hashes))
    return center_and_normalize(word_matrix @ word_vectors[1:])
