"""The tokenizer. A *word* is a distinct string in a batch, and a *token* is one occurrence."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from semindex.numeric.hashing import HASH_MULTIPLIER, find_slot
from semindex.numeric.jit import BoolArray, HashArray, IntArray, compile_kernel
from semindex.numeric.sparse import build_indptr
from semindex.text.normalization import (
    PERIOD,
    SPACE,
    WordHashes,
    encode_code_points,
    get_cached_hashes,
    normalize_words,
)

# Punctuation levels, weakest first. Spaces, hyphens and slashes are NO_PUNCTUATION, and brackets
# are COMMA. The levels are also the character classes of separators.
NO_PUNCTUATION, COMMA, FULL_STOP = range(3)
# The other character classes. Each ideograph is a token, because its script has no spaces.
_IDEOGRAPH, _MARK, _DIGIT, _UPPERCASE, _LETTER = range(3, 8)
_CLASS_BY_UNICODE_CATEGORY = {
    "Lu": _UPPERCASE,
    "Nd": _DIGIT,
    **dict.fromkeys(["Mn", "Mc"], _MARK),
    **dict.fromkeys(["Ps", "Pe"], COMMA),
    **dict.fromkeys(["Ll", "Lt", "Lm", "Lo", "Nl", "No"], _LETTER),
}
_FIRST_ASTRAL_IDEOGRAPH = 0x20000
# Inclusive ranges of code points.
_IDEOGRAPH_RANGES = (0x3040, 0x9FFF), (0xF900, 0xFAFF), (_FIRST_ASTRAL_IDEOGRAPH,) * 2
# The normal form of these letters contains a space, which would split a word in two.
_SEPARATOR_LETTER_RANGES = (0x037A, 0x037A), (0xFC5E, 0xFC63), (0xFDFA, 0xFDFB), (0xFE70, 0xFE7E)
# Words are truncated because normalizing a long run of combining marks takes quadratic time.
MAX_WORD_LENGTH = 80


class Tokens(NamedTuple):
    """The concatenated tokens of several strings, including stop words."""

    indptr: IntArray  # string i has the tokens indptr[i]:indptr[i + 1]
    word_indices: IntArray  # each token's index in `word_hashes`
    starts: IntArray  # character offsets in the token's string
    ends: IntArray
    punctuation_levels: IntArray  # the highest level between each token and the previous one
    word_hashes: WordHashes


def tokenize(strings: Sequence[str]) -> Tokens:
    """Return the tokens of `strings`, in any script."""
    code_points = encode_code_points(" ".join([*strings, ""]))
    string_offsets = build_indptr(np.fromiter(map(len, strings), np.int64, len(strings)) + 1)
    character_classes = _build_character_classes()
    indptr, raw_hashes, starts, ends, punctuation_levels = _split_tokens(
        code_points, string_offsets, character_classes
    )
    # The kernel returns views of oversized buffers, which the copies release.
    starts = starts.copy()
    ends = ends.copy()
    punctuation_levels = punctuation_levels.copy()
    word_indices, first_tokens = _assign_word_indices(raw_hashes)

    def compute_hashes(uncached_words: IntArray) -> WordHashes:
        tokens = first_tokens[uncached_words]
        offsets = string_offsets[np.searchsorted(indptr, tokens, "right") - 1]
        joined_words, is_uppercase = _join_words(
            code_points, offsets + starts[tokens], offsets + ends[tokens], character_classes
        )
        return normalize_words(joined_words.tobytes().decode("utf-32-le"), is_uppercase)

    word_hashes = get_cached_hashes(raw_hashes[first_tokens], compute_hashes)
    return Tokens(indptr, word_indices, starts, ends, punctuation_levels, word_hashes)


@cache
def _build_character_classes() -> IntArray:
    """Return the class of each code point. The last entry applies to all higher code points."""
    categories = map(unicodedata.category, map(chr, range(_FIRST_ASTRAL_IDEOGRAPH + 1)))
    classes = np.array([_CLASS_BY_UNICODE_CATEGORY.get(c, NO_PUNCTUATION) for c in categories])
    for first, last in _IDEOGRAPH_RANGES:
        block = classes[first : last + 1]
        block[block == _LETTER] = _IDEOGRAPH
    classes[encode_code_points(",，")] = COMMA
    classes[encode_code_points(".;:!?。；：！？")] = FULL_STOP
    classes[encode_code_points("\u00ad\u200c\u200d")] = _MARK  # the soft hyphen and the joiners
    for first, last in _SEPARATOR_LETTER_RANGES:
        classes[first : last + 1] = NO_PUNCTUATION
    return classes.astype(np.uint8)


@compile_kernel
def _split_tokens(
    code_points: IntArray, string_offsets: IntArray, character_classes: IntArray
) -> tuple[IntArray, HashArray, IntArray, IntArray, IntArray]:
    """Return `indptr`, and each token's unnormalized hash, start, end and punctuation level.

    Every string in `code_points` must end in a space, which keeps the lookahead within bounds.
    """
    capacity = len(code_points)
    max_code_point = np.uint32(len(character_classes) - 1)
    indptr = np.zeros(len(string_offsets), np.uint32)
    starts = np.empty(capacity, np.uint32)
    ends = np.empty(capacity, np.uint32)
    raw_hashes = np.empty(capacity, np.uint64)
    punctuation_levels = np.empty(capacity, np.uint8)
    one = np.uint64(1)  # offsets stay unsigned, so indexing needs no test for negative ones
    token_count = 0
    for string_index in range(len(string_offsets) - 1):
        string_start = np.uint64(string_offsets[string_index])
        level = FULL_STOP
        offset = string_start
        while offset < string_offsets[string_index + 1]:
            first_class = character_classes[min(code_points[offset], max_code_point)]
            if first_class < _IDEOGRAPH or first_class == _MARK:
                level = level if first_class == _MARK else max(level, first_class)
                offset += one
                continue
            token_start = offset
            raw_hash = np.uint64(code_points[offset]) * HASH_MULTIPLIER
            while True:
                offset += one
                next_class = character_classes[min(code_points[offset], max_code_point)]
                # A separator or an ideograph ends the token, unless it is a decimal point.
                if next_class < _MARK and not (
                    first_class == _DIGIT
                    and code_points[offset] == PERIOD
                    and character_classes[min(code_points[offset + one], max_code_point)] == _DIGIT
                ):
                    break
                if first_class == _IDEOGRAPH and next_class != _MARK:
                    break
                raw_hash = (raw_hash ^ np.uint64(code_points[offset])) * HASH_MULTIPLIER
            starts[token_count] = token_start - string_start
            ends[token_count] = offset - string_start
            raw_hashes[token_count] = raw_hash
            punctuation_levels[token_count] = level
            token_count += 1
            level = NO_PUNCTUATION
        indptr[string_index + 1] = token_count
    return (
        indptr,
        raw_hashes[:token_count],
        starts[:token_count],
        ends[:token_count],
        punctuation_levels[:token_count],
    )


@compile_kernel
def _assign_word_indices(raw_hashes: HashArray) -> tuple[IntArray, IntArray]:
    """Return each token's word index, in order of first occurrence, and each word's first token."""
    word_indices = np.empty(len(raw_hashes), np.uint32)
    first_tokens = np.empty(len(raw_hashes), np.uint32)
    distinct_hashes = np.empty(len(raw_hashes), np.uint64)
    slots = np.zeros(len(raw_hashes) + 1, np.uint32)
    word_count = 0
    for token in range(len(raw_hashes)):
        slot = find_slot(slots, distinct_hashes, raw_hashes[token])
        if not slots[slot]:
            first_tokens[word_count] = token
            distinct_hashes[word_count] = raw_hashes[token]
            word_count += 1
            slots[slot] = word_count
        word_indices[token] = slots[slot] - 1
    return word_indices, first_tokens[:word_count]


@compile_kernel
def _join_words(
    code_points: IntArray, starts: IntArray, ends: IntArray, character_classes: IntArray
) -> tuple[IntArray, BoolArray]:
    """Return the words, each followed by a space, and which have two or more uppercase letters."""
    joined_words = np.empty(2 * len(code_points), np.uint32)
    is_uppercase = np.empty(len(starts), np.bool_)
    length = 0
    for word in range(len(starts)):
        uppercase_count = 0
        for i in range(starts[word], min(ends[word], starts[word] + MAX_WORD_LENGTH)):
            joined_words[length] = code_points[i]
            character_class = character_classes[min(code_points[i], len(character_classes) - 1)]
            uppercase_count += character_class == _UPPERCASE
            length += 1
        joined_words[length] = SPACE
        is_uppercase[word] = uppercase_count > 1
        length += 1
    return joined_words[:length], is_uppercase
