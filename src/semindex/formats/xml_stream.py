"""Streaming XML in constant memory, without DTDs, external entities or network access."""

from collections.abc import Iterator
from typing import Any

from lxml import etree

from semindex.errors import SemindexError
from semindex.formats.source import MAX_RECORD_BYTES, Source

Element = etree._Element

SAFE_PARSER_OPTIONS: dict[str, Any] = {
    "load_dtd": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}
_MAX_RECORD_NODES = 1_500_000  # tags and attributes, which use far more memory than text
_CHUNK_BYTES = 1 << 16


def iterate_elements(source: Source, *tags: str) -> Iterator[Element]:
    """Yield each complete element that has one of `tags`. It is freed after the next one."""
    parser = etree.XMLPullParser(tag=tags, resolve_entities=False, **SAFE_PARSER_OPTIONS)
    line_number = None
    record_bytes = node_count = 0
    # A blank line before the declaration is invalid XML, but is common in pasted files.
    chunk = source.stream.read(_CHUNK_BYTES).lstrip()
    try:
        while chunk:
            parser.feed(chunk)
            if record_bytes:  # nodes are counted only in records that span several chunks
                node_count += chunk.count(b"<") + chunk.count(b"=")
            record_bytes += len(chunk)
            for _, element in parser.read_events():
                yield element
                line_number = element.sourceline
                record_bytes = node_count = 0
                for node in (element, *element.iterancestors()):
                    while (parent := node.getparent()) is not None and parent[0] is not node:
                        del parent[0]
            if record_bytes > MAX_RECORD_BYTES or node_count > _MAX_RECORD_NODES:
                raise source.build_size_error(line_number)
            chunk = source.stream.read(_CHUNK_BYTES)
        parser.close()
    except etree.XMLSyntaxError as error:
        raise build_syntax_error(source, error) from error


def build_syntax_error(source: Source, error: etree.XMLSyntaxError) -> SemindexError:
    return source.build_error(
        error.lineno,
        f"invalid XML, or a parser limit was exceeded ({error.msg}); export or download it again",
    )


def get_children(element: Element | None, *tags: str) -> dict[Any, Element]:
    """Return the first child with each of `tags`. This is several times faster than `find`."""
    if element is None:
        return {}
    return {child.tag: child for child in element.iterchildren(*tags, reversed=True)}


def get_text(element: Element | None) -> str:
    """Return the text on one line, including that of inline markup such as italics and MathML."""
    if element is None:
        return ""
    text = "".join(element.itertext()) if len(element) else element.text or ""
    return " ".join(text.split()) if "\n" in text else text.strip()
