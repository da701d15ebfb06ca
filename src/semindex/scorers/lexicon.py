"""The lexicon scorer proposes labels whose names occur in the text, with or without examples."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.hashing import HashIndex, build_hash_index, find_hashes
from semindex.numeric.jit import BoolArray, HashArray, IntArray, compile_kernel
from semindex.numeric.sparse import (
    CsrMatrix,
    build_indptr,
    expand_row_indices,
    gather_row_entries,
    get_matrix_values,
    join_keys,
)
from semindex.numeric.stored_name import StoredAs
from semindex.numeric.top_k import append_top_k
from semindex.scorers.base import Scorer, ScorerSettings
from semindex.scorers.candidates import (
    LOOSE_MATCH,
    PREFERRED_MATCH,
    SYNONYM_MATCH,
    Candidates,
    Mentions,
    TokenAttributions,
)
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch, TokenBatch
from semindex.text.phrase_matcher import PhraseMatcher

# The feature columns. A mention is *outer* unless a longer mention covers it.
(
    _IS_MENTIONED, _MENTION_COUNT, _OUTER_COUNT, _IS_IN_TITLE, _IS_OUTER_IN_TITLE, _FIRST_POSITION,
    _LAST_POSITION, _IS_EXACT, _IS_PREFERRED, _NAME_LENGTH, _PRECISION, _SUPPORT, _FEATURE_COUNT,
) = range(13)  # fmt: skip
_ONE = np.uint32(1)


class LexiconSettings(ScorerSettings, frozen=True, tag="lexicon"):
    max_candidates: int = msgspec.field(default=48, name="fill_to")


class LexiconParameters(NamedTuple):
    """Names and synonyms, with their training counts. A *sense* is a (phrase, label) pair."""

    matcher: Annotated[PhraseMatcher, StoredAs("matcher")]
    sense_indptr: Annotated[IntArray, StoredAs("sense_bounds")]  # one row for each phrase
    sense_labels: Annotated[IntArray, StoredAs("sense_labels")]
    # A wording's hash is that of a name's exact words, plus its label.
    wording_index: Annotated[HashIndex, StoredAs("wordings")]
    is_preferred: Annotated[BoolArray, StoredAs("is_preferred")]  # for each wording
    # (senses, 2): the documents with a loose and with an exact match, and those with the label too.
    match_counts: Annotated[IntArray, StoredAs("found")]
    correct_counts: Annotated[IntArray, StoredAs("right")]
    label_count: Annotated[int, StoredAs("label_count")]

    def find_mentions(self, token_batch: TokenBatch) -> Mentions:
        """Return the occurrences of names. One that spans punctuation must be exact."""
        matches = self.matcher.find_matches(token_batch.tokens)
        match_indices, senses = gather_row_entries(self.sense_indptr, matches.phrase_ids)
        labels = self.sense_labels[senses]
        wording_hashes = matches.wording_hashes[match_indices] + labels.astype(np.uint64)
        wording_ids = find_hashes(self.wording_index, wording_hashes)
        match_types = np.where(
            wording_ids < 0, LOOSE_MATCH, SYNONYM_MATCH + self.is_preferred[wording_ids]
        )
        is_valid = (wording_ids >= 0) | ~matches.spans_punctuation[match_indices]
        first_tokens = matches.first_tokens[match_indices[is_valid]]
        return Mentions(
            np.searchsorted(first_tokens, token_batch.indptr),
            senses[is_valid],
            labels[is_valid],
            first_tokens,
            matches.last_tokens[match_indices[is_valid]],
            match_types[is_valid],
        )

    def compute_sense_hashes(self) -> HashArray:
        """Return a hash of each sense that is the same in the lexicon of an extended vocabulary."""
        phrase_hashes = self.matcher.phrase_index.hashes[expand_row_indices(self.sense_indptr)]
        return phrase_hashes + self.sense_labels.astype(np.uint64)


class LexiconScorer(Scorer[LexiconSettings, LexiconParameters]):
    """Score a label by its mentions, and by the precision of those names in training."""

    settings_type = LexiconSettings
    parameters_type = LexiconParameters
    evidence_type = "phrases"
    required_position = "first"
    supports_update = True
    is_low_latency = True

    @classmethod
    def fit_parameters(
        cls,
        settings: LexiconSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> LexiconParameters:
        lexicon = build_lexicon(corpus)
        _count_sense_matches(lexicon, corpus, context)
        return lexicon

    def update_parameters(
        self,
        corpus: IncrementalCorpus,
        context: TrainingContext,
        preceding_parameters: Mapping[str, Any],
    ) -> LexiconParameters:
        previous = self.parameters
        if previous.label_count < len(corpus.vocabulary):
            lexicon = build_lexicon(corpus)
            previous_senses, senses = join_keys(
                lexicon.compute_sense_hashes(), previous.compute_sense_hashes()
            )
            lexicon.match_counts[senses] = previous.match_counts[previous_senses]
            lexicon.correct_counts[senses] = previous.correct_counts[previous_senses]
        else:
            lexicon = previous._replace(
                match_counts=previous.match_counts.copy(),
                correct_counts=previous.correct_counts.copy(),
            )
        _count_sense_matches(lexicon, corpus, context, corpus.iterate_undecided_shards())
        return lexicon

    @property
    def feature_count(self) -> int:
        return _FEATURE_COUNT

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        lexicon = self.parameters
        _score_mentions(
            lexicon.find_mentions(batch.token_batch),
            lexicon.match_counts,
            lexicon.correct_counts,
            batch.token_batch,
            candidates,
            max_candidates,
            lexicon.label_count,
        )

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        mentions = self.parameters.find_mentions(batch.token_batch)
        label_count = self.parameters.label_count
        query_indices, mention_indices = join_keys(
            expand_row_indices(mentions.indptr) * label_count + mentions.labels,
            document_indices * label_count + labels,
        )
        return TokenAttributions(
            query_indices,
            mentions.first_tokens[mention_indices],
            mentions.last_tokens[mention_indices],
            np.ones(len(mention_indices), np.float32),
        )

    def find_mentions(self, token_batch: TokenBatch) -> Mentions:
        return self.parameters.find_mentions(token_batch)

    def get_name_matched_labels(self, vocabulary: Vocabulary) -> IntArray:
        return self.parameters.sense_labels


def build_lexicon(corpus: Corpus) -> LexiconParameters:
    """Return the lexicon of the corpus's vocabulary, with all counts zero."""
    names = corpus.label_names
    label_count = len(corpus.vocabulary)
    matcher = PhraseMatcher.from_names(names)
    phrase_ids = find_hashes(matcher.phrase_index, names.phrase_hashes).astype(np.int64)
    is_matchable = phrase_ids >= 0
    labels = names.labels[is_matchable]
    sense_keys = np.unique(phrase_ids[is_matchable] * label_count + labels)
    sense_phrases, sense_labels = np.divmod(sense_keys, label_count)
    wording_hashes = names.wording_hashes[is_matchable] + labels.astype(np.uint64)
    distinct_wordings = np.unique(wording_hashes)
    return LexiconParameters(
        matcher,
        build_indptr(np.bincount(sense_phrases, minlength=len(matcher.phrase_index.hashes))),
        sense_labels.astype(np.uint32),
        build_hash_index(distinct_wordings),
        np.isin(distinct_wordings, wording_hashes[names.is_preferred[is_matchable]]),
        np.zeros((len(sense_labels), 2), np.uint32),
        np.zeros((len(sense_labels), 2), np.uint32),
        label_count,
    )


