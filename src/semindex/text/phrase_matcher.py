"""Find a vocabulary's names in text, regardless of word order and inflection.

A *phrase hash* is the sum of the stem hashes of a name, without stop words. So "Neoplasms, Breast",
"breast neoplasm" and "neoplasms of the breast" are one phrase. A *wording hash* covers the exact
words and punctuation, in order.
"""

from typing import Annotated, NamedTuple

import numpy as np

from semindex.data.vocabulary import Vocabulary
from semindex.numeric.hashing import (
    HASH_SEED,
    HashIndex,
    build_hash_index,
    combine_hashes,
    find_hashes,
    get_bucket_index,
)
from semindex.numeric.jit import BoolArray, HashArray, IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import build_indptr, expand_row_indices
from semindex.numeric.stored_name import StoredAs
from semindex.text.normalization import hash_normalized_word
from semindex.text.tokenizer import FULL_STOP, NO_PUNCTUATION, Tokens, tokenize

_MAX_PHRASE_LENGTH = 5  # in words, excluding stop words


class LabelNames(NamedTuple):
    """The names and synonyms of labels, with one row for each wording."""

    labels: IntArray
    is_preferred: BoolArray
    indptr: IntArray  # row i has stems[indptr[i]:indptr[i + 1]]
    stems: HashArray
    phrase_hashes: HashArray
    wording_hashes: HashArray

    @classmethod
    def from_vocabulary(cls, vocabulary: Vocabulary) -> LabelNames:
        """Return the names of the subjects. "Anemia, Hemolytic" also gives "Hemolytic Anemia"."""
        rows = [
            (wording, label, name == concept.name)
            for label, concept in enumerate(vocabulary)
            if concept.is_subject
            for name in (concept.name, *concept.synonyms)
            for wording in dict.fromkeys([name, " ".join(reversed(name.split(", ")))])
        ]
        return cls.from_wordings(rows)

    @classmethod
    def from_wordings(cls, rows: list[tuple[str, int, bool]]) -> LabelNames:
        """Each of `rows` is a wording, its label index, and whether it is the preferred name."""
        tokens = tokenize([wording for wording, _, _ in rows])
        phrase_hashes, wording_hashes, is_in_phrase = _hash_names(
            tokens, _match_skipped_words(tokens)
        )
        lengths = np.bincount(expand_row_indices(tokens.indptr)[is_in_phrase], minlength=len(rows))
        return cls(
            np.array([label for _, label, _ in rows], np.int64),
            np.array([is_preferred for _, _, is_preferred in rows], np.bool_),
            build_indptr(lengths),
            tokens.word_hashes.stems[tokens.word_indices[is_in_phrase]],
            phrase_hashes,
            wording_hashes,
        )


class PhraseMatches(NamedTuple):
    """Occurrences of phrases, sorted by first token and then by length."""

    phrase_ids: IntArray
    first_tokens: IntArray
    last_tokens: IntArray  # inclusive
    wording_hashes: HashArray
    spans_punctuation: BoolArray  # a comma or a bracket


class PhraseMatcher(NamedTuple):
    """Find phrases by looking up the hash of every n-gram."""

    phrase_index: Annotated[HashIndex, StoredAs("phrases")]
    # Rejects most n-grams, and unlike the index it fits in the CPU cache.
    bloom_filter: Annotated[IntArray, StoredAs("sieve")]

    @classmethod
    def from_names(cls, names: LabelNames) -> PhraseMatcher:
        """Index the names of up to `_MAX_PHRASE_LENGTH` words. Texts seldom contain longer ones."""
        lengths = np.diff(names.indptr)
        is_indexed = (lengths > 0) & (lengths <= _MAX_PHRASE_LENGTH)
        return cls.from_hashes(np.unique(names.phrase_hashes[is_indexed]))

    @classmethod
    def from_hashes(cls, phrase_hashes: HashArray) -> PhraseMatcher:
        """Index `phrase_hashes`, which must be sorted and distinct."""
        return cls(build_hash_index(phrase_hashes), _build_bloom_filter(phrase_hashes))

    def find_matches(self, tokens: Tokens) -> PhraseMatches:
        """Return every occurrence of every phrase, including nested ones."""
        ngram_hashes, *ngram_fields = _find_candidate_ngrams(
            tokens, _match_skipped_words(tokens), self.bloom_filter
        )
        phrase_ids = find_hashes(self.phrase_index, ngram_hashes)
        match_indices = np.flatnonzero(phrase_ids >= 0)
        return PhraseMatches._make(field[match_indices] for field in (phrase_ids, *ngram_fields))


def _match_skipped_words(tokens: Tokens) -> BoolArray:
    """Return which words phrase hashes omit: stop words, except the "a" of "vitamin A".

    No phrase starts with a stop word, including "a".
    """
    word_hashes = tokens.word_hashes
    return np.asarray(word_hashes.is_stop_word & (word_hashes.stems != hash_normalized_word("a")))


