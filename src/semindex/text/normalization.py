"""Word normalization: case, accents, Greek letters, British spellings, stems and number ranges."""

import re
import threading
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import Stemmer

from semindex.numeric.hashing import HASH_SEED, combine_hashes
from semindex.numeric.jit import BoolArray, HashArray, IntArray, compile_kernel

# The list is short because words such as "she", "we" and "not" are evidence for headings.
_STOP_WORDS = (
    "a an and are as at be been by for from has have in is it its of on or s that the these this "
    "to was were which with"
)
_ACCENT_OR_JOINER_PATTERN = re.compile("[\u0300-\u036f\u00ad\u200c\u200d]")
_SINGLE_GREEK_LETTER_PATTERN = re.compile(r"[α-ω](?![α-ω])(?<![α-ω].)")
# Each alternative starts with a literal, which lets the regex engine skip ahead.
_BRITISH_SPELLING_PATTERN = re.compile(
    r"ae(?=\w)|oe(?=\w\w)|our(?<=\w{5})|is(?<=\w{5})(?=ation|e[ds]? |ing )"
)
_AMERICAN_SPELLINGS = {"ae": "e", "oe": "e", "our": "or", "is": "iz"}
# The ranges follow MeSH's age groups, and then separate counts, years and larger counts.
_NUMBER_RANGE_STARTS = np.array([1, 2, 6, 13, 19, 25, 35, 45, 55, 65, 80, 100, 1000, 1900, 2100])
SPACE = ord(" ")
PERIOD = ord(".")
ZERO = ord("0")

# Stemming costs more than the rest of tokenization, so results are kept in a direct-mapped cache.
# A row holds a word's unnormalized hash, followed by the fields of its `WordHashes`.
_CACHE_INDEX_BITS = 18
_word_cache = np.zeros((2**_CACHE_INDEX_BITS, 5), np.uint64)
_word_cache_lock = threading.Lock()


class WordHashes(NamedTuple):
    """The hashes of each distinct word, from the most specific to the most general."""

    forms: HashArray  # ignores accents and case, but adds 1 for an acronym: "AIDS" is not "aids"
    stems: HashArray
    terms: HashArray  # the stem, or for a number its range
    is_stop_word: BoolArray


def encode_code_points(text: str) -> IntArray:
    """Return the code points of `text`, so that array indices equal string offsets."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def normalize_words(words: str, is_uppercase: BoolArray) -> WordHashes:
    """Return the hashes of the words in `words`, where each word is followed by a space.

    Every step processes the whole string, which avoids a Python loop over words.
    """
    if not words.isascii():
        words = _ACCENT_OR_JOINER_PATTERN.sub("", unicodedata.normalize("NFKD", words).casefold())
        words = _SINGLE_GREEK_LETTER_PATTERN.sub(
            lambda match: unicodedata.name(match[0]).split()[-1], words
        )
    words = _BRITISH_SPELLING_PATTERN.sub(
        lambda match: _AMERICAN_SPELLINGS[match[0]], words.lower()
    )
    word_count = len(is_uppercase)
    forms, numbers = _hash_words(encode_code_points(words), word_count)
    stemmed_words = Stemmer.Stemmer("english", 0).stemWords(words.split(" "))
    stems, _ = _hash_words(encode_code_points(" ".join(stemmed_words)), word_count)
    range_hashes = _hash_number_ranges()[np.searchsorted(_NUMBER_RANGE_STARTS, numbers, "right")]
    terms = np.where(numbers < 0, stems, range_hashes)
    stop_hashes = _hash_stop_words()
    is_stop_word = stop_hashes.take(np.searchsorted(stop_hashes, forms), mode="clip") == forms
    return WordHashes(forms + is_uppercase, stems, terms, is_stop_word)


def get_cached_hashes(
    raw_hashes: HashArray, compute_hashes: Callable[[IntArray], WordHashes]
) -> WordHashes:
    """Return the hashes of the words whose unnormalized hashes are `raw_hashes`.

    `compute_hashes` receives the indices in `raw_hashes` of the cache misses.
    """
    slots = (raw_hashes >> np.uint64(64 - _CACHE_INDEX_BITS)).astype(np.int64)
    with _word_cache_lock:
        rows = _word_cache.take(slots, axis=0)
    misses = np.flatnonzero(rows[:, 0] != raw_hashes)
    rows[misses] = np.column_stack([raw_hashes[misses], *compute_hashes(misses)])
    with _word_cache_lock:
        _word_cache[slots[misses]] = rows[misses]
    _, forms, stems, terms, is_stop_word = rows.T.copy()
    return WordHashes(forms, stems, terms, is_stop_word > 0)


@cache
def hash_normalized_word(word: str) -> np.uint64:
    """Return the hash of `word` as written, without normalizing it."""
    hashes, _ = _hash_words(encode_code_points(f"{word} "), 1)
    return np.uint64(hashes[0])


def match_numbers(word_hashes: WordHashes) -> BoolArray:
    """Return whether each word is a number."""
    return np.asarray(word_hashes.terms != word_hashes.stems)


def get_exact_hashes(word_hashes: WordHashes) -> HashArray:
    """Return the hash of each word's unstemmed form, or of its range if it is a number."""
    return np.where(match_numbers(word_hashes), word_hashes.terms, word_hashes.forms)


def get_number_range_names() -> dict[int, str]:
    """Return the name of each number range, such as "6-12" or "2100+", by its hash."""
    starts = [0, *_NUMBER_RANGE_STARTS.tolist()]
    names = [
        f"{start}-{end - 1}" if end > start + 1 else str(start) for start, end in pairwise(starts)
    ]
    return dict(zip(_hash_number_ranges().tolist(), [*names, f"{starts[-1]}+"], strict=True))


@cache
def _hash_stop_words() -> HashArray:
    return np.sort([hash_normalized_word(word) for word in _STOP_WORDS.split()])


@cache
def _hash_number_ranges() -> HashArray:
    return np.array([hash_normalized_word(f"#{i}") for i in range(len(_NUMBER_RANGE_STARTS) + 1)])


@compile_kernel
def _hash_words(code_points: IntArray, word_count: int) -> tuple[HashArray, IntArray]:
    """Return each space-terminated word's hash, and its integer part or -1 if it is no number."""
    hashes = np.zeros(word_count, np.uint64)
    numbers = np.zeros(word_count, np.int32)
    word = 0
    word_hash = HASH_SEED
    number = 0
    is_integer_part = True
    for code_point in code_points:
        if code_point == SPACE and word < word_count:
            hashes[word] = combine_hashes(word_hash, HASH_SEED)
            numbers[word] = number
            word += 1
            word_hash = HASH_SEED
            number = 0
            is_integer_part = True
            continue
        word_hash = combine_hashes(word_hash, np.uint64(code_point))
        if code_point == PERIOD:
            is_integer_part = False
        elif not ZERO <= code_point <= ZERO + 9:
            number = -1
        elif is_integer_part and 0 <= number < 10**6:
            number = 10 * number + code_point - ZERO
    return hashes, numbers
