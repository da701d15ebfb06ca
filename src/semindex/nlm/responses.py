"""Parsing of E-utilities responses, whose status codes do not identify transient errors."""

import html
import re

import httpx
from lxml import etree

from semindex.errors import SemindexError
from semindex.nlm.client import TransientError, check_status

_PARSER = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
_ROOT_TAGS = {"efetch": "PubmedArticleSet", "esearch": "eSearchResult"}
# Not parsed as XML, since NCBI relays its backend's HTML inside the element.
_ERROR_TEXT_PATTERN = re.compile(
    r'<ERROR>(.*?)(?:</ERROR>|\Z)|\A\s*\{\s*"error"\s*:\s*"([^"]*)', re.DOTALL
)
_SERVER_ERROR_PATTERN = re.compile(
    r"backend|time[d ]*out|temporar|proxy|external viewer|connect|rate limit|try again",
    re.IGNORECASE,
)
_CLIENT_ERROR_PATTERN = re.compile(
    r"invalid|not (?:valid|supported)|unsupported|malformed", re.IGNORECASE
)
_NO_VALID_PMIDS_MESSAGE = "ID list is empty"


def parse_response(response: httpx.Response, utility: str, api_key: str) -> etree._Element:
    """Return the root element. Raise `TransientError` if a retry can succeed."""
    is_bad_request = response.status_code == httpx.codes.BAD_REQUEST
    if not is_bad_request:
        check_status(response)
    elif "API key" in response.text:
        raise SemindexError(f"{response.url}: NCBI refused the API key; check NCBI_API_KEY")
    if message := _extract_error_message(response, api_key):
        if utility == "efetch" and _NO_VALID_PMIDS_MESSAGE in message:
            return etree.Element(_ROOT_TAGS[utility])
        # ESearch gets the user's query, but EFetch only validated PMIDs, so their defaults differ.
        if _SERVER_ERROR_PATTERN.search(message) or (
            utility == "efetch" and not _CLIENT_ERROR_PATTERN.search(message)
        ):
            raise TransientError(repr(message[:200]))
        raise SemindexError(f"{response.url}: NCBI says {message[:200]!r}; check the request")
    if is_bad_request:
        raise TransientError("HTTP 400")
    try:
        root = etree.fromstring(response.content, _PARSER)
    except etree.XMLSyntaxError:
        raise TransientError("a response that is not XML") from None
    if root.tag != _ROOT_TAGS[utility]:
        raise TransientError(f"a response that is not a {_ROOT_TAGS[utility]} element")
    if utility == "esearch":
        count = root.findtext("Count", "").strip()
        if not count.isdecimal() or (int(count) and root.find("IdList/Id") is None):
            raise TransientError("a search result without its Count or IdList")
    return root


def _extract_error_message(response: httpx.Response, api_key: str) -> str:
    """Return the error in an XML, JSON or plain text body with `api_key` redacted, or else ""."""
    if match := _ERROR_TEXT_PATTERN.search(response.text):
        message = re.sub(r"<[^>]*>", " ", html.unescape(match[1] or match[2] or ""))
    elif (
        response.is_error
        and "<" not in response.text
        and _CLIENT_ERROR_PATTERN.search(response.text)
    ):
        message = response.text
    else:
        return ""
    return " ".join((message.replace(api_key, "***") if api_key else message).split())
