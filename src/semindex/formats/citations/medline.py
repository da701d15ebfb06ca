"""MEDLINE's tagged text, which PubMed saves as .nbib."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import BinaryIO

from semindex.data.dates import parse_year
from semindex.data.document import Document, TaggedRecord, parse_pmid, select_title
from semindex.data.suggestion import Heading
from semindex.formats.citations import tagged
from semindex.formats.citations.tagged import collapse_whitespace, get_first_value
from semindex.formats.file_format import OutputPairs, Tags
from semindex.formats.source import Source

# A generated record without a PMID starts with its owner, and has its id under OID (other id).
_OWNER_LINE = "OWN - semindex"
_OTHER_ID_PREFIX = "semindex: "
RECORD_START = re.compile(f"PMID-|PMC -|{_OWNER_LINE}")
_SIGNATURE = re.compile(rf"[\r\n](?:{RECORD_START.pattern})")
# PubMed's records start with PMID, and PubMed Central's with PMC. Each also has the other tag.
_PUBMED_RECORD_START = re.compile(f"PMID-|{_OWNER_LINE}")
_PMC_RECORD_START = re.compile(f"PMC -|{_OWNER_LINE}")
_TAG = re.compile(r"[A-Z][A-Z0-9 ]{3}-")
# The text after this prefix is in another language, or only states that an abstract exists.
_PUBLISHER_ABSTRACT_PREFIX = "Publisher: "


def is_medline(source: Source) -> bool:
    return tagged.search_preamble(source, _SIGNATURE) is not None


def read_documents(source: Source) -> Iterator[Document]:
    first_line = next(filter(RECORD_START.match, source.head_text.splitlines()), "")
    start_pattern = _PMC_RECORD_START if first_line.startswith("PMC") else _PUBMED_RECORD_START
    records = tagged.split_records(source, start_pattern)
    for record_number, (line_number, lines) in enumerate(records, 1):
        tags = parse_tags(lines)
        if len(tags.get("PMID", ())) > 1 or len(tags.get("TI", ())) > 1:
            raise source.build_error(
                line_number,
                "the record has several PMID or TI tags; keep each type of export in its own file",
            )
        document = Document(
            id=_get_other_id(tags) or get_first_value(tags, "PMID", "PMC") or str(record_number),
            pmid=parse_pmid(get_first_value(tags, "PMID")),
            title=select_title(get_first_value(tags, tag) for tag in ("TI", "TT", "BTI")),
            text=get_first_value(tags, "AB") or _get_other_abstract(tags),
            journal=get_first_value(tags, "JT", "TA") or None,
            year=parse_year(get_first_value(tags, "DP")),
            origin=source.format_location(line_number),
            record=TaggedRecord("medline", lines),
        )
        yield document.set_mesh_headings(tags.get("MH", ()))


def parse_tags(lines: list[str]) -> Tags:
    """Return each tag's values, with wrapped lines joined: a heading can wrap in a qualifier."""
    tag_fragments: dict[str, list[list[str]]] = {}
    fragments: list[str] = []
    for line in tagged.remove_marked_lines(lines):
        if _TAG.match(line):
            fragments = [line[5:].strip()]
            tag_fragments.setdefault(line[:4].rstrip(), []).append(fragments)
        else:
            fragments.append(line.strip())
    return {
        tag: [" ".join(filter(None, fragments)) for fragments in values]
        for tag, values in tag_fragments.items()
    }


def _get_other_id(tags: Tags) -> str:
    for value in tags.get("OID", ()):
        if value.startswith(_OTHER_ID_PREFIX):
            return value.removeprefix(_OTHER_ID_PREFIX)
    return ""


def _get_other_abstract(tags: Tags) -> str:
    if get_first_value(tags, "OABL") not in ("", "eng"):
        return ""
    abstracts = tags.get("OAB", ())
    return next((text for text in abstracts if not text.startswith(_PUBLISHER_ABSTRACT_PREFIX)), "")


def write_documents(pairs: OutputPairs, stream: BinaryIO) -> None:
    """Write each input record, or a generated one, with the headings under OT (other term)."""
    tagged.write_records(pairs, stream, "medline", _build_lines, _insert_headings)


def _insert_headings(lines: list[str], headings: Sequence[Heading]) -> str:
    end_index = max(i for i, line in enumerate(lines) if line.strip()) + 1
    new_lines = [f"OT  - {tagged.format_keyword(heading)}" for heading in headings]
    if end_index == len(lines):
        new_lines.append("")  # an empty line separates records
    return tagged.insert_lines(lines, end_index, new_lines)


def _build_lines(document: Document) -> list[str]:
    fields = {
        "DP": document.year,
        "TI": document.title,
        "AB": document.text,
        "JT": document.journal,
    }
    lines = [f"{line}\n" for line in _format_ids(document)]
    tag_values = chain(fields.items(), _generate_mesh_fields(document))
    lines += [f"{tag:4}- {collapse_whitespace(value)}\n" for tag, value in tag_values if value]
    return lines


def _format_ids(document: Document) -> Iterator[str]:
    """Yield the first lines of a record. Only `document.pmid` is ever written as a PMID."""
    pmid = parse_pmid(document.pmid or "")
    document_id = collapse_whitespace(document.id)
    yield f"PMID- {pmid}" if pmid else _OWNER_LINE
    if document_id and document_id != pmid:
        yield f"OID - {_OTHER_ID_PREFIX}{document_id}"
    if tagged.DOI_PATTERN.fullmatch(document_id):
        yield f"AID - {document_id} [doi]"


def _generate_mesh_fields(document: Document) -> Iterator[tuple[str, str]]:
    for label in document.labels or ():
        star = "*" if label in (document.major or ()) else ""
        yield "MH", "/".join([star + label, *(document.qualifiers or {}).get(label, ())])
