"""The packaged list of public English and clinical words.

Without patient ids, a count of records cannot show that a word is not one patient's name. A model
then stores only words from this list.
"""

import gzip
from functools import cache
from pathlib import Path

import numpy as np

from semindex.numeric.hashing import HashIndex, build_hash_index, find_hashes
from semindex.numeric.jit import BoolArray
from semindex.text.batch import TokenBatch
from semindex.text.normalization import WordHashes, hash_normalized_word, match_numbers
from semindex.text.tokenizer import Tokens, tokenize

PUBLIC_WORDS_PATH = Path(__file__).parent.parent / "public_words" / "words.txt.gz"


@cache
def load_public_words() -> frozenset[str]:
    """Return the listed words, which are lowercase."""
    return frozenset(gzip.decompress(PUBLIC_WORDS_PATH.read_bytes()).decode().split())


def match_public_words(word_hashes: WordHashes) -> BoolArray:
    """Return whether each word is listed. Stems are not used, since "Manning" stems to "man"."""
    return find_hashes(_load_public_forms(), word_hashes.forms) >= 0


def redact_tokens(tokens: Tokens, is_allowed: BoolArray) -> Tokens:
    """Return `tokens` with one placeholder hash for each word whose `is_allowed` is false.

    A number keeps its range and loses its exact value.
    """
    word_hashes = tokens.word_hashes
    placeholder = hash_normalized_word("#redacted")
    redacted_hashes = word_hashes._replace(
        forms=np.where(is_allowed, word_hashes.forms, placeholder),
        stems=np.where(is_allowed, word_hashes.stems, placeholder),
        terms=np.where(is_allowed | match_numbers(word_hashes), word_hashes.terms, placeholder),
    )
    return tokens._replace(word_hashes=redacted_hashes)


def redact_unlisted_words(token_batch: TokenBatch) -> TokenBatch:
    """Return `token_batch` with the unlisted words of titles, texts and headings redacted."""

    def redact_words(tokens: Tokens) -> Tokens:
        return redact_tokens(tokens, match_public_words(tokens.word_hashes))

    return token_batch._replace(
        tokens=redact_words(token_batch.tokens),
        heading_tokens=redact_words(token_batch.heading_tokens),
    )


@cache
def _load_public_forms() -> HashIndex:
    forms = tokenize(sorted(load_public_words())).word_hashes.forms
    uppercase_forms = forms + np.uint64(1)
    return build_hash_index(np.union1d(forms, uppercase_forms))
