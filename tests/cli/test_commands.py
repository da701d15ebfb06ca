"""The commands for documents, run in this process."""

import os
import sys

import pytest
import typer
from support.synthetic_citations import (
    make_documents,
    read_directory,
    write_documents,
    write_vocabulary,
)

from semindex import Document
from semindex.cli import app


@pytest.fixture
def data_path(tmp_path):
    return write_documents(tmp_path / "data.jsonl", make_documents(200, seed=9))


def iterate_commands(command, path=()):
    yield path, command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from iterate_commands(subcommand, (*path, name))


def test_help_describes_every_parameter_without_python_types(cli):
    for path, command in iterate_commands(typer.main.get_command(app)):
        assert command.help
        assert all(parameter.help for parameter in command.params)
        result = cli(*path, "--help")
        assert result.exit_code == 0
        for placeholder in "<list", "<str", "<int", "<float", "<path", "{", "...]...":
            assert placeholder not in result.stdout


def test_trained_model_works_with_info_suggest_and_evaluate(cli, data_path, tmp_path):
    model_directory = tmp_path / "model"
    output_path = tmp_path / "out.jsonl"
    vocabulary_path = write_vocabulary(tmp_path / "terms.tsv")
    training_path = write_documents(tmp_path / "train.jsonl", make_documents(300))
    options = "--vocabulary", vocabulary_path, "--out", model_directory, "--preset", "fast"
    result = cli("train", training_path, *options)
    assert (result.exit_code, result.stderr) == (0, "")

    summary = cli("info", model_directory).stdout
    assert summary == result.stdout
    for expected in "300 documents", "terms.tsv", "train.jsonl", "micro-F1":
        assert expected in summary
    assert str(tmp_path) not in cli("info", model_directory, "--format", "json").stdout

    model_option = "--model", model_directory
    assert cli("suggest", data_path, *model_option, "--out", output_path) == (0, "", "")
    arguments = "evaluate", data_path, "--format", "json"
    [model_report] = cli(*arguments, *model_option).records
    [predictions_report] = cli(*arguments, "--predictions", output_path).records
    assert model_report["micro"] == predictions_report["micro"]
    assert model_report["micro"]["f1"] > 0.9
    table = cli("evaluate", data_path, *model_option).stdout
    assert all(title in table for title in ("macro", "example-based", "unseen", "P@k", "nDCG@k"))


def test_suggest_writes_json_lines_by_default(cli, model_directory):
    options = "--model", model_directory, "--limit", 1
    [record] = cli("suggest", "--text", "wheeze inhaler", *options).records
    assert record == {
        "id": "1",
        "headings": [
            {"id": "D01", "name": "Asthma", "score": pytest.approx(1, abs=0.3), "is_major": True}
        ],
    }


def test_suggest_reads_standard_input(cli, model_directory, data_path):
    file_result = cli("suggest", data_path, "--model", model_directory)
    assert cli("suggest", "--model", model_directory, stdin=data_path.read_bytes()) == file_result
    assert [record["id"] for record in file_result.records] == [f"9-{i}" for i in range(200)]
    [record] = cli("suggest", "-", "--model", model_directory, stdin=b"wheeze\ninhaler").records
    assert record["headings"][0]["name"] == "Asthma"


def test_table_shows_evidence_without_control_characters(cli, model_directory):
    line = b'{"id": "a\\u001b[2J", "title": "Asthma", "text": "wheeze inhaler"}'
    options = "--format", "table", "--explain", "--limit", 1
    table = cli("suggest", "--model", model_directory, *options, stdin=line).stdout
    assert "D01  Asthma" in table
    assert 'matched: "Asthma" (title 0-6)' in table
    assert "\x1b" not in table


def test_output_path_cannot_be_an_input(cli, model_directory, data_path, tmp_path):
    expected = data_path.read_bytes()
    symbolic_link = tmp_path / "symbolic"
    symbolic_link.symlink_to(data_path)
    hard_link = tmp_path / "hard"
    os.link(data_path, hard_link)
    for output_path in data_path, symbolic_link, hard_link, model_directory / "manifest.json":
        result = cli("suggest", data_path, "--model", model_directory, "--out", output_path)
        assert "one of the inputs" in result.error
    assert "is not a model" in cli("train", data_path, "--out", data_path).error
    assert data_path.read_bytes() == expected


