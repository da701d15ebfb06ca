"""Text in a language that the model was not trained on."""

import csv
import io
from itertools import product

import pytest
from python_calamine import CalamineWorkbook
from support.multilingual import (
    DEVELOPMENT_NOTES,
    DEVELOPMENT_TITLES,
    ENGLISH_NOTES,
    ENGLISH_TITLES,
)

from semindex import Concept, Document, Indexer, NoteTagger, Vocabulary, read_notes, write_notes

SPANISH_NOTE = "Paciente de 54 años con dolor torácico. Niega tabaco. Alcohol: no."
ENGLISH_SENTENCE = "He smokes one pack of cigarettes a day."


def get_heading_names(suggestion):
    return {heading.name for heading in suggestion.headings}


def train_tagger(labels_by_text):
    return NoteTagger.train(
        Document(text=text, labels=labels, patient=str(patient))
        for patient, (text, labels) in product(range(24), labels_by_text.items())
    )


@pytest.fixture(scope="module")
def english_tagger():
    labels_by_text = {
        ENGLISH_SENTENCE: ["Tobacco"],
        "She drinks alcohol daily.": ["Alcohol"],
        "Alcohol: two beers.": ["Alcohol"],
        "He lives with his wife and does not work.": [],
    }
    return train_tagger(labels_by_text)


def test_foreign_titles_are_unfamiliar(starter):
    suggestions = starter.suggest(DEVELOPMENT_TITLES)
    assert [
        t for t, s in zip(DEVELOPMENT_TITLES, suggestions, strict=True) if not s.unfamiliar
    ] == []


def test_english_titles_with_foreign_words_are_familiar(starter):
    suggestions = starter.suggest(ENGLISH_TITLES)
    assert [t for t, s in zip(ENGLISH_TITLES, suggestions, strict=True) if s.unfamiliar] == []


@pytest.mark.parametrize("options", [{}, {"limit": 10}, {"threshold": 0}])
@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Le mal de dos au travail", set()),
        ("Le pain dans notre alimentation", set()),
        ("Behandlung von Asthma bei Kindern", {"Asthma"}),
    ],
)
def test_unfamiliar_title_gets_only_exact_name_matches(starter, title, expected, options):
    [suggestion] = starter.suggest(title, **options)
    assert suggestion.unfamiliar
    assert get_heading_names(suggestion) == expected


def test_english_abstract_makes_a_foreign_title_familiar(starter):
    text = "We surveyed low back pain among nurses, and found that lifting was the main risk."
    [suggestion] = starter.suggest(Document(title="Le mal de dos au travail", text=text))
    assert not suggestion.unfamiliar
    assert "Low Back Pain" in get_heading_names(suggestion)


def test_french_model_flags_german_but_not_french(tmp_path):
    topics = {"la toux": "Poumon", "la lombalgie": "Dos", "la migraine": "Tête"}
    prefixes = ["Le traitement de", "Une étude sur", "Les causes et le diagnostic de"]
    suffixes = ["chez les enfants", "dans un hôpital", "au travail", "pour le médecin"]
    Indexer.train(
        Document(title=f"{prefix} {topic} {suffix} {year}", labels=[label])
        for prefix, (topic, label), suffix, year in product(
            prefixes, topics.items(), suffixes, range(4)
        )
    ).save(tmp_path / "model")
    french, german = Indexer.load(tmp_path / "model").suggest(
        ["Pourquoi la lombalgie devient-elle chronique ?", "Rückenschmerzen am Arbeitsplatz"]
    )
    assert (french.unfamiliar, get_heading_names(french)) == (False, {"Dos"})
    assert (german.unfamiliar, german.headings) == (True, [])


def test_vocabulary_only_model_takes_its_language_from_label_names(starter):
    title = "La toux et le mal de dos au travail"
    vocabulary = Vocabulary([Concept("1", "Toux"), Concept("2", "Mal de dos")])
    [french] = Indexer.train(None, vocabulary).suggest(title)
    assert (french.unfamiliar, get_heading_names(french)) == (False, {"Toux", "Mal de dos"})
    [english] = Indexer.train(None, starter.vocabulary).suggest(title)
    assert (english.unfamiliar, english.headings) == (True, [])


