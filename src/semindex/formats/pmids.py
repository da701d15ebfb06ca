"""Reading PMIDs from a plain list or from an export."""

import logging

from semindex.formats.pmid_list import is_pmid_list, parse_pmid_line
from semindex.formats.reader import read
from semindex.formats.source import Source, open_source
from semindex.utils.files import AnyPath

logger = logging.getLogger(__name__)


def read_pmids(path: AnyPath) -> list[str]:
    """Return the PMIDs in a file. An export's other ids are ignored, even if they are numeric."""
    with open_source(path) as source:
        # `head_text` can end within a long line, which only `is_pmid_list` allows for.
        first_lines = map(parse_pmid_line, source.head_text.splitlines()[:3])
        if None not in first_lines or is_pmid_list(source.head_text):
            return _read_pmid_list(source)
    pmids = [document.pmid for document in read(path).list_current_documents()]
    if not any(pmids):
        message = "no record has a PMID; provide a list of numbers, or a PMID column"
        raise source.build_error(None, message)
    if not all(pmids):
        logger.warning("skipped %d records that have no PMID", pmids.count(None))
    return list(filter(None, pmids))


def _read_pmid_list(source: Source) -> list[str]:
    pmids = []
    for line_number, line in source.read_lines():
        if (line_pmids := parse_pmid_line(line)) is None:
            raise source.build_error(line_number, "the line has an invalid PMID; provide integers")
        pmids += line_pmids
    return pmids
