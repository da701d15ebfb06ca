"""Mask the words and numbers that could identify a person."""

from collections.abc import Sequence
from itertools import pairwise

from semindex.numeric.hashing import HashIndex, find_hashes
from semindex.text.normalization import get_number_range_names
from semindex.text.tokenizer import tokenize


def mask_rare_words(strings: Sequence[str], allowed_forms: HashIndex) -> list[str]:
    """Return `strings` with "_" for each word whose form hash is not in `allowed_forms`.

    Every number is replaced with the start of its range.
    """
    tokens = tokenize(strings)
    range_starts = {
        range_hash: name.partition("-")[0].rstrip("+")
        for range_hash, name in get_number_range_names().items()
    }
    term_hashes = tokens.word_hashes.terms[tokens.word_indices].tolist()
    is_allowed = (find_hashes(allowed_forms, tokens.word_hashes.forms) >= 0)[tokens.word_indices]
    masked_strings = []
    for string, token_range in zip(strings, pairwise(tokens.indptr.tolist()), strict=True):
        segments = []
        offset = 0
        for token in range(*token_range):
            if term_hashes[token] in range_starts or not is_allowed[token]:
                replacement = range_starts.get(term_hashes[token], "_")
                segments += [string[offset : tokens.starts[token]], replacement]
                offset = tokens.ends[token]
        masked_strings.append("".join([*segments, string[offset:]]))
    return masked_strings
