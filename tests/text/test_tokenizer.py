import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semindex.text.tokenizer import tokenize


def get_token_strings(text):
    tokens = tokenize([text])
    return [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]


def get_stem_hashes(text):
    tokens = tokenize([text])
    return tokens.word_hashes.stems[tokens.word_indices].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("IL-6 rose 2.5-fold. Then", ["IL", "6", "rose", "2.5", "fold", "Then"]),
        ("Ménière's 😀 disease", ["Ménière", "s", "disease"]),
        ("сахарный диабет", ["сахарный", "диабет"]),
        ("मधुमेह रोग", ["मधुमेह", "रोग"]),
        ("糖尿病abc", ["糖", "尿", "病", "abc"]),
        ("a\0b\ud800c", ["a", "b", "c"]),
        (" .. ", []),
    ],
)
def test_tokenize_splits_text_in_any_script(text, expected):
    assert get_token_strings(text) == expected


@pytest.mark.parametrize(
    ("text", "variant"),
    [
        ("Ménière", "meniere"),
        (unicodedata.normalize("NFD", "Sjögren"), "SJÖGREN"),
        ("tumours", "tumor"),
        ("anaemia oedema", "anemia edema"),
        ("randomised", "randomized"),
        ("TNF-α", "tnf alpha"),
        ("ﬁbrosis hyper\u00adtension", "fibrosis hypertension"),
        ("ДИАБЕТ", "диабет"),
    ],
)
def test_spelling_variants_have_equal_stem_hashes(text, variant):
    assert get_stem_hashes(text) == get_stem_hashes(variant)


def test_different_words_have_different_stem_hashes():
    assert len(set(get_stem_hashes("four for hour hor диабет астма 12 13"))) == 8


@given(st.lists(st.text(max_size=30), max_size=5))
def test_tokens_of_a_string_do_not_depend_on_its_batch(strings):
    tokens = tokenize(strings)
    for i, string in enumerate(strings):
        token_range = slice(tokens.indptr[i], tokens.indptr[i + 1])
        stem_hashes = tokens.word_hashes.stems[tokens.word_indices[token_range]]
        assert stem_hashes.tolist() == get_stem_hashes(string)
        assert tokens.ends[token_range].tolist() == tokenize([string]).ends.tolist()


def test_no_code_point_misaligns_the_hashes_of_later_words():
    all_characters = " ".join(map(chr, range(sys.maxunicode + 1)))
    word = "uncachedword"  # a cache miss, so it is normalized in the same call as the characters
    assert get_stem_hashes(f"{all_characters} {word}s")[-1] == get_stem_hashes(word)[0]
