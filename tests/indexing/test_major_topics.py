"""Major topics, from the training data to every output format."""

import json

import pytest
from msgspec.structs import replace
from support.synthetic_citations import (
    VOCABULARY,
    get_heading_ids,
    make_documents,
    write_documents,
)

from semindex import Document, Heading, Indexer, Suggestion, evaluate, read, write

TEST_DOCUMENTS = make_documents(100, seed=1)
DOCUMENT = Document(
    id="7", title="Wheeze and insulin", text="An inhaler, glucose and the pancreas."
)


def get_major_ids(suggestion):
    return [heading.id for heading in suggestion.headings if heading.is_major]


def test_major_topics_are_marked_by_default(indexer):
    [suggestion] = indexer.suggest(DOCUMENT)
    assert {"D01", "D02"} <= set(get_heading_ids(suggestion))
    assert get_major_ids(suggestion) == ["D01"]
    assert evaluate(TEST_DOCUMENTS, indexer).major.f1 > 0.95
    assert indexer.manifest.validation.major_f1 > 0.9


@pytest.mark.parametrize("major", [None, []])
def test_model_trained_without_major_topics_marks_none(major):
    documents = [replace(document, major=major) for document in make_documents(300)]
    indexer = Indexer.train(documents, VOCABULARY)
    assert not any(map(get_major_ids, indexer.suggest(TEST_DOCUMENTS, limit=10)))
    assert evaluate(TEST_DOCUMENTS, indexer).major is None


def test_starred_labels_are_major_topics_in_training():
    def add_star(label):
        if label == "D01":
            return "*Asthma"
        return f"*{label}" if label.startswith("R") else label

    documents = [
        replace(document, labels=list(map(add_star, document.labels)), major=None)
        for document in make_documents(300)
    ]
    indexer = Indexer.train(documents, VOCABULARY)
    assert get_major_ids(next(indexer.suggest(DOCUMENT))) == ["D01"]
    assert evaluate(documents, indexer).major.f1 > 0.9


def test_evaluate_skips_documents_with_unknown_major_topics():
    documents = [
        Document(id="1", text="x", labels=["a", "b", "c"], major=["a", "b"]),
        Document(id="2", text="x", labels=["a"]),
        Document(id="3", text="x", labels=["a"], major=[]),
    ]
    headings = [Heading("a", "a", 0.9, is_major=True), Heading("b", "b", 0.8)]
    predictions = [Suggestion(document.id, headings) for document in documents]
    scores = evaluate(documents, predictions=predictions).major
    assert (scores.precision, scores.recall, scores.support) == (0.5, 0.5, 2)


def test_saved_suggestions_get_the_same_scores_as_the_model(cli, model_directory, tmp_path):
    labeled_path = write_documents(tmp_path / "a.jsonl", TEST_DOCUMENTS)
    predictions_path = tmp_path / "out.jsonl"
    cli("suggest", labeled_path, "--model", model_directory, "--out", predictions_path)
    command = "evaluate", labeled_path, "--model", model_directory
    model_scores, saved_scores = (
        json.loads(cli(*command, *options, "--format", "json").stdout)["major"]
        for options in ([], ["--predictions", predictions_path])
    )
    assert model_scores == saved_scores
    assert model_scores["support"] == sum("D01" in document.labels for document in TEST_DOCUMENTS)
    assert "major topics" in cli(*command).stdout


@pytest.mark.parametrize("format_name", ["ris", "medline", "table"])
def test_text_formats_mark_major_topics_with_an_asterisk(indexer, tmp_path, format_name):
    path = tmp_path / "out"
    write(path, [DOCUMENT], indexer.suggest(DOCUMENT), format=format_name)
    assert " *Asthma" in path.read_text()
    assert " Diabetes Mellitus" in path.read_text()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_tables_have_a_major_topic_column(indexer, tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write(path, [DOCUMENT], indexer.suggest(DOCUMENT))
    [document] = read(path)
    cells = dict(zip(document.record.columns, document.record.cells, strict=True))
    assert cells["machine_assigned_major"] == "Asthma"
    assert not document.major
