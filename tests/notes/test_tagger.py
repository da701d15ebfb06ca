import random

import pytest
from sklearn.metrics import f1_score, roc_auc_score
from support.datasets import DATA_DIRECTORY, requires_datasets
from support.synthetic_citations import VOCABULARY
from support.synthetic_notes import UNLABELLED, make_notes, make_sentences

from semindex import Annotation, Document, NoteTagger, SemindexError, evaluate_notes, read_notes
from semindex.data import i2b2
from semindex.notes.model import load_note_model
from semindex.notes.predictor import SentencePredictor
from semindex.notes.sentences import Sentences

DEFAULT_KEYS = set(i2b2.DEFAULT_KEYS.values())


def predict_labels(tagger, text):
    [note] = tagger.tag(text)
    return set(note.labels)


@pytest.fixture(scope="module")
def sentence_tagger():
    """A tagger trained on labeled sentences, whose labels are not i2b2 keys."""
    return NoteTagger.train(make_sentences(90))


@pytest.fixture(
    scope="module", params=["default", "paper", "paper-bigrams", "paper-trigrams", "rde"]
)
def preset_tagger(request, tagger):
    if request.param == "default":
        return tagger
    return NoteTagger.train(make_notes(60), UNLABELLED, preset=request.param)


def test_every_preset_learns_and_round_trips_through_save(preset_tagger, tmp_path):
    notes = make_notes(30, seed=1)
    assert evaluate_notes(notes, preset_tagger).micro.f1 > 0.7
    preset_tagger.save(tmp_path / "model")
    loaded = NoteTagger.load(tmp_path / "model")
    assert list(loaded.tag(notes, explain=True)) == list(preset_tagger.tag(notes, explain=True))


def test_i2b2_keys_are_split_into_classes_and_decoded(tagger):
    classes = {summary.id for summary in tagger.manifest.classes}
    assert {"MEDICATION", "time=during DCT", "type1=metformin", "status=never"} <= classes
    text = "Continues Hyzaar each morning. Last spring the A1C was 9.1. Quit smoking in 1985."
    assert predict_labels(tagger, text) == {
        "MEDICATION:ARB+diuretic:during DCT",
        "DIABETES:A1C:before DCT",
        "SMOKER:past",
        "FAMILY_HIST:not present",
    }
    assert evaluate_notes(make_notes(30, seed=1), tagger).micro.f1 > 0.98


@pytest.mark.parametrize(
    "text",
    [
        "She denies diabetes.",
        "She has no diabetes.",
        "No history of hypertension or diabetes.",
        "Diabetes: none",
        "Father had an MI in 2004.",
        "Her mother has diabetes.",
        "FAMILY HISTORY:\nDiabetes. Hypertension.",
        "His wife smokes a pack a day.",
        "He never takes metformin.",
    ],
)
def test_negated_and_other_person_findings_are_suppressed(tagger, text):
    assert predict_labels(tagger, text) - {"FAMILY_HIST:present"} <= DEFAULT_KEYS


@requires_datasets
def test_suppression_works_with_a_model_of_real_notes():
    path = DATA_DIRECTORY / "sentences/social-history/train.jsonl.gz"
    tagger = NoteTagger.train(read_notes(path))
    assert predict_labels(tagger, "He smokes daily.") == {"Tobacco:current"}
    assert predict_labels(tagger, "His wife smokes daily. Her father drinks heavily.") == set()
    assert predict_labels(tagger, "He does not smoke.") == {"Tobacco:none"}


def test_suppression_is_limited_to_the_negated_span(tagger):
    text = "She denies hypertension but has diabetes. Denies smoking."
    [note] = tagger.tag(text)
    assert set(note.labels) - DEFAULT_KEYS == {"DIABETES:mention:during DCT", "SMOKER:never"}
    [context] = note.sentences[0].context
    [cue] = [cue for cue in context.cues if cue.id == "HYPERTENSION"]
    assert context.kind == "negated"
    assert text[cue.start : cue.end] == "hypertension"
    assert cue.withheld is True


