"""word2vec files, and their use as the `word_vectors` of a training."""

import bz2
import gzip
import lzma
import tracemalloc

import numpy as np
import pytest
from support.synthetic_citations import CUE_WORDS, VOCABULARY, make_documents

from semindex import Aids, Indexer, SemindexError
from semindex.formats.word2vec import read_word2vec
from semindex.numeric.hashing import build_hash_index
from semindex.scorers.dse.vectors import load_word_vectors
from semindex.text.tokenizer import tokenize

# The bytes of 10.000009536743164 and 10.000030517578125 include a line feed and a space.
VECTORS = {"wheeze": [10.000009536743164, -2.0, 0.5], "café": [10.000030517578125, 0.0, 0.125]}


def encode_text(vectors, line_end="\n"):
    rows = (" ".join([word, *map(str, vector)]) for word, vector in vectors.items())
    return f"{len(vectors)} 3\n{''.join(row + line_end for row in rows)}".encode()


def encode_binary(vectors, separator=b"\n"):
    rows = (f"{w} ".encode() + np.array(v, "<f4").tobytes() + separator for w, v in vectors.items())
    return b"%d 3\n" % len(vectors) + b"".join(rows)


def read_vectors(path, content, max_word_count=10):
    path.write_bytes(content)
    return {word: vector.tolist() for word, vector in read_word2vec(path, max_word_count)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", encode_text(VECTORS)),
        ("a.vec", encode_text(VECTORS, " \r\n")),
        ("a.txt", encode_text(VECTORS).rstrip()),
        ("a.txt.gz", gzip.compress(encode_text(VECTORS))),
        ("text.bin", encode_text(VECTORS)),
        ("a.bin", encode_binary(VECTORS)),
        ("a.bin", encode_binary(VECTORS, b"")),
        ("a.bin.gz", gzip.compress(encode_binary(VECTORS))),
        ("a.bin.bz2", bz2.compress(encode_binary(VECTORS))),
        ("a.bin.xz", lzma.compress(encode_binary(VECTORS))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_and_binary_files_are_read_up_to_max_word_count(tmp_path, name, content):
    assert read_vectors(tmp_path / name, content) == VECTORS
    assert list(read_vectors(tmp_path / name, content, max_word_count=1)) == ["wheeze"]


def test_word_truncated_inside_a_character_is_decoded_with_replacement(tmp_path):
    content = encode_binary(VECTORS).replace("é".encode(), "é".encode()[:1])
    assert list(read_vectors(tmp_path / "a.bin", content)) == ["wheeze", "caf\ufffd"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"", "first line must be the word count"),
        ("a.txt", b"wheeze 1 2 3\n", "first line must be the word count"),
        ("a.txt", b"1 0\nwheeze\n", "0 dimensions"),
        ("a.bin", b"1 99999999999\nwheeze ", "99,999,999,999 dimensions"),
        ("a.txt", b"1 3\nwheeze 1\n", "entry 1 of 1 is not a word and 3 numbers"),
        ("a.txt", b"1 3\nwheeze 1 two 3\n", "entry 1 of 1"),
        ("a.txt", b"2 3\nwheeze 1 2 3\n", "entry 2 of 2"),
        ("a.txt", encode_binary(VECTORS), "text format.*has .bin"),
        ("a.bin", encode_binary(VECTORS)[:-5], "binary format: entry 2 of 2"),
        ("a.bin.gz", gzip.compress(encode_binary(VECTORS))[:-20], "truncated or corrupt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_file_raises_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(SemindexError, match=f"{name}.*{message}"):
        read_vectors(tmp_path / name, content)


def test_header_word_count_does_not_allocate_memory(tmp_path):
    tracemalloc.start()
    try:
        with pytest.raises(SemindexError, match="entry 1 of 999,999,999,999"):
            read_vectors(tmp_path / "a.bin", b"999999999999 300\nwheeze ", max_word_count=10**6)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("chunk_size", [1, 8])
def test_stem_takes_the_vector_of_its_first_word(tmp_path, chunk_size):
    path = tmp_path / "a.txt"
    path.write_bytes(encode_text({"wheeze": [1, 2, 3], "Wheezes": [9, 9, 9]}))
    tokens = tokenize(["wheeze"])
    word_index = build_hash_index(tokens.word_hashes.terms[tokens.word_indices])
    assert load_word_vectors(path, word_index, 3, chunk_size).tolist() == [[0, 0, 0], [1, 2, 3]]


def test_text_and_binary_vectors_train_the_same_model(tmp_path):
    words = [word for cue_words in CUE_WORDS.values() for word in cue_words]
    vectors = {word: [index // 3, index % 3, 1] for index, word in enumerate(words)}
    (tmp_path / "a.txt").write_bytes(encode_text(vectors))
    (tmp_path / "b.bin").write_bytes(encode_binary(vectors | {"Wheezes": [9, 9, 9]}))

    def train_and_suggest(file_name):
        aids = Aids(word_vectors=tmp_path / file_name)
        indexer = Indexer.train(make_documents(200), VOCABULARY, preset="nb-dse", aids=aids)
        return list(indexer.suggest(words))

    suggestions = train_and_suggest("a.txt")
    assert suggestions == train_and_suggest("b.bin")
    assert any(suggestion.headings for suggestion in suggestions)


def test_missing_file_is_reported_before_training(tmp_path):
    with pytest.raises(SemindexError, match=r"missing\.bin: cannot read word_vectors"):
        Indexer.train([], preset="bcnn", aids=Aids(word_vectors=tmp_path / "missing.bin"))
