"""Detect *unknown text*, which is in a language that a model was not trained on."""

import numpy as np

from semindex.data.vocabulary import Vocabulary
from semindex.numeric.hashing import find_hashes
from semindex.numeric.jit import BoolArray, Float32Array, IntArray, compile_kernel
from semindex.text.batch import Batch
from semindex.text.language import ENGLISH, load_common_words, match_words, score_languages
from semindex.text.terms import Dictionary
from semindex.text.tokenizer import Tokens, tokenize

# A text is unknown if the log-odds for another language over the model's languages exceed these.
_CITATION_THRESHOLD = 4.5
_SENTENCE_THRESHOLD = 3.0
# A sentence's prior is this fraction of its neighbors' log-odds, clipped to this range.
_NEIGHBOR_WEIGHT = 0.5
_NEIGHBOR_PRIOR_RANGE = -5.0, 8.0

# A text with this many of these words has English sentences, so most abstracts are never scored.
_ENGLISH_WORDS = "and been from its that the these this were which with"
_MIN_ENGLISH_WORD_COUNT = 6
# Clinical shorthand is rare in the language model's training text, and some scores as foreign.
_CLINICAL_SHORTHAND = (
    "abd abx afeb ama amb approx asx bilat bpm cig cigs cta ctab cxr dispo dx eomi etoh ext fam "
    "fhx heent hosp hx ivda ivdu jvd mj nad neg neuro nkda nl nml nt nd occ occas perrla pk pks "
    "pmh pmhx pos ppd prn psh pulm qd qhs rec resp ros rrr rx shx sig sob soc sx thc tob tox tx "
    "juul utox vape vapes wk wks wnl yo yr yrs"
)

# A language is known if the training documents average this many of its common words, and this
# fraction of the main language's count. The most frequent are excluded as possible homographs,
# such as those of "et al".
_MIN_COMMON_WORDS_PER_DOCUMENT = 0.05
_MIN_LANGUAGE_FRACTION = 0.05
_HOMOGRAPH_COUNT = 3
# A word in this fraction of the training documents is not evidence of another language.
_FREQUENT_WORD_FRACTION = 0.02
# A vocabulary is English if its names have this total log-odds for English, and few are foreign.
_MIN_ENGLISH_NAME_LOG_ODDS = 20.0
_MAX_FOREIGN_NAME_FRACTION = 0.05
_SAMPLED_CONCEPT_COUNT = 300


class UnknownTextDetector:
    """Infer a model's languages from its dictionary, so that models need not store them.

    A model built from a `vocabulary` alone has an empty dictionary. Its language is English if the
    names clearly are, and otherwise no text is unknown to it.
    """

    def __init__(self, dictionary: Dictionary, vocabulary: Vocabulary | None = None) -> None:
        self._dictionary = dictionary
        common_tokens = tokenize(load_common_words())
        token_frequencies = self._get_frequencies(common_tokens)[common_tokens.word_indices]
        frequencies_by_language = np.split(token_frequencies, common_tokens.indptr[1:-1])
        counts = np.array([np.sort(f)[:-_HOMOGRAPH_COUNT].sum() for f in frequencies_by_language])
        min_count = _MIN_COMMON_WORDS_PER_DOCUMENT * dictionary.document_count
        self._is_known_language = counts > max(min_count, _MIN_LANGUAGE_FRACTION * counts.max())
        self._min_trusted_frequency = max(_FREQUENT_WORD_FRACTION * dictionary.document_count, 1)
        # This happens with a tiny corpus, keyword lists, or a language that is not identifiable.
        self._is_uncertain = not self._is_known_language.any()
        if self._is_uncertain:
            self._is_known_language = np.array(
                [frequencies.sum() > min_count for frequencies in frequencies_by_language]
            )
            self._is_known_language[ENGLISH] = True
            self._min_trusted_frequency = 1
        has_terms = len(dictionary.document_frequencies) > 0
        if not has_terms and not (vocabulary and _has_english_names(vocabulary)):
            self._is_known_language[:] = True

    def detect_citations(self, batch: Batch, is_name: BoolArray | bool = False) -> BoolArray:
        """Return whether each document is unknown text, judging its title and text together.

        Tokens flagged in `is_name` are not evidence of another language.
        """
        scores = self._score_documents(batch, is_name)
        return _compute_log_odds(scores, self._is_known_language) > _CITATION_THRESHOLD

    def detect_sentences(self, batch: Batch, note_indices: IntArray, radius: int) -> BoolArray:
        """Return whether each sentence is unknown text.

        Up to `radius` sentences on either side in the same note give a prior, so that a sentence
        such as "Alcohol: no." takes the language of its note.
        """
        scores = self._score_documents(batch)
        neighbor_scores = _sum_neighbor_scores(scores, note_indices, radius)
        neighbor_log_odds = _compute_log_odds(neighbor_scores, self._is_known_language)
        prior = (_NEIGHBOR_WEIGHT * neighbor_log_odds).clip(*_NEIGHBOR_PRIOR_RANGE)
        log_odds: Float32Array = _compute_log_odds(scores, self._is_known_language) + prior
        return log_odds > _SENTENCE_THRESHOLD

    def _score_documents(self, batch: Batch, is_name: BoolArray | bool = False) -> Float32Array:
        """Return scores of shape (documents, languages), which are zeros for English sentences."""
        tokens = batch.token_batch.tokens
        indptr = batch.token_batch.indptr
        is_english_word = match_words(tokens, _ENGLISH_WORDS) & self._is_known_language[ENGLISH]
        rows = np.flatnonzero(~_has_english_sentences(tokens.word_indices, indptr, is_english_word))
        scores = np.zeros((len(indptr) - 1, len(self._is_known_language)), np.float32)
        if not len(rows):
            return scores

        is_trusted_word = self._get_frequencies(tokens) >= self._min_trusted_frequency
        is_trusted_word |= match_words(tokens, _CLINICAL_SHORTHAND)
        is_trusted_token = is_trusted_word.take(tokens.word_indices) | is_name
        documents = [batch.documents[row] for row in rows.tolist()]
        strings = [d.title for d in documents] + [d.text for d in documents]
        string_indices = np.append(2 * rows, 2 * rows + 1)
        string_scores = score_languages(
            tokens, string_indices, strings, is_trusted_token, self._is_known_language
        )
        scores[rows] = string_scores[: len(rows)] + string_scores[len(rows) :]
        if self._is_uncertain:  # then a text with a majority of trusted words counts as known
            trusted_counts = np.diff(np.searchsorted(np.flatnonzero(is_trusted_token), indptr))
            scores[2 * trusted_counts > np.diff(indptr)] = 0
        return scores

    def _get_frequencies(self, tokens: Tokens) -> IntArray:
        """Return the number of training documents that contain each word of `tokens`."""
        term_ids = find_hashes(self._dictionary.term_index, tokens.word_hashes.terms)
        frequencies = np.zeros(len(term_ids), np.int64)
        frequencies[term_ids >= 0] = self._dictionary.document_frequencies[term_ids[term_ids >= 0]]
        return frequencies


