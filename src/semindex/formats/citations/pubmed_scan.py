"""Listing the records of PubMed XML with regular expressions, which is much faster than parsing."""

import os
import re
import zipfile
from array import array

from semindex.formats.pubmed_updates import pack_key
from semindex.formats.signatures import OFFICE_MANIFEST_NAME, ZIP_MAGIC_NUMBER
from semindex.formats.source import MAX_RECORD_BYTES, STANDARD_INPUT, Source
from semindex.utils.files import AnyPath

_CHUNK_BYTES = 1 << 18
_CITATION_END = b"</MedlineCitation>"
_PMID = re.compile(rb'\s*<PMID(?: Version="(\d{1,9})")?>(\d+)</PMID>')
_CITATION = re.compile(rb"<MedlineCitation(?=[\s/>])[^>]*>(?:%b)?" % _PMID.pattern)
_DELETION = re.compile(rb"<DeleteCitation>((?:%b)*+)\s*</DeleteCitation>" % _PMID.pattern)
# A comment or CDATA section can contain tags, and books are too rare to justify a pattern.
_REQUIRES_PARSER = re.compile(rb"<(?:!--|!\[|!ENTITY|BookDocument|Delete)")
_DOCUMENT_END = re.compile(rb"</(?:PubmedArticle|MedlineCitation)Set>\s*\Z")
# Markup after an optional byte order mark, or the magic number of gzip, bzip2 or xz.
_XML_OR_COMPRESSED = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*<|\x1f\x8b|BZh|\xfd7zXZ")


def may_contain_pubmed(path: AnyPath) -> bool:
    """Return False if the first bytes, or an archive's member names, exclude PubMed XML."""
    if str(path) == STANDARD_INPUT or not os.path.isfile(path):  # a pipe can be read only once
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(512)
        if not head.startswith(ZIP_MAGIC_NUMBER):
            return bool(_XML_OR_COMPRESSED.match(head))
        with zipfile.ZipFile(path) as archive:
            member_names = archive.namelist()
    except OSError, ValueError, NotImplementedError, zipfile.BadZipFile:
        return False  # the error is reported when the file is read
    has_xml_member = any(name.lower().endswith(".xml") for name in member_names)
    return has_xml_member and OFFICE_MANIFEST_NAME not in member_names


def scan_keys(source: Source) -> array[int] | None:
    """Return each record's key, or None unless the XML is complete and has NLM's layout."""
    keys = array("q")
    tail = b""
    while chunk := source.stream.read(_CHUNK_BYTES):
        complete_citations, _, tail = (tail + chunk).rpartition(_CITATION_END)
        if len(tail) > MAX_RECORD_BYTES or not _append_citation_keys(keys, complete_citations):
            return None
    if deletion := _DELETION.search(tail):  # the DTD puts it after the last citation
        for version, pmid in _PMID.findall(deletion[1]):
            keys.append(pack_key(pmid.decode(), int(version or 1), is_deletion=True))
        tail = tail[: deletion.start()] + tail[deletion.end() :]
    is_complete = _DOCUMENT_END.search(tail) and not _CITATION.search(tail)
    return keys if is_complete and not _REQUIRES_PARSER.search(tail) else None


def _append_citation_keys(keys: array[int], xml: bytes) -> bool:
    """Return whether the patterns find the same records in `xml` as a parser would."""
    for version, pmid in _CITATION.findall(xml):
        if not pmid:
            return False
        keys.append(pack_key(pmid.decode(), int(version or 1)))
    return not _REQUIRES_PARSER.search(xml)
