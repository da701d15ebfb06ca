"""The overlap scorer matches the words of a name in any order, and even if some are missing.

It finds "Receptors, Dopamine D2" in "dopamine binds its D1 and D2 receptors".
"""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.hashing import HashIndex, build_hash_index, find_hashes
from semindex.numeric.intrinsics import prefetch_element
from semindex.numeric.jit import Float32Array, IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import build_indptr, expand_row_indices, gather_row_entries, join_keys
from semindex.numeric.stored_name import StoredAs
from semindex.numeric.top_k import append_top_k
from semindex.scorers.base import Scorer, ScorerSettings
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch, TokenBatch

_MAX_SYNONYM_LENGTH = 4  # in words; a preferred name may be longer
_MIN_COVERAGE = 0.55  # of a name, for its label to be proposed

# The columns of the kernel's table of words, and of its table of labels.
_IDF, _OCCURRENCE_COUNT, _IS_IN_TITLE = range(3)
_COVERAGE, _TITLE_COVERAGE, _MIN_OCCURRENCE_COUNT = range(3)


class OverlapSettings(ScorerSettings, frozen=True, tag="overlap"):
    max_candidates: int = msgspec.field(default=52, name="fill_to")


class OverlapParameters(NamedTuple):
    """Names indexed by their rarest word, so that a document visits few that it cannot match."""

    word_index: Annotated[HashIndex, StoredAs("words")]
    idf: Annotated[Float32Array, StoredAs("idf")]
    # Word i is the rarest word of the names posting_indptr[i]:posting_indptr[i + 1].
    posting_indptr: Annotated[IntArray, StoredAs("filed")]
    name_labels: Annotated[IntArray, StoredAs("name_labels")]
    name_indptr: Annotated[IntArray, StoredAs("name_bounds")]
    name_words: Annotated[IntArray, StoredAs("name_words")]
    label_count: Annotated[int, StoredAs("label_count")]