class MatchCounters(NamedTuple):
    """One-dimensional uint32 counts of documents, which `count_matches` modifies."""

    match_counts: IntArray  # the documents that mention a name
    correct_counts: IntArray  # those of them that have its label
    is_title_only: bool = False


class _DistinctMatches(NamedTuple):
    """The first mention for each (document, counter index) pair."""

    counter_indices: IntArray
    is_correct: BoolArray
    is_in_title: BoolArray


type _Granularity = Literal["label", "sense"]


def count_matches(
    lexicon: LexiconParameters,
    corpus: Corpus,
    context: TrainingContext,
    counters: Sequence[MatchCounters],
    granularity: _Granularity,
    undecided_shards: Iterable[Shard] = (),
) -> None:
    """Add the name matches of `corpus` to each of `counters`, at most once for a document.

    A counter's index is the label, or for "sense", the flat index into `lexicon.match_counts`.
    A match of an undecided label is not counted, because it is not known to be incorrect.
    """
    find_matches = partial(_find_distinct_matches, lexicon, granularity)
    for indices, is_correct, is_in_title in context.map_distributed(find_matches, corpus.shards):
        for match_counts, correct_counts, is_title_only in counters:
            is_counted = is_in_title | (not is_title_only)
            np.add.at(match_counts, indices[is_counted], _ONE)
            np.add.at(correct_counts, indices[is_counted & is_correct], _ONE)
    for indices, is_undecided, is_in_title in map(find_matches, undecided_shards):
        for match_counts, _, is_title_only in counters:
            is_counted = is_in_title | (not is_title_only)
            np.subtract.at(match_counts, indices[is_counted & is_undecided], _ONE)


def _count_sense_matches(
    lexicon: LexiconParameters,
    corpus: Corpus,
    context: TrainingContext,
    undecided_shards: Iterable[Shard] = (),
) -> None:
    counters = MatchCounters(lexicon.match_counts.ravel(), lexicon.correct_counts.ravel())
    count_matches(lexicon, corpus, context, [counters], "sense", undecided_shards)


