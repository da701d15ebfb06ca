"""Suggestions and evidence from a trained indexer."""

import itertools
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.synthetic_citations import CUE_WORDS, get_heading_ids, make_documents

from semindex import Document, Indexer, SemindexError, Span

TEXT = "She had a wheeze, so the woman got an inhaler. The study gave insulin for her glucose."
FIELD_TEXTS = st.lists(
    st.sampled_from(["asthma", "wheeze", "breast tumors", " ", "\r\n"]) | st.text(max_size=4)
).map(" ".join)


def suggest_one(indexer, document=TEXT, **options):
    [suggestion] = indexer.suggest(document, **options)
    return suggestion


def test_headings_are_sorted_by_score_and_pass_the_threshold(indexer):
    suggestion = suggest_one(indexer)
    scores = [heading.score for heading in suggestion.headings]
    assert set(get_heading_ids(suggestion)) == {"D01", "D02", "D005260"}
    assert scores == sorted(scores, reverse=True)
    assert 1 >= scores[0] >= scores[-1] >= indexer.manifest.threshold


def test_limit_and_threshold_override_the_model_threshold(indexer):
    all_headings = suggest_one(indexer, threshold=0).headings
    assert suggest_one(indexer, limit=6).headings == all_headings[:6]
    assert suggest_one(indexer, threshold=all_headings[0].score).headings[0] == all_headings[0]
    assert suggest_one(indexer, limit=50, threshold=0.5).headings == all_headings[:3]


@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [
        ({"only": "C01"}, {"D01", "D02"}),
        ({"only": "c"}, {"D01", "D02"}),
        ({"only": ["C01.100", "female"]}, {"D01", "D005260"}),
        ({"only": "check-tags"}, {"D005260"}),
        ({"exclude": "check-tags"}, {"D01", "D02"}),
        ({"only": "C01", "exclude": "Sugar Disease"}, {"D01"}),
    ],
)
def test_only_and_exclude_filter_headings(indexer, options, expected_ids):
    assert set(get_heading_ids(suggest_one(indexer, **options))) == expected_ids


def test_branch_selector_matches_whole_tree_number_components(indexer):
    suggestion = suggest_one(indexer, "lump mammogram wheeze", only="C01.100", threshold=0)
    assert get_heading_ids(suggestion) == ["D01"]


@pytest.mark.parametrize(
    "options", [{"limit": 0}, {"threshold": 1.5}, {"threshold": float("nan")}, {"only": "C99"}]
)
def test_invalid_options_raise_before_iteration(indexer, options):
    with pytest.raises(SemindexError):
        indexer.suggest([], **options)


def test_input_labels_do_not_affect_suggestions(indexer):
    documents = make_documents(30, seed=2)
    mislabeled = [replace(document, labels=["D90"], major=["D90"]) for document in documents]
    assert list(indexer.suggest(documents, limit=9)) == list(indexer.suggest(mislabeled, limit=9))


def test_suggestions_do_not_depend_on_batching_threads_or_saving(indexer, model_directory):
    documents = make_documents(1200, seed=3)
    expected = list(indexer.suggest(documents, limit=8, threads=3))
    assert [suggestion.id for suggestion in expected] == [document.id for document in documents]
    assert list(Indexer.load(model_directory).suggest(documents, limit=8, threads=1)) == expected
    assert [suggest_one(indexer, document, limit=8) for document in documents[:40]] == expected[:40]


def test_suggest_streams_an_infinite_iterable(indexer):
    suggestions = indexer.suggest(itertools.repeat({"Title": "wheeze inhaler"}), threads=2)
    assert [suggestion.id for suggestion in itertools.islice(suggestions, 3)] == ["1", "2", "3"]


def test_empty_texts_get_no_headings_and_are_counted(indexer, caplog):
    suggestions = indexer.suggest(["", " \n", "?!", TEXT], threshold=0, explain=True)
    assert [bool(suggestion.headings) for suggestion in suggestions] == [False, False, False, True]
    assert caplog.messages == ["3 of 4 documents had no words, and got no headings"]


