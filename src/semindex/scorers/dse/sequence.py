"""Convert text to fixed-length sequences of embedding ids."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from semindex.numeric.hashing import HashIndex
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import (
    compute_row_offsets,
    concatenate_rows,
    expand_row_indices,
    select_ragged_rows,
)
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.dse.categories import CategoryAssigner
from semindex.scorers.dse.entities import EntityExtractor, EntityMentions
from semindex.text.batch import Batch, TokenBatch
from semindex.text.terms import find_word_ids

UNKNOWN_ID = 0  # also the id of padding
IDS_PER_TOKEN = 4  # the word, two categories and the entity class


class SequenceBatch(NamedTuple):
    """Encoded documents."""

    ids: IntArray  # (documents, positions, IDS_PER_TOKEN)
    token_indices: IntArray  # (documents, positions); -1 for padding
    topic_mixtures: Float32Array
    mentions: EntityMentions

    @property
    def lengths(self) -> IntArray:
        """Each document's number of positions, excluding padding."""
        return np.asarray((self.token_indices >= 0).sum(axis=1))

    def select_documents(self, document_indices: IntArray) -> SequenceBatch:
        """Return the batch of `document_indices`, in that order."""
        return SequenceBatch(
            self.ids[document_indices],
            self.token_indices[document_indices],
            self.topic_mixtures[document_indices],
            EntityMentions._make(select_ragged_rows(self.mentions, document_indices)),
        )


def concatenate_sequences(batches: Sequence[SequenceBatch]) -> SequenceBatch:
    """Return the documents of all `batches`."""
    return SequenceBatch(
        np.concatenate([batch.ids for batch in batches]),
        np.concatenate([batch.token_indices for batch in batches]),
        np.concatenate([batch.topic_mixtures for batch in batches]),
        EntityMentions._make(concatenate_rows(batch.mentions for batch in batches)),
    )


class SequenceEncoder(NamedTuple):
    """Ids number the unknown word, the words, the categories and the entity classes, in order."""

    word_index: Annotated[HashIndex, StoredAs("words")]
    sequence_length: Annotated[int, StoredAs("length")]
    category_assigner: Annotated[CategoryAssigner, StoredAs("categories")]
    entity_extractor: Annotated[EntityExtractor, StoredAs("entities")]

    @property
    def first_extension_id(self) -> int:
        """The id of the first category."""
        return 1 + len(self.word_index.hashes)

    @property
    def id_count(self) -> int:
        """The number of embedding ids."""
        extension_count = self.category_assigner.category_count + self.entity_extractor.class_count
        return self.first_extension_id + extension_count

    def encode_tokens(self, batch: Batch) -> tuple[IntArray, EntityMentions, Float32Array]:
        """Return the (tokens, IDS_PER_TOKEN) ids, the mentions, and the topic mixtures.

        A token's word id replaces each extension word that it lacks.
        """
        tokens = batch.token_batch.tokens
        word_ids = find_word_ids(self.word_index, tokens) + 1
        classes, mentions, topic_mixtures = self.entity_extractor.extract_entities(batch, word_ids)
        categories = self.category_assigner.assign_categories(tokens, word_ids)
        extensions = np.column_stack([categories, classes])
        offsets = self.first_extension_id + np.array([0, 0, self.category_assigner.category_count])
        extension_ids = np.where(extensions < 0, word_ids[:, None], offsets + extensions)
        return np.column_stack([word_ids, extension_ids]), mentions, topic_mixtures

    def encode_batch(self, batch: Batch) -> SequenceBatch:
        """Return the documents, truncated or padded to `sequence_length`."""
        ids, mentions, topic_mixtures = self.encode_tokens(batch)
        token_indices = select_sequence_tokens(batch.token_batch, self.sequence_length)
        padded_ids = np.vstack([ids, np.full(IDS_PER_TOKEN, UNKNOWN_ID)]).astype(np.int32)
        return SequenceBatch(padded_ids[token_indices], token_indices, topic_mixtures, mentions)


def find_content_tokens(token_batch: TokenBatch) -> IntArray:
    """Return the indices of the tokens that are not stop words."""
    tokens = token_batch.tokens
    return np.flatnonzero(~tokens.word_hashes.is_stop_word[tokens.word_indices])


def select_sequence_tokens(token_batch: TokenBatch, sequence_length: int) -> IntArray:
    """Return (documents, sequence_length) token indices in text order, padded with -1.

    A longer document keeps its most frequent words, as in the paper's Algorithm 1.
    """
    content_tokens = find_content_tokens(token_batch)
    document_indices = expand_row_indices(token_batch.indptr)[content_tokens]
    _, stem_ids = np.unique(token_batch.tokens.word_hashes.terms, return_inverse=True)
    token_stem_ids = stem_ids[token_batch.tokens.word_indices[content_tokens]]
    _, first_occurrences, pair_indices, counts = np.unique(
        document_indices * len(stem_ids) + token_stem_ids,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    order = np.lexsort((first_occurrences[pair_indices], -counts[pair_indices], document_indices))
    selected = np.sort(order[compute_row_offsets(document_indices) < sequence_length])
    rows = document_indices[selected]
    token_indices = np.full((len(token_batch.indptr) - 1, sequence_length), -1, np.int32)
    token_indices[rows, compute_row_offsets(rows)] = content_tokens[selected]
    return token_indices
