"""The table of formats, and adding a format to it."""

import io

import pytest

from semindex import Document, Heading, SemindexError, Suggestion, read, write
from semindex.formats.detection import detect_format
from semindex.formats.file_format import FileFormat
from semindex.formats.registry import FILE_FORMATS, list_input_formats, list_output_formats
from semindex.formats.reviewed import write_reviewed_file
from semindex.formats.source import open_source
from semindex.formats.writer import resolve_output_format

DOCUMENTS = [Document(id="a", text="Fins regrow"), Document(id="b", text="Tails do not")]


def is_toy(source):
    return source.head.startswith(b"TOY|")


def read_toy(source):
    for _, line in source.read_lines():
        _, document_id, text, _ = line.split("|")
        yield Document(id=document_id, text=text)


def write_toy(pairs, stream):
    for document, suggestion in pairs:
        names = ",".join(heading.name for heading in suggestion.headings) if suggestion else ""
        stream.write(f"TOY|{document.id}|{document.text}|{names}\n".encode())


@pytest.fixture
def toy_format():
    file_format = FileFormat("toy", (".ty",), is_toy, read_toy, write_toy)
    FILE_FORMATS.append(file_format)
    yield file_format
    FILE_FORMATS.remove(file_format)


@pytest.mark.usefixtures("toy_format")
class TestRegisteredFormat:
    @pytest.mark.parametrize(
        ("name", "format_name"), [("a.ty", None), ("a.toy", None), ("a.ty.gz", None), ("a", "toy")]
    )
    def test_is_written_and_detected(self, tmp_path, name, format_name):
        write(tmp_path / name, DOCUMENTS, format=format_name)
        with open_source(tmp_path / name) as source:
            assert detect_format(source).name == "toy"
        assert list(read(tmp_path / name)) == DOCUMENTS

    def test_is_found_in_a_directory(self, tmp_path):
        write(tmp_path / "a.ty", DOCUMENTS)
        assert list(read(tmp_path)) == list(read(tmp_path, format="toy")) == DOCUMENTS

    def test_is_listed_and_has_an_output_suffix(self):
        assert "toy" in set(list_input_formats()) & set(list_output_formats())
        assert resolve_output_format(None, "toy").get_output_suffix() == ".toy"

    def test_is_kept_for_a_reviewed_file(self, tmp_path):
        write(tmp_path / "a.ty", DOCUMENTS[:1])
        suggestions = iter([Suggestion("a", [Heading("D1", "Fins", 0.5)])])
        stream = io.BytesIO()
        assert write_reviewed_file(read(tmp_path / "a.ty"), suggestions, stream) == ".ty"
        assert stream.getvalue() == b"TOY|a|Fins regrow|Fins\n"


def test_format_names_are_stable():
    common_names = {"bioasq", "csv", "jsonl", "medline", "parquet", "ris", "tsv", "xlsx"}
    input_names = {"annif", "bioc", "i2b2", "iob", "jats", "json", "pubmed", "pubtator", "text"}
    assert list_input_formats() == sorted(common_names | input_names)
    assert list_output_formats() == sorted(common_names | {"table"})


def test_format_must_support_the_operation(tmp_path):
    with pytest.raises(SemindexError, match="no input format 'table'; choose from annif"):
        read(tmp_path, format="table")
    with pytest.raises(SemindexError, match="no format 'pubmed'; choose from bioasq"):
        write(tmp_path / "a", DOCUMENTS, format="pubmed")


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [(".json", "bioasq"), (".NBIB", "medline"), (".tab.gz", "tsv"), (".txt", "jsonl")],
)
def test_suffix_selects_the_output_format(tmp_path, suffix, expected):
    assert resolve_output_format(tmp_path / f"a{suffix}", None).name == expected


@pytest.mark.parametrize("suffix", [".xml", ".zip"])
def test_suffix_of_an_input_only_format_is_rejected_for_output(tmp_path, suffix):
    with pytest.raises(SemindexError, match="is not written"):
        write(tmp_path / f"a{suffix}", DOCUMENTS)


@pytest.mark.parametrize(
    ("content", "expected"),
    [("PMID- 1\nAB  - A\nTY  - B\n", "medline"), ("TY  - JOUR\nPMID- 1\nER  - \n", "ris")],
)
def test_first_tagged_record_decides_between_ris_and_medline(tmp_path, content, expected):
    (tmp_path / "a").write_text(content)
    with open_source(tmp_path / "a") as source:
        assert detect_format(source).name == expected
