"""The `semindex notes` commands."""

import csv
import json

import pytest
from support.synthetic_notes import make_notes, make_sentences, write_i2b2


def test_i2b2_notes_can_be_trained_on_tagged_and_evaluated(cli, tmp_path):
    training_directory = write_i2b2(tmp_path / "train", make_notes(90))
    test_directory = write_i2b2(tmp_path / "test", make_notes(12, seed=1))
    model_directory = tmp_path / "model"
    summary = cli("notes", "train", training_directory, "--out", model_directory).stdout
    assert "30 patients" in summary
    assert "not de-identification" in " ".join(summary.split())
    assert cli("info", model_directory).stdout == summary

    def run_evaluation(*options):
        [report] = cli("notes", "evaluate", test_directory, *options, "--format", "json").records
        return report

    model_option = "--model", model_directory
    model_report = run_evaluation(*model_option)
    assert model_report["micro"]["f1"] > 0.95
    assert model_report["sentences"]["macro"]["auc"] > 0.99
    for output_name, format_name in ("system", "i2b2"), ("system.jsonl", "jsonl"):
        output_path = tmp_path / output_name
        output_options = "--out", output_path, "--format", format_name
        cli("notes", "tag", test_directory, *model_option, *output_options)
        assert run_evaluation("--predictions", output_path)["micro"] == model_report["micro"]
    next((tmp_path / "system").iterdir()).unlink()
    partial_report = run_evaluation("--predictions", tmp_path / "system")
    assert (partial_report["missing"], partial_report["notes"]) == (1, 12)
    assert partial_report["micro"]["recall"] < model_report["micro"]["recall"]
    assert "type1=statin" in cli("notes", "evaluate", test_directory, *model_option).stdout


def test_train_applies_column_and_rdsm_options(cli, tmp_path):
    rows = [
        [record["doc_id"], record["patient_id"], record["text"], ";".join(record["labels"])]
        for record in make_sentences(45)
    ]
    with (tmp_path / "train.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["visit", "who", "said", "found"], *rows])
    (tmp_path / "unlabeled.jsonl").write_text('{"text": "Smokes. Drinks."}\n')
    options = (
        "--note-column visit --patient-column who --text-column said --labels-column found "
        "--preset paper --references 9 --intervals 4 --subsets 5 --merged 2"
    )
    inputs = tmp_path / "train.csv", "--unlabelled", tmp_path / "unlabeled.jsonl"
    result = cli("notes", "train", *inputs, *options.split(), "--out", tmp_path / "model")
    assert result.exit_code == 0, result.stderr
    [manifest] = cli("info", tmp_path / "model", "--format", "json").records
    tags = manifest["preset"]["scorers"][0]["tags"]
    assert (tags["references"], tags["intervals"], tags["samples"]) == (9, 4, [[5, 2]])
    assert manifest["training"]["notes"] == 45
    assert manifest["training"]["patients"] == 15
    assert manifest["training"]["unlabelled_sentences"] == 2


def test_tag_writes_one_line_for_each_record(cli, notes_model_directory):
    lines = b'{"id": "a", "text": "Well.\\r\\nShe has diabetes."}\n{"id": "b", "text": ""}\n'
    note, empty_note = cli("notes", "tag", "--model", notes_model_directory, stdin=lines).records
    [label] = note["sentences"][1].pop("labels")
    assert note["sentences"][1] == {"start": 7, "end": 24, "context": []}
    assert label.keys() == {"id", "score"}
    assert note["labels"][0] == label["id"] == "DIABETES:mention:during DCT"
    assert (empty_note["id"], empty_note["sentences"]) == ("b", [])


def test_table_shows_evidence_and_suppressed_labels(cli, notes_model_directory):
    options = "--model", notes_model_directory, "--format", "table", "--explain"
    table = cli("notes", "tag", "--text", "Never smoked. No diabetes.", *options).stdout
    assert "SMOKER:never\n          words: " in table
    assert "not reported (negated): DIABETES" in table


def test_rules_applies_label_and_limit(cli, notes_model_directory):
    options = "--model", notes_model_directory, "--label", "hypertension", "--limit", 2
    [rules] = json.loads(cli("notes", "rules", *options, "--format", "json").stdout)
    assert (rules["id"], len(rules["tags"]), len(rules["words"])) == ("HYPERTENSION", 2, 2)
    assert rules["tags"][0]["rule"] in cli("notes", "rules", *options).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("notes tag --text a --model {indexer}", "made by `semindex train`"),
        ("suggest --text a --model {tagger}", "made by `semindex notes train`"),
        ("notes tag --text a --model {tagger} --format brat", "specify --out"),
        ("notes tag --text a --model {tagger} --out a.pdf", "no format '.pdf'"),
        ("notes rules --model {tagger} --label gout", "no class 'gout'"),
        ("notes train a --out {tagger} --intervals 1", "intervals must be from 2 to 100, got 1"),
        ("notes train a --out {tagger} --preset best2", "no preset 'best2'"),
        ("notes evaluate a", "or predictions (--predictions)"),
    ],
)
def test_user_error_is_reported_on_one_line(
    cli, model_directory, notes_model_directory, command, message
):
    arguments = command.format(indexer=model_directory, tagger=notes_model_directory).split()
    assert message in cli(*arguments).error
