"""Data frames, series, missing values and wrong types as the documents of the Python API."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.synthetic_citations import VOCABULARY, make_documents
from support.synthetic_notes import make_sentences

from semindex import (
    Dataset,
    Document,
    EntityTagger,
    Indexer,
    NoteTagger,
    SemindexError,
    Suggestion,
    compare,
    evaluate,
    evaluate_notes,
    read,
    read_notes,
    write,
    write_notes,
)
from semindex.data.coercion import coerce_documents
from semindex.notes.vectorizer import SemanticTagVectorizer

CONVERTERS = {
    "pandas": lambda table: table.to_pandas(),
    "pandas-index": lambda table: table.to_pandas().set_index("id"),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-nullable": lambda table: table.to_pandas().convert_dtypes(),
    "pandas-records": lambda table: table.to_pandas().to_dict("records"),
    "pandas-itertuples": lambda table: list(table.to_pandas().itertuples()),
    "pandas-iterrows": lambda table: [row for _, row in table.to_pandas().iterrows()],
    "documents": lambda table: [Document(**row) for row in table.to_pandas().to_dict("records")],
    "numpy": lambda table: table.to_pandas().to_records(index=False),
    "polars": pl.from_arrow,
    "polars-lazy": lambda table: pl.from_arrow(table).lazy(),
    "arrow": lambda table: table,
    "arrow-batch": lambda table: table.to_batches()[0],
}
FIELDS = "id", "title", "text", "journal", "year", "labels"
ROWS = [
    dict(zip(FIELDS, values, strict=True))
    for values in [
        ("007", "A", " B ", "J", 2019, ["Rats, Wistar", "Zinc"]),
        ("8", "C", None, None, None, None),
        ("9", None, "D", None, 2020, []),
    ]
]


def build_table(documents):
    return pa.Table.from_pylist([{name: getattr(d, name) for name in FIELDS} for d in documents])


@pytest.mark.parametrize("converter", CONVERTERS)
def test_fields_and_missing_values_are_converted(tmp_path, converter):
    documents = CONVERTERS[converter](pa.Table.from_pylist(ROWS))
    expected = [row | {"title": row["title"] or "", "text": row["text"] or ""} for row in ROWS]
    for suffix in "jsonl", "parquet", "csv", "xlsx":
        write(tmp_path / f"a.{suffix}", documents)
        actual = build_table(read(tmp_path / f"a.{suffix}")).to_pylist()
        assert actual == expected
        expected[0]["text"] = "B"  # a table's cells are stripped when they are read


@pytest.mark.parametrize("converter", ["pandas", "pandas-records", "polars", "arrow"])
def test_indexer_gives_the_same_results_as_for_documents(indexer, converter):
    documents = make_documents(600)
    frame = CONVERTERS[converter](build_table(documents))
    expected = list(indexer.suggest(documents))
    assert list(indexer.suggest(frame)) == expected
    assert evaluate(frame, indexer).micro == evaluate(documents, indexer).micro
    frequencies = indexer.label_frequencies
    assert list(Indexer.train(frame, VOCABULARY).label_frequencies) == list(frequencies)
    assert list(indexer.learn(frame).label_frequencies) == list(2 * frequencies)


def test_compare_accepts_frames(tmp_path):
    training = make_documents(200)
    test = make_documents(40, seed=1)
    datasets = {
        "lists": Dataset(training, test),
        "frames": Dataset(build_table(training).to_pandas(), pl.from_arrow(build_table(test))),
    }
    list_result, frame_result = compare(datasets, ["nb"], tmp_path, workers=1).tables
    assert list_result.standings[0].interval == frame_result.standings[0].interval


@pytest.mark.parametrize(
    "build_series",
    [
        lambda texts: pd.Series(texts, index=["n1", "n2", "t1"]),
        lambda texts: pd.Series(texts, dtype="string"),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.Series(texts).tolist(),
        lambda texts: np.array(texts, object),
        lambda texts: np.array([text or "" for text in texts]),
        pl.Series,
        pa.array,
        lambda texts: pa.chunked_array([texts]),
    ],
)
def test_series_gives_one_result_for_each_value(indexer, tagger, build_series):
    texts = [make_documents(1)[0].text, None, make_sentences(1)[0]["text"]]
    expected = [text or "" for text in texts]
    assert list(indexer.suggest(build_series(texts))) == list(indexer.suggest(expected))
    assert list(tagger.tag(build_series(texts))) == list(tagger.tag(expected))


def test_write_keeps_the_columns_of_a_frame(indexer, tmp_path):
    frame = pd.DataFrame(
        {"title": ["A", "B"], "cited": [3, 4], "added": pd.to_datetime(["2020-01-02", None])}
    )
    write(tmp_path / "a.parquet", frame, indexer.suggest(frame))
    actual = pd.read_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(actual[frame.columns], frame)
    assert "machine_assigned_ids" in actual


@pytest.mark.parametrize(
    "labels",
    [
        ["D008288", "D011247"],
        ["Crohn's Disease", "Rats, Wistar", "3',5'-Cyclic AMP", 'a "b" c\'s'],
        [f"Long heading {i}" for i in range(20)],
        [1, 22],
    ],
)
def test_printed_collection_in_a_label_cell_is_parsed(tmp_path, labels):
    array = np.array(labels, object)
    cells = [str(array), repr(array), str(labels), "; ".join(map(str, labels))]
    cells += [str(list(array.astype(str))), str(tuple(map(str, labels)))]
    pd.DataFrame({"title": "A", "labels": cells}).to_csv(tmp_path / "a.csv")
    write(tmp_path / "a.jsonl", pd.read_csv(tmp_path / "a.csv").to_dict("records"))
    assert [d.labels for d in read(tmp_path)] == [list(map(str, labels))] * 2 * len(cells)


@pytest.fixture
def notes_path(tmp_path):
    frame = pd.DataFrame(make_sentences(60)).rename(
        columns={"patient_id": "PAT_ID", "text": "note"}
    )
    frame = frame.assign(title="Visit", labels=frame["labels"].map(";".join))
    frame.to_csv(tmp_path / "notes.csv", index=False)
    return tmp_path / "notes.csv"


@pytest.mark.parametrize(
    "load_records",
    [pd.read_csv, pl.read_csv, read, lambda path: pd.read_csv(path).to_dict("records")],
)
def test_note_tagger_gives_the_same_results_as_for_a_file(
    tagger, notes_path, tmp_path, load_records
):
    records = load_records(notes_path)
    reader = read_notes(notes_path)
    expected = list(tagger.tag(reader))
    assert any(note.labels for note in expected)
    assert list(tagger.tag(records)) == expected
    assert evaluate_notes(records, tagger) == evaluate_notes(reader, tagger)
    actual_model = NoteTagger.train(records, records)
    expected_model = NoteTagger.train(reader, reader)
    assert list(actual_model.tag(reader)) == list(expected_model.tag(reader))
    write_notes(tmp_path / "actual.html", records, expected)
    write_notes(tmp_path / "expected.html", reader, expected)
    assert (tmp_path / "actual.html").read_text() == (tmp_path / "expected.html").read_text()


def test_vectorizer_accepts_frames(notes_path):
    frame = pd.read_csv(notes_path)
    vectorizer = SemanticTagVectorizer().fit(frame, frame["labels"].notna(), frame, frame["PAT_ID"])
    expected = vectorizer.transform(frame["note"].tolist())
    assert expected.nnz
    assert (vectorizer.transform(pl.read_csv(notes_path)) != expected).nnz == 0


def test_entity_tagger_accepts_frames():
    row = {"text": "Zinc helps.", "annotations": [{"label": "Drug", "start": 0, "end": 4}]}
    entity_tagger = EntityTagger.train(pl.DataFrame([row] * 20))
    assert entity_tagger.find("Zinc helps.") == [("Drug", 0, 4)]
    assert entity_tagger.find(pd.NA) == []
    with pytest.raises(SemindexError, match="bytes"):
        entity_tagger.find(b"Zinc")


@pytest.mark.parametrize(
    "value",
    [
        None,
        5,
        b"text",
        Path("a.csv"),
        np.array("text"),
        np.array([["a", "b"]]),
        {"title": ["A", "B"]},
        {"title": pd.Series(["A", "B"])},
        {"title": {0: "A"}},
        [None],
        [Path("a.txt")],
        [["A"]],
        [{"text": b"text"}],
        [{"text": "A", "labels": b"D1"}],
        [Document(text=["A"])],
        pd.Series([1, 2]),
        pd.DataFrame({"other": ["A"]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_wrong_type_raises_semindex_error(indexer, tagger, tmp_path, value):
    calls = [
        lambda: list(indexer.suggest(value)),
        lambda: Indexer.train(value),
        lambda: indexer.learn(value),
        lambda: evaluate(value, indexer),
        lambda: compare({"a": Dataset(value)}, ["nb"], tmp_path / "report"),
        lambda: write(tmp_path / "a.jsonl", value),
        lambda: list(tagger.tag(value)),
        lambda: NoteTagger.train(value),
        lambda: NoteTagger.train(make_sentences(40), value),
        lambda: evaluate_notes(value, tagger),
        lambda: write_notes(tmp_path / "a.jsonl", value, tagger.tag(["A"])),
        lambda: SemanticTagVectorizer().fit(value, [1]),
        lambda: EntityTagger.train(value),
    ]
    for call in calls:
        with pytest.raises(SemindexError, match=r"type|a string|a list|column|nothing to learn"):
            call()


@pytest.mark.parametrize(
    ("ids", "message"),
    [("ba", "result 1 has the id 'b'"), ("a", "more documents"), ("abc", "more results")],
)
def test_results_must_match_their_documents(tagger, tmp_path, ids, message):
    documents = [Document(id=id_, text="A") for id_ in "ab"]
    with pytest.raises(SemindexError, match=message):
        write(tmp_path / "a.csv", documents, [Suggestion(id_, []) for id_ in ids])
    with pytest.raises(SemindexError, match=message):
        write_notes(tmp_path / "a.csv", documents, tagger.tag([Document(id=id_) for id_ in ids]))
    assert not list(tmp_path.iterdir())


def test_wrong_type_of_another_argument_is_named(indexer, tagger):
    frame = pd.DataFrame({"text": ["Wheeze"], "labels": ["D01"]})
    calls = [
        ("only or exclude", lambda: indexer.suggest(frame, only=3)),
        ("only or exclude", lambda: indexer.suggest(frame, exclude=[3])),
        ("limit", lambda: indexer.suggest(frame, limit="3")),
        ("threshold", lambda: indexer.suggest(frame, threshold="0.5")),
        ("the vocabulary", lambda: Indexer.train(frame, frame)),
        ("the vocabulary", lambda: indexer.learn(frame, ["Asthma"])),
        ("indexer", lambda: evaluate(indexer, frame)),
        ("tagger", lambda: evaluate_notes(frame, "model")),
        ("headings", lambda: indexer.evidence("Wheeze", None)),
        ("document 1", lambda: indexer.evidence(frame, ["D01"])),
        ("path", lambda: write(frame, "a.csv")),
        ("path", lambda: write_notes(frame, "a.csv", [])),
        ("path", lambda: Indexer.load(indexer)),
        ("path", lambda: indexer.save(None)),
        ("path", lambda: NoteTagger.load(None)),
        ("path", lambda: tagger.save(None)),
    ]
    for name, call in calls:
        with pytest.raises(SemindexError, match=f"^{name} has .*the type"):
            call()


def test_decimal_columns_are_read_as_numbers():
    records = [
        {"pmid": Decimal("1200.00"), "text": "A", "mrn": Decimal("7.00"), "labels": [Decimal(4)]},
        {"pmid": Decimal("1.3E+3"), "text": "B", "mrn": Decimal("NaN"), "labels": Decimal("4.5")},
    ]
    actual = [(d.id, d.pmid, d.patient, d.labels) for d in coerce_documents(records)]
    assert actual == [("1200", "1200", "7", ["4"]), ("1300", "1300", None, ["4.5"])]


def test_evidence_accepts_a_row_a_string_and_a_single_heading(indexer):
    expected = indexer.evidence(Document(text="Asthma and wheeze"), ["D01"])
    assert expected["D01"].phrases
    row = pd.DataFrame({"text": ["Asthma and wheeze"], "year": [np.nan]}).iloc[0]
    assert indexer.evidence(row, np.array(["D01"])) == expected
    assert indexer.evidence("Asthma and wheeze", "D01") == expected
