"""Writing documents, and reading the output back."""

import csv
import datetime
import json

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.datasets import DATA_DIRECTORY, requires_datasets
from support.synthetic_citations import make_documents

from semindex import Document, Heading, SemindexError, Suggestion, read, write

TABLE_SUFFIXES = ["csv", "tsv", "xlsx", "parquet"]
OUTPUT_SUFFIXES = ["jsonl", "json", *TABLE_SUFFIXES, "ris", "nbib", "csv.gz"]


def write_with_headings(input_path, output_path, *names):
    documents = list(read(input_path))
    headings = [Heading(f"id-{name}", name, 0.5) for name in names]
    write(output_path, documents, [Suggestion(document.id, headings) for document in documents])
    return output_path


def get_main_fields(documents):
    return [(d.id, d.title, d.text, d.journal, d.year, d.labels) for d in documents]


SPECIAL_STRINGS = [
    "=1+1",
    "'=x",
    "-",
    '"',
    "a,b;c|d",
    "ER  - ",
    "PMID- 1",
    "_x0041_",
    "<r>&</r>",
    "é😀",
    "[1]",
]
WORDS = st.lists(
    st.sampled_from(SPECIAL_STRINGS)
    | st.text(st.characters(categories="LNPS"), min_size=1, max_size=5),
    min_size=1,
    max_size=4,
)
TEXTS = WORDS.map(lambda words: " ".join(" ".join([*words, "end"]).split()))
DOCUMENTS = st.builds(
    Document,
    id=st.from_regex(r"[a-z0-9]{1,6}x", fullmatch=True),
    title=TEXTS,
    text=TEXTS,
    year=st.none() | st.integers(1900, 2030),
    labels=st.none() | st.lists(TEXTS, max_size=3),
)


@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
@settings(max_examples=25)
@given(st.lists(DOCUMENTS, min_size=1, max_size=3))
def test_write_then_read_gives_the_same_records(tmp_path_factory, suffix, documents):
    path = tmp_path_factory.mktemp("round_trip") / f"a.{suffix}"
    if suffix in ("ris", "nbib"):  # these formats keep only MeSH labels
        for document in documents:
            document.labels = ["Rats, Wistar"] if suffix == "nbib" else None
    write(path, documents)
    assert get_main_fields(read(path)) == get_main_fields(documents)


INPUT_ONLY_SAMPLES = {
    "xml": "<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>1</PMID><Article><ArticleTitle>"
    "T</ArticleTitle></Article></MedlineCitation></PubmedArticle></PubmedArticleSet>",
    "pubtator": "1|t|T\n1|a|A\n1\t0\t1\tT\tX\tD1\n",
    "bioc.json": '{"documents": [{"id": "1", "passages": [{"infons": {}, "text": "T"}]}]}',
}


@pytest.mark.parametrize("suffix", [*OUTPUT_SUFFIXES, *INPUT_ONLY_SAMPLES])
@settings(max_examples=40)
@given(st.data())
def test_mutated_file_gives_records_or_an_error_with_its_path(tmp_path_factory, suffix, data):
    path = tmp_path_factory.mktemp("mutated") / f"a.{suffix}"
    if suffix in INPUT_ONLY_SAMPLES:
        path.write_text(INPUT_ONLY_SAMPLES[suffix])
    else:
        write(path, make_documents(3))
    content = path.read_bytes()
    offset = int(data.draw(st.floats(0, 1)) * len(content))
    patch = data.draw(st.binary(max_size=3))
    deleted_byte_count = data.draw(st.sampled_from([0, len(patch), 40, len(content)]))
    path.write_bytes(content[:offset] + patch + content[offset + deleted_byte_count :])
    try:
        locations = [document.origin for document in read(path)]
    except SemindexError as error:
        locations = [str(error)]
    assert locations or not path.read_bytes().strip()
    assert all(location.startswith(str(path)) for location in locations)


RIS = "1.\r\nTY  - JOUR\r\nDP  - NLM\r\nTI  - T\r\nKW  - Humans\r\nZZ  - x\r\n{}ER  - \r\nx\r\n"
MEDLINE = "PMID- 1\nTI  - A wrapped\n      title\nMH  - Humans\n{}\nPMID- 2\nTI  - B\n{}\n"


