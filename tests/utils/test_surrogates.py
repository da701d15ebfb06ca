"""Lone surrogates in Python strings, and file names and arguments that are not UTF-8."""

import json
import sys

import pytest
from support.synthetic_citations import (
    VOCABULARY,
    make_documents,
    write_documents,
    write_vocabulary,
)
from support.synthetic_notes import make_sentences

from semindex import Document, Indexer, NoteTagger, SemindexError, read, write, write_notes
from semindex.formats.note_writer import NOTE_FORMATS
from semindex.formats.registry import get_output_format, list_output_formats

UNDECODABLE_NAME = b"caf\xe9".decode(errors="surrogateescape")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="file names must be Unicode")


def create_documents(character):
    text = f"Wheeze{character} and asthma. He has {character} diabetes."
    return [Document(id=f"a{character}", text=text, patient=character, labels=[character])]


@pytest.mark.parametrize("output_format", list_output_formats())
def test_write_replaces_surrogates(indexer, tmp_path, output_format):
    documents = create_documents("\ud800")
    path = tmp_path / "output"
    for suggestions in None, indexer.suggest(documents, explain=True):
        write(path, documents, suggestions, format=output_format)
        if get_output_format(output_format).is_binary:
            assert [document.id for document in read(path)] == ["a\ufffd"]
        else:
            expected = "a\n" if output_format == "table" else "a\ufffd"
            assert expected in path.read_text().replace(" ", "")


@pytest.mark.parametrize("output_format", NOTE_FORMATS)
def test_write_notes_accepts_surrogates(tagger, tmp_path, output_format):
    documents = create_documents("\ud800")
    path = tmp_path / "output"
    write_notes(path, documents, tagger.tag(documents, explain=True), format=output_format)
    paths = list(path.iterdir()) if path.is_dir() else [path]
    assert output_format == "xlsx" or any("DIABETES" in path.read_text() for path in paths)


def test_training_rejects_surrogate_in_label():
    with pytest.raises(SemindexError, match="lone surrogate"):
        Indexer.train(make_documents(60) + create_documents("\ud800"), preset="fast")


def test_notes_model_with_surrogates_can_be_saved(tmp_path):
    records = [r | {"labels": [f"{x}\ud800" for x in r["labels"]]} for r in make_sentences(40)]
    NoteTagger.train(records, description="\ud800").save(tmp_path / "model")
    assert NoteTagger.load(tmp_path / "model").manifest.description == "\ufffd"


@linux_only
def test_unencodable_path_is_rejected(indexer, tmp_path):
    path = tmp_path / "\ud800"
    for use_path in lambda: list(read(path)), lambda: write(path, []), lambda: indexer.save(path):
        with pytest.raises(SemindexError, match="cannot be encoded"):
            use_path()


def test_surrogate_escape_in_json_lines_is_named(cli):
    lines = [json.dumps({"text": text}) for text in ("🙂 \\ud800", "\ud83d")]
    error = cli("convert", "-", "--format", "csv", stdin="\n".join(lines).encode()).error
    assert "line 2" in error
    assert "half a character" in error


@linux_only
def test_commands_accept_undecodable_file_names(cli, notes_model_directory, tmp_path):
    directory = tmp_path / UNDECODABLE_NAME
    directory.mkdir()
    data_path = write_documents(directory / f"{UNDECODABLE_NAME}.jsonl", make_documents(60))
    vocabulary_path = write_vocabulary(directory / f"{UNDECODABLE_NAME}.tsv")
    text_path = directory / f"{UNDECODABLE_NAME}.txt"
    text_path.write_text("Wheeze. He has diabetes.")
    model_directory = directory / "model"
    options = "--vocabulary", vocabulary_path, "--preset", "fast", "--description", UNDECODABLE_NAME
    assert cli("train", data_path, *options, "--out", model_directory).exit_code == 0
    assert len(Indexer.load(model_directory).vocabulary) == len(VOCABULARY)
    assert cli("info", model_directory, "--format", "json").records[0]["description"] == "caf\ufffd"
    assert cli("suggest", text_path, "--model", model_directory).records[0]["id"] == "caf\ufffd"
    assert (
        cli("notes", "tag", text_path, "--model", notes_model_directory).records[0]["id"]
        == "caf\ufffd"
    )
    for expected in "1 files indexed", "1 up to date":
        result = cli("suggest", text_path, "--model", model_directory, "--out", directory)
        assert expected in result.stdout