def test_heading_without_training_documents_is_assigned_by_name(indexer):
    assert indexer.label_frequencies[indexer.vocabulary.find_label_index("Zebrafish")] == 0
    text = "Study data on Danio rerio. The group had a wheeze and an inhaler."
    assert "D90" in get_heading_ids(suggest_one(indexer, text))


def test_publication_types_are_never_candidates(indexer):
    suggestion = suggest_one(indexer, "A review. This review reviews", threshold=0)
    assert "D016454" not in get_heading_ids(suggestion)


def test_major_option_adds_major_topic_probabilities(indexer):
    headings = suggest_one(indexer, major=True).headings
    probabilities = {heading.id: heading.major for heading in headings}
    assert probabilities["D01"] > 0.8 > 0.2 > probabilities["D02"]
    assert suggest_one(indexer).headings[0].major is None


@pytest.mark.parametrize(
    ("text", "heading_id", "expected_phrases"),
    [
        ("😀 Severe haemolytic anaemias.", "D03", ["haemolytic anaemias"]),
        ("Tumours of the breast; breast tumor", "D04", ["Tumours of the breast", "breast tumor"]),
        ("Meniere's disease", "D91", ["Meniere's disease"]),
        ("A vitamin, but not vitamin A.", "D92", ["vitamin A"]),
        ("In the breast. Tumors grew; breast, tumors", "D04", []),
    ],
)
def test_evidence_has_the_matched_phrases(indexer, text, heading_id, expected_phrases):
    document = Document(title="Data", text=text)
    [heading] = suggest_one(indexer, document, only=heading_id, limit=1, explain=True).headings
    assert heading.evidence.phrases == [
        Span(phrase, "text", text.index(phrase), text.index(phrase) + len(phrase))
        for phrase in expected_phrases
    ]


def test_nonadjacent_words_of_a_name_make_a_candidate(indexer):
    text = "Dopamine binds its D2 type of receptor"
    [heading] = suggest_one(indexer, text, only="D93", limit=1, explain=True).headings
    assert {word.text for word in heading.evidence.words} == {"Dopamine", "D2", "receptor"}


def test_evidence_words_are_sorted_by_weight_and_start_with_a_cue_word(indexer):
    for heading in suggest_one(indexer, explain=True).headings:
        weights = [word.weight for word in heading.evidence.words]
        assert heading.evidence.words[0].text.lower() in CUE_WORDS[heading.id]
        assert weights == sorted(weights, reverse=True)
        assert 0 < sum(weights) < 1.001


@given(st.lists(st.tuples(FIELD_TEXTS, FIELD_TEXTS), max_size=3))
def test_evidence_indexes_the_original_text_and_changes_no_score(indexer, titles_and_texts):
    documents = [Document(title=title, text=text) for title, text in titles_and_texts]
    plain_suggestions = indexer.suggest(documents, limit=4)
    explained_suggestions = indexer.suggest(documents, limit=4, explain=True)
    for document, plain, explained in zip(
        documents, plain_suggestions, explained_suggestions, strict=True
    ):
        assert [h.score for h in explained.headings] == [h.score for h in plain.headings]
        for heading in explained.headings:
            for span in heading.evidence.phrases + heading.evidence.words:
                assert getattr(document, span.field)[span.start : span.end] == span.text != ""


def test_load_imports_no_training_module_or_unused_scorer(model_directory):
    script = "import sys, semindex; semindex.Indexer.load(sys.argv[1]); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, model_directory], text=True)
    module_names = set(output.split())
    assert "semindex.indexing.predictor" in module_names
    for name in "presets", "training", "ranker_training", "incremental":
        assert f"semindex.indexing.{name}" not in module_names
    for name in "baselines", "bcnn", "rdsm", "transformer":
        assert f"semindex.scorers.{name}" not in module_names
