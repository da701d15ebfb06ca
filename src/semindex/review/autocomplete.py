"""Prefix search over the names and synonyms of a vocabulary's headings."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from itertools import chain
from typing import NamedTuple

import numpy as np

from semindex.data.vocabulary import Vocabulary
from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import build_indptr

_WORD_PATTERN = re.compile(r"[^\W_]+")
_COMBINING_MARK_PATTERN = re.compile("[\u0300-\u036f]")
_MAX_CODE_POINT = "\U0010ffff"
_MAX_CANDIDATE_COUNT = 200
_MAX_QUERY_WORD_COUNT = 12


class Completion(NamedTuple):
    """`term` is the name or synonym of `label` that matched."""

    label: int
    term: str


class AutocompleteIndex:
    """An inverted index from words to terms.

    Terms are ordered by rank: names before synonyms, then frequent labels, then short terms.
    """

    def __init__(self, vocabulary: Vocabulary, label_frequencies: IntArray) -> None:
        self.vocabulary = vocabulary
        self._parent_lists = vocabulary.build_parent_lists()
        frequencies = label_frequencies.tolist()
        ranked_terms = sorted(
            (term != concept.name, -frequencies[label], len(term), label, term)
            for label, concept in enumerate(vocabulary)
            if concept.is_subject
            for term in (concept.name, *concept.synonyms)
        )
        self._completions = [Completion(label, term) for *_, label, term in ranked_terms]
        self._exact_matches: dict[str, Completion] = {}
        postings = defaultdict[str, list[int]](list)
        for term_index, completion in enumerate(self._completions):
            words = _normalize_words(completion.term)
            self._exact_matches.setdefault(" ".join(words), completion)
            for word in words:
                postings[word].append(term_index)
        self._sorted_words = sorted(postings)
        posting_lists = [postings[word] for word in self._sorted_words]
        self._indptr = build_indptr(list(map(len, posting_lists)))
        self._term_indices = np.fromiter(chain.from_iterable(posting_lists), np.int32)

    def find_completions(self, query: str, limit: int = 10) -> list[Completion]:
        """Return the best term of each heading that matches `query`, best heading first.

        A term matches if each query word is a prefix of one of its words. An id matches too.
        """
        words = _normalize_words(query)[:_MAX_QUERY_WORD_COUNT]
        normalized_query = " ".join(words)
        candidates = [self._completions[i] for i in self._match_prefixes(words).tolist()]
        candidates.sort(
            key=lambda c: not " ".join(_normalize_words(c.term)).startswith(normalized_query)
        )
        if words and normalized_query in self._exact_matches:
            candidates.insert(0, self._exact_matches[normalized_query])
        label = self.vocabulary.label_indices.get(query.strip().upper())
        if label is not None:
            candidates.insert(0, Completion(label, self.vocabulary.concepts[label].name))
        best_by_label: dict[int, Completion] = {}
        for candidate in candidates:
            best_by_label.setdefault(candidate.label, candidate)
        return list(best_by_label.values())[:limit]

    def get_ancestor_names(self, heading_id: str) -> list[str]:
        """Return the names on one path from the root to the heading, or [] for an unknown id."""
        label = self.vocabulary.label_indices.get(heading_id)
        if label is None:
            return []
        return self.vocabulary.get_ancestor_names(label, self._parent_lists)

    def _match_prefixes(self, prefixes: list[str]) -> IntArray:
        """Return the indices of the best-ranked terms that have a word for each prefix."""
        is_match = np.full(len(self._completions), bool(prefixes))
        for prefix in prefixes:
            start = self._indptr[bisect_left(self._sorted_words, prefix)]
            end = self._indptr[bisect_left(self._sorted_words, prefix + _MAX_CODE_POINT)]
            has_prefix = np.zeros_like(is_match)
            has_prefix[self._term_indices[start:end]] = True
            is_match &= has_prefix
        return np.flatnonzero(is_match)[:_MAX_CANDIDATE_COUNT]


def _normalize_words(text: str) -> list[str]:
    """Return the words of `text`, case-folded and without diacritics."""
    if not text.isascii():
        text = _COMBINING_MARK_PATTERN.sub("", unicodedata.normalize("NFKD", text))
    return _WORD_PATTERN.findall(text.casefold())
