"""Indexing a directory of files into a directory of outputs."""

import hashlib
import json
import subprocess
import sys
import time

import pytest
from support.synthetic_citations import VOCABULARY, make_documents, write_documents

from semindex import Indexer, __version__, read, suggest_files


@pytest.fixture
def input_directory(tmp_path):
    directory = tmp_path / "in"
    (directory / "deeper").mkdir(parents=True)
    write_documents(directory / "a.jsonl", make_documents(5))
    (directory / "a.csv").write_text("title\nWheeze inhaler\n")
    (directory / "deeper" / "b.txt").write_text("Insulin and glucose")
    return directory


def read_outputs(output_directory):
    """Return each output's text by relative path, sorted by path."""
    outputs = {
        str(path.relative_to(output_directory)): path.read_text()
        for path in output_directory.rglob("*.*.jsonl")
        if ".semindex" not in path.parts
    }
    return dict(sorted(outputs.items()))


def test_each_input_gets_an_output_even_if_another_fails(
    cli, input_directory, model_directory, tmp_path
):
    command = "suggest", input_directory, "--model", model_directory
    expected_text = cli(*command).stdout
    (input_directory / "bad.ris").write_text("TY  - JOUR\nTI  - Truncated\n")
    result = cli(*command, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "bad.ris, line 1" in result.stderr
    assert "a.csv: 1 of 1 records have a title but no abstract" in result.stderr
    assert "1 files failed, as listed above; 3 files indexed" in result.stderr
    outputs = read_outputs(tmp_path / "out")
    assert list(outputs) == ["a.csv.jsonl", "a.jsonl.jsonl", "deeper/b.txt.jsonl"]
    assert "".join(outputs.values()) == expected_text


def test_only_outdated_outputs_are_rewritten(input_directory, model_directory, tmp_path):
    def count_indexed_files(model=model_directory, **options):
        # The outputs are written beside the inputs, and must not be read as inputs.
        report = suggest_files(read(input_directory), input_directory, model, **options)
        assert not report.failures
        assert report.indexed + report.up_to_date == 3
        return report.indexed

    assert count_indexed_files() == 3
    assert count_indexed_files() == 0
    (input_directory / "a.csv").write_text("title\nWheeze insulin\n")
    (input_directory / "deeper" / "b.txt.jsonl").write_text("")
    assert count_indexed_files() == 2
    assert count_indexed_files(limit=1) == 3
    Indexer.train(make_documents(100), VOCABULARY).save(tmp_path / "other")
    assert count_indexed_files(tmp_path / "other", limit=1) == 3


def test_file_without_a_stamp_is_not_overwritten(input_directory, model_directory, tmp_path):
    output_path = tmp_path / "out" / "a.csv.jsonl"
    output_path.parent.mkdir()
    output_path.write_text("user data")
    report = suggest_files(read(input_directory / "a.csv"), output_path.parent, model_directory)
    [message] = report.failures.values()
    assert "not from semindex" in message
    assert output_path.read_text() == "user data"


def test_source_digest_has_a_stable_format(input_directory, model_directory, tmp_path):
    path = input_directory / "a.csv"
    suggest_files(read(path), tmp_path / "out", model_directory, only="Ménière Disease", limit=2)
    sources = (
        f"('{__version__}', {Indexer.load(model_directory).manifest.checksum}, 'jsonl', "
        r"[('limit', 2), ('only', ['M\xe9ni\xe8re Disease'])], "
        "Options(format=None, encoding='utf-8', columns=Columns(id=None, title=None, text=None, "
        "labels=None, note=None, patient=None), annotated=False), "
        f"'{hashlib.sha256(path.read_bytes()).hexdigest()}')"
    )
    stamp = json.loads((tmp_path / "out" / ".semindex" / "a.csv.jsonl").read_text())
    assert list(stamp.values()) == [hashlib.sha256(sources.encode()).hexdigest()]


def test_killed_run_resumes_without_lost_or_duplicate_records(cli, model_directory, tmp_path):
    input_directory = tmp_path / "in"
    input_directory.mkdir()
    for seed in range(6):
        write_documents(input_directory / f"{seed}.jsonl", make_documents(6000, seed))
    output_directory = tmp_path / "out"
    arguments = ["suggest", input_directory, "--model", model_directory]
    arguments += ["--out", output_directory, "--threads", "1"]
    with subprocess.Popen([sys.executable, "-m", "semindex", *arguments]) as process:
        while not (output_directory / "0.jsonl.jsonl").exists() and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert "0 up to date" not in cli(*arguments).stdout
    lines = "".join(read_outputs(output_directory).values()).splitlines()
    expected_ids = [f"{seed}-{index}" for seed in range(6) for index in range(6000)]
    assert [json.loads(line)["id"] for line in lines] == expected_ids
    assert not list(output_directory.glob(".*.part"))
