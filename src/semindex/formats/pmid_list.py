"""The syntax of a plain list of PMIDs."""

import re

_TOKEN_PATTERN = (
    r"""[\s,;:|"'\[\]]|\d{1,9}+(?:\.0)?(?!\d)|PMIDs?|UID|OR"""
    r"|(?:https?://)?(?:pubmed\.ncbi\.nlm\.nih\.gov|(?:www\.)?ncbi\.nlm\.nih\.gov/pubmed)/\d+/?"
)
_LIST_LINE = re.compile(f"(?:{_TOKEN_PATTERN})*+", re.IGNORECASE)
# A comment, or the header of a single column.
_IGNORED_LINE = re.compile(r"\s*#.*|[^\d,;|\t]{0,30}(?:PMID|PubMed)[^\d,;|\t]{0,30}", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![.\d])\d+")
# A title that does not mention PMIDs, followed by at least three numbers of a PMID's usual length.
_TITLED_LIST = re.compile(r"\s*[^\d\r\n]{1,80}[\r\n](?:[\s,;]*+\d{7,8}(?!\d)){3,}+[\s,;]*")
_SAMPLE_LENGTH = 4000
_PARTIAL_TOKEN = re.compile(r"(?<![^\s,;])[^\s,;]*+\Z")


def parse_pmid_line(line: str) -> list[str] | None:
    """Return the PMIDs on `line`, or None if it cannot be a line of a PMID list."""
    if _LIST_LINE.fullmatch(line):
        return _NUMBER.findall(line)
    return [] if _IGNORED_LINE.fullmatch(line.strip()) else None


def is_pmid_list(head_text: str) -> bool:
    """Return whether a file that starts with `head_text` has only PMIDs."""
    sample = head_text[:_SAMPLE_LENGTH]
    if len(head_text) > len(sample):
        sample = _PARTIAL_TOKEN.sub("", sample)
    if _TITLED_LIST.fullmatch(sample):
        return True
    pmids: list[str] = []
    for line in sample.splitlines():
        if (line_pmids := parse_pmid_line(line)) is None:
            return False
        pmids += line_pmids
    # One short number, such as a year, is not enough evidence.
    return len(pmids) > 1 or any(len(pmid) > 4 or "pmid" in sample.lower() for pmid in pmids)
