"""Detection, decompression, directories, and errors for invalid input."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semindex import SemindexError, read
from semindex.formats.source import MAX_RECORD_BYTES

JSON_LINES = """{"id": 7, "title": "T", "text": "café", "year": 1999, "labels": ["a"]}
{"text": "B"}
""".encode()


def build_zip(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/a.jsonl", content)
    return stream.getvalue()


RECORDS = [json.loads(line) for line in JSON_LINES.splitlines()]


def read_fields(tmp_path, content, name="input"):
    (tmp_path / name).write_bytes(content)
    return [(d.id, d.title, d.text, d.year, d.labels) for d in read(tmp_path / name)]


@pytest.mark.parametrize(
    "content",
    [
        JSON_LINES,
        gzip.compress(JSON_LINES),
        bz2.compress(JSON_LINES),
        lzma.compress(JSON_LINES),
        build_zip(JSON_LINES),
        json.dumps(RECORDS).encode(),
        json.dumps({"meta": {"n": 2}, "records": RECORDS, "done": 1}, indent=2).encode(),
        "".join(json.dumps(record, indent=1) for record in RECORDS).encode(),
        b"\xef\xbb\xbf" + JSON_LINES,
        JSON_LINES.replace(b"\n", b"\r\n\r\n"),
        JSON_LINES.replace(b"\n", b"\r"),
        b"\n \n" + JSON_LINES.rstrip(),
        JSON_LINES.replace(b'"title"', b'"Title"').replace(b'"text"', b'"Abstract"'),
        JSON_LINES.replace(b"1999", b'"31/12/1999"').replace(b'["a"]', b'"a"'),
    ],
    ids=range(14),
)
def test_json_is_read_in_any_layout_and_compression(tmp_path, content):
    assert read_fields(tmp_path, content) == [
        ("7", "T", "café", 1999, ["a"]),
        ("2", "", "B", None, None),
    ]


def test_text_file_is_one_document_with_line_endings_unchanged(tmp_path):
    text = "[A title]\r\n\r\n<5% had {this}."
    assert read_fields(tmp_path, text.encode(), "a.txt") == [("a", "", text, None, None)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", JSON_LINES + b'{"text": "cut', "a.jsonl, line 3: .*one JSON record"),
        ("a.jsonl", b"oops\n" + JSON_LINES, "line 1: invalid JSON"),
        ("a", JSON_LINES + b"[1]", "line 3: Expected `object`"),
        ("a", b'{"blurb": "x"}', 'line 1: the record has no "title" or "text"'),
        ("a", b'{"text": ["a"]}', "line 1: the field 'text' must be a string"),
        ("a", b'{"text": "x", "y":' + b"[" * 100_000, "line 1: .*nested too deeply"),
        ("a", JSON_LINES + b'{"text": "caf\xe9"}', "line 3: the text is not UTF-8"),
        ("a", "words".encode("utf-16"), "not UTF-8; .*--encoding"),
        ("a.gz", gzip.compress(JSON_LINES)[:-9], "a.gz, near byte .*truncated"),
        ("a.txt", b"1.\nTY  - JOUR\nTI  - cut", "line 2: the record has no ER line"),
        ("a", b"Ref;Blurb\n1;Fins\n2;Tails\n", "no header row names .*--text-column"),
        ("a.ris", b"only prose", "read as ris, it has no record"),
        ("a.csv", b"title,abstract\n", "read as csv, it has no record"),
        ("a.json", b'{"articles": []}', "no record"),
        ("a.json", b'[{"text": "a"},\n{"text": "b"}', "line 2: .*truncated"),
        ("a.xml", b"<PubmedArticleSet/>", "no record"),
        ("a", b"PK\x03\x04\x00\x00", "corrupt"),
        ("a", b"PAR1\x15", "Parquet file is corrupt"),
        ("a.txt", b"@article{key,\n title={T}}", "BibTeX is not supported"),
        ("a.xls", b"\xd0\xcf\x11\xe0\0", "old Excel workbook"),
        ("a.xml", b"<html><body/></html>", "<html> is not supported"),
    ],
    # Ids omit the bytes, because gzip stores a timestamp and all workers need the same ids.
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_invalid_input_error_gives_the_location_and_cause(tmp_path, name, content, message):
    with pytest.raises(SemindexError, match=message) as error_info:
        read_fields(tmp_path, content, name)
    assert str(error_info.value).startswith(str(tmp_path / name))


@pytest.mark.parametrize(
    "start",
    [b'{"text": "', b'[{"text": "', b"", b"<PubmedArticleSet>", b"TY  - JOUR\n", b'id,text\n1,"'],
)
@pytest.mark.parametrize("filler", [b"a ", b"<i/>" * 20 + b"\n"], ids=["line", "lines"])
def test_oversized_record_is_rejected(tmp_path, start, filler):
    with pytest.raises(SemindexError, match=r"over 16 MB|invalid (XML|JSON)"):
        read_fields(tmp_path, start + filler * (MAX_RECORD_BYTES // len(filler) + 2**17))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, build_zip])
def test_decompression_bomb_is_rejected(tmp_path, compress):
    line = b'{"text": "' + b"a" * 100_000 + b'"}\n'
    with pytest.raises(SemindexError, match="expands over 300 times"):
        read_fields(tmp_path, compress(line * 200))


def test_decompression_bomb_is_rejected_within_a_few_records(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(b'{"text": "' + b"a" * 2**20 + b'"}\n') * 300)
    document_ids = []
    with pytest.raises(SemindexError, match="expands over"):
        document_ids.extend(document.id for document in read(tmp_path / "a"))
    assert 0 < len(document_ids) < 10


def test_directory_is_read_in_natural_order_with_annif_labels(tmp_path, caplog):
    (tmp_path / "sub").mkdir()
    files = {
        "d10.txt": "ten",
        "d10.key": "Asthma\n\n",
        "d2.txt": "two",
        "d2.tsv": "<http://x/1>\tOne\n<http://x/2>\n",
        "sub/e.json": '{\n"text": "e", "subjects": [{"label": "Cats"}],\n'
        '"metadata": {"title": "E"}}',
        "sub/f.txt": "f",
        "photo.png": "",
        ".hidden.txt": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert [(d.id, d.title, d.text, d.labels) for d in read(tmp_path)] == [
        ("d2", "", "two", ["http://x/1", "http://x/2"]),
        ("d10", "", "ten", ["Asthma"]),
        ("1", "E", "e", ["Cats"]),
        ("sub/f", "", "f", None),
    ]
    assert caplog.messages == [f"{tmp_path}: skipped 1 files with unsupported suffixes (.png)"]


def test_format_and_encoding_options_override_detection(tmp_path):
    (tmp_path / "a").write_bytes("title;abstract\r\nCafé;B\r\n".encode("cp1252"))
    assert [d.title for d in read(tmp_path / "a", encoding="cp1252")] == ["Café"]
    [document] = read(tmp_path / "a", encoding="cp1252", format="text")
    assert document.text.startswith("title;")


@pytest.mark.parametrize(
    "text",
    [
        "Title, abstract and keywords were screened.\nThen, more.",
        "Abstract\nWe did.",
        "PAR1 is a receptor.",
        "We noted author, title, year, journal\nand design.",
    ],
)
def test_prose_is_detected_as_text(tmp_path, text):
    assert read_fields(tmp_path, text.encode())[0][2] == text


def test_titles_without_abstracts_get_one_warning(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("PMID,Title\n1,A\n2,B\n")
    assert len(list(read(tmp_path / "a.csv", tmp_path / "a.csv"))) == 4
    [message] = caplog.messages
    assert message.startswith("4 of 4 records have a title but no abstract")


@given(st.lists(st.tuples(st.text(), st.text()), min_size=1, max_size=4))
def test_any_text_round_trips_through_json_lines(tmp_path_factory, pairs):
    lines = [json.dumps({"title": a, "text": b}, ensure_ascii=False) for a, b in pairs]
    records = read_fields(tmp_path_factory.mktemp("lines"), "\n".join(lines).encode())
    assert [(title, text) for _, title, text, _, _ in records] == pairs
