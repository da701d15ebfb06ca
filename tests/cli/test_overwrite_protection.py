"""No command overwrites one of its inputs, or an output that the user has edited."""

import os
import shutil
import time

import pytest
from support.synthetic_citations import (
    make_documents,
    read_directory,
    write_documents,
    write_vocabulary,
)

from semindex import Indexer


@pytest.fixture
def rerun_suggest(cli, model_directory, tmp_path, monkeypatch):
    """Run `suggest in --out out/`, and return a function that runs it again."""

    def run_suggest(*options):
        output_options = "--out", "out/", "--format", "csv"
        return cli("suggest", "in", "--model", model_directory, *output_options, *options)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.csv").write_text("title,abstract\nWheeze,Inhaler\n")
    assert run_suggest().exit_code == 0
    return run_suggest


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out" / "a.csv.csv"


@pytest.mark.parametrize("replacement", [b"Sneeze", b"Wheeze, checked"])
def test_rerun_keeps_an_edited_output(rerun_suggest, output_path, replacement):
    status = output_path.stat()
    edited_content = output_path.read_bytes().replace(b"Wheeze", replacement)
    output_path.write_bytes(edited_content)
    os.utime(output_path, ns=(status.st_atime_ns, status.st_mtime_ns))

    result = rerun_suggest()
    assert (result.exit_code, output_path.read_bytes()) == (0, edited_content)
    assert "a.csv.csv, which was edited" in result.stderr

    result = rerun_suggest("--limit", 1)
    assert (result.exit_code, output_path.read_bytes()) == (1, edited_content)
    assert "a.csv.csv: the file was changed since it was written" in result.stderr

    output_path.unlink()
    assert "1 files indexed" in rerun_suggest("--limit", 1).stdout


@pytest.mark.parametrize("is_edited", [False, True])
def test_stamp_of_version_0_1_detects_an_edit(rerun_suggest, output_path, tmp_path, is_edited):
    stamp_path = output_path.parent / ".semindex" / output_path.name
    stamp_path.write_text(f"{'0' * 64} {output_path.stat().st_size}")
    if is_edited:
        time.sleep(0.02)  # longer than the resolution of file timestamps
        output_path.write_bytes(output_path.read_bytes().replace(b"Wheeze", b"Sneeze"))
    (tmp_path / "in" / "a.csv").write_text("title,abstract\nInsulin,Glucose\n")
    assert rerun_suggest().exit_code == (1 if is_edited else 0)
    assert ("Sneeze" if is_edited else "Insulin") in output_path.read_text(encoding="utf-8")


@pytest.mark.parametrize("option", [("--text-column", "Abstarct"), ("--encoding", "utf-99")])
def test_invalid_option_keeps_the_previous_output(rerun_suggest, output_path, option):
    expected = output_path.read_bytes()
    assert rerun_suggest(*option).exit_code == 1
    assert output_path.read_bytes() == expected
    assert "1 up to date" in rerun_suggest().stdout


def test_compare_keeps_an_edited_report(cli, tmp_path):
    data_path = write_documents(tmp_path / "a.jsonl", make_documents(100))
    output_directory = tmp_path / "out"
    results_path = output_directory / "results.csv"
    options = "--methods", "pm", "--splits", 1, "--workers", 1
    arguments = "compare", data_path, *options, "--out", output_directory
    assert [cli(*arguments).exit_code, cli(*arguments).exit_code] == [0, 0]
    results_path.write_text("edited")
    assert "results.csv: the file was changed" in cli(*arguments).error
    assert "one of the inputs" in cli(*arguments, "--vocabulary", results_path).error
    shutil.rmtree(output_directory / ".semindex")  # version 0.1.0 wrote no stamps
    assert cli(*arguments).exit_code == 0
    assert (output_directory / "results.backup-1.csv").read_text() == "edited"


@pytest.mark.parametrize("create_link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "input_name"),
    [
        ("notes tag in --model notes --concepts v.tsv --out", "v.tsv"),
        ("notes tag in --model notes --out", "in/a.jsonl"),
        ("notes tag in --model notes --out", "notes/manifest.json"),
        ("suggest in --model model --out", "model/manifest.json"),
        ("convert in --out", "in/a.jsonl"),
        ("evaluate in --predictions p.jsonl --report", "p.jsonl"),
        ("evaluate in --model model --report", "model/manifest.json"),
        ("entities train in --out", "in/a.jsonl"),
        ("wikipedia v.tsv --out", "v.tsv"),
    ],
)
def test_no_output_replaces_an_input(
    cli,
    model_directory,
    notes_model_directory,
    tmp_path,
    monkeypatch,
    command,
    input_name,
    create_link,
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_directory, "model")
    shutil.copytree(notes_model_directory, "notes")
    os.mkdir("in")
    write_documents(tmp_path / "in" / "a.jsonl", make_documents(3))
    write_vocabulary(tmp_path / "v.tsv")
    (tmp_path / "p.jsonl").write_text('{"id": "0-0", "headings": []}\n')
    expected = (tmp_path / input_name).read_bytes()
    output_name = input_name
    if create_link:
        output_name = "link.jsonl"
        create_link(input_name, output_name)
    assert "one of the inputs" in cli(*command.split(), output_name).error
    assert (tmp_path / input_name).read_bytes() == expected


def test_replacing_a_model_of_symbolic_links_keeps_their_targets(cli, model_directory, tmp_path):
    original = shutil.copytree(model_directory, tmp_path / "original")
    linked = shutil.copytree(original, tmp_path / "linked", copy_function=os.symlink)
    data_path = write_documents(tmp_path / "a.jsonl", make_documents(20, seed=3))
    assert cli("learn", data_path, "--model", original, "--out", linked).exit_code == 0
    assert read_directory(original) == read_directory(model_directory)
    assert Indexer.load(linked).manifest.checksum != Indexer.load(original).manifest.checksum
