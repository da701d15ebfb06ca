"""The table of document formats. To add a format, write its module and add one row."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.formats import jsonl, signatures, terminal
from semindex.formats.annotations import bioc
from semindex.formats.citations import medline, plain, ris
from semindex.formats.file_format import FileFormat, Tags
from semindex.formats.source import Source
from semindex.formats.tables import delimited, header
from semindex.formats.tables import reader as table_reader
from semindex.formats.tables import writer as table_writer


def _import_lazily(module_name: str, function_name: str) -> Callable[..., Any]:
    """Return a function that imports its module when it is called, to keep start-up fast."""

    def call_function(*arguments: Any) -> Any:
        module = import_module(f"semindex.formats.{module_name}")
        return getattr(module, function_name)(*arguments)

    return call_function


_read_json = _import_lazily("json_reader", "read_documents")


def _read_bioc(source: Source) -> Iterator[Document]:
    is_xml = source.head_text.lstrip().startswith("<")
    return bioc.read_xml(source) if is_xml else _read_json(source)


def _parse_tags(format_name: str, lines: list[str]) -> Tags:
    parsers = (row.parse_tags for row in FILE_FORMATS if row.name == format_name)
    return (next(parsers, None) or medline.parse_tags)(lines)


def is_delimited_table(source: Source) -> bool:
    """Return whether the input is CSV or TSV."""
    has_known_suffix = find_suffix_format(source.suffix) is not None
    return header.is_delimited_table(source, has_known_suffix=has_known_suffix)


# Detection and suffix lookup take the first row that matches.
FILE_FORMATS = [
    FileFormat(
        "xlsx",
        (".xlsx", signatures.ZIP_SUFFIX),
        signatures.is_zip,
        table_reader.read_workbook,
        partial(table_writer.write_workbook, parse_tags=_parse_tags),
        is_zip=True,
        is_binary=True,
    ),
    FileFormat(
        "parquet",
        (".parquet",),
        signatures.is_parquet,
        table_reader.read_parquet,
        partial(table_writer.write_parquet, parse_tags=_parse_tags),
        is_binary=True,
    ),
    FileFormat(
        "pubmed",
        (".xml",),
        signatures.is_pubmed_xml,
        _import_lazily("citations.pubmed", "read_documents"),
        is_xml=True,
        is_versioned=True,
        write_reviewed=_import_lazily("citations.pubmed", "write_reviewed"),
    ),
    FileFormat(
        "jats",
        (".nxml",),
        signatures.is_jats,
        _import_lazily("citations.jats", "read_documents"),
        is_xml=True,
    ),
    FileFormat("bioc", (), signatures.is_bioc_xml, _read_bioc),
    FileFormat(
        "i2b2",
        (),
        signatures.is_i2b2,
        _import_lazily("annotations.i2b2", "read_documents"),
        is_xml=True,
    ),
    # One reader handles every layout of JSON, so this row detects those of the next two as well.
    FileFormat(
        "json",
        (".json", ".jsonl", ".ndjson"),
        signatures.is_json,
        _read_json,
        is_suffix_conclusive=True,
        write_reviewed=jsonl.write_reviewed_json,
    ),
    FileFormat("jsonl", (".jsonl",), None, _read_json, jsonl.write_documents),
    FileFormat("bioasq", (".json",), None, _read_json, jsonl.write_bioasq, output_suffix=".json"),
    # The reader chooses the separator, so this row detects TSV as well.
    FileFormat(
        "csv",
        delimited.CSV_SUFFIXES,
        is_delimited_table,
        table_reader.read_delimited,
        partial(table_writer.write_csv, parse_tags=_parse_tags),
        is_heuristic=True,
        is_suffix_conclusive=True,
        select_reviewed_format=table_writer.select_delimited_format,
    ),
    FileFormat(
        "tsv",
        delimited.TSV_SUFFIXES,
        None,
        table_reader.read_delimited,
        partial(table_writer.write_tsv, parse_tags=_parse_tags),
        is_suffix_conclusive=True,
        select_reviewed_format=table_writer.select_delimited_format,
    ),
    FileFormat(
        "ris",
        (".ris",),
        ris.is_ris,
        ris.read_documents,
        ris.write_documents,
        is_heuristic=True,
        parse_tags=ris.parse_tags,
    ),
    FileFormat(
        "medline",
        (".nbib", ".medline"),
        medline.is_medline,
        medline.read_documents,
        medline.write_documents,
        is_heuristic=True,
        parse_tags=medline.parse_tags,
        output_suffix=".nbib",
    ),
    FileFormat(
        "pubtator",
        (".pubtator",),
        bioc.is_pubtator,
        bioc.read_pubtator,
        is_heuristic=True,
    ),
    FileFormat("annif", (), plain.is_annif_tsv, plain.read_annif_tsv, is_heuristic=True),
    FileFormat("iob", read=_import_lazily("annotations.iob", "read_documents")),
    FileFormat("text", plain.TEXT_SUFFIXES, read=plain.read_documents, is_single_document=True),
    FileFormat("table", write=terminal.write_blocks, output_suffix=".txt"),
]


def list_input_formats() -> list[str]:
    return sorted(row.name for row in FILE_FORMATS if row.read)


def list_output_formats() -> list[str]:
    return sorted(row.name for row in FILE_FORMATS if row.write)


def get_input_format(name: str) -> FileFormat:
    """Return the readable format `name`, or raise."""
    for row in FILE_FORMATS:
        if row.name == name and row.read:
            return row
    choices = ", ".join(list_input_formats())
    raise SemindexError(f"there is no input format {name!r}; choose from {choices}")


def get_output_format(name: str) -> FileFormat:
    """Return the writable format `name`, or raise."""
    for row in FILE_FORMATS:
        if row.name == name and row.write:
            return row
    choices = ", ".join(list_output_formats())
    raise SemindexError(f"there is no format {name!r}; choose from {choices}")


def validate_input_format(name: str | None) -> str | None:
    """Return `name`, which must be None or the name of a readable format."""
    return None if name is None else get_input_format(name).name


def find_suffix_format(suffix: str) -> FileFormat | None:
    """Return the readable format that has `suffix`, if there is one."""
    for row in FILE_FORMATS:
        if suffix in row.suffixes and row.read:
            return row
    return None