def test_matched_concepts_are_listed_in_their_contexts(tagger):
    text = "Has diabetes mellitus. No bronchial asthma, but her sister has breast tumors."
    [note] = tagger.tag(text, concepts=VOCABULARY)
    assert [
        (context.kind, cue.name, text[cue.start : cue.end])
        for sentence in note.sentences
        for context in sentence.context
        for cue in context.cues
        if cue.name
    ] == [
        ("negated", "Asthma", "bronchial asthma"),
        ("other_person", "Breast Neoplasms", "breast tumors"),
    ]


def test_note_has_the_union_of_labels_and_the_highest_scoring_status(sentence_tagger):
    statuses = ["Tobacco:current", "Tobacco:never", "Tobacco:past"]
    assert sentence_tagger.manifest.scheme.exclusive_sets == [statuses]
    text = "Smokes a pack a day. A former smoker. On simvastatin daily. Takes metformin."
    [note] = sentence_tagger.tag(text)
    scores = {label.id: label.score for sentence in note.sentences for label in sentence.labels}
    lower_status = min("Tobacco:current", "Tobacco:past", key=scores.__getitem__)
    assert set(note.labels) == scores.keys() - {lower_status} > {"Drug:statin", "Drug:metformin"}


def test_exclusive_sets_are_stored_and_validated():
    drugs = ["Drug:statin", "Drug:metformin"]
    tagger = NoteTagger.train(make_sentences(45), exclusive=[drugs], preset="rde")
    assert sorted(drugs) in tagger.manifest.scheme.exclusive_sets
    with pytest.raises(SemindexError, match="exclusive label 'Drug:x'"):
        NoteTagger.train(make_sentences(45), exclusive=[["Drug:x"]])


def test_evidence_offsets_refer_to_the_note_text(tagger):
    text = "Lungs are clear.\r\n\r\n😀 Takes simvastatin at night."
    [note] = tagger.tag(text, explain=True)
    [label] = note.sentences[1].labels
    words = label.evidence.words
    tags = label.evidence.tags
    assert all(text[span.start : span.end] == span.text for span in [*words, *tags])
    assert {words[0].text, tags[0].text} <= {"Takes", "simvastatin", "night"}
    assert tags[0].rule.count("&") == 3


def test_rules_have_holdout_scores_and_example_words(tagger):
    rules_by_class = {rules.id: rules for rules in tagger.rules}
    top_word_rule = rules_by_class["HYPERTENSION"].words[0]
    assert top_word_rule.expression == "hypertension"
    assert top_word_rule.training_scores.f1 == top_word_rule.holdout_scores.f1 == 1
    tag_rules = rules_by_class["type1=statin"].tags
    training_f1_scores = [rule.training_scores.f1 for rule in tag_rules]
    assert training_f1_scores == sorted(training_f1_scores, reverse=True)
    assert "simvastatin" in tag_rules[0].word_groups[0].examples
    # This word occurs only in the unlabeled text.
    assert any("rosuvastatin" in rule.word_groups[0].examples for rule in tag_rules)


def test_results_are_independent_of_threads_batches_and_window_size(tagger, notes_model_directory):
    records = [
        Document(text=" ".join(note.text for note in make_notes(9, seed=seed))) for seed in (1, 2)
    ]
    expected = list(tagger.tag(records, threads=2))
    model = load_note_model(notes_model_directory, "auto")
    small_window_tagger = NoteTagger(model)
    small_window_tagger.predictor = SentencePredictor(model, window_size=7)
    assert [next(small_window_tagger.tag(record, threads=1)) for record in records] == expected


def test_training_is_independent_of_thread_count(tmp_path):
    manifests = []
    for thread_count in 1, 2:
        model_directory = tmp_path / str(thread_count)
        NoteTagger.train(make_notes(30), UNLABELLED, threads=thread_count).save(model_directory)
        manifests.append((model_directory / "manifest.json").read_bytes())
    assert manifests[0] == manifests[1]


