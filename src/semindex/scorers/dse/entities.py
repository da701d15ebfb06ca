"""Entities: a class for each token inside one, and the global features of a document.

Entity ids number the labels, the entity classes, the words and the terms, in that order.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.entities.crf import EntityTagger
from semindex.numeric.hashing import HashIndex, build_hash_index, find_hashes
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import (
    build_count_matrix,
    build_indptr,
    expand_ranges,
    expand_row_indices,
)
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.dse.sources import EntitySource
from semindex.scorers.dse.topics import fit_topics, infer_topic_mixtures
from semindex.scorers.lexicon import LexiconParameters, build_lexicon
from semindex.text.batch import Batch, TokenBatch

MENTION_FEATURE_COUNT = 4
_MIN_DOCUMENT_COUNT = 3  # for an entity to get an embedding

_load_tagger = lru_cache(maxsize=2)(EntityTagger)


class EntityMentions(NamedTuple):
    """A ragged tuple of each document's distinct concepts, entity classes, CRF words and terms.

    The features are 1, the log count, whether the first mention is in the title, and whether any
    mention is outside longer names. For a term, the last feature is its scaled IDF instead.
    """

    indptr: IntArray
    embedding_rows: IntArray  # rare entities share row 0
    labels: IntArray  # -1 unless the entity is a concept
    features: Float32Array
    first_tokens: IntArray  # of the first mention
    last_tokens: IntArray


class EntityExtractor(NamedTuple):
    """Without a CRF, an entity's class is the root of its concept in the hierarchy."""

    lexicon: Annotated[LexiconParameters, StoredAs("lexicon")]
    # Each label's class, or -1. The array is empty if concepts are not matched.
    label_classes: Annotated[IntArray, StoredAs("branches")]
    crf_bytes: Annotated[IntArray, StoredAs("crf")]  # empty without a CRF
    class_count: Annotated[int, StoredAs("class_count")]
    term_index: Annotated[HashIndex, StoredAs("terms")]
    term_weights: Annotated[Float32Array, StoredAs("rarities")]  # scaled IDF
    embedding_rows: Annotated[IntArray, StoredAs("rows")]  # for each entity id
    topics: Annotated[Float32Array, StoredAs("topics")]  # (words, topics); no columns without LDA

    def prune_entities(self, mentions: EntityMentions) -> tuple[EntityExtractor, EntityMentions]:
        """Return the extractor and `mentions` with embedding rows only for frequent entities."""
        frequencies = np.bincount(mentions.embedding_rows, minlength=len(self.embedding_rows))
        is_frequent = frequencies >= _MIN_DOCUMENT_COUNT
        rows = (np.cumsum(is_frequent) * is_frequent).astype(np.int32)
        return (
            self._replace(embedding_rows=rows),
            mentions._replace(embedding_rows=rows[mentions.embedding_rows]),
        )

    def extract_entities(
        self, batch: Batch, word_ids: IntArray
    ) -> tuple[IntArray, EntityMentions, Float32Array]:
        """Return each token's class (or -1), the mentions, and (documents, topics) mixtures."""
        token_batch = batch.token_batch
        labels, first_tokens, last_tokens = self._match_concepts(token_batch)
        # Longer matches are written last, so each token takes the values of its longest match.
        span_lengths = last_tokens - first_tokens
        order = np.argsort(span_lengths, kind="stable")
        match_indices, token_indices = expand_ranges(first_tokens[order], last_tokens[order] + 1)
        token_classes = np.full(len(word_ids), -1)
        token_classes[token_indices] = self.label_classes[labels[order[match_indices]]]
        max_lengths = np.zeros(len(word_ids), np.int64)
        max_lengths[token_indices] = span_lengths[order[match_indices]]
        is_outer = np.minimum(max_lengths[first_tokens], max_lengths[last_tokens]) == span_lengths

        has_crf = len(self.crf_bytes) > 0
        if has_crf:
            token_classes = _load_tagger(self.crf_bytes.tobytes()).classify_tokens(batch)
        class_tokens = np.flatnonzero(token_classes >= 0)
        word_tokens = class_tokens if has_crf else class_tokens[:0]
        token_entity_ids = self.lexicon.label_count + np.append(
            token_classes[class_tokens], self.class_count + word_ids[word_tokens]
        )
        mentions = self._aggregate_mentions(
            token_batch,
            np.append(labels, token_entity_ids),
            np.concatenate([first_tokens, class_tokens, word_tokens]),
            np.concatenate([last_tokens, class_tokens, word_tokens]),
            np.append(is_outer, np.ones(len(token_entity_ids))),
        )
        if len(self.term_weights):
            mentions = _merge_mentions(mentions, self._match_terms(token_batch))
        return token_classes, mentions, self._infer_topic_mixtures(token_batch, word_ids)

    def _match_concepts(self, token_batch: TokenBatch) -> list[IntArray]:
        """Return the labels, first tokens and last tokens of the matched names."""
        mentions = self.lexicon.find_mentions(token_batch)
        count = len(mentions.labels) if len(self.label_classes) else 0
        arrays = mentions.labels, mentions.first_tokens, mentions.last_tokens
        return [array[:count].astype(np.int64) for array in arrays]

    def _match_terms(self, token_batch: TokenBatch) -> EntityMentions:
        term_counts = token_batch.count_terms(use_bigrams=True)
        term_ids = find_hashes(self.term_index, term_counts.hashes)
        entry_indices = np.flatnonzero(term_ids >= 0)
        term_ids = term_ids[entry_indices]
        first_tokens = term_counts.first_tokens[entry_indices]
        document_indices = expand_row_indices(term_counts.indptr)[entry_indices]
        features = np.ones((len(term_ids), MENTION_FEATURE_COUNT), np.float32)
        features[:, 1] = np.log(term_counts.counts[entry_indices])
        features[:, 2] = first_tokens < token_batch.title_ends[document_indices]
        features[:, 3] = self.term_weights[term_ids]
        embedding_rows = self.embedding_rows[term_ids - len(self.term_weights)]
        # The signed view turns NO_TOKEN, which the terms of a heading have, into -1.
        return EntityMentions(
            entry_indices.searchsorted(term_counts.indptr),
            embedding_rows,
            np.full_like(embedding_rows, -1),
            features,
            first_tokens.view(np.int32),
            term_counts.last_tokens[entry_indices].view(np.int32),
        )

    def _infer_topic_mixtures(self, token_batch: TokenBatch, word_ids: IntArray) -> Float32Array:
        document_count = len(token_batch.indptr) - 1
        if not self.topics.size:
            return np.zeros((document_count, 0), np.float32)
        tokens = token_batch.tokens
        is_stop_word = tokens.word_hashes.is_stop_word[tokens.word_indices]
        token_indices = np.flatnonzero((word_ids > 0) & ~is_stop_word)
        word_counts = build_count_matrix(
            expand_row_indices(token_batch.indptr)[token_indices],
            word_ids[token_indices],
            (document_count, len(self.topics)),
        )
        return infer_topic_mixtures(self.topics, word_counts)

    def _aggregate_mentions(
        self,
        token_batch: TokenBatch,
        entity_ids: IntArray,
        first_tokens: IntArray,
        last_tokens: IntArray,
        is_outer: Float32Array,
    ) -> EntityMentions:
        """Return one entry for each distinct (document, entity) pair."""
        document_indices = expand_row_indices(token_batch.indptr)[first_tokens]
        _, first_mentions, pair_indices, counts = np.unique(
            document_indices * len(self.embedding_rows) + entity_ids,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        document_indices = document_indices[first_mentions]
        entity_ids = entity_ids[first_mentions]
        first_tokens = first_tokens[first_mentions]
        features = (
            np.ones(len(counts)),
            np.log(counts),
            first_tokens < token_batch.title_ends[document_indices],
            np.bincount(pair_indices, is_outer) > 0,
        )
        return EntityMentions(
            np.searchsorted(document_indices, np.arange(len(token_batch.indptr))),
            self.embedding_rows[entity_ids],
            np.where(entity_ids < self.lexicon.label_count, entity_ids, -1),
            np.column_stack(features).astype(np.float32),
            first_tokens,
            last_tokens[first_mentions],
        )


def fit_entity_extractor(
    corpus: Corpus,
    source: EntitySource,
    document_word_ids: Sequence[IntArray],
    *,
    word_count: int,
    max_term_count: int,
    crf: EntityTagger | None,
    seed: int,
) -> tuple[EntityExtractor, list[str]]:
    """Return the extractor and its class names. `word_count` includes the unknown word."""
    label_count = len(corpus.vocabulary)
    label_classes: IntArray = np.full(0 if source == "none" else label_count, -1, np.int32)
    class_names: list[str] = []
    crf_bytes = b""
    topics = np.zeros((word_count, 0), np.float32)
    if source == "crf" and crf:
        class_names = crf.classes
        crf_bytes = crf.content
    elif source == "tree":
        root_names, label_classes = np.unique(
            corpus.vocabulary.get_root_names(), return_inverse=True
        )
        class_names = root_names.tolist()
    elif source == "topics":
        word_counts = build_count_matrix(
            expand_row_indices(build_indptr(list(map(len, document_word_ids)))),
            np.concatenate(document_word_ids),
            (len(document_word_ids), word_count),
        )
        topics = fit_topics(word_counts, seed)

    dictionary = corpus.dictionary
    frequency_order = np.argsort(-dictionary.document_frequencies.astype(np.int64), kind="stable")
    term_ids = np.sort(frequency_order[:max_term_count])
    entity_count = label_count + len(class_names) + word_count + len(term_ids)
    extractor = EntityExtractor(
        lexicon=build_lexicon(corpus),
        label_classes=label_classes,
        crf_bytes=np.frombuffer(crf_bytes, np.uint8).copy(),
        class_count=len(class_names),
        term_index=build_hash_index(dictionary.term_index.hashes[term_ids]),
        term_weights=(dictionary.compute_idf()[term_ids] / 3).astype(np.float32),
        embedding_rows=np.arange(entity_count, dtype=np.int32),
        topics=topics,
    )
    return extractor, class_names


def _merge_mentions(left: EntityMentions, right: EntityMentions) -> EntityMentions:
    """Return both sets of mentions of the same documents, in the dtypes of `right`."""
    row_indices = np.append(expand_row_indices(left.indptr), expand_row_indices(right.indptr))
    order = np.argsort(row_indices, kind="stable")
    entry_arrays = (
        np.concatenate([left_array, right_array], dtype=right_array.dtype)[order]
        for left_array, right_array in zip(left[1:], right[1:], strict=True)
    )
    return EntityMentions._make([left.indptr + right.indptr, *entry_arrays])