@pytest.mark.parametrize(
    ("suffix", "template", "added_line"),
    [
        ("ris", RIS, "KW  - Zinc [machine-assigned by semindex]\r\n"),
        ("nbib", MEDLINE, "OT  - Zinc [machine-assigned by semindex]\n"),
    ],
    ids=["ris", "medline"],
)
def test_tagged_records_are_unchanged_and_a_rerun_replaces_headings(
    tmp_path, suffix, template, added_line
):
    input_path, first_output, second_output = (tmp_path / f"{n}.{suffix}" for n in range(3))
    input_path.write_bytes(template.replace("{}", "").encode())
    write_with_headings(
        write_with_headings(input_path, first_output, "Iron", "Tin"), second_output, "Zinc"
    )
    assert second_output.read_bytes() == template.replace("{}", added_line).encode()
    assert get_main_fields(read(second_output)) == get_main_fields(read(input_path))


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_tables_keep_every_column_and_a_rerun_replaces_headings(tmp_path, suffix):
    input_path = tmp_path / "0.csv"
    first_output = tmp_path / f"1.{suffix}"
    second_output = tmp_path / "2.csv"
    input_path.write_text('Note,Title,Code\n"two\nlines",A,007\n')
    write_with_headings(
        write_with_headings(input_path, first_output, "Iron"), second_output, "Zinc", "Rats, Wistar"
    )
    with second_output.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.DictReader(file)) == [
            {
                "Note": "two\nlines",
                "Title": "A",
                "Code": "007",
                "machine_assigned_headings": "Zinc; Rats, Wistar",
                "machine_assigned_ids": "id-Zinc; id-Rats, Wistar",
                "machine_assigned_scores": "0.5; 0.5",
                "machine_assigned_major": "",
            }
        ]
    assert [document.labels for document in read(first_output, second_output)] == [None, None]


def test_fields_that_only_some_records_have_are_kept_with_their_types(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"text": "a", "n": 1}\n{"text": "b", "tags": ["x"], "o": {"k": 1}}'
    )
    output_path = write_with_headings(tmp_path / "a.jsonl", tmp_path / "a.parquet")
    rows = pyarrow.parquet.read_table(output_path).to_pylist()
    assert [(row["n"], row["tags"], row["o"]) for row in rows] == [
        (1, None, None),
        (None, ["x"], '{"k":1}'),
    ]


def test_workbook_keeps_its_numbers_and_dates(tmp_path):
    workbook = openpyxl.Workbook()
    row = ("A", 12, datetime.datetime(2020, 1, 2), True)
    workbook.active.append(["Title", "Cited", "Added", "Seen"])
    workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    output_path = write_with_headings(tmp_path / "a.xlsx", tmp_path / "b.xlsx")
    _, output_row = openpyxl.load_workbook(output_path).active.values
    assert output_row[:4] == row


def test_cell_never_becomes_a_formula(tmp_path):
    titles = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "{=1}"]
    (tmp_path / "a.jsonl").write_text(
        "".join(json.dumps({"title": t, "=k": "-1.5"}) + "\n" for t in titles)
    )
    csv_path = write_with_headings(tmp_path / "a.jsonl", tmp_path / "a.csv", "=2")
    with csv_path.open(encoding="utf-8-sig") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))} == {"-1.5"}
    workbook_path = write_with_headings(tmp_path / "a.jsonl", tmp_path / "a.xlsx", "=2")
    sheet = openpyxl.load_workbook(workbook_path).active
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}
    expected_titles = [title.strip() for title in titles]
    assert [document.title for document in read(csv_path, workbook_path)] == expected_titles * 2


def test_text_too_long_for_excel_is_rejected_instead_of_truncated(tmp_path):
    with pytest.raises(SemindexError, match="record 1: 'text' is longer"):
        write(tmp_path / "a.xlsx", [Document(text="a" * 40_000)])
    assert not list(tmp_path.iterdir())


def test_json_suffix_writes_a_bioasq_submission(tmp_path):
    (tmp_path / "a.csv").write_text("pmid,title\n11,A\n")
    output_path = write_with_headings(tmp_path / "a.csv", tmp_path / "a.json", "Zinc")
    submission = json.loads(output_path.read_text())
    assert submission == {"documents": [{"pmid": 11, "labels": ["id-Zinc"]}]}


@requires_datasets
@pytest.mark.parametrize("format_name", ["ris", "medline", "csv", "xlsx"])
def test_real_exports_read_the_same_after_headings_are_added(tmp_path, format_name):
    for path in (DATA_DIRECTORY / "formats" / format_name).iterdir():
        for suffix in (format_name, "xlsx"):
            output_path = write_with_headings(path, tmp_path / f"a.{suffix}", "Zinc")
            assert get_main_fields(read(output_path)) == get_main_fields(read(path)), path.name
