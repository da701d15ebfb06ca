"""An encoder's input: subword ids, aligned with the tokens of a `TokenBatch`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from semindex.data.document import Document
from semindex.numeric.jit import BoolArray, IntArray, compile_kernel
from semindex.numeric.sparse import expand_row_indices
from semindex.scorers.candidates import Mentions
from semindex.scorers.lexicon import LexiconParameters
from semindex.scorers.neural.tensors import LENGTH_MULTIPLE
from semindex.text.batch import TokenBatch

_MAX_PREFIX_LENGTH = 80  # characters of the journal or section
_MAX_NAME_LENGTH = 100  # characters
_CHARACTERS_PER_SUBWORD = 24  # the text beyond `max_length` times this is not tokenized
_MAX_WORD_OCCURRENCE_COUNT = 2  # further occurrences are repetitions

# Truncation drops the subwords with the highest priority first.
_REPETITION_PRIORITY = 1
_STOP_WORD_PRIORITY = 2  # also that of punctuation
_PADDING_PRIORITY = 3


class SubwordBatch(NamedTuple):
    """Encoded documents."""

    ids: IntArray  # (documents, positions)
    token_indices: IntArray  # the same shape; -1 for punctuation, padding and the prefix
    lengths: IntArray
    mentions: Mentions

    def select_inputs(self, document_indices: IntArray) -> tuple[IntArray, BoolArray]:
        """Return the documents' ids, with minimal padding, and their attention mask."""
        return _trim_padding(self.ids[document_indices], self.lengths[document_indices])

    def mark_names(self, document_indices: IntArray, labels: IntArray, length: int) -> BoolArray:
        """Return (documents, candidates, length): whether a subword is in the candidate's name."""
        return _mark_names(
            self.mentions, self.token_indices, document_indices, labels.astype(np.int64), length
        )


def encode_documents(
    documents: Sequence[Document],
    token_batch: TokenBatch,
    tokenizer: Tokenizer,
    max_length: int,
    lexicon: LexiconParameters,
) -> SubwordBatch:
    """Encode each document as a prefix (its journal or section), its title and its text.

    A document over `max_length` loses stop words and punctuation, then repetitions, then its end.
    """
    prefixes = [f"{(d.journal or d.section or '')[:_MAX_PREFIX_LENGTH]}: " for d in documents]
    texts = [f"{prefix}{d.title} {d.text}" for prefix, d in zip(prefixes, documents, strict=True)]
    encodings = _tokenize_texts(texts, tokenizer, max_length * _CHARACTERS_PER_SUBWORD)
    ids, lengths = _pad_rows([encoding.ids for encoding in encodings])
    subword_ends, _ = _pad_rows([[end for _, end in encoding.offsets] for encoding in encodings])

    # Token offsets are relative to their field, so add the field's offset in `texts`.
    field_offsets = [
        (len(prefix), len(prefix) + len(document.title) + 1)
        for prefix, document in zip(prefixes, documents, strict=True)
    ]
    tokens = token_batch.tokens
    offsets = np.ravel(field_offsets)[expand_row_indices(tokens.indptr)]
    token_indices = _align_subwords(
        subword_ends, token_batch.indptr, tokens.starts + offsets, tokens.ends + offsets
    )

    is_after_prefix = subword_ends > np.reshape(field_offsets, (-1, 2))[:, :1]
    priorities = _compute_drop_priorities(
        token_indices, is_after_prefix, tokens.word_indices, tokens.word_hashes.is_stop_word
    )
    priorities[np.arange(ids.shape[1]) >= lengths[:, None]] = _PADDING_PRIORITY
    positions = np.sort(np.argsort(priorities, kind="stable")[:, :max_length])
    return SubwordBatch(
        np.take_along_axis(ids, positions, 1),
        np.take_along_axis(token_indices, positions, 1),
        lengths.clip(max=max_length),
        lexicon.find_mentions(token_batch),
    )


