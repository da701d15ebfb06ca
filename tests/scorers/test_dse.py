"""The components of DSE: sequences, categories, skip-gram vectors and LDA topics."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from support.synthetic_citations import FILLER_WORDS

from semindex import Document
from semindex.numeric.skipgram import train_skipgram
from semindex.scorers.dse.categories import estimate_word_categories
from semindex.scorers.dse.sequence import select_sequence_tokens
from semindex.scorers.dse.topics import fit_topics, infer_topic_mixtures
from semindex.text.batch import TokenBatch

GROUP_COUNT = 4
GROUP_SIZE = 250


def generate_documents():
    """Document i draws its word ids from group i % GROUP_COUNT only."""
    offsets = np.arange(800)[:, None] % GROUP_COUNT * GROUP_SIZE
    return np.random.default_rng(0).integers(GROUP_SIZE, size=(800, 60)) + offsets


def find_nearest_neighbors(rows):
    unit_rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return (unit_rows @ unit_rows.T - 2 * np.eye(len(rows))).argmax(axis=1)


@given(
    st.lists(st.lists(st.sampled_from([*FILLER_WORDS[:5], "the"])), min_size=1), st.integers(1, 8)
)
def test_truncation_keeps_the_most_frequent_words_in_text_order(word_lists, length):
    token_batch = TokenBatch.from_documents([Document(text=" ".join(w)) for w in word_lists])
    starts = token_batch.indptr[:-1].tolist()
    sequences = select_sequence_tokens(token_batch, length)
    for words, start, sequence in zip(word_lists, starts, sequences, strict=True):
        counts = Counter(words)
        offsets = [i for i, word in enumerate(words) if word != "the"]
        offsets.sort(key=lambda i: (-counts[words[i]], words.index(words[i])))
        expected = [start + i for i in sorted(offsets[:length])]
        assert sequence.tolist() == expected + [-1] * (length - len(expected))


def test_word_gets_the_categories_that_share_its_labels():
    word_counts = np.array([[9, 0, 0], [0, 5, 4], [0, 0, 0]])
    category_counts = np.array([[0, 8, 0], [7, 0, 0], [0, 0, 9]])
    categories = estimate_word_categories(word_counts, category_counts)
    assert categories.tolist() == [[1, -1], [0, 2], [-1, -1]]


def test_skipgram_gives_cooccurring_words_similar_vectors():
    word_count = GROUP_COUNT * GROUP_SIZE
    vectors = train_skipgram(list(generate_documents()), word_count + 1, 20, 10, seed=0)
    assert not vectors[-1].any()
    groups = find_nearest_neighbors(vectors[:-1]) // GROUP_SIZE
    assert (groups == np.arange(word_count) // GROUP_SIZE).mean() > 0.95


def test_skipgram_depends_only_on_the_seed():
    documents = [*generate_documents(), np.zeros(0, np.int64)]
    first, repeated, other = (train_skipgram(documents, 1000, 20, 1, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_topics_are_reproducible_distributions_that_separate_documents():
    counts = csr_array([np.bincount(ids, minlength=1000) for ids in generate_documents()])
    topics = fit_topics(counts, seed=2**40)
    assert np.array_equal(topics, fit_topics(counts, seed=2**40))
    assert topics.sum(axis=0) == pytest.approx(np.ones(64), abs=1e-3)
    neighbors = find_nearest_neighbors(infer_topic_mixtures(topics, counts))
    assert (neighbors % GROUP_COUNT == np.arange(800) % GROUP_COUNT).all()


def test_topics_keep_none_of_their_random_initialization():
    counts = csr_array([np.bincount(ids, minlength=1010) for ids in generate_documents()[:100]])
    unused_word_topics = fit_topics(counts, seed=0)[1000:]
    assert (unused_word_topics == unused_word_topics[0]).all()
