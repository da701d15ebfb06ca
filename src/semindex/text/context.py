"""Flag each token as negated, historical or about another person, as the ConText algorithm does."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from semindex.numeric.hashing import HashIndex, build_hash_index, find_hashes
from semindex.numeric.jit import IntArray, compile_inline, compile_kernel
from semindex.text.context_triggers import (
    BACKWARD,
    FIELD_VALUE,
    FORWARD,
    NEW_CLAUSE,
    NEXT_WORD,
    TERMINATE,
    TRIGGERS,
)
from semindex.text.normalization import get_exact_hashes
from semindex.text.tokenizer import FULL_STOP, NO_PUNCTUATION, Tokens, tokenize

_MAX_BACKWARD_SCOPE = 15  # in tokens
_IS_TRIGGER = NEW_CLAUSE + 1  # the column of `action_flags` that marks the accepting states


class _TriggerTrie(NamedTuple):
    # Shape (states, word ids + 1). The last column is for the id -1. State 0 is both the root and
    # the target of a failed transition.
    transitions: IntArray
    action_flags: IntArray  # shape (states, actions + 1): the contexts that each action applies to
    conjunction_id: int  # the word id of "and"


def find_context_flags(tokens: Tokens, heading_tokens: Tokens) -> IntArray:
    """Return a bit mask of each token's contexts.

    String i of `heading_tokens` belongs to the strings 2i and 2i + 1 of `tokens`, a title and a
    text. Both inherit the contexts of the heading's last token.
    """
    heading_indptr = heading_tokens.indptr
    heading_flags = _flag_tokens(heading_tokens, np.zeros(len(heading_indptr) - 1, np.int8))
    heading_ends = np.where(np.diff(heading_indptr), heading_indptr[1:], 0)  # 0 if it is empty
    inherited_flags = np.append(np.int8(0), heading_flags)[heading_ends]
    return _flag_tokens(tokens, inherited_flags.repeat(2))


def _flag_tokens(tokens: Tokens, inherited_flags: IntArray) -> IntArray:
    word_index, trie = _build_trigger_trie()
    # Stems would give false triggers: the stem of "quite" is "quit".
    word_ids = find_hashes(word_index, get_exact_hashes(tokens.word_hashes))[tokens.word_indices]
    return _apply_triggers(
        trie, word_ids, tokens.punctuation_levels, tokens.indptr.astype(np.int64), inherited_flags
    )


@cache
def _build_trigger_trie() -> tuple[HashIndex, _TriggerTrie]:
    """Return the index of all trigger words, and the trie over their ids."""
    triggers = [
        (flags, action, words)
        for flags, action, phrases in TRIGGERS
        for phrase in phrases.split(",")
        for words in product(*(alternatives.split("|") for alternatives in phrase.split()))
    ]
    state_by_prefix: dict[tuple[str, ...], int] = {(): 0}
    for *_, words in triggers:
        for length in range(1, len(words) + 1):
            state_by_prefix.setdefault(words[:length], len(state_by_prefix))

    action_flags = np.zeros((len(state_by_prefix), _IS_TRIGGER + 1), np.int8)
    for flags, action, words in triggers:
        action_flags[state_by_prefix[words], action] |= flags
        action_flags[state_by_prefix[words], _IS_TRIGGER] = 1

    trigger_words = sorted({word for *_, words in triggers for word in words})
    column_by_word = {word: column for column, word in enumerate(trigger_words)}
    transitions = np.zeros((len(state_by_prefix), len(trigger_words)), np.int16)
    for prefix, state in list(state_by_prefix.items())[1:]:
        transitions[state_by_prefix[prefix[:-1]], column_by_word[prefix[-1]]] = state

    # A word has a second hash in uppercase. Each hash gets a copy of its word's column.
    tokens = tokenize([*trigger_words, *map(str.upper, trigger_words)])
    token_hashes = get_exact_hashes(tokens.word_hashes)[tokens.word_indices]
    hashes, first_tokens = np.unique(token_hashes, return_index=True)
    columns = first_tokens % len(trigger_words)
    transitions = np.ascontiguousarray(np.pad(transitions[:, columns], ((0, 0), (0, 1))))
    conjunction_id = int(np.flatnonzero(columns == column_by_word["and"])[0])
    return build_hash_index(hashes), _TriggerTrie(transitions, action_flags, conjunction_id)


@compile_inline
def _match_longest_trigger(
    trie: _TriggerTrie, word_ids: IntArray, levels: IntArray, start: int, end: int
) -> tuple[int, int]:
    """Return the state of the longest trigger at `start`, and the index of the token after it.

    Without a trigger, return 0 and `start + 1`.
    """
    state = 0
    match_state = 0
    match_end = start + 1
    for token in range(start, end):
        state = trie.transitions[state, word_ids[token]]
        if not state or (token > start and levels[token] != NO_PUNCTUATION):
            break
        if trie.action_flags[state, _IS_TRIGGER]:
            match_state = state
            match_end = token + 1
    return match_state, match_end


@compile_kernel
def _apply_triggers(
    trie: _TriggerTrie,
    word_ids: IntArray,
    levels: IntArray,
    indptr: IntArray,
    inherited_flags: IntArray,
) -> IntArray:
    """Return each token's context flags. `levels` are the tokens' punctuation levels."""
    context_flags = np.zeros(len(word_ids), np.int8)
    # For each token, the contexts whose backward scope ends there.
    scope_boundaries = np.zeros(len(word_ids), np.int8)
    for string_index in range(len(indptr) - 1):
        start = indptr[string_index]
        end = indptr[string_index + 1]
        token = start
        active_flags = 0
        previous_forward_flags = 0
        next_word_flags = 0
        while token < end:
            if levels[token] == FULL_STOP:
                # A trigger just before the stop stays active, as in "Denies: fever".
                active_flags = previous_forward_flags | inherited_flags[string_index]
            state, match_end = _match_longest_trigger(trie, word_ids, levels, token, end)
            actions = trie.action_flags[state]
            ends_sentence = match_end == end or levels[match_end] == FULL_STOP

            terminated_flags = actions[TERMINATE]
            if token > start and (levels[token] or word_ids[token - 1] == trie.conjunction_id):
                terminated_flags |= actions[NEW_CLAUSE]
            scope_boundaries[token] = terminated_flags

            forward_flags = actions[FORWARD]
            backward_flags = actions[BACKWARD]
            ends_field = token > start and (ends_sentence or levels[match_end] != NO_PUNCTUATION)
            if (
                ends_field
                and actions[FIELD_VALUE]
                and (levels[token] or match_end == end or not forward_flags)
            ):
                backward_flags = backward_flags | actions[FIELD_VALUE]
                forward_flags = 0
            active_flags = active_flags & ~terminated_flags | forward_flags
            match_flags = active_flags | backward_flags | next_word_flags | actions[NEXT_WORD]
            for i in range(token, match_end):
                context_flags[i] = match_flags

            if not ends_field and levels[token] == FULL_STOP:
                backward_flags = 0
            for i in range(token - 1, max(start, token - _MAX_BACKWARD_SCOPE) - 1, -1):
                context_flags[i] |= backward_flags
                backward_flags &= ~scope_boundaries[i]
                # In "diabetic, tobacco: none", the value applies only to the field "tobacco".
                starts_field = actions[FIELD_VALUE] and levels[i] and not actions[BACKWARD]
                if levels[i] == FULL_STOP or starts_field or not backward_flags:
                    break

            previous_forward_flags = forward_flags
            next_word_flags = 0 if ends_sentence else actions[NEXT_WORD]
            token = match_end
    return context_flags
