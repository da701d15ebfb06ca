"""RIS, in the dialects of EndNote, Zotero, Ovid, Embase, Scopus and Cochrane."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from semindex.data.dates import parse_year
from semindex.data.document import Document, TaggedRecord, parse_pmid
from semindex.data.mesh import parse_heading
from semindex.data.suggestion import Heading
from semindex.formats.citations import medline, tagged
from semindex.formats.citations.tagged import collapse_whitespace, get_first_value
from semindex.formats.file_format import OutputPairs, Tags
from semindex.formats.source import Source

_RECORD_START = re.compile(r"\s{0,4}TY\s{1,3}-(?:\s|$)")
_RECORD_END = re.compile(r"\s{0,4}ER\s{1,3}-")
_RIS_OR_MEDLINE_START = re.compile(
    rf"[\r\n](?:(?P<ris>{_RECORD_START.pattern})|{medline.RECORD_START.pattern})", re.MULTILINE
)
# Text editors can replace the hyphen with a dash.
_TAG = re.compile(r"\s{0,4}([A-Z][A-Z0-9])(?:\s\s[-–—]|\s-(?=\s|$))")
_PMID_IN_TEXT = re.compile(r"(?:PUBMED |PMID:? ?|pubmed(?:\.ncbi\.nlm\.nih\.gov)?/)(\d{1,9})\b")
_PMID_IN_OVID_LINK = re.compile(r"[?&]AN=(\d{1,9})\b")
_MEDLINE_DATABASE = re.compile(r"MEDLINE|PubMed|^NLM$", re.IGNORECASE)
_UNINDEXED_DATABASE = re.compile(r"not-MEDLINE|Epub|Publisher", re.IGNORECASE)


def is_ris(source: Source) -> bool:
    """Return whether the first tagged record is RIS. MEDLINE can have a similar line later."""
    match = tagged.search_preamble(source, _RIS_OR_MEDLINE_START)
    return bool(match and match["ris"])


def read_documents(source: Source) -> Iterator[Document]:
    """Yield a document for each record. Text between records is kept only in `Document.record`."""
    records = tagged.split_records(source, _RECORD_START)
    for record_number, (line_number, lines) in enumerate(records, 1):
        end_count = sum(1 for line in lines if "ER" in line[:6] and _RECORD_END.match(line))
        if end_count != 1:
            cause = "a record without TY follows" if end_count else "the record has no ER line"
            message = f"{cause}; the file is truncated or corrupt, export it again"
            raise source.build_error(line_number, message)
        tags = parse_tags(lines)
        pmid = _find_pmid(tags)
        document = Document(
            id=_select_id(tags, pmid) or str(record_number),
            pmid=parse_pmid(pmid),
            title=get_first_value(tags, "TI", "T1", "CT", "BT", "ST"),
            text=" ".join(tags.get("AB", ())).strip() or " ".join(tags.get("N2", ())).strip(),
            journal=get_first_value(tags, "JF", "T2", "JO", "JA", "J2") or None,
            year=parse_year(get_first_value(tags, "PY", "Y1", "DA")),
            origin=source.format_location(line_number),
            record=TaggedRecord("ris", lines),
        )
        yield document.set_mesh_headings(_select_mesh_keywords(tags))


def parse_tags(lines: list[str]) -> Tags:
    """Return each tag's values.

    An untagged line continues the previous value, except after KW, where it is another keyword, as
    EndNote writes them.
    """
    tag_fragments: dict[str, list[list[str]]] = {}
    tag = ""
    for line in tagged.remove_marked_lines(lines):
        if match := _TAG.match(line):
            if match[1] == "ER":
                break
            tag = match[1]
            tag_fragments.setdefault(tag, []).append([line[match.end() :].strip()])
        elif tag == "KW" and line.strip():
            tag_fragments[tag].append([line.strip()])
        elif tag and line.strip():
            tag_fragments[tag][-1].append(line.strip())
    return {
        tag: [" ".join(fragments).strip() for fragments in values]
        for tag, values in tag_fragments.items()
    }


def _find_pmid(tags: Tags) -> str:
    """Return the PMID, or "". A bare number counts only under its database's tag for PMIDs."""
    database = get_first_value(tags, "DB").lower()
    pmid_tags = ["PM"]
    if database.startswith("embase"):
        pmid_tags.append("C5")
    elif database.startswith("scopus"):
        pmid_tags.append("C2")
    elif _is_from_medline(tags):
        pmid_tags.append("AN")
        if "ovid" in database:
            pmid_tags.append("ID")
            if match := _PMID_IN_OVID_LINK.search(get_first_value(tags, "L2", "UR")):
                return match[1]
    for tag in pmid_tags:
        for value in tags.get(tag, ()):
            if value.isdecimal():
                return value
    free_text = " ".join(value for tag in ("C3", "AN", "UR", "M2") for value in tags.get(tag, ()))
    match = _PMID_IN_TEXT.search(free_text)
    return match[1] if match else ""


