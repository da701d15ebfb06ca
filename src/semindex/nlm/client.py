"""The HTTP client for NLM's servers, and retries with exponential backoff."""

import time
from collections.abc import Callable

import httpx

from semindex._version import __version__
from semindex.errors import SemindexError

MAX_ATTEMPT_COUNT = 6
INITIAL_BACKOFF_SECONDS = 1.0
_MAX_BACKOFF_SECONDS = 120.0
_TIMEOUT_SECONDS = 120
_TRANSIENT_STATUS_CODES = {408, 429, 500, 502, 503, 504}


class TransientError(Exception):
    """A failure after which a retry can succeed."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


def create_client() -> httpx.Client:
    """Return a client that disables content encoding, which would change sizes and checksums."""
    headers = {"User-Agent": f"semindex/{__version__}", "Accept-Encoding": "identity"}
    return httpx.Client(headers=headers, timeout=_TIMEOUT_SECONDS, follow_redirects=True)


def check_status(response: httpx.Response) -> None:
    """Raise for an unsuccessful status. The message omits the body, which can echo an API key."""
    status = f"HTTP {response.status_code}"
    if response.status_code in _TRANSIENT_STATUS_CODES:
        retry_after = response.headers.get("Retry-After", "")
        raise TransientError(status, float(retry_after) if retry_after.isdecimal() else 0)
    if not response.is_success:
        url = response.url.copy_with(query=None)
        raise SemindexError(f"{url}: the request failed ({status}); check the URL and the options")


def wait_before_retry(retry_index: int, min_seconds: float = 0) -> None:
    """Sleep with exponential backoff. `retry_index` is 0 after the first failure."""
    backoff_seconds = max(INITIAL_BACKOFF_SECONDS * 2**retry_index, min_seconds)
    time.sleep(min(backoff_seconds, _MAX_BACKOFF_SECONDS))


def retry_request[Result](send_request: Callable[[], Result], url: str) -> Result:
    """Return `send_request()`, retrying after transient failures. `url` is for messages."""
    for attempt_index in range(MAX_ATTEMPT_COUNT):
        retry_after_seconds = 0.0
        try:
            return send_request()
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise SemindexError(f"{url}: not an HTTP URL; check base_url (--base-url)") from error
        except TransientError as error:
            cause = str(error)
            retry_after_seconds = error.retry_after_seconds
        except httpx.HTTPError as error:
            cause = type(error).__name__
        if attempt_index + 1 < MAX_ATTEMPT_COUNT:
            wait_before_retry(attempt_index, retry_after_seconds)
    raise SemindexError(
        f"{url}: failed {MAX_ATTEMPT_COUNT} times, last with {cause}; "
        "check the connection and rerun"
    )
