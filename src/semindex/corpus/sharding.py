"""Tokenize a corpus once, and store its shards in the training cache."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from semindex.corpus.allowlist import Allowlist
from semindex.corpus.folds import FoldAssignment
from semindex.corpus.shards import CachedShard, Shard, ShardKeys, project_documents
from semindex.corpus.training_context import TrainingContext
from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.numeric.hashing import find_hashes
from semindex.numeric.jit import HashArray
from semindex.numeric.sparse import CsrMatrix
from semindex.storage.array_cache import ArrayCache
from semindex.text.batch import TokenBatch
from semindex.text.terms import Dictionary, DocumentFrequencies, TermSettings

# The fields of `Document` that tokenization reads. Only these are sent to a worker.
_TOKENIZED_FIELDS = "title", "text", "journal", "year", "section"
_MAX_SHARD_CHARACTERS = 6_000_000
_DICTIONARY_KEY = "dictionary"
_REDACTION_KEY = "redaction"


class Redaction(NamedTuple):
    """The words that the shards of a corpus with patient ids may contain."""

    allowlist: Allowlist
    vocabulary_stems: HashArray


def build_shards(
    assignment: FoldAssignment,
    term_settings: TermSettings,
    context: TrainingContext,
    *,
    keep_vectors_mapped: bool,
    redaction: Redaction | None = None,
) -> tuple[Dictionary, dict[range, Shard]]:
    """Return the dictionary, and each shard by the range of its examples.

    Arrays that `context.cache` already holds are not computed again.
    """
    cache = context.cache
    ranges = list(_split_ranges(assignment, context.shard_size))
    shard_keys = [ShardKeys.from_index(i) for i in range(len(ranges))]
    shard_documents = [
        assignment.select_examples(indices).map_items(lambda example: example.document)
        for indices in ranges
    ]
    has_dictionary = _DICTIONARY_KEY in cache

    def iterate_untokenized() -> Iterator[tuple[ShardKeys, list[Document]]]:
        for i, keys in enumerate(shard_keys):
            context.report_status(f"Counting words ({i / len(ranges):.0%})")
            if not (keys.tokens in cache and (has_dictionary or keys.frequencies in cache)):
                yield keys, project_documents(shard_documents[i], _TOKENIZED_FIELDS)

    if redaction is not None:
        cache.put_value(_REDACTION_KEY, redaction)
    tokenize_shard = partial(_tokenize_shard, cache, term_settings.use_bigrams)
    list(context.map_distributed(tokenize_shard, iterate_untokenized()))

    loaders = [
        partial(cache.get_value, keys.frequencies, DocumentFrequencies) for keys in shard_keys
    ]
    dictionary = cache.get_or_compute(
        _DICTIONARY_KEY,
        Dictionary,
        lambda: Dictionary.from_shards(
            loaders, term_settings, context.thread_count, context.hash_chunk_size
        ),
    )
    if not len(dictionary.document_frequencies):
        condition = "in two training documents" if redaction is None else "for three patients"
        raise SemindexError(f"no word occurs {condition}; check their text")

    context.report_status("Weighting words")
    vectorize_shard = partial(_vectorize_shard, cache, term_settings.use_bigrams)
    list(context.map_distributed(vectorize_shard, shard_keys))

    shards: dict[range, Shard] = {}
    for indices, keys, documents in zip(ranges, shard_keys, shard_documents, strict=True):
        rows = slice(indices.start, indices.stop)
        shards[indices] = CachedShard(
            cache,
            keys,
            assignment.label_matrix[rows],
            assignment.years[rows],
            documents,
            keep_vectors_mapped=keep_vectors_mapped,
        )
    return dictionary, shards


def _split_ranges(assignment: FoldAssignment, shard_size: int) -> Iterator[range]:
    """Yield each shard's range. None crosses the boundary of a holdout."""
    character_ends = np.cumsum(assignment.character_counts)
    boundaries = {0, len(character_ends)}
    for holdout in assignment.reserved, *assignment.folds:
        boundaries |= {holdout.start, holdout.stop}
    for start, boundary in pairwise(sorted(boundaries)):
        while start < boundary:
            max_end = character_ends.searchsorted(character_ends[start] + _MAX_SHARD_CHARACTERS)
            end = min(start + shard_size, int(max_end), boundary)
            yield range(start, end)
            start = end


def _tokenize_shard(
    cache: ArrayCache, use_bigrams: bool, task: tuple[ShardKeys, list[Document]]
) -> None:
    keys, documents = task
    token_batch = TokenBatch.from_documents(documents)
    term_counts = token_batch.count_terms(use_bigrams=use_bigrams)
    frequencies = DocumentFrequencies.from_term_counts(term_counts)
    # Redact before writing anything, because a failed run leaves its cache on disk.
    if _REDACTION_KEY in cache:
        allowlist, vocabulary_stems = cache.get_value(_REDACTION_KEY, Redaction)
        token_batch = allowlist.redact_batch(token_batch, vocabulary_stems)
        is_allowed = find_hashes(allowlist.terms, frequencies.hashes) >= 0
        frequencies = frequencies._replace(
            hashes=frequencies.hashes[is_allowed], frequencies=frequencies.frequencies[is_allowed]
        )
    cache.put_value(keys.tokens, token_batch)
    cache.put_value(keys.frequencies, frequencies)


def _vectorize_shard(cache: ArrayCache, use_bigrams: bool, keys: ShardKeys) -> None:
    if not (keys.vectors in cache and keys.postings in cache):
        token_batch = cache.get_value(keys.tokens, TokenBatch)
        dictionary = cache.get_value(_DICTIONARY_KEY, Dictionary)
        tfidf = dictionary.compute_tfidf(
            token_batch.count_terms(use_bigrams=use_bigrams), dictionary.compute_idf()
        )
        # Copy, because these arrays are views of larger buffers.
        vectors = CsrMatrix(tfidf.indptr.copy(), tfidf.term_ids.copy(), tfidf.weights.copy())
        cache.put_value(keys.vectors, vectors)
        term_count = len(dictionary.document_frequencies)
        cache.put_value(keys.postings, vectors.transpose_pattern(term_count))
    cache.remove_value(keys.frequencies)