def _compute_log_odds(scores: Float32Array, is_known_language: BoolArray) -> Float32Array:
    """Return each row's log-odds of the best unknown language against the best known one."""
    max_unknown_scores = scores[:, ~is_known_language].max(axis=1, initial=-np.inf)
    return np.asarray(max_unknown_scores - scores[:, is_known_language].max(axis=1))


def _has_english_names(vocabulary: Vocabulary) -> bool:
    concepts = vocabulary.concepts[:: len(vocabulary) // _SAMPLED_CONCEPT_COUNT + 1]
    names = [name.lower() for concept in concepts for name in (concept.name, *concept.synonyms)]
    tokens = tokenize(names)
    is_trusted_token = np.zeros(len(tokens.word_indices), np.bool_)
    is_english = np.arange(len(load_common_words())) == ENGLISH
    scores = score_languages(tokens, np.arange(len(names)), names, is_trusted_token, is_english)
    foreign_fraction = np.mean(_compute_log_odds(scores, is_english) > _CITATION_THRESHOLD)
    [foreign_log_odds] = _compute_log_odds(scores.sum(axis=0, keepdims=True), is_english)
    return bool(
        foreign_fraction < _MAX_FOREIGN_NAME_FRACTION
        and -foreign_log_odds >= _MIN_ENGLISH_NAME_LOG_ODDS
    )


@compile_kernel
def _has_english_sentences(
    word_indices: IntArray, indptr: IntArray, is_english_word: BoolArray
) -> BoolArray:
    """Return whether each document has `_MIN_ENGLISH_WORD_COUNT` tokens of English words."""
    has_english = np.zeros(len(indptr) - 1, np.bool_)
    for document in range(len(has_english)):
        english_count = 0
        for token in range(indptr[document], indptr[document + 1]):
            english_count += is_english_word[word_indices[token]]
            if english_count == _MIN_ENGLISH_WORD_COUNT:
                has_english[document] = True
                break
    return has_english


@compile_kernel
def _sum_neighbor_scores(scores: Float32Array, note_indices: IntArray, radius: int) -> Float32Array:
    """Return, for each row, the sum of the other rows of the same note within `radius`."""
    sums = np.zeros_like(scores)
    for row in range(len(scores)):
        for neighbor in range(max(row - radius, 0), min(row + radius + 1, len(scores))):
            if neighbor != row and note_indices[neighbor] == note_indices[row]:
                for column in range(scores.shape[1]):
                    sums[row, column] += scores[neighbor, column]
    return sums