def _select_id(tags: Tags, pmid: str) -> str:
    record_id = get_first_value(tags, "ID")
    # `_build_lines` writes the PMID in this form, and the document's id under ID.
    if record_id and "DB" not in tags and tags.get("AN") == [f"PMID: {pmid}"]:
        return record_id
    if pmid:
        return pmid
    match = tagged.DOI_PATTERN.search(get_first_value(tags, "DO"))
    doi = match[0] if match else ""
    if record_id.isdecimal():  # it may be only a row number in a reference manager
        return doi or record_id
    return record_id or doi or get_first_value(tags, "AN")


def _is_from_medline(tags: Tags) -> bool:
    database = get_first_value(tags, "DB")
    provider = get_first_value(tags, "DP")
    if database.lower().startswith("embase"):
        return False
    return bool(_MEDLINE_DATABASE.search(database) or _MEDLINE_DATABASE.search(provider))


def _select_mesh_keywords(tags: Tags) -> list[str]:
    """Return the keywords that are certainly MeSH. Only Ovid and EndNote make that decidable."""
    keywords = tags.get("KW", [])
    database = get_first_value(tags, "DB")
    if not _is_from_medline(tags) or _UNINDEXED_DATABASE.search(database):
        return []
    if "ovid" in database.lower():
        return keywords
    # EndNote appends author keywords to the MeSH headings, which NLM sorts alphabetically. So MeSH
    # extends to the last keyword with a qualifier or a species tag, and on while the order holds.
    names = []
    mesh_count = 0
    for name, _, qualifiers in map(parse_heading, keywords):
        names.append(name)
        if qualifiers or name in ("Humans", "Animals"):
            mesh_count = len(names)
    while 0 < mesh_count < len(names) and names[mesh_count - 1] < names[mesh_count] < "a":
        mesh_count += 1
    return keywords[:mesh_count]


def write_documents(pairs: OutputPairs, stream: BinaryIO) -> None:
    """Write each input record, or a generated one, with the headings under KW (keyword)."""
    tagged.write_records(pairs, stream, "ris", _build_lines, _insert_headings)


def _insert_headings(lines: list[str], headings: Sequence[Heading]) -> str:
    end_index = next(i for i, line in enumerate(lines) if _RECORD_END.match(line))
    new_lines = (f"KW  - {tagged.format_keyword(heading)}" for heading in headings)
    return tagged.insert_lines(lines, end_index, new_lines)


def _build_lines(document: Document) -> list[str]:
    fields = {
        "ID": document.id,
        "TI": document.title,
        "AB": document.text,
        "JF": document.journal,
        "PY": document.year,
    }
    if pmid := parse_pmid(document.pmid or ""):
        fields["AN"] = f"PMID: {pmid}"
    lines = [f"{tag}  - {collapse_whitespace(value)}\r\n" for tag, value in fields.items() if value]
    lines += [f"KW  - {collapse_whitespace(label)}\r\n" for label in document.labels or ()]
    return ["TY  - JOUR\r\n", *lines, "ER  - \r\n", "\r\n"]
