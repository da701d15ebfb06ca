"""Language identification from frequent words, and from the character n-grams of other words.

`benchmarks/language_model.py` trains the packaged weights.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semindex.numeric.hashing import (
    HASH_SEED,
    HashIndex,
    build_hash_index,
    combine_hashes,
    find_hashes,
    get_bucket_index,
)
from semindex.numeric.jit import BoolArray, Float32Array, IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import build_indptr
from semindex.text.normalization import SPACE, ZERO, encode_code_points
from semindex.text.tokenizer import Tokens, tokenize

MODEL_PATH = Path(__file__).with_name("language_model.npz")
BUCKET_COUNT = 2**15
WEIGHT_SCALE = 0.125  # of the stored 8-bit weights
ENGLISH = 0  # its column in every score matrix
MAX_WORD_LENGTH = 24
MAX_FEATURE_COUNT = 3 * MAX_WORD_LENGTH

# Each script other than Latin counts as one language, whose column follows the Latin ones. These
# are the first code points of Greek, Cyrillic, Hebrew, Arabic, the Indic scripts, and so on.
_SCRIPT_STARTS = np.array([0, 0x370, 0x400, 0x590, 0x600, 0x900, 0xE00, 0x1D00, 0x3040, 0xA000,
                           0xAC00, 0xF900, 0xFB00, 0x20000])  # fmt: skip
_LATIN, _GREEK, _CYRILLIC, _HEBREW, _ARABIC, _INDIC, _OTHER, _CJK, _HANGUL = range(-1, 8)
_SCRIPTS = np.array([_LATIN, _GREEK, _CYRILLIC, _HEBREW, _ARABIC, _INDIC, _OTHER, _LATIN, _CJK,
                     _OTHER, _HANGUL, _CJK, _LATIN, _CJK])  # fmt: skip
_MIN_GREEK_WORD_LENGTH = 3  # shorter words are symbols, as in "γδ T cells"

# The maximum log-odds that one word counts against a language. Names and abbreviations occur in
# text of any language, so words with uppercase letters count less.
_MAX_PENALTY = 7.0
_MAX_NAME_PENALTY = 3.0
_MAX_INITIAL_PENALTY = 5.0  # for uppercase that any word would have, as at the start of a string
_MAX_ABBREVIATION_PENALTY = 1.5
_MAX_ABBREVIATION_LENGTH = 4
_LATIN_WORD_PENALTY = 5.0  # against other scripts, whose text often quotes such words
_IDEOGRAPH_PENALTY = 3.5  # each ideograph is a token, and a word has about two
# The model's English is biomedical and its other languages are not, so the log-odds for English of
# a word that they share, such as "alcohol", is too high by this much.
_DOMAIN_BIAS = np.float32(1.5)
_NAME_PARTICLES = "da de del di do du la le van"  # ignored before a name, as in "Rio de Janeiro"
_NINE = ord("9")


class LanguageModel(NamedTuple):
    """The weights have one column for each language of the Latin script."""

    word_hashes: IntArray  # of frequent words, sorted
    word_weights: IntArray  # a row of log-likelihoods for each frequent word
    ngram_weights: IntArray  # a row for each bucket: a logistic regression for all other words


@cache
def load_language_model() -> LanguageModel:
    with np.load(MODEL_PATH) as arrays:
        return LanguageModel(arrays["word_hashes"], arrays["word_weights"], arrays["ngram_weights"])


@cache
def load_common_words() -> list[str]:
    """Return, for each language, a string of frequent words that are rare in the others."""
    with np.load(MODEL_PATH) as arrays:
        return list(arrays["common_words"].tolist())


def score_languages(
    tokens: Tokens,
    string_indices: IntArray,
    strings: Sequence[str],
    is_trusted_token: BoolArray,
    is_known_language: BoolArray,
) -> Float32Array:
    """Return log-likelihoods of shape (strings, languages), up to a constant for each string.

    `strings` are those at `string_indices` in `tokens`. A trusted token never counts against a
    known language.
    """
    return _sum_word_scores(
        tokens,
        string_indices,
        encode_code_points("".join(strings)),
        build_indptr(np.fromiter(map(len, strings), np.int64, len(strings))),
        is_trusted_token,
        is_known_language,
        match_words(tokens, _NAME_PARTICLES),
        load_language_model(),
        _build_lowercase_table(),
    )


def match_words(tokens: Tokens, words: str) -> BoolArray:
    """Return whether each word of `tokens` is among the space-separated `words`, in any case."""
    return find_hashes(_build_form_index(words), tokens.word_hashes.forms) >= 0


@cache
def _build_form_index(words: str) -> HashIndex:
    return build_hash_index(np.unique(tokenize([words, words.upper()]).word_hashes.forms))


@cache
def _build_lowercase_table() -> IntArray:
    """Return the lowercase of each code point up to the end of the Latin blocks."""
    return np.array([ord(chr(code_point).lower()[0]) for code_point in range(0x1F00)], np.uint32)


@compile_inline
def hash_word(letters: IntArray) -> int:
    """Return the 32-bit hash of `letters`, a lowercase word with a space at each end."""
    word_hash = HASH_SEED
    for letter in letters:
        word_hash = combine_hashes(word_hash, np.uint64(letter))
    return get_bucket_index(word_hash, 2**32)


@compile_inline
def hash_ngrams(letters: IntArray, features: IntArray) -> int:
    """Write the buckets of the 2- to 4-grams of `letters` into `features`; return their count."""
    feature_count = 0
    for first in range(len(letters) - 1):
        ngram_hash = combine_hashes(HASH_SEED, np.uint64(letters[first]))
        for last in range(first + 1, min(first + 4, len(letters))):
            ngram_hash = combine_hashes(ngram_hash, np.uint64(letters[last]))
            features[feature_count] = get_bucket_index(ngram_hash, BUCKET_COUNT)
            feature_count += 1
    return feature_count


@compile_inline
def _score_word(
    word: IntArray,
    model: LanguageModel,
    lowercase_table: IntArray,
    letters: IntArray,
    features: IntArray,
    scores: Float32Array,
) -> float:
    """Write each language's log-odds against the best into `scores`, which must be all zeros.

    Return the word's maximum penalty. `letters` and `features` are scratch space.
    """
    word_hashes, word_weights, ngram_weights = model
    length = min(len(word), MAX_WORD_LENGTH)
    latin_count = ngram_weights.shape[1]
    uppercase_count = 0
    for i in range(length):
        if ZERO <= word[i] <= _NINE:
            return 0.0
        letters[i + 1] = lowercase_table[word[i]] if word[i] < len(lowercase_table) else word[i]
        uppercase_count += letters[i + 1] != word[i]

    if word[0] >= _SCRIPT_STARTS[1]:
        # The middle letter decides the script, since "βcatenin" and "μmol" are not Greek.
        script = _SCRIPTS[np.searchsorted(_SCRIPT_STARTS, word[length // 2], "right") - 1]
        if script != _LATIN and (script != _GREEK or length >= _MIN_GREEK_WORD_LENGTH):
            scores[:] = -_IDEOGRAPH_PENALTY if script == _CJK else -2 * _MAX_PENALTY
            scores[latin_count + script] = 0
        return np.inf

    letters[0] = letters[length + 1] = SPACE
    word_hash = hash_word(letters[: length + 2])
    row = np.searchsorted(word_hashes, word_hash)
    if row < len(word_hashes) and word_hashes[row] == word_hash:
        for language in range(latin_count):
            scores[language] = word_weights[row, language]
    else:
        for i in range(hash_ngrams(letters[: length + 2], features)):
            for language in range(latin_count):
                scores[language] += ngram_weights[features[i], language]
    max_score = scores[:latin_count].max()
    for language in range(latin_count):
        scores[language] = (scores[language] - max_score) * WEIGHT_SCALE
    scores[latin_count:] = -_LATIN_WORD_PENALTY
    if length == 1 or (uppercase_count > 1 and length <= _MAX_ABBREVIATION_LENGTH):
        return _MAX_ABBREVIATION_PENALTY
    if uppercase_count == length:
        return _MAX_INITIAL_PENALTY
    return _MAX_NAME_PENALTY if uppercase_count else _MAX_PENALTY


@compile_inline
def _precedes_name(
    tokens: Tokens, token: int, string_index: int, string: IntArray, lowercase_table: IntArray
) -> bool:
    """Return whether a capitalized word follows, possibly after a short one: "van der Woude"."""
    end_token = min(np.int64(token) + 3, tokens.indptr[string_index + 1])
    for next_token in range(np.int64(token) + 1, end_token):
        word = string[tokens.starts[next_token] : tokens.ends[next_token]]
        if len(word) > 3:
            first = min(word[0], len(lowercase_table) - 1)
            second = min(word[1], len(lowercase_table) - 1)
            return bool(lowercase_table[first] != first and lowercase_table[second] == second)
    return False


@compile_kernel
def _sum_word_scores(
    tokens: Tokens,
    string_indices: IntArray,
    code_points: IntArray,
    string_offsets: IntArray,
    is_trusted_token: BoolArray,
    is_known_language: BoolArray,
    is_particle: BoolArray,
    model: LanguageModel,
    lowercase_table: IntArray,
) -> Float32Array:
    """Each distinct word is scored once, at its first occurrence."""
    language_count = len(is_known_language)
    word_count = len(tokens.word_hashes.forms)
    totals = np.zeros((len(string_indices), language_count), np.float32)
    word_scores = np.zeros((word_count, language_count), np.float32)
    max_penalties = np.full(word_count, -1, np.float32)  # negative until the word is scored
    unknown_mask = (~is_known_language).astype(np.float32)
    letters = np.empty(MAX_WORD_LENGTH + 2, np.uint32)
    features = np.empty(MAX_FEATURE_COUNT, np.uint32)
    for row, string_index in enumerate(string_indices):
        string = code_points[string_offsets[row] : string_offsets[row + 1]]
        for token in range(tokens.indptr[string_index], tokens.indptr[string_index + 1]):
            word = tokens.word_indices[token]
            if max_penalties[word] < 0:
                characters = string[tokens.starts[token] : tokens.ends[token]]
                max_penalties[word] = _score_word(
                    characters, model, lowercase_table, letters, features, word_scores[word]
                )
            max_penalty = max_penalties[word]
            if is_particle[word] and _precedes_name(
                tokens, token, string_index, string, lowercase_table
            ):
                continue
            if max_penalty == _MAX_NAME_PENALTY and token == tokens.indptr[string_index]:
                max_penalty = np.float32(_MAX_INITIAL_PENALTY)
            if is_trusted_token[token]:
                for language in range(language_count):
                    score = max(word_scores[word, language], -max_penalty) + _DOMAIN_BIAS
                    totals[row, language] += min(score, np.float32(0)) * unknown_mask[language]
            else:
                for language in range(language_count):
                    totals[row, language] += max(word_scores[word, language], -max_penalty)
    return totals
