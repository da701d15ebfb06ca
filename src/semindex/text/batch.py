"""Batches of documents, in the form that scorers read."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from semindex.data.document import Document
from semindex.numeric.jit import Float32Array, IntArray
from semindex.text.context import find_context_flags
from semindex.text.terms import Dictionary, TermCounts, TfidfVectors, count_terms
from semindex.text.tokenizer import FULL_STOP, Tokens, tokenize

DEFAULT_BATCH_SIZE = 512
ERA_END_YEARS = (2006, 1990)  # a citation gets a term for each of these that it predates
_MIN_GROWING_BATCH_SIZE = 128
_MAX_GROWING_BATCH_SIZE = 1024
_MAX_BATCH_CHARACTER_COUNT = 2_000_000
# The length in tokens of a first sentence that serves as the title. The minimum keeps a label such
# as "Background:" from being the whole sentence.
_MIN_LEAD_LENGTH = 3
_MAX_LEAD_LENGTH = 40


class TokenBatch(NamedTuple):
    """Tokenized documents. Strings 2i and 2i + 1 of `tokens` are document i's title and text."""

    tokens: Tokens
    indptr: IntArray  # document i has the tokens indptr[i]:indptr[i + 1]
    title_ends: IntArray  # token indices; without a title, the first sentence serves as one
    heading_tokens: Tokens  # a citation's journal and era, or a sentence's section
    context_flags: IntArray  # one bit mask for each token; empty without `with_contexts`

    @classmethod
    def from_documents(
        cls, documents: Sequence[Document], *, with_contexts: bool = False
    ) -> TokenBatch:
        """Tokenize the titles, texts and headings of `documents`."""
        tokens = tokenize(list(chain.from_iterable(map(attrgetter("title", "text"), documents))))
        indptr = tokens.indptr[::2].copy()
        title_ends = tokens.indptr[1::2].copy()
        is_untitled = title_ends == indptr[:-1]
        if is_untitled.any():
            title_ends[is_untitled] = _find_lead_ends(tokens, indptr)[is_untitled]
        heading_tokens = tokenize(
            [(d.journal or d.section or "") + _format_era_words(d.year) for d in documents]
        )
        context_flags = (
            find_context_flags(tokens, heading_tokens) if with_contexts else np.zeros(0, np.int8)
        )
        return cls(tokens, indptr, title_ends, heading_tokens, context_flags)

    def count_terms(self, *, use_bigrams: bool) -> TermCounts:
        return count_terms(
            self.tokens, self.indptr, self.title_ends, self.heading_tokens, use_bigrams=use_bigrams
        )


class Batch(NamedTuple):
    """Documents with their tokens and tf-idf vectors."""

    documents: Sequence[Document]
    token_batch: TokenBatch
    vectors: TfidfVectors

    @classmethod
    def from_documents(
        cls,
        documents: Sequence[Document],
        dictionary: Dictionary,
        idf: Float32Array,
        *,
        use_bigrams: bool,
        with_contexts: bool = False,
    ) -> Batch:
        """Tokenize `documents`, and compute their vectors over `dictionary`."""
        token_batch = TokenBatch.from_documents(documents, with_contexts=with_contexts)
        term_counts = token_batch.count_terms(use_bigrams=use_bigrams)
        return cls(documents, token_batch, dictionary.compute_tfidf(term_counts, idf))


def batch_documents(
    documents: Iterable[Document], batch_size: int = DEFAULT_BATCH_SIZE
) -> Iterator[list[Document]]:
    """Yield lists of up to `batch_size` documents. Long documents end a list early."""
    batch: list[Document] = []
    character_count = 0
    for document in documents:
        batch.append(document)
        character_count += len(document.title) + len(document.text)
        if len(batch) == batch_size or character_count > _MAX_BATCH_CHARACTER_COUNT:
            yield batch
            batch = []
            character_count = 0
    if batch:
        yield batch


def generate_growing_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Yield batches of increasing size.

    Small batches let a short job use every thread. Large batches reduce contention for the GIL
    while a file is parsed.
    """
    remaining_documents = iter(documents)
    document_count = 0
    batch_size = _MIN_GROWING_BATCH_SIZE
    while batch := next(batch_documents(remaining_documents, batch_size), None):
        document_count += len(batch)
        batch_size = min(max(document_count, _MIN_GROWING_BATCH_SIZE), _MAX_GROWING_BATCH_SIZE)
        yield batch


def _find_lead_ends(tokens: Tokens, indptr: IntArray) -> IntArray:
    """Return the index of the token after each document's first sentence."""
    document_starts = indptr[:-1]
    sentence_starts = np.flatnonzero(tokens.punctuation_levels == FULL_STOP)
    sentence_starts = np.append(sentence_starts, [indptr[-1]] * 2)
    min_ends = np.minimum(document_starts + _MIN_LEAD_LENGTH, indptr[1:])
    lead_ends = sentence_starts[np.searchsorted(sentence_starts, min_ends)]
    return np.asarray(np.minimum(lead_ends, document_starts + _MAX_LEAD_LENGTH))


def _format_era_words(year: int | None) -> str:
    """Return words such as " before2006", which account for labels that did not exist yet.

    Recent years get no word. Classifiers would associate it with the topics of the newest part of
    the corpus, and assign those to every new text.
    """
    return "".join(f" before{end}" for end in ERA_END_YEARS if year < end) if year else ""
