"""A rate-limited client for NCBI's ESearch and EFetch."""

import datetime
import logging
import os
import re
import time
from collections.abc import Iterator

import httpx
from lxml import etree

from semindex.errors import SemindexError
from semindex.nlm.client import retry_request
from semindex.nlm.responses import parse_response

logger = logging.getLogger(__name__)

EUTILS_URL = "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"
MAX_SEARCH_RESULT_COUNT = 9999  # ESearch's limit, which paging does not raise
_MIN_ENTRY_DATE = datetime.date(1700, 1, 1)
_MAX_ENTRY_DATE = datetime.date(2999, 12, 31)
_PMID_XPATH = etree.XPath("string((MedlineCitation|BookDocument)/PMID)")
_SEARCH_MESSAGES = {
    "QuotedPhraseNotFound": "quoted phrase not found",
    "PhraseNotFound": "term not found",
    "PhraseIgnored": "term ignored",
    "FieldNotFound": "unknown field tag ignored",
}
# These messages concern paging and empty results, which semindex handles, and not the query.
_IGNORED_MESSAGE_PATTERN = re.compile("Restrictions achieved|No items found")


class EutilsClient:
    """A client that stays under NCBI's limit of 3 requests a second, or 10 with an API key."""

    def __init__(self, http_client: httpx.Client, base_url: str) -> None:
        self._http_client = http_client
        self._base_url = base_url.rstrip("/")
        self._api_key = os.environ.get("NCBI_API_KEY", "").strip()
        self._request_interval_seconds = 0.105 if self._api_key else 0.35
        self._next_request_time = 0.0

    def search_pmids(self, query: str) -> list[str]:
        """Return every PMID that matches `query`, even beyond `MAX_SEARCH_RESULT_COUNT`."""
        result = self._send_search(query)
        _log_search_messages(result)
        match_count, pmids = _parse_search_result(result)
        if match_count > len(pmids):
            pmids = list(dict.fromkeys(self._search_dates(query, _MIN_ENTRY_DATE, _MAX_ENTRY_DATE)))
            if len(pmids) < match_count:
                logger.warning(
                    "the search counted %d citations but listed %d", match_count, len(pmids)
                )
        return pmids

    def has_any_pmid(self, pmids: list[str]) -> bool:
        """Return whether the search index lists any of `pmids`."""
        query = " OR ".join(f"{pmid}[uid]" for pmid in pmids)
        _, listed_pmids = _parse_search_result(self._send_search(query))
        return not set(listed_pmids).isdisjoint(pmids)

    def fetch_records(self, pmids: list[str]) -> dict[str, bytes]:
        """Return the XML of each record in one EFetch response, by PMID."""
        root = self._call_utility("efetch", id=",".join(pmids), retmode="xml")
        return {
            pmid: etree.tostring(record, encoding="utf-8", with_tail=False)
            for record in root.iterchildren("*")
            if (pmid := str(_PMID_XPATH(record)).strip())
        }

    def _search_dates(
        self, query: str, first_date: datetime.date, last_date: datetime.date
    ) -> Iterator[str]:
        """Yield the matches in an inclusive range of entry dates, bisecting it as required."""
        result = self._send_search(
            query,
            datetype="edat",
            mindate=f"{first_date:%Y/%m/%d}",
            maxdate=f"{last_date:%Y/%m/%d}",
        )
        match_count, pmids = _parse_search_result(result)
        if match_count <= len(pmids):
            yield from pmids
        elif first_date == last_date:
            raise SemindexError(
                f"{match_count:,} matches entered PubMed on {first_date}, and a search returns at "
                f"most {MAX_SEARCH_RESULT_COUNT:,}; narrow the query, or use "
                "`semindex fetch baseline`"
            )
        else:
            middle_date = first_date + (last_date - first_date) // 2
            yield from self._search_dates(query, first_date, middle_date)
            yield from self._search_dates(query, middle_date + datetime.timedelta(1), last_date)

    def _send_search(self, query: str, **fields: str) -> etree._Element:
        max_count = str(MAX_SEARCH_RESULT_COUNT)
        return self._call_utility("esearch", term=query, retmax=max_count, **fields)

    def _call_utility(self, utility: str, **fields: str) -> etree._Element:
        """Return the response's root element. POST keeps the API key out of URLs and logs."""
        url = f"{self._base_url}/{utility}.fcgi"
        identity = {
            "tool": "semindex",
            "email": os.environ.get("NCBI_EMAIL"),
            "api_key": self._api_key,
        }
        form_fields = {"db": "pubmed", **fields}
        form_fields |= {name: value.strip() for name, value in identity.items() if value}

        def send_request() -> etree._Element:
            time.sleep(max(self._next_request_time - time.monotonic(), 0))
            try:
                response = self._http_client.post(url, data=form_fields, follow_redirects=False)
            finally:
                self._next_request_time = time.monotonic() + self._request_interval_seconds
            return parse_response(response, utility, self._api_key)

        return retry_request(send_request, url)


def _log_search_messages(result: etree._Element) -> None:
    """Log PubMed's warnings. It runs a different query without failing if it cannot use a part."""
    for element in [*result.iterfind("ErrorList/*"), *result.iterfind("WarningList/*")]:
        text = " ".join((element.text or "").split())
        if text and not _IGNORED_MESSAGE_PATTERN.match(text):
            description = _SEARCH_MESSAGES.get(str(element.tag), "warning")
            logger.warning("PubMed search: %s: %s", description, text)


def _parse_search_result(result: etree._Element) -> tuple[int, list[str]]:
    """Return the number of matches, and up to `MAX_SEARCH_RESULT_COUNT` of their PMIDs."""
    pmids = [(element.text or "").strip() for element in result.iterfind("IdList/Id")]
    return int(result.findtext("Count", "")), pmids
