"""Tables of notes that also have a title column."""

import json

import pytest
from support.synthetic_notes import make_sentences

from semindex import Document, NoteTagger, read_notes

TEXT = next(sentence["text"] for sentence in make_sentences(20) if sentence["labels"])


@pytest.mark.parametrize("column", ["text", "note_text", "Note", "notes", "REPORT", "sentence"])
def test_text_column_is_tagged_instead_of_the_title(
    cli, tagger, notes_model_directory, tmp_path, column
):
    expected = [note.labels for note in tagger.tag([TEXT, ""])]
    assert expected[0] != expected[1]
    records = [{"title": "Progress note", column: text} for text in (TEXT, "")]
    (tmp_path / "a.csv").write_text(f'title,{column}\nProgress note,"{TEXT}"\nProgress note,\n')
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    result = cli("notes", "tag", tmp_path, "--model", notes_model_directory)
    assert [tuple(note["labels"]) for note in result.records] == expected * 2
    assert "fetch citations" not in result.stderr
    assert [note.labels for note in tagger.tag(records)] == expected


def test_training_keeps_records_with_a_title(tmp_path):
    sentences = make_sentences(40)
    records = (
        {"mrn": s["patient_id"], "title": "Visit", "report": s["text"], "labels": s["labels"]}
        for s in sentences
    )
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    actual = NoteTagger.train(read_notes(tmp_path / "a.jsonl"))
    assert actual.manifest.scheme == NoteTagger.train(sentences).manifest.scheme


def test_title_is_tagged_if_a_record_has_no_other_field(tagger):
    expected = list(tagger.tag(TEXT))
    assert list(tagger.tag({"title": TEXT})) == expected
    assert list(tagger.tag(Document(id="1", title=TEXT))) == expected


def test_unrecognized_text_column_is_rejected(cli, notes_model_directory, tmp_path):
    (tmp_path / "a.csv").write_text(f'title,author,dictation\nProgress note,A B,"{TEXT}"\n')
    command = "notes", "tag", tmp_path / "a.csv", "--model", notes_model_directory
    assert "'dictation'" in cli(*command).error
    assert cli(*command, "--text-column", "dictation").records[0]["sentences"][0]["labels"]
