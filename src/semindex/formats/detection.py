"""Detecting the format of an input from its content."""

import re

from semindex.data.field_mapping import FETCH_CITATIONS_HINT
from semindex.errors import SemindexError
from semindex.formats.file_format import FileFormat
from semindex.formats.pmid_list import is_pmid_list
from semindex.formats.registry import FILE_FORMATS, find_suffix_format, get_input_format
from semindex.formats.source import Source

_UTF16_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
# Other exports and binary files, which must not be read as one plain text.
_UNSUPPORTED_SIGNATURES = {
    "BibTeX": r"^@\w+\s*\{[^\s,]*,",
    "EndNote's tagged text": r"^%0 ",
    "Web of Science's tagged text": r"^FN .*\s+VR 1",
    "PDF": r"\A%PDF",
    "RTF": r"\A\{\\rtf",
    "an old Excel workbook, or another binary file": "\0",
}
_UNSUPPORTED_PATTERN = re.compile(
    "|".join(f"({signature})" for signature in _UNSUPPORTED_SIGNATURES.values()), re.MULTILINE
)
_UNSUPPORTED_SEARCH_LENGTH = 400


def detect_format(source: Source) -> FileFormat:
    """Return the format of `source`. Raises for content that is recognized but unsupported.

    If no format detects the content, the suffix decides, so that a corrupt export gives a parse
    error instead of being read as plain text.
    """
    if source.head.startswith(_UTF16_BYTE_ORDER_MARKS) and "\0" in source.head_text.lstrip()[:4]:
        if (fallback_format := _get_fallback_format(source)).is_xml:
            return fallback_format
        raise source.build_encoding_error(1)
    if file_format := _find_matching_format(source, is_heuristic=False):
        return file_format
    fallback_format = _get_fallback_format(source)
    text = source.head_text.lstrip()
    has_xml_prolog = text[:5].lower() in ("<?xml", "<!doc", "<html")
    if source.xml_root_name and (has_xml_prolog or fallback_format.is_xml):
        raise _build_unsupported_error(source, f"XML with the root <{source.xml_root_name}>")
    if is_pmid_list(text):
        message = f"this is a list of PMIDs, with no text to index; {FETCH_CITATIONS_HINT}"
        raise source.build_error(None, message)
    if file_format := _find_matching_format(source, is_heuristic=True):
        return file_format
    if not fallback_format.is_suffix_conclusive and (
        match := _UNSUPPORTED_PATTERN.search(text, 0, _UNSUPPORTED_SEARCH_LENGTH)
    ):
        description = list(_UNSUPPORTED_SIGNATURES)[(match.lastindex or 1) - 1]
        raise _build_unsupported_error(source, description)
    return fallback_format


def _find_matching_format(source: Source, *, is_heuristic: bool) -> FileFormat | None:
    for row in FILE_FORMATS:
        if row.is_heuristic == is_heuristic and row.detect and row.detect(source):
            return row
    return None


def _get_fallback_format(source: Source) -> FileFormat:
    return find_suffix_format(source.suffix) or get_input_format("text")


def _build_unsupported_error(source: Source, description: str) -> SemindexError:
    message = f"{description} is not supported; export RIS, MEDLINE, CSV or xlsx instead"
    return source.build_error(None, message)
