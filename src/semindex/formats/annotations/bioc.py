"""BioC, as XML or JSON, and PubTator. Their annotations are mentions, not headings."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from semindex.data.dates import parse_year
from semindex.data.document import Annotation, Document, parse_pmid
from semindex.formats.annotations.spans import OFFSET_MISMATCH_MESSAGE
from semindex.formats.source import Source

_PUBTATOR_TEXT = re.compile(r"(?P<id>[^|\t\r\n]{1,200})\|(?P<field>[ta])\|")
_PUBTATOR_MENTION = re.compile(
    r"[^\t]+\t(?P<start>\d{1,9})\t(?P<end>\d{1,9})\t(?P<quote>[^\t]*)\t(?P<label>[^\t]+)"
)
_PUBMED_SOURCE = re.compile(r'(?:<source>|"source"\s*:\s*")(?:PubMed|PubTator)[<"]', re.IGNORECASE)
_SOURCE_SEARCH_LENGTH = 500
_NON_ALPHANUMERIC = re.compile(r"[^A-Za-z0-9]")


class _Mention(NamedTuple):
    line_number: int
    annotation: Annotation
    quote: str


class _BiocSentence(msgspec.Struct):
    text: str | None = None


class _BiocPassage(_BiocSentence):
    infons: dict[str, Any] = {}
    sentences: list[_BiocSentence] = []


class _BiocDocument(msgspec.Struct):
    passages: list[_BiocPassage]
    id: str | int | None = None
    pmid: Any = None


def read_xml(source: Source) -> Iterator[Document]:
    """Yield one document for each <document> element."""
    from semindex.formats.xml_stream import get_text, iterate_elements

    for record_number, element in enumerate(iterate_elements(source, "document"), 1):
        passages = [
            _BiocPassage(
                get_text(passage.find("text")),
                {infon.get("key", ""): infon.text for infon in passage.iterchildren("infon")},
                [_BiocSentence(get_text(text)) for text in passage.iterfind("sentence/text")],
            )
            for passage in element.iterchildren("passage")
        ]
        record = _BiocDocument(passages, get_text(element.find("id")))
        yield _build_document(record, record_number, source, element.sourceline)


def convert_json_record(
    record: dict[str, Any], record_number: int, source: Source, line_number: int
) -> Document:
    """Convert one element of a collection's `documents`."""
    try:
        bioc_document = msgspec.convert(record, _BiocDocument)
    except msgspec.ValidationError as error:
        message = f"this is not BioC ({error}); correct the record"
        raise source.build_error(line_number, message) from error
    return _build_document(bioc_document, record_number, source, line_number)


def _build_document(
    record: _BiocDocument, record_number: int, source: Source, line_number: int | None
) -> Document:
    """A leading title passage is the title. The other passages, except references, are the text."""
    title = ""
    texts: list[str] = []
    for passage in record.passages:
        sentences = (sentence.text.strip() for sentence in passage.sentences if sentence.text)
        text = (passage.text or "").strip() or " ".join(sentences)
        passage_types = {str(passage.infons.get(key)).lower() for key in ("type", "section_type")}
        if not title and not texts and passage_types & {"title", "front"}:
            title = text
        elif text and "ref" not in passage_types:
            texts.append(text)
    infons = record.passages[0].infons if record.passages else {}
    pmid = infons.get("article-id_pmid") or record.pmid
    # The id of a full text is its PMC number, even in a collection from PubTator.
    if (
        not pmid
        and "article-id_pmc" not in infons
        and _PUBMED_SOURCE.search(source.head_text, 0, _SOURCE_SEARCH_LENGTH)
    ):
        pmid = record.id
    return Document(
        id=str(record.id or record_number),
        pmid=parse_pmid(str(pmid)),
        title=title,
        text=" ".join(texts),
        year=parse_year(str(infons.get("year"))),
        origin=source.format_location(line_number),
    )


def is_pubtator(source: Source) -> bool:
    return bool(_PUBTATOR_TEXT.match(source.head_text.lstrip()))


def read_pubtator(source: Source) -> Iterator[Document]:
    """Read `ID|t|title` and `ID|a|abstract` lines, each followed by tab-separated annotations."""
    document = None
    mentions: list[_Mention] = []
    for line_number, line in source.read_lines():
        if match := _PUBTATOR_TEXT.match(line):
            record_id = match["id"].strip()
            is_title = match["field"] == "t"
            if document is None or is_title or document.id != record_id or document.text:
                if document:
                    yield _attach_mentions(source, document, mentions)
                mentions = []
                origin = source.format_location(line_number)
                document = Document(id=record_id, pmid=parse_pmid(record_id), origin=origin)
            text = line[match.end() :].rstrip("\r\n")
            if is_title:
                document.title = text
            else:
                document.text = text
        elif source.options.annotated and document and (match := _PUBTATOR_MENTION.match(line)):
            annotation = Annotation(match["label"].strip(), int(match["start"]), int(match["end"]))
            mentions.append(_Mention(line_number, annotation, match["quote"]))
        elif "\t" not in line and line.strip():
            raise source.build_error(
                line_number, "expected ID|t|title, ID|a|abstract or a mention; correct the line"
            )
    if document:
        yield _attach_mentions(source, document, mentions)


def _attach_mentions(source: Source, document: Document, mentions: list[_Mention]) -> Document:
    """If annotations are requested, join the title and the abstract, as the offsets assume."""
    if not source.options.annotated:
        return document
    text = f"{document.title} {document.text}"
    for line_number, (_, start, end), quote in mentions:
        # PubTator normalizes the punctuation of its quotes.
        if _NON_ALPHANUMERIC.sub("", text[start:end]) != _NON_ALPHANUMERIC.sub("", quote):
            raise source.build_error(line_number, OFFSET_MISMATCH_MESSAGE)
    annotations = [mention.annotation for mention in mentions]
    return msgspec.structs.replace(document, title="", text=text, annotations=annotations)