def test_failed_run_keeps_the_previous_output(cli, model_directory, data_path, tmp_path):
    output_path = tmp_path / "out"
    output_path.write_text("previous")
    data_path.write_text(data_path.read_text() * 30 + "{broken")
    expected = read_directory(tmp_path)
    result = cli("suggest", data_path, "--model", model_directory, "--out", output_path)
    assert "line 6001" in result.error
    assert read_directory(tmp_path) == expected


def test_unknown_label_error_has_the_line_and_the_remedy(cli, tmp_path):
    documents = [*make_documents(200), Document(text="x", labels=["Nope"])]
    data_path = write_documents(tmp_path / "d.jsonl", documents)
    vocabulary_path = write_vocabulary(tmp_path / "v.tsv")
    error = cli("train", data_path, "--vocabulary", vocabulary_path, "--out", tmp_path / "m").error
    assert "d.jsonl, line 201: the label 'Nope'" in error
    assert "--skip-unknown-labels" in error
    assert not (tmp_path / "m").exists()


@pytest.mark.usefixtures("data_path")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("suggest missing.xml", "missing.xml: cannot read it"),
        ("train --out m", "nothing to learn from"),
        ("suggest data.jsonl --model nowhere", "nowhere: no model found"),
        ("suggest data.jsonl --out no/directory", "no/directory: cannot write here"),
        ("suggest data.jsonl --only Nonesuch", "'Nonesuch' is not a heading"),
        ("suggest data.jsonl --text x", "one or the other"),
        ("train empty.jsonl --out m", "empty.jsonl: the file is empty"),
        ("train data.jsonl --out m --preset finest", "no preset 'finest'"),
        ("train data.jsonl --out data.jsonl/m", "cannot write here"),
        ("evaluate - --input-format text", "no document has labels"),
        ("evaluate data.jsonl --predictions data.jsonl", "data.jsonl, line 1"),
        ("info data.jsonl", "no model found"),
    ],
)
def test_user_error_is_reported_on_one_line(cli, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.jsonl").touch()
    assert message in cli(*command.split()).error


def test_convert_applies_column_options(cli, tmp_path):
    table = b"Ref;Summary;Codes\nx1;A wheeze;a|b\n"
    options = "--id-column", "ref", "--text-column", "Summary", "--labels-column", "Codes"
    [record] = cli("convert", *options, stdin=table).records
    assert (record["id"], record["text"], record["labels"]) == ("x1", "A wheeze", ["a", "b"])
    assert "labels: a; b" in cli("convert", *options, "--format", "table", stdin=table).stdout
    (tmp_path / "a.csv").write_bytes(table)
    assert "--text-column" in cli("convert", tmp_path / "a.csv").error
    assert "one of the inputs" in cli("convert", tmp_path, "--out", tmp_path / "a.csv").error


def test_output_extension_selects_the_format(cli, model_directory, data_path, tmp_path):
    for file_name, expected_prefix in (
        ("a.RIS", b"TY  - "),
        ("a.nbib", b"OWN - semindex"),
        ("a.xlsx", b"PK"),
        ("a.csv.gz", b"\x1f"),
    ):
        output_path = tmp_path / file_name
        result = cli("suggest", data_path, "--model", model_directory, "--out", output_path)
        assert result.exit_code == 0
        assert output_path.read_bytes().startswith(expected_prefix)
        assert len(cli("convert", output_path).records) == 200
    assert ".docx is not written" in cli("suggest", data_path, "--out", tmp_path / "a.docx").error


def test_train_builds_a_model_from_the_packaged_vocabulary_alone(cli, tmp_path):
    model_directory = tmp_path / "model"
    result = cli("train", "--vocabulary", "mesh", "--out", model_directory)
    assert "the vocabulary alone" in result.stdout
    [record] = cli("suggest", "--model", model_directory, "--text", "Malaria in Kenya").records
    assert {heading["name"] for heading in record["headings"]} == {"Malaria", "Kenya"}


def test_missing_library_error_has_the_install_command(cli, data_path, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "pip install pyarrow" in cli("convert", data_path, "--out", tmp_path / "a.parquet").error
