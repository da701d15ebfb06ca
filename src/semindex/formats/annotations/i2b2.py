"""The XML of the i2b2/UTHealth 2014 risk-factor task, with one file for each note."""

import re
from collections.abc import Iterator

from lxml import etree

from semindex.data import i2b2
from semindex.data.document import Annotation, Document
from semindex.data.tagged_note import UNFAMILIAR_NOTICE, TaggedNote
from semindex.errors import SemindexError
from semindex.formats.annotations.spans import OFFSET_MISMATCH_MESSAGE, SpanAligner
from semindex.formats.source import MAX_RECORD_BYTES, Source
from semindex.formats.xml_stream import SAFE_PARSER_OPTIONS, Element
from semindex.utils.surrogates import replace_surrogates

NOTE_ID_PATTERN = re.compile(r"(?P<patient>\d+)-\d+")
_MAX_TAG_COUNT = 200_000
_MAX_OFFSET_DIGITS = 9
_INVALID_XML_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_documents(source: Source) -> Iterator[Document]:
    """Yield one note. Its labels are the keys that the official scorer would read."""
    root = _parse_root(source)
    id_match = NOTE_ID_PATTERN.match(source.path.stem)
    document = Document(
        id=id_match[0] if id_match else replace_surrogates(source.path.stem),
        text=root.findtext("TEXT") or "",
        patient=id_match["patient"] if id_match else None,
        origin=source.name,
    )
    tags = root.find("TAGS")
    if tags is not None:
        concept_tags = list(tags.iterchildren(*i2b2.CONCEPT_ATTRIBUTES))
        document_level_tags = [
            tag for tag in concept_tags if "start" not in tag.attrib and "end" not in tag.attrib
        ]
        document.labels = sorted(set(map(_parse_key, document_level_tags or concept_tags)))
        if source.options.annotated and document.text:
            document.annotations = list(_read_annotations(source, tags, SpanAligner(document.text)))
    yield document


def _parse_root(source: Source) -> Element:
    content = source.stream.read(MAX_RECORD_BYTES + 1).lstrip()
    if len(content) > MAX_RECORD_BYTES or content.count(b"<") > _MAX_TAG_COUNT:
        raise source.build_size_error(None)
    try:
        parser = etree.XMLParser(resolve_entities=False, huge_tree=True, **SAFE_PARSER_OPTIONS)
        root: Element = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:  # the parser's message may quote the note
        raise source.build_error(error.lineno, "invalid XML; export it again") from None
    return root


def _parse_key(tag: Element) -> str:
    attributes = dict(tag.items())
    if tag.tag == "FAMILY_HIST" and "indicator" not in attributes:
        has_span = "-1" not in (tag.get("start", "-1"), tag.get("end", "-1"))
        attributes["indicator"] = "present" if has_span else "not present"
    return i2b2.build_key(str(tag.tag), attributes)


def _read_annotations(source: Source, tags: Element, aligner: SpanAligner) -> Iterator[Annotation]:
    for tag in tags.iter(*i2b2.CONCEPT_ATTRIBUTES):
        start = tag.get("start", "").strip()
        end = tag.get("end", "").strip()
        if start in ("", "-1") or end in ("", "-1"):
            continue
        fragments = None
        if all(offset.isdecimal() and len(offset) <= _MAX_OFFSET_DIGITS for offset in (start, end)):
            fragments = aligner.align_fragments([(int(start), int(end))], tag.get("text"))
        if not fragments:
            raise source.build_error(tag.sourceline, OFFSET_MISMATCH_MESSAGE)
        yield Annotation(_parse_key(tag), *fragments[0])


def encode_note(text: str, note: TaggedNote) -> bytes:
    """Return a file with the note's keys, each with the sentences that have it as evidence."""
    text = _INVALID_XML_CHARACTER.sub(" ", text)
    root = etree.Element("root")
    # A parser would convert a carriage return in CDATA to a line feed, and shift the offsets.
    can_use_cdata = "\r" not in text and "]]>" not in text
    etree.SubElement(root, "TEXT").text = etree.CDATA(text) if can_use_cdata else text
    tags = etree.SubElement(root, "TAGS")
    elements_by_key = {}
    for index, key in enumerate(note.labels):
        if (attributes := i2b2.get_key_attributes(key)) is None:
            raise SemindexError(f"{key!r} is not an i2b2 key; use a model trained on i2b2 files")
        concept = key.partition(":")[0]
        elements_by_key[key] = etree.SubElement(tags, concept, {"id": f"DOC{index}", **attributes})
    evidence = (
        (sentence, elements_by_key[label.id])
        for sentence in note.sentences
        for label in sentence.labels
        if label.id in elements_by_key
    )
    for index, (sentence, parent) in enumerate(evidence):
        span = {
            "id": f"E{index}",
            "start": str(sentence.start),
            "end": str(sentence.end),
            "text": text[sentence.start : sentence.end],
        }
        etree.SubElement(parent, parent.tag, dict(parent.items()) | span, comment="model-labelled")
    if note.has_unfamiliar_text:  # a comment, because the format has no element for it
        ranges = ", ".join(f"{s.start}-{s.end}" for s in note.sentences if s.unfamiliar)
        root.append(etree.Comment(f" {UNFAMILIAR_NOTICE}: {ranges} "))
    etree.indent(root)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True) + b"\n"
