"""The behavior that the `Scorer` interface requires, for every row of the registry."""

from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from support.synthetic_citations import CUE_WORDS, VOCABULARY, make_documents
from support.synthetic_notes import make_sentences

from semindex import Concept, Document, Vocabulary
from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.data.note_fields import coerce_notes
from semindex.indexing.presets import PRESETS
from semindex.notes.corpus import open_note_corpus
from semindex.notes.examples import build_note_examples
from semindex.notes.presets import NOTE_PRESETS
from semindex.numeric.sparse import build_label_matrix
from semindex.scorers.base import Scorer
from semindex.scorers.candidates import Candidates
from semindex.scorers.options import NetworkOptions
from semindex.scorers.pipeline import get_scorer_components, restore_scorers
from semindex.scorers.registry import SCORER_CLASSES, get_scorer_class
from semindex.scorers.transformer.settings import TransformerSettings
from semindex.storage.serialization import flatten_arrays
from semindex.text.batch import Batch, TokenBatch
from semindex.text.terms import NO_TOKEN, Dictionary, TermSettings


def collect_settings(presets, *names):
    return {settings.type_tag: settings for name in names for settings in presets[name].scorers}


DEFAULT_SETTINGS = collect_settings(PRESETS, "default")
NETWORK_SETTINGS = {
    "bcnn": replace(PRESETS["bcnn"].scorers[0], min_step_count=1),
    "transformer": TransformerSettings(max_length=32, min_step_count=1),
}
CITATION_SETTINGS = (
    collect_settings(PRESETS, "nb", "pm", "rdsm", "mti-style") | DEFAULT_SETTINGS | NETWORK_SETTINGS
)
SENTENCE_SETTINGS = collect_settings(NOTE_PRESETS, "default", "paper", "rde")
ALL_SETTINGS = CITATION_SETTINGS | SENTENCE_SETTINGS
CANDIDATE_SCORER_TAGS = [
    tag for tag, settings in DEFAULT_SETTINGS.items() if settings.candidate_limit
]

CONTEXT = TrainingContext(thread_count=1)
TABLE_WIDTH = 16
ASTHMA_LABEL = VOCABULARY.label_indices["D01"]
UNSEEN_LABEL = VOCABULARY.label_indices["D90"]
ASTHMA_DOCUMENT = Document(title="Bronchial asthma", text="A wheeze, then an inhaler.")
CITATIONS = [ASTHMA_DOCUMENT, Document(), *make_documents(20, seed=5)]
SENTENCES = [Document(), *(Document(text=r["text"]) for r in make_sentences(2, seed=5))]


def parametrize_scorers(type_tags):
    return pytest.mark.parametrize("fitted", list(type_tags), indirect=True)


class FittedScorer(NamedTuple):
    scorer: Scorer
    corpus: Corpus
    is_sentence_scorer: bool

    @property
    def test_documents(self):
        return SENTENCES if self.is_sentence_scorer else CITATIONS

    def build_batch(self, documents):
        dictionary = self.corpus.dictionary
        return Batch.from_documents(
            documents,
            dictionary,
            dictionary.compute_idf(),
            use_bigrams=True,
            with_contexts=self.is_sentence_scorer,
        )

    def score_documents(self, documents, max_candidates=12, initial_labels=None):
        """Return the candidate table. A sentence scorer's starts with every class."""
        if initial_labels is None:
            initial_labels = [] if self.scorer.settings.candidate_limit else [ASTHMA_LABEL]
        table_width = TABLE_WIDTH
        if self.is_sentence_scorer:
            table_width = max_candidates = len(self.corpus.vocabulary)
            initial_labels = range(table_width)
        labels = np.zeros((len(documents), table_width), np.uint32)
        labels[:, : len(initial_labels)] = initial_labels
        counts = np.full(len(documents), len(initial_labels), np.int32)
        # The pipeline passes a view of a wider table, whose other columns belong to other scorers.
        features = np.zeros((*labels.shape, self.scorer.feature_count + 2), np.float32)
        candidates = Candidates(labels, counts, features[..., 1:-1])
        self.scorer.score_candidates(self.build_batch(documents), candidates, max_candidates)
        assert not features[..., [0, -1]].any()
        return candidates


def build_shard(documents, vocabulary, dictionary):
    batch = Batch.from_documents(documents, dictionary, dictionary.compute_idf(), use_bigrams=True)
    label_lists = [sorted(map(vocabulary.label_indices.get, d.labels)) for d in documents]
    return Shard(batch, build_label_matrix(label_lists, len(vocabulary)))


def flatten_parameters(parameters):
    return {name: array.tobytes() for name, array in flatten_arrays(parameters, "")}