def _find_distinct_matches(
    lexicon: LexiconParameters, granularity: _Granularity, shard: Shard
) -> _DistinctMatches:
    token_batch = shard.token_batch
    mentions = lexicon.find_mentions(token_batch)
    if granularity == "sense":
        counter_indices = 2 * mentions.senses + (mentions.match_types != LOOSE_MATCH)
        counter_size = lexicon.match_counts.size
    else:
        counter_indices = mentions.labels
        counter_size = lexicon.label_count
    documents = expand_row_indices(mentions.indptr)
    _, first_mentions = np.unique(documents * counter_size + counter_indices, return_index=True)
    documents = documents[first_mentions]
    labels = mentions.labels[first_mentions].astype(np.int64)
    return _DistinctMatches(
        counter_indices[first_mentions],
        get_matrix_values(CsrMatrix.from_scipy(shard.label_matrix), documents, labels) > 0,
        mentions.first_tokens[first_mentions] < token_batch.title_ends[documents],
    )


@compile_kernel
def _score_mentions(
    mentions: Mentions,
    match_counts: IntArray,
    correct_counts: IntArray,
    token_batch: TokenBatch,
    candidates: Candidates,
    max_candidates: int,
    label_count: int,
) -> None:
    indptr, senses, mention_labels, first_tokens, last_tokens, match_types = mentions
    labels, counts, features = candidates
    label_rows = np.zeros(label_count, np.uint32)
    is_candidate = np.zeros(label_count, np.uint8)
    for document in range(len(counts)):
        start = np.int64(token_batch.indptr[document])
        end = np.int64(token_batch.indptr[document + 1])
        capacity = min(indptr[document + 1] - indptr[document], label_count) + 1
        # One row of features for each matched label. Row 0 stays zero, for all other labels.
        rows = np.zeros((capacity, _FEATURE_COUNT), np.float32)
        matched_labels = np.empty(capacity, np.uint32)
        scores = np.empty(capacity, np.float32)
        matched_count = 0
        outer_first = outer_last = np.int64(-1)  # the mention that extends furthest so far
        for i in range(indptr[document], indptr[document + 1]):
            label = mention_labels[i]
            first = np.int64(first_tokens[i])
            last = np.int64(last_tokens[i])
            if not label_rows[label]:
                matched_labels[matched_count] = label
                matched_count += 1
                label_rows[label] = matched_count
                rows[matched_count, _FIRST_POSITION] = (end - first) / (end - start)
            row = label_rows[label]

            j = i  # longer mentions with the same first token come later
            while j < indptr[document + 1] and first_tokens[j] == first:
                if last_tokens[j] > outer_last:
                    outer_first = first
                    outer_last = np.int64(last_tokens[j])
                j += 1
            is_outer = last == outer_last and first == outer_first

            is_exact = int(match_types[i] != LOOSE_MATCH)
            support = np.float32(match_counts[senses[i], is_exact])
            prior = 0.4 if is_exact else 0.2
            precision = (correct_counts[senses[i], is_exact] + prior) / (support + 1)
            if 2 * precision > rows[row, _PRECISION]:
                rows[row, _PRECISION] = 2 * precision
                rows[row, _SUPPORT] = support
            rows[row, _IS_MENTIONED] = 1
            rows[row, _MENTION_COUNT] += 1
            rows[row, _OUTER_COUNT] += is_outer
            rows[row, _LAST_POSITION] = (last + 1 - start) / (end - start)
            rows[row, _NAME_LENGTH] = max(rows[row, _NAME_LENGTH], min((last - first) / 2, 2.0))
            if is_exact:
                rows[row, _IS_EXACT] = 1
            if match_types[i] == PREFERRED_MATCH:
                rows[row, _IS_PREFERRED] = 1
            if first < token_batch.title_ends[document]:
                rows[row, _IS_IN_TITLE] = 1
                if is_outer:
                    rows[row, _IS_OUTER_IN_TITLE] = 1

        for i in range(matched_count):
            weighted_count = rows[i + 1, _MENTION_COUNT] + 2 * rows[i + 1, _IS_IN_TITLE]
            scores[i] = rows[i + 1, _PRECISION] * weighted_count
            for column in (_MENTION_COUNT, _OUTER_COUNT):
                rows[i + 1, column] = np.sqrt(min(rows[i + 1, column], 25)) / 2
            rows[i + 1, _SUPPORT] = np.log(rows[i + 1, _SUPPORT] + 1) / 4
        new_labels = matched_labels[:matched_count]
        counts[document] = append_top_k(
            labels[document], counts[document], max_candidates, new_labels, scores, is_candidate
        )
        for candidate in range(counts[document]):
            for column in range(_FEATURE_COUNT):
                label_row = label_rows[labels[document, candidate]]
                features[document, candidate, column] = rows[label_row, column]
        for i in range(matched_count):
            label_rows[matched_labels[i]] = 0