class OverlapScorer(Scorer[OverlapSettings, OverlapParameters]):
    """Score a label by *coverage*: the idf-weighted fraction of a name's words in the document."""

    settings_type = OverlapSettings
    parameters_type = OverlapParameters
    evidence_type = "words"
    supports_update = True
    is_low_latency = True

    @classmethod
    def fit_parameters(
        cls,
        settings: OverlapSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> OverlapParameters:
        return _build_name_index(corpus)

    def update_parameters(
        self,
        corpus: IncrementalCorpus,
        context: TrainingContext,
        preceding_parameters: Mapping[str, Any],
    ) -> OverlapParameters:
        has_new_labels = self.parameters.label_count != len(corpus.vocabulary)
        return _build_name_index(corpus) if has_new_labels else self.parameters

    @property
    def feature_count(self) -> int:
        return 4

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        word_ids = self._find_word_ids(batch.token_batch)
        _score_names(self.parameters, batch.token_batch, word_ids, candidates, max_candidates)

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        """Return the first occurrence of each word of the label's names, weighted by its idf."""
        parameters = self.parameters
        token_batch = batch.token_batch
        word_count = len(parameters.idf)
        name_queries, names = join_keys(parameters.name_labels, labels)
        name_indices, entries = gather_row_entries(parameters.name_indptr, names)
        query_keys = name_queries[name_indices] * word_count + parameters.name_words[entries]
        query_indices, words = np.divmod(np.unique(query_keys), word_count)

        token_words = self._find_word_ids(token_batch)[token_batch.tokens.word_indices]
        token_keys = expand_row_indices(token_batch.indptr) * word_count + token_words
        document_keys, first_occurrences = np.unique(
            np.where(token_words < 0, -1, token_keys), return_index=True
        )
        matches, key_indices = join_keys(
            document_keys, document_indices[query_indices] * word_count + words
        )
        tokens = first_occurrences[key_indices]
        weights = parameters.idf[words[matches]]
        return TokenAttributions(query_indices[matches], tokens, tokens, weights)

    def get_name_matched_labels(self, vocabulary: Vocabulary) -> IntArray:
        return self.parameters.name_labels

    def _find_word_ids(self, token_batch: TokenBatch) -> IntArray:
        """Return the id of each distinct word of `token_batch`, or -1 if no name has it."""
        return find_hashes(self.parameters.word_index, token_batch.tokens.word_hashes.stems)


def _build_name_index(corpus: Corpus) -> OverlapParameters:
    names = corpus.label_names
    term_index, document_frequencies, document_count = corpus.dictionary
    stem_hashes, words = np.unique(names.stems, return_inverse=True)
    frequencies = np.append(document_frequencies, 0)[find_hashes(term_index, stem_hashes)]
    # A word that is in many names is uninformative, even if it is rare in the corpus.
    frequencies = frequencies + np.bincount(words) * document_count / len(names.labels)
    idf = np.log((document_count + 2) / (frequencies + 1)).clip(0.1).astype(np.float32)

    lengths = np.diff(names.indptr)
    # The lexicon already matches names of one word.
    is_eligible = (lengths > 1) & ((lengths <= _MAX_SYNONYM_LENGTH) | names.is_preferred)
    name_ids = np.flatnonzero(is_eligible)
    sense_hashes = names.phrase_hashes[name_ids] + names.labels[name_ids].astype(np.uint64)
    name_ids = name_ids[np.unique(sense_hashes, return_index=True)[1]]
    name_indices, entries = gather_row_entries(names.indptr, name_ids)
    rarity_order = np.lexsort((-idf[words[entries]], name_indices))
    rarest_words = words[entries[rarity_order[build_indptr(lengths[name_ids])[:-1]]]]
    name_ids = name_ids[np.argsort(rarest_words, kind="stable")]

    return OverlapParameters(
        build_hash_index(stem_hashes),
        idf,
        build_indptr(np.bincount(rarest_words, minlength=len(stem_hashes))),
        names.labels[name_ids].astype(np.uint32),
        build_indptr(lengths[name_ids]),
        words[gather_row_entries(names.indptr, name_ids)[1]].astype(np.uint32),
        len(corpus.vocabulary),
    )


@compile_inline
def _measure_coverage(
    name_indptr: IntArray, name_words: IntArray, word_table: Float32Array, name: int
) -> tuple[np.float32, ...]:
    """Return the coverage by the document and by its title, and the least count of a name word."""
    total_weight = np.float32(1e-6)
    document_weight = np.float32(0)
    title_weight = np.float32(0)
    min_count = np.float32(16)
    for i in range(name_indptr[name], name_indptr[name + 1]):
        idf = word_table[name_words[i], _IDF]
        count = word_table[name_words[i], _OCCURRENCE_COUNT]
        total_weight += idf
        document_weight += idf * min(count, np.float32(1))
        title_weight += idf * word_table[name_words[i], _IS_IN_TITLE]
        min_count = min(min_count, count)
    return document_weight / total_weight, title_weight / total_weight, min_count


@compile_kernel
def _score_names(
    parameters: OverlapParameters,
    token_batch: TokenBatch,
    word_ids: IntArray,
    candidates: Candidates,
    max_candidates: int,
) -> None:
    _, idf, posting_indptr, name_labels, name_indptr, name_words, label_count = parameters
    labels, counts, features = candidates
    word_indices = token_batch.tokens.word_indices
    word_table = np.zeros((len(idf), 3), np.float32)
    for word in range(len(idf)):
        word_table[word, _IDF] = idf[word]
    document_words = np.empty(len(idf), np.uint32)
    maxima = np.zeros((label_count, 3), np.float32)  # over each label's names
    matched_labels = np.empty(label_count, np.uint32)
    scores = np.empty(label_count, np.float32)
    is_candidate = np.zeros(label_count, np.uint8)
    for document in range(len(counts)):
        word_count = matched_count = 0
        for token in range(token_batch.indptr[document], token_batch.indptr[document + 1]):
            word = word_ids[word_indices[token]]
            if word >= 0:
                if not word_table[word, _OCCURRENCE_COUNT]:
                    document_words[word_count] = word
                    word_count += 1
                    word_table[word, _IS_IN_TITLE] = token < token_batch.title_ends[document]
                word_table[word, _OCCURRENCE_COUNT] += 1
        for i in range(word_count):
            prefetch_element(name_words, name_indptr[posting_indptr[document_words[i]]])
            prefetch_element(name_labels, posting_indptr[document_words[i]])

        for i in range(word_count):
            rarest_word = document_words[i]
            for name in range(posting_indptr[rarest_word], posting_indptr[rarest_word + 1]):
                coverage, title_coverage, min_count = _measure_coverage(
                    name_indptr, name_words, word_table, name
                )
                if coverage >= _MIN_COVERAGE:
                    label = name_labels[name]
                    if not maxima[label, _COVERAGE]:
                        matched_labels[matched_count] = label
                        matched_count += 1
                    maxima[label, _COVERAGE] = max(maxima[label, _COVERAGE], coverage)
                    maxima[label, _TITLE_COVERAGE] = max(
                        maxima[label, _TITLE_COVERAGE], title_coverage
                    )
                    maxima[label, _MIN_OCCURRENCE_COUNT] = max(
                        maxima[label, _MIN_OCCURRENCE_COUNT], min_count
                    )
        for i in range(matched_count):
            label = matched_labels[i]
            scores[i] = (
                maxima[label, _COVERAGE]
                + 0.5 * maxima[label, _TITLE_COVERAGE]
                + 0.05 * maxima[label, _MIN_OCCURRENCE_COUNT]
            )
        new_labels = matched_labels[:matched_count]
        counts[document] = append_top_k(
            labels[document], counts[document], max_candidates, new_labels, scores, is_candidate
        )
        for candidate in range(counts[document]):
            label = labels[document, candidate]
            features[document, candidate, 0] = maxima[label, _COVERAGE]
            features[document, candidate, 1] = maxima[label, _TITLE_COVERAGE]
            features[document, candidate, 2] = np.sqrt(maxima[label, _MIN_OCCURRENCE_COUNT]) / 2
            features[document, candidate, 3] = maxima[label, _COVERAGE] > 0.999

        for i in range(matched_count):
            for column in range(3):
                maxima[matched_labels[i], column] = 0
        for i in range(word_count):
            word_table[document_words[i], _OCCURRENCE_COUNT] = 0
            word_table[document_words[i], _IS_IN_TITLE] = 0