@pytest.fixture(scope="module")
def citation_corpus():
    documents = make_documents(300)
    term_counts = TokenBatch.from_documents(documents).count_terms(use_bigrams=True)
    dictionary = Dictionary.from_term_counts(term_counts, TermSettings())
    return Corpus([build_shard(documents, VOCABULARY, dictionary)], VOCABULARY, dictionary)


@pytest.fixture(scope="module")
def note_corpus():
    examples, scheme = build_note_examples(coerce_notes(make_sentences(36)), [], "sentences")
    with open_note_corpus([examples], scheme.classes, [], CONTEXT) as (corpus, _):
        yield corpus


@pytest.fixture(scope="module")
def fit_scorer(citation_corpus, note_corpus, tmp_path_factory):
    @cache
    def fit_once(type_tag):
        scorer_class = get_scorer_class(type_tag)
        settings = ALL_SETTINGS[type_tag]
        corpus = note_corpus if type_tag in SENTENCE_SETTINGS else citation_corpus
        option_names = scorer_class.get_option_names(settings)
        options = NetworkOptions(epochs=1 if "epochs" in option_names else None, device="cpu")
        if "encoder" in option_names:
            from support.tiny_encoder import create_tiny_encoder

            encoder_directory = create_tiny_encoder(tmp_path_factory.mktemp("encoder"))
            options = options._replace(encoder=encoder_directory)
        settings = scorer_class.resolve_settings(settings, options, corpus.vocabulary)
        settings, fit_parameters = scorer_class.tune_settings(settings, corpus, CONTEXT, options)
        scorer = scorer_class(settings, fit_parameters(corpus, CONTEXT), "cpu")
        return FittedScorer(scorer, corpus, type_tag in SENTENCE_SETTINGS)

    return fit_once


@pytest.fixture
def fitted(request, fit_scorer):
    return fit_scorer(request.param)


def test_every_registered_scorer_is_covered():
    assert ALL_SETTINGS.keys() == SCORER_CLASSES.keys()


@pytest.mark.parametrize("type_tag", SCORER_CLASSES)
def test_class_attributes_are_consistent(type_tag):
    scorer_class = get_scorer_class(type_tag)
    assert type(ALL_SETTINGS[type_tag]) is scorer_class.settings_type
    overrides_update = scorer_class.update_parameters is not Scorer.update_parameters
    assert scorer_class.supports_update == overrides_update
    assert scorer_class.supports_update or not scorer_class.is_incremental_classifier
    assert scorer_class.evidence_type or scorer_class.explain_labels is Scorer.explain_labels


@parametrize_scorers(SCORER_CLASSES)
def test_stored_scorer_gives_identical_scores(fitted):
    scorer = fitted.scorer
    assert type(scorer.parameters) is scorer.parameters_type
    stored_settings = msgspec.json.encode(scorer.settings)
    settings = msgspec.json.decode(stored_settings, type=scorer.settings_type)
    assert settings == scorer.settings
    [(name, parameters)] = get_scorer_components([scorer]).items()
    [restored_scorer] = restore_scorers([settings], dict(flatten_arrays(parameters, name)), "cpu")
    np.testing.assert_equal(
        fitted._replace(scorer=restored_scorer).score_documents(fitted.test_documents),
        fitted.score_documents(fitted.test_documents),
    )


@parametrize_scorers(SCORER_CLASSES)
def test_unknown_setting_is_rejected(fitted):
    fields = msgspec.to_builtins(fitted.scorer.settings) | {"misspelled": 1}
    with pytest.raises(msgspec.ValidationError, match="unknown field `misspelled`"):
        msgspec.convert(fields, fitted.scorer.settings_type)


@parametrize_scorers(SCORER_CLASSES)
def test_candidates_are_distinct_labels_with_finite_features(fitted):
    labels, counts, features = fitted.score_documents(fitted.test_documents)
    assert all(len(set(row[:count])) == count for row, count in zip(labels, counts, strict=True))
    assert labels.max() < len(fitted.corpus.vocabulary)
    assert np.isfinite(features).all()
    assert features.any()


@parametrize_scorers(CITATION_SETTINGS)
def test_candidate_count_respects_the_limit(fitted):
    assert fitted.score_documents(CITATIONS, max_candidates=3).counts.max() <= 3


@parametrize_scorers(SENTENCE_SETTINGS)
def test_sentence_scorer_keeps_the_table_of_classes(fitted):
    labels, counts, _ = fitted.score_documents(SENTENCES)
    class_count = len(fitted.corpus.vocabulary)
    assert (labels == np.arange(class_count)).all()
    assert (counts == class_count).all()


