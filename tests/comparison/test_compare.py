import csv
import json
import subprocess
import sys
import time

import numpy as np
import pytest
from msgspec.structs import replace
from support.synthetic_citations import VOCABULARY, make_documents, write_documents

from semindex import Dataset, Heading, Indexer, SemindexError, Suggestion, compare, evaluate
from semindex.comparison.datasets import PreparedDataset

TRAINING_DOCUMENTS = make_documents(150)
TEST_DOCUMENTS = make_documents(60, seed=1)
TEST_DOCUMENTS[0].labels = ["D90"]  # absent from the training documents and from the text


def get_cached_run_mtimes(output_directory):
    return {path.name: path.stat().st_mtime_ns for path in output_directory.glob("cells/*.npz")}


def make_oracle_predictions(documents):
    return [Suggestion(d.id, [Heading(label, label, 1) for label in d.labels]) for d in documents]


def test_fixed_test_set_gives_the_scores_of_train_and_evaluate(tmp_path):
    test_documents = [*TEST_DOCUMENTS, TRAINING_DOCUMENTS[3]]
    predictions = {"oracle": make_oracle_predictions(TEST_DOCUMENTS + TRAINING_DOCUMENTS)}
    dataset = Dataset(TRAINING_DOCUMENTS, test_documents, VOCABULARY, predictions)
    comparison = compare({"synthetic": dataset}, ["pm", "fast"], tmp_path, workers=1)
    [table] = comparison.tables
    oracle, fast, patterns = table.standings
    training_documents = [replace(document, major=None) for document in TRAINING_DOCUMENTS]
    expected = evaluate(
        test_documents, Indexer.train(training_documents, VOCABULARY, preset="fast")
    )
    assert [result.method for result in table.standings] == ["oracle", "fast", "pm"]
    assert fast.means["micro_f1"] == pytest.approx(expected.micro.f1, abs=0.02)
    assert fast.means["lca_f"] == pytest.approx(expected.lca.f1, abs=0.02)
    assert oracle.interval == (1, 1)
    assert oracle.means["training_seconds"] is None
    assert 0 < patterns.gap_interval[0] < 1 - patterns.means["micro_f1"] < patterns.gap_interval[1]
    assert min(fast.means[name] for name in ("model_bytes", "documents_per_second")) > 0
    assert table.duplicate_ids == [["0-3"]]
    assert comparison.friedman.blocks == 10
    assert comparison.friedman.mean_ranks["pm"] == 3


def test_command_resumes_after_a_kill_and_repeats_runs_whose_inputs_changed(cli, tmp_path):
    data_path = write_documents(tmp_path / "a.jsonl", make_documents(120, single_label=True))
    output_directory = tmp_path / "out"
    options = "--methods NB --splits 6 --workers 1"
    arguments = ["compare", data_path, *options.split(), "--out", output_directory]
    with subprocess.Popen([sys.executable, "-m", "semindex", *arguments]) as process:
        while not get_cached_run_mtimes(output_directory) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    mtimes_after_kill = get_cached_run_mtimes(output_directory)
    assert 0 < len(mtimes_after_kill) < 6
    assert "nb" in cli(*arguments).stdout
    assert len(get_cached_run_mtimes(output_directory)) == 6
    assert mtimes_after_kill.items() <= get_cached_run_mtimes(output_directory).items()
    rows = csv.DictReader((output_directory / "results.csv").read_text("utf-8-sig").splitlines())
    [table] = json.loads((output_directory / "results.json").read_text())["tables"]
    [result] = table["standings"]
    assert np.mean([float(row["auc"]) for row in rows]) == pytest.approx(result["means"]["auc"])
    assert list(table) == [
        "dataset",
        "documents",
        "labels",
        "splits",
        "duplicates",
        "standings",
        "failures",
    ]
    assert list(result) == ["method", "means", "interval", "behind", "splits", "settings"]

    data_path.write_text(data_path.read_text().replace("wheeze", "cough", 1))
    assert cli(*arguments, "--splits", 1).exit_code == 0
    assert cli(*arguments, "--splits", 1, "--seed", 1).exit_code == 0
    assert len(get_cached_run_mtimes(output_directory)) == 8


def test_failing_method_is_isolated_and_the_report_escapes_names(tmp_path):
    markup = "<script>$\\frac$</script>"
    documents = [
        replace(d, note=f"n{i // 3}", text=f"Quorbel {d.text}", labels=[markup, *d.labels][i % 2 :])
        for i, d in enumerate(make_documents(150, single_label=True))
    ]
    few_note_documents = [replace(d, note=f"n{i % 7}") for i, d in enumerate(documents)]
    datasets = {markup: Dataset(documents), "few notes": Dataset(few_note_documents)}
    methods = ["notes-default", "nb", "mti-style"]
    comparison = compare(datasets, methods, tmp_path, splits=1, workers=1)
    assert [len(table.standings) for table in comparison.tables] == [3, 2]
    assert "patients" in comparison.tables[1].failures["notes-default"]
    assert comparison.friedman.blocks == 2
    assert len(comparison.friedman.mean_ranks) == 2
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "Quorbel" not in page
    assert page.count("<img") == 11


def test_random_splits_keep_each_note_on_one_side():
    documents = [replace(d, note=f"n{i // 5}") for i, d in enumerate(TRAINING_DOCUMENTS)]
    dataset = PreparedDataset("x", Dataset(documents), split_count=4, top_labels=None, seed=0)
    assert len({split.test_indices.tobytes() for split in dataset.splits}) == 4
    for training_indices, test_indices in dataset.splits:
        assert len(test_indices) == 45
        training_notes = {d.note for d in dataset.select_documents(training_indices)}
        assert training_notes.isdisjoint(d.note for d in dataset.select_documents(test_indices))


def test_top_labels_are_counted_in_the_training_set():
    skewed_documents = [replace(d, labels=["R1"]) for d in TEST_DOCUMENTS * 5] + TEST_DOCUMENTS
    source = Dataset(TRAINING_DOCUMENTS, skewed_documents)
    dataset = PreparedDataset("x", source, split_count=4, top_labels=5, seed=0)
    assert {label[0] for document in dataset.documents for label in document.labels} == {"D"}
    assert len(dataset.splits[0].test_indices) == len(TEST_DOCUMENTS) - 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "nb,forest"], "no method 'forest'"),
        (["--splits", "0"], "splits (--splits) must be at least 1, got 0"),
        (["--dataset", "other"], "NAME=FILE"),
        (["--predictions", "nb=x.jsonl"], "names a method"),
        (["--test", "missing.jsonl"], "missing.jsonl"),
    ],
)
def test_invalid_option_is_reported(cli, tmp_path, options, message):
    data_path = write_documents(tmp_path / "a.jsonl", TRAINING_DOCUMENTS)
    assert message in cli("compare", data_path, "--out", tmp_path / "out", *options).error


def test_unrelated_results_file_is_not_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("unrelated")
    with pytest.raises(SemindexError, match="not from a comparison"):
        compare({"x": Dataset(TRAINING_DOCUMENTS)}, ["nb"], tmp_path)
