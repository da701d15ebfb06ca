"""Report the contexts of each sentence, with the cues and concepts that are in them."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from semindex.data.tagged_note import Context, Cue
from semindex.data.vocabulary import Concept, Vocabulary
from semindex.numeric.hashing import find_hashes
from semindex.numeric.jit import BoolArray, IntArray
from semindex.numeric.sparse import expand_row_indices, group_by_row
from semindex.text.batch import TokenBatch
from semindex.text.context_triggers import CONTEXT_FLAGS
from semindex.text.phrase_matcher import LabelNames, PhraseMatcher
from semindex.text.tokenizer import Tokens


class ClassCues(NamedTuple):
    """The strongest cue of each class that is predicted for a sentence with a context."""

    labels: IntArray
    first_tokens: IntArray
    last_tokens: IntArray
    is_suppressed: BoolArray


class ConceptFinder:
    """Finds the names of a vocabulary's concepts in sentences."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        names = LabelNames.from_vocabulary(vocabulary)
        self._concepts = vocabulary.concepts
        self._matcher = PhraseMatcher.from_names(names)
        # A phrase maps to its first preferred name, or else to its first name.
        order = np.argsort(~names.is_preferred, kind="stable")
        phrase_ids = find_hashes(self._matcher.phrase_index, names.phrase_hashes[order])
        labels = names.labels[order[np.unique(phrase_ids, return_index=True)[1]]]
        self._phrase_labels = labels[-len(self._matcher.phrase_index.hashes) :]  # without id -1

    def find_concepts(self, tokens: Tokens) -> tuple[list[Concept], IntArray, IntArray]:
        """Return the concept, first token and last token of each match not inside a longer one."""
        matches = self._matcher.find_matches(tokens)
        first_tokens = matches.first_tokens.astype(np.int64)
        last_tokens = matches.last_tokens.astype(np.int64)
        order = np.lexsort((-last_tokens, first_tokens))
        order = order[~matches.spans_punctuation[order]]
        previous_ends = np.maximum.accumulate(np.append(-1, last_tokens[order]))[:-1]
        order = order[last_tokens[order] > previous_ends]
        labels = self._phrase_labels[matches.phrase_ids[order]].tolist()
        return [self._concepts[label] for label in labels], first_tokens[order], last_tokens[order]


def collect_contexts(
    token_batch: TokenBatch,
    class_cues: ClassCues,
    classes: Sequence[str],
    sentence_offsets: IntArray,
    concept_finder: ConceptFinder | None,
) -> list[tuple[Context, ...]]:
    """Return the contexts of each sentence. `sentence_offsets` are the starts in the records."""
    tokens = token_batch.tokens
    context_flags = token_batch.context_flags
    token_sentences = expand_row_indices(token_batch.indptr)

    def get_offsets(first_tokens: IntArray, last_tokens: IntArray) -> tuple[list[int], list[int]]:
        shifts = sentence_offsets[token_sentences[first_tokens]]
        starts = shifts + tokens.starts[first_tokens]
        ends = shifts + tokens.ends[last_tokens]
        return starts.tolist(), ends.tolist()

    is_in_context = context_flags[class_cues.last_tokens] > 0
    class_cues = ClassCues._make(array[is_in_context] for array in class_cues)
    labels, first_tokens, last_tokens, is_suppressed = class_cues
    ids = [classes[label] for label in labels.tolist()]
    starts, ends = get_offsets(first_tokens, last_tokens)
    cues = list(map(Cue, ids, starts, ends, repeat(None), is_suppressed.tolist(), strict=False))
    cue_tokens = last_tokens
    if concept_finder:
        concepts, first_tokens, last_tokens = concept_finder.find_concepts(tokens)
        ids = [concept.id for concept in concepts]
        names = [concept.name for concept in concepts]
        cues += map(Cue, ids, *get_offsets(first_tokens, last_tokens), names, strict=True)
        cue_tokens = np.append(cue_tokens, last_tokens)

    contexts: list[Context] = []
    context_sentences = []
    for kind, flag in CONTEXT_FLAGS.items():
        # A context is a run of consecutive flagged tokens in one sentence.
        flagged_tokens = np.flatnonzero((context_flags & flag) > 0)
        starts_run = np.ones(len(flagged_tokens), np.bool_)
        starts_run[1:] = (np.diff(flagged_tokens) > 1) | (
            np.diff(token_sentences[flagged_tokens]) > 0
        )
        first_tokens = flagged_tokens[starts_run]
        last_tokens = flagged_tokens[np.roll(starts_run, -1)]
        cue_indices = np.flatnonzero(context_flags[cue_tokens] & flag)
        cue_indices = cue_indices[np.argsort(cue_tokens[cue_indices], kind="stable")]
        run_indices = np.searchsorted(last_tokens, cue_tokens[cue_indices])
        run_cues = group_by_row(
            map(cues.__getitem__, cue_indices.tolist()), run_indices, len(last_tokens)
        )
        contexts += map(Context, repeat(kind), *get_offsets(first_tokens, last_tokens), run_cues)
        context_sentences.append(token_sentences[first_tokens])
    sentence_indices = np.concatenate(context_sentences)
    order = np.argsort(sentence_indices, kind="stable")
    sorted_contexts = map(contexts.__getitem__, order.tolist())
    return group_by_row(sorted_contexts, sentence_indices[order], len(sentence_offsets))