def test_notes_without_words_get_only_default_labels(preset_tagger):
    empty, blank, punctuation = preset_tagger.tag(["", " \n", "..."])
    assert set(empty.labels) == DEFAULT_KEYS
    assert empty.sentences == blank.sentences == ()
    assert punctuation.sentences[0].labels == ()
    assert list(preset_tagger.tag([])) == []


def test_ten_megabyte_note_is_tagged_completely(tagger):
    text = "Lungs are clear, and she walked a long way to the clinic this morning. " * 150_000
    [note] = tagger.tag(text + "She has diabetes.")
    assert (len(note.sentences), note.sentences[-1].start) == (150_001, len(text))
    assert set(note.labels) - DEFAULT_KEYS == {"DIABETES:mention:during DCT"}


def test_class_with_one_sentence_causes_a_warning(caplog):
    records = [*make_sentences(30), {"text": "Has gout.", "labels": ["Gout"], "doc_id": "x"}]
    tagger = NoteTagger.train(records)
    assert "too few sentences to be learned well: ['Gout']" in caplog.text
    assert "Gout" not in predict_labels(tagger, "Lungs are clear.")


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (make_notes(9), "at least 8 patients or notes with labels, got 3;"),
        ([{"text": f"Text {i}", "labels": []} for i in range(20)], "0 different labels"),
        ([{"text": f"w{i}x", "labels": ["a"]} for i in range(20)], "no word occurs for 3 patients"),
        (
            [Document(id="n", text="Gout", annotations=[Annotation("a", 2, 9)])],
            "'n'.*outside the text",
        ),
        ([Document(text="Gout", labels=["CAD:test:after DCT"], annotations=[])], "no offsets"),
    ],
)
def test_unusable_training_data_is_rejected(records, message):
    with pytest.raises(SemindexError, match=message):
        NoteTagger.train(records)


def test_sentence_metrics_match_scikit_learn(sentence_tagger):
    generator = random.Random(0)
    classes = sentence_tagger.manifest.scheme.classes
    records = [
        Document(text=s["text"], labels=s["labels"] if i % 5 else generator.sample(classes, 1))
        for i, s in enumerate(make_sentences(30, seed=1))
    ]
    report = evaluate_notes(records, sentence_tagger).sentences
    is_true = [[name in record.labels for name in classes] for record in records]
    is_assigned = [
        [name in note.labels for name in classes] for note in sentence_tagger.tag(records)
    ]
    assert report.macro.f1 == pytest.approx(f1_score(is_true, is_assigned, average="macro"))
    assert report.micro.f1 == pytest.approx(f1_score(is_true, is_assigned, average="micro"))
    sentences = Sentences.from_records(records, [True] * len(records))
    scores, _, _ = sentence_tagger.predictor.predict_sentences(sentences)
    assert report.macro.auc == pytest.approx(roc_auc_score(is_true, scores), abs=1e-3)


def test_note_without_a_prediction_lowers_recall():
    records = [
        {"id": "1", "text": "x", "labels": ["a", "b"]},
        {"id": "2", "text": "y", "labels": ["a"]},
    ]
    report = evaluate_notes(records, predictions=[("1", ["a", "c", "d", "e"]), ("9", ["a"])])
    assert (report.notes, report.missing) == (2, 1)
    assert (report.micro.precision, report.micro.recall) == (1 / 4, 1 / 3)


def test_equal_note_ids_of_different_patients_are_separate_notes(sentence_tagger):
    def make_records(second_note_id):
        return [
            Document(id="a", text="Family history:", patient="p", note="1", labels=["x"]),
            Document(
                id="b", text="He has diabetes.", patient="q", note=second_note_id, labels=["y"]
            ),
        ]

    expected = list(sentence_tagger.tag(make_records("2")))
    assert list(sentence_tagger.tag(make_records("1"))) == expected
    report = evaluate_notes(make_records("1"), predictions=[("a", ["y"]), ("b", ["x"])])
    assert (report.notes, report.micro.f1) == (2, 0)
