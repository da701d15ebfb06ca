"""JSON Lines and BioASQ JSON: writing documents and suggestions, and reading suggestions."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import msgspec

from semindex.data.document import Document, TableRecord, parse_pmid
from semindex.data.suggestion import Heading, Suggestion
from semindex.formats.file_format import OutputPairs
from semindex.formats.source import Source, open_source
from semindex.utils.files import AnyPath
from semindex.utils.surrogates import encode_json, has_surrogate_escape

logger = logging.getLogger(__name__)

SURROGATE_ESCAPE_MESSAGE = "a \\u escape is a lone surrogate (half a character)"
_BIOASQ_SUBMISSION_START = re.compile(r'"documents"\s*:\s*\[')


class OutputDocument(msgspec.Struct):
    """The fields of `Document` in JSON and table output, with their keys, in order.

    A field that has a default is omitted where its value is empty.
    """

    id: str
    title: str
    text: str
    journal: str | None
    year: int | None
    labels: Sequence[str] | None
    major: Sequence[str] | None
    qualifiers: dict[str, list[str]] | None
    indexing_method: str | None
    pmid: str | None = None
    undecided: Sequence[str] | None = msgspec.field(default=None, name="undecided_labels")
    note: str | None = msgspec.field(default=None, name="note_id")
    patient: str | None = msgspec.field(default=None, name="patient_id")


_OUTPUT_FIELDS = [
    (field.name, field.encode_name, field.required)
    for field in msgspec.structs.fields(OutputDocument)
]


class _PredictedHeading(msgspec.Struct, gc=False):
    id: str | int
    name: str = ""
    score: float = 1.0
    is_major: bool = False


class _Prediction(msgspec.Struct, gc=False):
    id: str | int
    headings: list[_PredictedHeading]


class _BioasqAnswer(msgspec.Struct, gc=False):
    labels: list[str]
    id: str | int | None = None
    pmid: str | int = ""


class _BioasqSubmission(msgspec.Struct):
    documents: list[_BioasqAnswer]


def read_suggestions(path: AnyPath) -> Iterator[Suggestion]:
    """Read the output of `suggest`, or another tool's predictions in the same format."""
    with open_source(path) as source:
        if _BIOASQ_SUBMISSION_START.search(source.head_text, 0, 1000):
            yield from _read_bioasq_submission(source)
            return
        for _, prediction in decode_lines(source, _Prediction):
            headings = [
                Heading(str(h.id), h.name, h.score, h.is_major) for h in prediction.headings
            ]
            yield Suggestion(str(prediction.id), headings)


def _read_bioasq_submission(source: Source) -> Iterator[Suggestion]:
    try:
        submission = msgspec.json.decode(source.open_text().read(), type=_BioasqSubmission)
    except (msgspec.DecodeError, RecursionError) as error:
        message = f"invalid BioASQ answers ({error}); correct the file"
        raise source.build_error(None, message) from error
    for answer in submission.documents:
        headings = [Heading(label, "", 1.0) for label in answer.labels]
        yield Suggestion(str(answer.pmid if answer.id is None else answer.id), headings)


def decode_lines[Record](source: Source, record_type: type[Record]) -> Iterator[tuple[int, Record]]:
    """Yield the line number and the record of each line that is not blank."""
    decode_line = msgspec.json.Decoder(record_type).decode
    for line_number, line in source.read_lines():
        if line.isspace() or not line:
            continue
        try:
            record = decode_line(line)
        except (msgspec.DecodeError, RecursionError) as error:
            if has_surrogate_escape(line):
                message = f"{SURROGATE_ESCAPE_MESSAGE}; correct or remove it"
            else:
                cause = "JSON is nested too deeply" if isinstance(error, RecursionError) else error
                message = f"{cause}; each line must be one JSON record"
            raise source.build_error(line_number, message) from error
        yield line_number, record


def project_document(document: Document) -> dict[str, Any]:
    """Return the keys and values that `OutputDocument` declares."""
    return {
        key: value
        for name, key, is_required in _OUTPUT_FIELDS
        if (value := getattr(document, name)) or is_required
    }


def write_lines(records: Iterable[Any], stream: BinaryIO) -> None:
    for record in records:
        stream.write(encode_json(record) + b"\n")


def write_collection(key: str, records: Iterable[Any], stream: BinaryIO) -> None:
    """Write one object with an array of `records` under `key`, one on each line, as BioASQ does."""
    stream.write(b'{"%s": [' % key.encode())
    for index, record in enumerate(records):
        stream.write((b",\n" if index else b"\n") + encode_json(record))
    stream.write(b"\n]}\n")


def write_documents(pairs: OutputPairs, stream: BinaryIO) -> None:
    """Write a line for each suggestion or, without suggestions, for each document."""
    records = (suggestion or project_document(document) for document, suggestion in pairs)
    write_lines(records, stream)


def write_bioasq(pairs: OutputPairs, stream: BinaryIO) -> None:
    """Write a submission to BioASQ's task A or, without suggestions, the documents."""
    write_collection("documents", _generate_bioasq_records(pairs), stream)


def _generate_bioasq_records(pairs: OutputPairs) -> Iterator[dict[str, Any]]:
    """An answer has the PMID as a number, the id if that differs, and the headings' ids."""
    missing_pmid_count = 0
    for document, suggestion in pairs:
        if suggestion is None:
            yield project_document(document)
            continue
        pmid = parse_pmid(document.pmid or "")
        answer: dict[str, Any] = {"pmid": int(pmid)} if pmid else {}
        if document.id != pmid:
            answer["id"] = document.id
        missing_pmid_count += pmid is None
        yield answer | {"labels": [heading.id for heading in suggestion.headings]}
    if missing_pmid_count:
        logger.warning(
            '%d records have no PMID, which BioASQ requires, and are written with "id" only; if '
            "their ids are PMIDs, name that column or key pmid",
            missing_pmid_count,
        )


def write_reviewed_json(
    source: Source,
    documents: Iterator[Document],
    suggestions: Iterator[Suggestion],
    stream: BinaryIO,
) -> str:
    """Write one object if `source` is named .json, and JSON Lines otherwise. Return the suffix."""
    if source.suffix != ".json":
        return write_reviewed_lines(documents, suggestions, stream)
    records = map(_build_reviewed_record, documents, suggestions, strict=True)
    write_collection("documents", records, stream)
    return source.suffix


def write_reviewed_lines(
    documents: Iterator[Document], suggestions: Iterator[Suggestion], stream: BinaryIO
) -> str:
    """Write each input record on a line, with the key "headings" added. Return the suffix."""
    write_lines(map(_build_reviewed_record, documents, suggestions, strict=True), stream)
    return ".jsonl"


def _build_reviewed_record(document: Document, suggestion: Suggestion) -> dict[str, Any]:
    if isinstance(document.record, TableRecord):
        fields = dict(zip(document.record.columns, document.record.cells, strict=True))
    else:
        fields = project_document(document)
    return fields | {"headings": suggestion.headings}