def test_foreign_notes_get_no_labels(english_tagger, caplog):
    # The excluded sentence consists of words that are also English.
    texts = [text for text in DEVELOPMENT_NOTES if text != "No consume alcohol."]
    notes = list(english_tagger.tag(texts))
    assert [t for t, note in zip(texts, notes, strict=True) if not note.unfamiliar] == []
    assert not any(s.labels or s.context for note in notes for s in note.sentences)
    assert caplog.messages == [
        f"{len(notes)} of {len(notes)} records are not in the model's language, and got no labels"
    ]


def test_terse_english_notes_are_familiar(english_tagger):
    notes = english_tagger.tag(ENGLISH_NOTES)
    assert [t for t, n in zip(ENGLISH_NOTES, notes, strict=True) if n.has_unfamiliar_text] == []


def test_mixed_note_keeps_the_labels_of_its_english_sentences(english_tagger):
    [note] = english_tagger.tag(f"{ENGLISH_SENTENCE} El paciente niega consumo de alcohol.")
    assert (note.unfamiliar, note.labels) == (False, ("Tobacco",))
    assert [sentence.unfamiliar for sentence in note.sentences] == [False, True]


def test_spanish_tagger_labels_spanish_text():
    tagger = train_tagger(
        {"El paciente bebe alcohol con las comidas.": ["Alcohol"], "Vive con su hija.": []}
    )
    [note] = tagger.tag("La señora bebe alcohol con las comidas. Trabajaba como enfermera.")
    assert (note.has_unfamiliar_text, note.labels) == (False, ("Alcohol",))


@pytest.fixture
def write_output(english_tagger, tmp_path):
    def write_format(output_format):
        texts = {"es": SPANISH_NOTE, "en": ENGLISH_SENTENCE}
        texts["mixed"] = f"{ENGLISH_SENTENCE} El paciente niega consumo de alcohol."
        records = [Document(id=id_, text=text) for id_, text in texts.items()]
        path = tmp_path / "output"
        labels = english_tagger.manifest.scheme.labels
        write_notes(path, records, english_tagger.tag(records), format=output_format, labels=labels)
        return path

    return write_format


def test_tables_have_empty_cells_for_unfamiliar_text(write_output):
    rows = list(csv.reader(io.StringIO(write_output("csv").read_text("utf-8-sig"))))
    assert rows == [
        ["id", "unfamiliar", "Alcohol", "Tobacco"],
        ["es", "1", "", ""],
        ["en", "0", "0", "1"],
        ["mixed", "1", "", "1"],
    ]
    with write_output("xlsx").open("rb") as file:
        sheet = CalamineWorkbook.from_filelike(file).get_sheet_by_index(0, load_merged_cells=False)
        assert sheet.to_python()[1] == ["es", 1, "", ""]


@pytest.mark.parametrize(
    ("output_format", "expected_count"), [("jsonl", 5), ("html", 2), ("table", 2)]
)
def test_other_formats_show_unfamiliar_text(write_output, output_format, expected_count):
    assert write_output(output_format).read_text().count("unfamiliar") == expected_count


def test_brat_marks_unfamiliar_sentences_without_adding_a_label(write_output):
    directory = write_output("brat")
    assert "semindex-unfamiliar" in (directory / "mixed.ann").read_text()
    assert "semindex-unfamiliar" in (directory / "annotation.conf").read_text()
    labels = {label for note in read_notes(directory) for label, *_ in note.annotations}
    assert labels == {"Tobacco"}


def test_i2b2_has_a_comment_for_unfamiliar_text(english_tagger, tmp_path):
    records = [Document(id="100-01", text="El paciente niega alcohol.")]
    write_notes(tmp_path / "output", records, english_tagger.tag(records), format="i2b2")
    assert "so not tagged: 0-26" in (tmp_path / "output" / "100-01.xml").read_text()
    assert [note.text for note in read_notes(tmp_path / "output")] == [records[0].text]
