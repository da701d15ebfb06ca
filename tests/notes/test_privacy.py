"""A notes model stores no feature that fewer than three patients have."""

import gzip
import socket

import numpy as np
import pytest
from msgspec.structs import replace
from support.synthetic_notes import UNLABELLED, make_notes, make_surname, write_i2b2

from semindex import Aids, Document, NoteTagger
from semindex.notes.model import load_note_model
from semindex.notes.presets import NOTE_PRESETS
from semindex.scorers.bcnn.settings import NETWORKS
from semindex.scorers.rdsm.base import find_tag_weights
from semindex.text.batch import TokenBatch

NOTES_PER_PATIENT = 3


def read_model_bytes(model_directory):
    """Return the uncompressed content of every file."""
    return b"".join(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in sorted(model_directory.iterdir())
    )


def hash_term(text):
    """Return the bytes of the hash of `text`, which is one word or one bigram."""
    term_counts = TokenBatch.from_documents([Document(text=text)]).count_terms(use_bigrams=True)
    return term_counts.hashes[-1:].tobytes()


def append_phrase(notes, phrase, patient_count):
    for note in notes[: NOTES_PER_PATIENT * patient_count]:
        note.text += f"\n\n{phrase}."


def make_notes_with_surname_prefix(prefix):
    return [replace(note, text=note.text.replace("Zq", prefix)) for note in make_notes(36)]


@pytest.mark.parametrize("preset", [name for name in NOTE_PRESETS if name not in NETWORKS])
def test_term_is_stored_only_if_three_patients_have_it(preset, tmp_path):
    notes = make_notes(36)
    patient_counts = {"Quorbel": 2, "Plimsoll": 3, "Knee lungs": 2, "Rash sleep": 3}
    for phrase, patient_count in patient_counts.items():
        append_phrase(notes, phrase, patient_count)
    copies = [Document(id=str(i), text=note.text) for i, note in enumerate(notes[:2] * 3)]
    aids = Aids(epochs=1 if preset == "best" else None)
    tagger = NoteTagger.train(notes, [*copies, *UNLABELLED], preset=preset, aids=aids)
    tagger.save(tmp_path / "model")
    content = read_model_bytes(tmp_path / "model")
    for private_term in "Quorbel", "Knee lungs", make_surname(100), "X10077":
        assert hash_term(private_term) not in content
        assert private_term.lower().encode() not in content.lower()
    assert hash_term("Plimsoll") in content
    assert hash_term("Rash sleep") in content
    assert b"are clear" not in content


@pytest.mark.parametrize("preset", ["default", "paper-bigrams"])
def test_model_is_independent_of_patient_names(preset, tmp_path):
    for prefix in "Zq", "Yw":
        notes = make_notes_with_surname_prefix(prefix)
        NoteTagger.train(notes, preset=preset).save(tmp_path / prefix)
    assert read_model_bytes(tmp_path / "Zq") == read_model_bytes(tmp_path / "Yw")


def test_network_and_checkpoints_are_independent_of_patient_names(tmp_path):
    for prefix in "Zq", "Yw":
        notes = make_notes_with_surname_prefix(prefix)
        aids = Aids(epochs=1, checkpoints=tmp_path / prefix / "checkpoints")
        NoteTagger.train(notes, preset="bcnn", aids=aids).save(tmp_path / prefix / "model")
    assert read_model_bytes(tmp_path / "Zq/model") == read_model_bytes(tmp_path / "Yw/model")
    first_paths = sorted(tmp_path.glob("Zq/checkpoints/*"))
    second_paths = sorted(tmp_path.glob("Yw/checkpoints/*"))
    assert len(first_paths) == 5
    for first_path, second_path in zip(first_paths, second_paths, strict=True):
        with np.load(first_path) as first_arrays, np.load(second_path) as second_arrays:
            np.testing.assert_equal(dict(first_arrays), dict(second_arrays))


def test_tags_of_a_rare_bigram_are_not_stored(tmp_path):
    def measure_stored_tag_fraction(patient_count):
        notes = make_notes(36)
        append_phrase(notes, "Knee lungs", patient_count)
        NoteTagger.train(notes, preset="paper-bigrams").save(tmp_path / "model")
        tag_weights = find_tag_weights(load_note_model(tmp_path / "model", "auto").scorers)
        encoder = tag_weights.encoder
        ngrams = encoder.find_ngrams(TokenBatch.from_documents([Document(text="Knee lungs")]))
        labels = range(len(tag_weights.intercepts))
        tags = np.concatenate([encoder.hash_ngrams(ngrams, label).ravel() for label in labels])
        return np.isin(tags, tag_weights.tag_index.hashes).mean()

    assert measure_stored_tag_fraction(2) < measure_stored_tag_fraction(3)


def test_commands_open_no_socket_and_print_no_patient_name(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    notes_directory = write_i2b2(tmp_path / "notes", make_notes(36))
    model_directory = tmp_path / "model"
    for command in (
        ["train", notes_directory, "--unlabelled", notes_directory, "--out", model_directory],
        ["tag", notes_directory, "--model", model_directory],
        ["rules", "--model", model_directory],
        ["evaluate", notes_directory, "--model", model_directory],
    ):
        result = cli("notes", *command)
        assert result.exit_code == 0, result.stderr
        assert "zq" not in (result.stdout + result.stderr).lower()


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.xml", "<root><TEXT><![CDATA[Mr. Quorbel is well"),
        ("a.xml", "<root><TEXT>Mr. <Quorbel is well</TEXT></root>"),
        (
            "a.xml",
            '<root><TEXT>Quorbel</TEXT><TAGS><CAD start="1" end="4" text="Quo"/></TAGS></root>',
        ),
        ("a.jsonl", '{"text": "a", "labels": []}\n{"text": Quorbel}'),
        ("a.csv", "Mr. Quorbel is well,1\nHe smokes,0\n"),
        ("a.csv", 'text,labels\n"Quorbel,a\n'),
    ],
)
@pytest.mark.parametrize("options", [[], ["--labels-column", "smoking"]])
def test_error_messages_quote_no_note_text(cli, tmp_path, file_name, content, options):
    (tmp_path / file_name).write_text(content)
    result = cli("notes", "train", tmp_path / file_name, "--out", tmp_path / "model", *options)
    assert "Quo" not in result.error