def encode_names(
    names: Sequence[str], tokenizer: Tokenizer, max_length: int
) -> tuple[IntArray, BoolArray]:
    """Return the padded ids of label names, and their attention mask."""
    encodings = _tokenize_texts(names, tokenizer, _MAX_NAME_LENGTH)
    return _trim_padding(*_pad_rows([encoding.ids[:max_length] for encoding in encodings]))


def _tokenize_texts(
    texts: Sequence[str], tokenizer: Tokenizer, max_character_count: int
) -> list[Encoding]:
    """Lone surrogates are replaced, because the tokenizer rejects them."""
    valid_texts = [text[:max_character_count].encode(errors="replace").decode() for text in texts]
    return list(tokenizer.encode_batch(valid_texts))


def _pad_rows(rows: list[list[int]]) -> tuple[IntArray, IntArray]:
    """Return a zero-padded matrix of `rows`, and their lengths."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    matrix = np.zeros((len(rows), lengths.max(initial=1)), np.int64)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = [value for row in rows for value in row]
    return matrix, lengths


def _trim_padding(ids: IntArray, lengths: IntArray) -> tuple[IntArray, BoolArray]:
    max_length = max(int(lengths.max()), 1)
    ids = ids[:, : max_length + -max_length % LENGTH_MULTIPLE]
    return ids, np.arange(ids.shape[1]) < lengths.clip(1)[:, None]


@compile_kernel
def _align_subwords(
    subword_ends: IntArray, indptr: IntArray, token_starts: IntArray, token_ends: IntArray
) -> IntArray:
    """Return the index of the token that contains each subword's last character, or -1."""
    token_indices = np.full(subword_ends.shape, -1, np.int64)
    for document in range(len(token_indices)):
        token = np.int64(indptr[document])
        for position, end in enumerate(subword_ends[document]):
            while token < indptr[document + 1] and token_ends[token] < end:
                token += 1
            if token < indptr[document + 1] and token_starts[token] < end:
                token_indices[document, position] = token
    return token_indices


@compile_kernel
def _compute_drop_priorities(
    token_indices: IntArray,
    is_after_prefix: BoolArray,
    word_indices: IntArray,
    is_stop_word: BoolArray,
) -> IntArray:
    """Return each subword's priority for truncation. The prefix and special tokens have 0."""
    priorities = np.zeros(token_indices.shape, np.int8)
    occurrence_counts = np.zeros(len(is_stop_word), np.int64)
    for document, row in enumerate(token_indices):
        for position, token in enumerate(row):
            if token < 0 or is_stop_word[word_indices[token]]:
                if is_after_prefix[document, position]:
                    priorities[document, position] = _STOP_WORD_PRIORITY
                continue
            if position == 0 or token != row[position - 1]:
                occurrence_counts[word_indices[token]] += 1
            if occurrence_counts[word_indices[token]] > _MAX_WORD_OCCURRENCE_COUNT:
                priorities[document, position] = _REPETITION_PRIORITY
        occurrence_counts[word_indices[row[row >= 0]]] = 0
    return priorities


@compile_kernel
def _mark_names(
    mentions: Mentions,
    token_indices: IntArray,
    document_indices: IntArray,
    labels: IntArray,
    length: int,
) -> BoolArray:
    is_in_name = np.zeros((*labels.shape, length), np.bool_)
    for row, document in enumerate(document_indices):
        max_token = token_indices[document].max()
        for i in range(mentions.indptr[document], mentions.indptr[document + 1]):
            if mentions.first_tokens[i] > max_token:
                break
            for candidate in range(labels.shape[1]):
                if labels[row, candidate] == mentions.labels[i]:
                    for position in range(length):
                        token = token_indices[document, position]
                        if mentions.first_tokens[i] <= token <= mentions.last_tokens[i]:
                            is_in_name[row, candidate, position] = True
    return is_in_name
