"""Word categories: from Wikipedia or a vocabulary's hierarchy, and estimated for other words.

An *anchor* is a phrase that the source links to a category.
"""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.hashing import HashIndex, find_hashes
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import build_binary_matrix, expand_ranges, expand_row_indices
from semindex.numeric.stored_name import StoredAs
from semindex.text.phrase_matcher import LabelNames, PhraseMatcher
from semindex.text.terms import find_word_ids
from semindex.text.tokenizer import Tokens

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MIN_CATEGORY_DOCUMENT_COUNT = 3
_MAX_CATEGORY_COUNT = 3000
_MAX_LABEL_COUNT = 512  # words and categories are compared over the most frequent labels
_ANCHOR_CHUNK_SIZE = 200_000
_WORD_CHUNK_SIZE = 4096


class CategoryAssigner(NamedTuple):
    """Two category indices for each anchor and each word, padded with -1."""

    anchor_matcher: Annotated[PhraseMatcher, StoredAs("anchors")]
    anchor_categories: Annotated[IntArray, StoredAs("of_anchors")]
    word_categories: Annotated[IntArray, StoredAs("of_words")]  # row 0 is the unknown word's
    category_count: Annotated[int, StoredAs("size")]

    def assign_categories(self, tokens: Tokens, word_ids: IntArray) -> IntArray:
        """Return each token's categories: those of its longest anchor, or else of its word."""
        categories = self.word_categories[word_ids]
        matches = self.anchor_matcher.find_matches(tokens)
        order = np.argsort(matches.last_tokens - matches.first_tokens, kind="stable")
        order = order[self.anchor_categories[matches.phrase_ids[order], 0] >= 0]
        match_indices, token_indices = expand_ranges(
            matches.first_tokens[order], matches.last_tokens[order] + 1
        )
        categories[token_indices] = self.anchor_categories[matches.phrase_ids[order[match_indices]]]
        return categories


def fit_category_assigner(
    corpus: Corpus, word_index: HashIndex, links: Iterable[tuple[str, str]]
) -> tuple[CategoryAssigner, list[str]]:
    """Return the assigner for the (anchor, category) pairs `links`, and the category names."""
    from scipy import sparse

    usable_links = list(_hash_usable_links(links, word_index))
    anchor_hashes = np.array([anchor_hash for anchor_hash, _ in usable_links], np.uint64)
    names, category_indices = np.unique(
        np.array([name for _, name in usable_links], object), return_inverse=True
    )
    matcher = PhraseMatcher.from_hashes(np.unique(anchor_hashes))
    anchor_ids = find_hashes(matcher.phrase_index, anchor_hashes)
    link_matrix = sparse.csr_array(
        (np.ones(len(anchor_ids)), (anchor_ids, category_indices)),
        (len(matcher.phrase_index.hashes), len(names)),
    )
    anchor_matrix, word_matrix = _build_occurrence_matrices(corpus, matcher, word_index)
    category_matrix = (anchor_matrix @ link_matrix).sign()
    frequencies = category_matrix.sum(axis=0)
    selected = np.argsort(-frequencies, kind="stable")[:_MAX_CATEGORY_COUNT]
    selected = selected[frequencies[selected] >= MIN_CATEGORY_DOCUMENT_COUNT]

    frequent_labels = np.argsort(corpus.label_frequencies, kind="stable")[-_MAX_LABEL_COUNT:]
    label_matrix = corpus.label_matrix[:, frequent_labels].astype(np.float32)
    word_categories = estimate_word_categories(
        (word_matrix.T @ label_matrix).toarray(),
        (category_matrix[:, selected].T @ label_matrix).toarray(),
    )
    assigner = CategoryAssigner(
        matcher,
        _get_first_two_columns(link_matrix[:, selected].sorted_indices()).astype(np.int32),
        np.vstack([[-1, -1], word_categories]).astype(np.int32),
        len(selected),
    )
    return assigner, names[selected].tolist()


def generate_hierarchy_links(vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    """Yield (anchor, category) pairs: each name of a concept with the name of each parent."""
    for concept, parents in zip(vocabulary, vocabulary.build_parent_lists(), strict=True):
        for name in concept.name, *concept.synonyms:
            yield from ((name, vocabulary.concepts[parent].name) for parent in parents)


def estimate_word_categories(word_counts: Float32Array, category_counts: Float32Array) -> IntArray:
    """Return each word's two best categories, padded with -1, by the paper's P2 ∝ P1 · P3ᵀ.

    The arguments are document counts of shape (words, labels) and (categories, labels). Labels are
    weighted by rarity and category rows are normalized, or one category would be every word's best.
    """
    label_scales = np.sqrt(word_counts.sum(axis=0) + 1)
    word_profiles = np.asarray(word_counts / label_scales, np.float32)
    category_profiles = np.asarray(category_counts / label_scales, np.float32)
    category_profiles /= np.linalg.norm(category_profiles, axis=1, keepdims=True) + 1e-9
    best_categories = np.full((len(word_profiles), 2), -1)
    if not len(category_profiles):
        return best_categories
    for start in range(0, len(word_profiles), _WORD_CHUNK_SIZE):
        scores = word_profiles[start : start + _WORD_CHUNK_SIZE] @ category_profiles.T
        rows = np.arange(len(scores))
        for rank in range(2):
            columns = scores.argmax(axis=1)
            best_categories[start + rows, rank] = np.where(scores[rows, columns] > 0, columns, -1)
            scores[rows, columns] = 0
    return best_categories


def _hash_usable_links(
    links: Iterable[tuple[str, str]], word_index: HashIndex
) -> Iterator[tuple[int, str]]:
    """Yield (anchor hash, category) for anchors of indexed words, which omits most of Wikipedia."""
    for chunk in batched(links, _ANCHOR_CHUNK_SIZE, strict=False):
        anchors = LabelNames.from_wordings([(name, i, True) for i, (name, _) in enumerate(chunk)])
        is_unknown = find_hashes(word_index, anchors.stems) < 0
        unknown_counts = np.bincount(expand_row_indices(anchors.indptr), is_unknown, len(chunk))
        for i in np.flatnonzero((unknown_counts == 0) & (np.diff(anchors.indptr) > 0)).tolist():
            yield int(anchors.phrase_hashes[i]), chunk[i][1]


def _build_occurrence_matrices(
    corpus: Corpus, matcher: PhraseMatcher, word_index: HashIndex
) -> tuple[csr_array, csr_array]:
    """Return binary matrices of shape (documents, anchors) and (documents, words)."""
    from scipy import sparse

    anchor_count = len(matcher.phrase_index.hashes)
    anchor_matrices = []
    word_matrices = []
    for shard in corpus.shards:
        token_batch = shard.token_batch
        matches = matcher.find_matches(token_batch.tokens)
        match_indptr = matches.first_tokens.searchsorted(token_batch.indptr)
        anchor_matrices.append(build_binary_matrix(match_indptr, matches.phrase_ids, anchor_count))
        word_ids = find_word_ids(word_index, token_batch.tokens)
        word_matrices.append(
            build_binary_matrix(token_batch.indptr, word_ids, len(word_index.hashes))
        )
    return sparse.vstack(anchor_matrices, format="csr"), sparse.vstack(word_matrices)


def _get_first_two_columns(matrix: csr_array) -> IntArray:
    """Return the column indices of each row's first two entries, padded with -1."""
    padded_indices = np.append(matrix.indices, [-1, -1])
    entry_indices = matrix.indptr[:-1, None] + np.arange(2)
    return np.where(entry_indices < matrix.indptr[1:, None], padded_indices[entry_indices], -1)