@parametrize_scorers(
    tag
    for tag in CITATION_SETTINGS
    if tag in DEFAULT_SETTINGS or get_scorer_class(tag).required_position != "first"
)
def test_earlier_candidates_are_kept_and_not_repeated(fitted):
    initial_labels = [ASTHMA_LABEL, UNSEEN_LABEL]
    labels, counts, features = fitted.score_documents(CITATIONS, 5, initial_labels)
    assert (labels[:, :2] == initial_labels).all()
    assert 2 <= counts.min() <= counts.max() <= 5
    assert all(len(set(row[:count])) == count for row, count in zip(labels, counts, strict=True))
    assert np.isfinite(features).all()
    assert features[0, 0].any()
    if fitted.scorer.settings.type_tag in CANDIDATE_SCORER_TAGS:
        assert not features[0, 1].any()


@parametrize_scorers(SCORER_CLASSES)
def test_scores_do_not_depend_on_the_batch(fitted):
    # Matrix products round differently for different batch shapes, and kernels do not.
    tolerance = 0 if fitted.scorer.settings.type_tag in DEFAULT_SETTINGS else 1e-4
    labels, counts, features = fitted.score_documents(fitted.test_documents)
    for i, document in enumerate(fitted.test_documents):
        single = fitted.score_documents([document])
        np.testing.assert_array_equal(single.labels[0], labels[i])
        assert single.counts[0] == counts[i]
        np.testing.assert_allclose(single.features[0], features[i], tolerance, tolerance)


@parametrize_scorers(SCORER_CLASSES)
def test_attributions_are_spans_of_the_queried_documents(fitted):
    batch = fitted.build_batch(fitted.test_documents)
    labels, counts, _ = fitted.score_documents(fitted.test_documents)
    document_indices = np.flatnonzero(counts)
    query_indices, first_tokens, last_tokens, weights = fitted.scorer.explain_labels(
        batch, document_indices, labels[document_indices, 0].astype(np.int64)
    )
    assert len(query_indices) == len(first_tokens) == len(last_tokens) == len(weights)
    assert np.isfinite(weights).all()
    has_span = first_tokens != NO_TOKEN
    documents = document_indices[query_indices[has_span]]
    assert (batch.token_batch.indptr[documents] <= first_tokens[has_span]).all()
    assert (first_tokens[has_span] <= last_tokens[has_span]).all()
    assert (last_tokens[has_span] < batch.token_batch.indptr[documents + 1]).all()


@parametrize_scorers(tag for tag in SCORER_CLASSES if get_scorer_class(tag).supports_update)
def test_update_accepts_a_new_label_and_leaves_the_scorer_unchanged(fitted):
    scorer, corpus, _ = fitted
    vocabulary = Vocabulary([*VOCABULARY, Concept("D99", "Bubonic Plague")])
    documents = [Document(text="Bubonic plague and asthma data.", labels=["D01", "D99"])] * 5
    shard = build_shard(documents, vocabulary, corpus.dictionary)
    new_frequencies = shard.label_matrix.sum(axis=0).astype(np.uint32)
    incremental_corpus = IncrementalCorpus(
        [shard],
        vocabulary,
        corpus.dictionary,
        undecided_matrix=build_label_matrix([[]] * len(documents), len(vocabulary)),
        previous_term_ids=np.arange(corpus.term_count),
        total_label_frequencies=np.pad(corpus.label_frequencies, (0, 1)) + new_frequencies,
        term_novelty=np.full(corpus.term_count, 0.5, np.float32),
    )
    expected_arrays = flatten_parameters(scorer.parameters)
    parameters = scorer.update_parameters(incremental_corpus, CONTEXT, {})
    assert flatten_parameters(scorer.parameters) == expected_arrays

    updated = fitted._replace(scorer=type(scorer)(scorer.settings, parameters, "cpu"))
    new_label = len(VOCABULARY)
    features = updated.score_documents(documents, initial_labels=[new_label]).features
    assert np.isfinite(features).all()
    assert features[0, 0].any() or not scorer.is_incremental_classifier


@parametrize_scorers(CANDIDATE_SCORER_TAGS)
def test_evident_label_is_proposed(fitted):
    labels, counts, _ = fitted.score_documents([ASTHMA_DOCUMENT])
    assert ASTHMA_LABEL in labels[0, : counts[0]]


@parametrize_scorers(CANDIDATE_SCORER_TAGS)
def test_top_attribution_is_an_informative_word(fitted):
    batch = fitted.build_batch([Document(text="Study data."), ASTHMA_DOCUMENT])
    attributions = fitted.scorer.explain_labels(batch, np.array([1]), np.array([ASTHMA_LABEL]))
    tokens = batch.token_batch.tokens
    top_token = attributions.first_tokens[attributions.weights.argmax()]
    cue_batch = fitted.build_batch([Document(text=" ".join(["asthma", *CUE_WORDS["D01"]]))])
    expected_stems = cue_batch.token_batch.tokens.word_hashes.stems
    assert tokens.word_hashes.stems[tokens.word_indices[top_token]] in expected_stems
