"""Find the labels that a model can assign from the vocabulary's names alone."""

from typing import NamedTuple

import numpy as np

from semindex.indexing.model import Model
from semindex.numeric.jit import BoolArray, IntArray
from semindex.numeric.sparse import expand_row_indices
from semindex.scorers.candidates import LOOSE_MATCH
from semindex.text.batch import TokenBatch

# In characters. Shorter names are often words of other languages: "Au", "Pain", "Male", "Rat".
_MIN_NAME_LENGTH = 6


class NameMatches(NamedTuple):
    """The verbatim occurrences of the vocabulary's names in a batch."""

    is_named: BoolArray  # (documents, candidates)
    is_in_phrase: BoolArray  # whether a token is in a multiword name, like "Torsades de pointes"


def find_assignable_labels(model: Model) -> BoolArray:
    """Return whether each label had a training document, or a scorer can propose it by name."""
    is_assignable: BoolArray = model.ranker.label_features.frequencies > 0
    for scorer in model.scorers:
        is_assignable[scorer.get_name_matched_labels(model.vocabulary)] = True
    return is_assignable


def match_exact_names(model: Model, token_batch: TokenBatch, labels: IntArray) -> NameMatches:
    """Match the candidate `labels`, of shape (documents, candidates), against their documents.

    Nothing matches if no scorer of `model` finds mentions.
    """
    tokens = token_batch.tokens
    is_in_phrase = np.zeros(len(tokens.word_indices), np.bool_)
    scorer_mentions = (scorer.find_mentions(token_batch) for scorer in model.scorers)
    mentions = next(filter(None, scorer_mentions), None)
    if mentions is None:
        return NameMatches(np.zeros(labels.shape, np.bool_), is_in_phrase)

    first_tokens = mentions.first_tokens
    last_tokens = mentions.last_tokens
    name_lengths = tokens.ends[last_tokens] - tokens.starts[first_tokens]
    is_exact = (mentions.match_types != LOOSE_MATCH) & (name_lengths >= _MIN_NAME_LENGTH)
    is_phrase = is_exact & (last_tokens > first_tokens)
    phrases = zip(first_tokens[is_phrase].tolist(), last_tokens[is_phrase].tolist(), strict=True)
    for first_token, last_token in phrases:
        is_in_phrase[first_token : last_token + 1] = True

    # A key identifies a (document, label) pair.
    label_count = len(model.vocabulary)
    mention_keys = expand_row_indices(mentions.indptr) * label_count + mentions.labels
    candidate_keys = np.arange(len(labels))[:, None] * label_count + labels
    return NameMatches(np.isin(candidate_keys, mention_keys[is_exact]), is_in_phrase)
