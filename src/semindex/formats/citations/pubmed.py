"""PubMed XML: search results, baseline files and update files."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

from lxml import etree

from semindex.data.dates import parse_year
from semindex.data.document import Deletion, Document, parse_pmid, select_title
from semindex.data.suggestion import Heading, Suggestion
from semindex.formats.citations.tagged import format_keyword
from semindex.formats.source import Source
from semindex.formats.terminal import replace_unprintable
from semindex.formats.xml_stream import Element, get_children, get_text, iterate_elements

_CITATION_TAGS = ("MedlineCitation", "BookDocument")
_WRAPPER_TAGS = ("PubmedArticle", "PubmedBookArticle")
_DELETION_TAGS = ("DeleteCitation", "DeleteDocument")
_TITLE_TAGS = ("ArticleTitle", "VernacularTitle", "BookTitle")
# The elements that the DTD puts after KeywordList, in an article or a book.
_TAGS_AFTER_KEYWORDS = ("CoiStatement", "SpaceFlightMission", "GeneralNote", "ContributionDate")


def read_documents(source: Source) -> Iterator[Document | Deletion]:
    """Yield articles, books, book chapters and deletions."""
    for element in iterate_elements(source, *_CITATION_TAGS, *_DELETION_TAGS):
        if element.tag in _DELETION_TAGS:
            for pmid_element in element.iterchildren("PMID"):
                yield Deletion(get_text(pmid_element), _parse_version(pmid_element))
        else:
            yield _parse_citation(element, source)


def write_reviewed(
    source: Source,
    _documents: Iterator[Document],
    suggestions: Iterator[Suggestion],
    stream: BinaryIO,
) -> str:
    """Copy `source`, with each citation's headings as a new KeywordList. Return the suffix."""
    stream.write(b'<?xml version="1.0" encoding="utf-8"?>\n<PubmedArticleSet>\n')
    for element in iterate_elements(source, *_CITATION_TAGS, *_WRAPPER_TAGS, *_DELETION_TAGS):
        if element.tag in _CITATION_TAGS and (headings := next(suggestions).headings):
            _add_keyword_list(element, headings)
        if next(element.iterancestors(*_WRAPPER_TAGS), None) is None:
            stream.write(etree.tostring(element, encoding="utf-8", with_tail=False) + b"\n")
    stream.write(b"</PubmedArticleSet>\n")
    return source.suffix


def _add_keyword_list(citation: Element, headings: Sequence[Heading]) -> None:
    keyword_list = etree.SubElement(citation, "KeywordList", Owner="NOTNLM")
    for heading in headings:
        major_flag = "Y" if heading.is_major else "N"
        keyword = etree.SubElement(keyword_list, "Keyword", MajorTopicYN=major_flag)
        keyword.text = replace_unprintable(format_keyword(heading, with_star=False))
    if (next_sibling := next(citation.iterchildren(*_TAGS_AFTER_KEYWORDS), None)) is not None:
        next_sibling.addprevious(keyword_list)


def _parse_citation(citation: Element, source: Source) -> Document:
    # Only direct children are searched, because descendants include the cited papers.
    children = get_children(citation, "PMID", "Article", "Book", "MeshHeadingList")
    if not (pmid := get_text(children.get("PMID"))):
        raise source.build_error(citation.sourceline, "the citation has no PMID; export it again")
    fields = get_children(children.get("Article", citation), "Journal", "Abstract", *_TITLE_TAGS)
    fields |= get_children(fields.get("Journal"), "Title", "JournalIssue")
    fields |= get_children(fields.get("JournalIssue", children.get("Book")), "PubDate", "BookTitle")
    date = fields.get("PubDate")  # its first child is Year or MedlineDate
    document = Document(
        id=pmid,
        pmid=parse_pmid(pmid),
        title=select_title(get_text(fields.get(tag)) for tag in _TITLE_TAGS),
        text=_join_sections(fields.get("Abstract")) or _get_other_abstract(citation),
        journal=get_text(fields.get("Title")) or None,
        year=parse_year(date[0].text or "") if date is not None and len(date) else None,
        indexing_method=citation.get("IndexingMethod"),
        version=_parse_version(children["PMID"]),
        origin=source.format_location(citation.sourceline),
    )
    if "MeshHeadingList" in children:
        _set_headings(document, children["MeshHeadingList"])
    return document


def _get_other_abstract(citation: Element) -> str:
    """Return the first English OtherAbstract, which may be a translation or a lay summary."""
    for abstract in citation.iterchildren("OtherAbstract"):
        if abstract.get("Language", "eng") == "eng":
            return _join_sections(abstract)
    return ""


def _join_sections(abstract: Element | None) -> str:
    if abstract is None:
        return ""
    sections = []
    for section in abstract.iterchildren("AbstractText"):
        if text := get_text(section):
            label = section.get("Label", "")
            sections.append(text if label in ("", "UNLABELLED") else f"{label}: {text}")
    return " ".join(sections)


def _set_headings(document: Document, heading_list: Element) -> None:
    """A descriptor is a major topic if it, or one of its qualifiers, is flagged as one."""
    labels: list[str] = []
    major_labels: dict[str, None] = {}  # an ordered set
    qualifiers: dict[str, list[str]] = {}
    for element in heading_list.iter("DescriptorName", "QualifierName"):
        if element.tag == "DescriptorName":
            labels.append(element.get("UI") or get_text(element))
        elif labels:
            qualifiers.setdefault(labels[-1], []).append(element.text or "")
        if element.get("MajorTopicYN") == "Y" and labels:
            major_labels[labels[-1]] = None
    if labels:  # otherwise the citation is not indexed yet, so its labels stay unknown
        document.labels = labels
        document.major = list(major_labels)
        document.qualifiers = qualifiers or None


def _parse_version(pmid_element: Element) -> int:
    version = pmid_element.get("Version", "")
    return int(version) if version.isdecimal() and len(version) < 10 else 1