@compile_inline
def _get_bit_index(phrase_hash: np.uint64) -> np.int64:
    """Return the index of a hash's bit within its byte of the Bloom filter."""
    return np.int64(phrase_hash >> np.uint64(20) & np.uint64(7))


@compile_inline
def _extend_wording_hash(wording_hash: np.uint64, form: np.uint64, level: int) -> np.uint64:
    """Return `wording_hash` after appending a word and the punctuation level before it."""
    return combine_hashes(wording_hash, form ^ np.uint64(level << 8))


@compile_kernel
def _build_bloom_filter(phrase_hashes: HashArray) -> IntArray:
    """Return a single-hash Bloom filter of `phrase_hashes`, with about 16 bits per hash."""
    bloom_filter = np.zeros(2 * len(phrase_hashes) + 1, np.uint8)
    for phrase_hash in phrase_hashes:
        byte_index = get_bucket_index(phrase_hash, len(bloom_filter))
        bloom_filter[byte_index] |= 1 << _get_bit_index(phrase_hash)
    return bloom_filter


@compile_kernel
def _hash_names(tokens: Tokens, is_skipped: BoolArray) -> tuple[HashArray, HashArray, BoolArray]:
    """Return each string's phrase hash and wording hash, and which tokens are in the former."""
    indptr = tokens.indptr
    word_indices = tokens.word_indices
    forms, stems, _, is_stop_word = tokens.word_hashes
    phrase_hashes = np.zeros(len(indptr) - 1, np.uint64)
    wording_hashes = np.zeros(len(indptr) - 1, np.uint64)
    is_in_phrase = np.zeros(len(word_indices), np.bool_)
    for row in range(len(phrase_hashes)):
        wording_hash = HASH_SEED
        has_started = False
        for token in range(indptr[row], indptr[row + 1]):
            word = word_indices[token]
            level = tokens.punctuation_levels[token] if has_started else NO_PUNCTUATION
            has_started = has_started or not is_stop_word[word]
            if has_started:
                wording_hash = _extend_wording_hash(wording_hash, forms[word], level)
            if has_started and not is_skipped[word]:
                phrase_hashes[row] += stems[word]
                wording_hashes[row] = wording_hash
                is_in_phrase[token] = True
    return phrase_hashes, wording_hashes, is_in_phrase


@compile_kernel
def _find_candidate_ngrams(
    tokens: Tokens, is_skipped: BoolArray, bloom_filter: IntArray
) -> tuple[HashArray, IntArray, IntArray, HashArray, BoolArray]:
    """Return the n-grams within a sentence that pass `bloom_filter`.

    The arrays are those of `PhraseMatches`, with phrase hashes in place of ids.
    """
    word_indices = tokens.word_indices
    punctuation_levels = tokens.punctuation_levels
    forms, stems, _, is_stop_word = tokens.word_hashes
    capacity = _MAX_PHRASE_LENGTH * len(word_indices)
    phrase_hashes = np.empty(capacity, np.uint64)
    wording_hashes = np.empty(capacity, np.uint64)
    first_tokens = np.empty(capacity, np.uint32)
    last_tokens = np.empty(capacity, np.uint32)
    spans_punctuation = np.empty(capacity, np.bool_)
    ngram_count = 0
    for first_token in range(len(word_indices)):
        if is_stop_word[word_indices[first_token]]:
            continue
        phrase_hash = np.uint64(0)
        wording_hash = HASH_SEED
        length = 0
        has_punctuation = False
        end_token = min(first_token + 2 * _MAX_PHRASE_LENGTH, len(word_indices))
        for last_token in range(first_token, end_token):
            word = word_indices[last_token]
            level = punctuation_levels[last_token] if last_token > first_token else NO_PUNCTUATION
            if level == FULL_STOP or length == _MAX_PHRASE_LENGTH:
                break
            has_punctuation |= level != NO_PUNCTUATION
            wording_hash = _extend_wording_hash(wording_hash, forms[word], level)
            if not is_skipped[word]:
                phrase_hash += stems[word]
                length += 1
                byte_index = get_bucket_index(phrase_hash, len(bloom_filter))
                if bloom_filter[byte_index] >> _get_bit_index(phrase_hash) & 1:
                    phrase_hashes[ngram_count] = phrase_hash
                    wording_hashes[ngram_count] = wording_hash
                    first_tokens[ngram_count] = first_token
                    last_tokens[ngram_count] = last_token
                    spans_punctuation[ngram_count] = has_punctuation
                    ngram_count += 1
    return (
        phrase_hashes[:ngram_count],
        first_tokens[:ngram_count],
        last_tokens[:ngram_count],
        wording_hashes[:ngram_count],
        spans_punctuation[:ngram_count],
    )
