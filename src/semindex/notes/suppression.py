"""Suppress the labels whose evidence is negated or about another person.

A few hundred notes rarely negate each condition, so this is a rule and is not learned. Training
decides only which classes are exempt: "never smoked" is a negation that is itself a finding.
"""

from typing import NamedTuple

import numpy as np

from semindex.corpus.corpus import NoteCorpus
from semindex.numeric.jit import BoolArray, Float32Array, IntArray, compile_kernel
from semindex.scorers.base import AnyScorer
from semindex.scorers.candidates import TokenAttributions
from semindex.text.batch import Batch
from semindex.text.context_triggers import NEGATED, OTHER_PERSON
from semindex.text.terms import NO_TOKEN

_SUPPRESSING_FLAGS = NEGATED | OTHER_PERSON
_CONTEXT_STATES = np.arange(_SUPPRESSING_FLAGS + 1)
_MIN_RELATIVE_WEIGHT = 0.3  # a cue below this fraction of the top weight cannot support a label
# The fraction of a class's sentences that must depend on a context for the class to be exempt.
# Fewer may be errors of the context rules, as in "lives with wife, smokes".
_MIN_EXEMPT_FRACTIONS = {NEGATED: 0.04, OTHER_PERSON: 0.15}
# These classes denote a negation or a relative, regardless of the training data.
_EXEMPT_FLAGS_BY_CLASS = {
    "SMOKER": NEGATED,
    "status=never": NEGATED,
    "status=past": NEGATED,
    "FAMILY_HIST": OTHER_PERSON,
    "indicator=present": OTHER_PERSON,
}


class CueWeights(NamedTuple):
    """The strongest cues of (sentence, class) pairs."""

    max_weights: Float32Array  # (pairs, context states)
    first_tokens: IntArray  # of the strongest cue in any state, or -1 if there is none
    last_tokens: IntArray

    def depends_on_context(self, context_flags: IntArray) -> BoolArray:
        """Return whether each pair has no strong cue outside the contexts `context_flags[i]`."""
        outside_weights = self.max_weights * (_CONTEXT_STATES & context_flags[:, None] == 0)
        min_weights = _MIN_RELATIVE_WEIGHT * self.max_weights.max(axis=1)
        return np.asarray(outside_weights.max(axis=1) < min_weights)


def compute_cue_weights(
    scorer: AnyScorer, batch: Batch, sentence_indices: IntArray, labels: IntArray
) -> CueWeights:
    """Return the cues that `scorer` finds for `labels[i]` in `sentence_indices[i]`."""
    attributions = scorer.explain_labels(batch, sentence_indices, labels)
    context_flags = batch.token_batch.context_flags
    return CueWeights(*_find_strongest_cues(attributions, context_flags, len(labels)))


def select_suppressing_flags(
    scorer: AnyScorer, corpus: NoteCorpus, is_assigned: BoolArray
) -> list[int]:
    """Return, for each class, the flags of the contexts that suppress it.

    A class is exempt from a context if enough of its sentences depend on the context, and if
    suppression would remove more than it corrects. `is_assigned` holds out-of-fold predictions.
    """
    flags = np.array(list(_MIN_EXEMPT_FRACTIONS))
    class_sizes = corpus.label_frequencies
    # The pairs that depend on each context, by whether they are true.
    dependent_counts = np.zeros((len(flags), 2, len(class_sizes)))
    for shard in corpus.shards:
        is_true = shard.label_matrix.toarray() > 0
        is_shard_assigned, is_assigned = np.split(is_assigned, [len(is_true)])
        sentence_indices, labels = np.nonzero(is_true | is_shard_assigned)
        cues = compute_cue_weights(scorer, shard.batch, sentence_indices.copy(), labels.copy())
        count_indices = is_true[sentence_indices, labels].astype(np.int64), labels
        for counts, flag in zip(dependent_counts, flags[:, None], strict=True):
            np.add.at(counts, count_indices, cues.depends_on_context(flag))
    false_counts = dependent_counts[:, 0]
    true_counts = dependent_counts[:, 1]
    min_true_counts = np.maximum(
        np.outer(list(_MIN_EXEMPT_FRACTIONS.values()), class_sizes), np.minimum(2, class_sizes / 2)
    )
    is_suppressed = (true_counts < min_true_counts) | (2 * true_counts < false_counts)
    return [
        class_flags & ~_EXEMPT_FLAGS_BY_CLASS.get(concept.id, 0)
        for class_flags, concept in zip(
            (flags @ is_suppressed).tolist(), corpus.vocabulary, strict=True
        )
    ]


@compile_kernel
def _find_strongest_cues(
    attributions: TokenAttributions, context_flags: IntArray, pair_count: int
) -> tuple[Float32Array, IntArray, IntArray]:
    max_weights = np.zeros((pair_count, len(_CONTEXT_STATES)), np.float32)
    top_weights = np.zeros(pair_count, np.float32)
    first_tokens = np.full(pair_count, -1)
    last_tokens = np.full(pair_count, -1)
    for i, pair in enumerate(attributions.query_indices):
        first_token = attributions.first_tokens[i]
        last_token = attributions.last_tokens[i]
        weight = attributions.weights[i]
        if first_token != NO_TOKEN:
            state = (context_flags[first_token] | context_flags[last_token]) & _SUPPRESSING_FLAGS
            max_weights[pair, state] = max(max_weights[pair, state], weight)
            if weight > top_weights[pair]:
                top_weights[pair] = weight
                first_tokens[pair] = first_token
                last_tokens[pair] = last_token
    return max_weights, first_tokens, last_tokens
