"""JATS, the XML of PubMed Central. Like NLM's indexer, this reads only the title and abstract."""

from collections.abc import Iterator

from semindex.data.dates import parse_year
from semindex.data.document import Document, parse_pmid
from semindex.formats.source import Source
from semindex.formats.xml_stream import Element, get_text, iterate_elements

_ID_TYPES = ("pmid", "pmcid", "pmc", "doi")  # in order of preference


def read_documents(source: Source) -> Iterator[Document]:
    """Yield a document for each article. Paths are exact, because references have titles too."""
    for record_number, article in enumerate(iterate_elements(source, "{*}article"), 1):
        metadata = article.find("{*}front/{*}article-meta")
        if metadata is None:
            message = "the article has no <article-meta>; check that the file is JATS"
            raise source.build_error(article.sourceline, message)
        ids = {
            element.get("pub-id-type"): get_text(element)
            for element in metadata.iterchildren("{*}article-id")
        }
        # A graphical abstract or a summary can come first. The main abstract has no type.
        abstracts = sorted(
            metadata.iterchildren("{*}abstract"),
            key=lambda abstract: "abstract-type" in abstract.attrib,
        )
        yield Document(
            id=next(filter(None, map(ids.get, _ID_TYPES)), str(record_number)),
            pmid=parse_pmid(ids.get("pmid", "")),
            title=get_text(metadata.find("{*}title-group/{*}article-title")),
            text=" ".join(_extract_blocks(abstracts[0])) if abstracts else "",
            journal=get_text(article.find("{*}front/{*}journal-meta//{*}journal-title")) or None,
            year=parse_year(get_text(metadata.find("{*}pub-date/{*}year"))),
            origin=source.format_location(article.sourceline),
        )


def _extract_blocks(section: Element) -> Iterator[str]:
    """Yield the paragraphs and section titles, which no whitespace separates in the file."""
    blocks = list(section.iterchildren("{*}title", "{*}p", "{*}sec", "{*}list"))
    for block in blocks or [section]:
        local_name = str(block.tag).rpartition("}")[2]
        if local_name == "sec" and block is not section:
            yield from _extract_blocks(block)
        elif (text := get_text(block)) and text.lower() != "abstract":
            yield f"{text.rstrip(':.')}:" if local_name == "title" else text
