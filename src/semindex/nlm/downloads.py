"""Resumable downloads of the MeSH descriptor file and PubMed's annual baseline."""

import datetime
import gzip
import hashlib
import re
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx

from semindex.errors import SemindexError, check_positive_count
from semindex.nlm.client import TransientError, check_status, create_client, retry_request
from semindex.utils.files import AnyPath, translate_write_errors
from semindex.utils.progress import TransferCallback, ignore_progress

MESH_URL = "https://nlmpubs.nlm.nih.gov/projects/mesh"
BASELINE_URL = "https://ftp.ncbi.nlm.nih.gov/pubmed/baseline"
_BASELINE_NAME_PATTERN = re.compile(r"pubmed(\d\d)n\d{4,}\.xml\.gz")
_MD5_PATTERN = re.compile(r"\b[0-9a-f]{32}\b")
_GZIP_MAGIC = b"\x1f\x8b"


class _MissingFileError(Exception):
    """The file does not exist. NLM then responds with a web page, often with the status 200."""


def fetch_mesh(
    out: AnyPath | None = None,
    *,
    year: int | None = None,
    base_url: str = MESH_URL,
    progress: TransferCallback = ignore_progress,
) -> Path:
    """Download the descriptors of `year`, by default the newest, and return the file's path."""
    current_year = datetime.date.today().year
    candidate_years = [year] if year else [current_year + 1, current_year, current_year - 1]
    with create_client() as client:
        for candidate_year in candidate_years:
            file_name = f"desc{candidate_year}.gz"
            path = Path(file_name if out is None else out)
            if path.is_dir():
                path /= file_name
            archive_directory = candidate_year if candidate_year > 2010 else "1999-2010"
            for directory in ("MESH_FILES", archive_directory):
                url = f"{base_url.rstrip('/')}/{directory}/xmlmesh/{file_name}"
                try:
                    _download_file(client, url, path, _is_valid_gzip, progress)
                except _MissingFileError:
                    continue
                return path
    raise SemindexError(
        f"{base_url}: found no MeSH for {candidate_years[-1]}; specify another year (--year)"
    )


def fetch_baseline(
    out: AnyPath,
    *,
    files: int | None = None,
    base_url: str = BASELINE_URL,
    progress: TransferCallback = ignore_progress,
) -> list[Path]:
    """Download baseline files to the directory `out`, and return their paths. A rerun resumes.

    `files` is the number of files, which are spread evenly over the years. The default is all.
    """
    check_positive_count(files, "files")
    base_url = base_url.rstrip("/")
    paths = []
    with create_client() as client:
        file_names = _list_baseline_files(client, base_url)
        file_count = min(files or len(file_names), len(file_names))
        for i in range(file_count):
            # Files are ordered by PMID, and so roughly by year. Take each interval's midpoint.
            file_name = file_names[(2 * i + 1) * len(file_names) // (2 * file_count)]
            progress(file_name, i, file_count)
            paths.append(Path(out, file_name))
            _download_baseline_file(client, f"{base_url}/{file_name}", paths[-1])
    return paths


def _list_baseline_files(client: httpx.Client, base_url: str) -> list[str]:
    """Return the sorted file names of the newest baseline. Their prefix changes every year."""
    matches = list(_BASELINE_NAME_PATTERN.finditer(_fetch_text(client, f"{base_url}/")))
    if not matches:
        raise SemindexError(f"{base_url}: no baseline file is listed; check base_url (--base-url)")
    newest_year = max(match[1] for match in matches)
    return sorted({match[0] for match in matches if match[1] == newest_year})


def _download_baseline_file(client: httpx.Client, url: str, path: Path) -> None:
    """Download `url` unless `path` already has the published checksum."""
    checksum_match = _MD5_PATTERN.search(_fetch_text(client, f"{url}.md5").lower())
    if checksum_match is None:
        raise SemindexError(f"{url}.md5: the file contains no checksum; try again later")
    is_valid = partial(_has_md5, checksum_match[0])
    if path.is_file() and is_valid(path):
        return
    try:
        _download_file(client, url, path, is_valid, ignore_progress)
    except _MissingFileError:
        raise SemindexError(f"{url}: the file is listed but missing; try again later") from None


def _fetch_text(client: httpx.Client, url: str) -> str:
    def send_request() -> str:
        response = client.get(url)
        check_status(response)
        return response.text

    return retry_request(send_request, url)


def _download_file(
    client: httpx.Client,
    url: str,
    path: Path,
    is_valid: Callable[[Path], bool],
    progress: TransferCallback,
) -> None:
    """Download a gzip file to a hidden path that a rerun resumes, and rename it if `is_valid`."""
    partial_path = path.with_name(f".{path.name}.{zlib.crc32(url.encode()):08x}.download")

    def send_request() -> None:
        offset = partial_path.stat().st_size if partial_path.exists() else 0
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        with client.stream("GET", url, headers=headers) as response:
            if response.status_code == httpx.codes.NOT_FOUND:
                raise _MissingFileError
            is_complete = response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE
            if not is_complete:
                check_status(response)
                _write_body(response, partial_path, offset, progress)
        if not (partial_path.exists() and is_valid(partial_path)):
            partial_path.unlink(missing_ok=True)
            raise TransientError("a checksum that does not match")
        partial_path.replace(path)

    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        retry_request(send_request, url)


def _write_body(
    response: httpx.Response, path: Path, offset: int, progress: TransferCallback
) -> None:
    """Append a partial response to the `offset` bytes in `path`, or replace them by a full one."""
    is_partial = response.status_code == httpx.codes.PARTIAL_CONTENT
    start_offset = offset if is_partial else 0
    content_length = response.headers.get("Content-Length", "")
    total_bytes = start_offset + int(content_length) if content_length.isdecimal() else None
    chunks = response.iter_raw()
    first_chunk = next(chunks, b"")
    if not is_partial and not _GZIP_MAGIC.startswith(first_chunk[:2]):
        raise _MissingFileError
    with path.open("ab" if is_partial else "wb") as file:
        file.write(first_chunk)
        for chunk in chunks:
            file.write(chunk)
            progress("Downloading", file.tell(), total_bytes)


def _has_md5(expected_digest: str, path: Path) -> bool:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return digest.hexdigest() == expected_digest


def _is_valid_gzip(path: Path) -> bool:
    """Verify gzip's own checksum, because NLM publishes none for MeSH."""
    try:
        with gzip.open(path) as file:
            return sum(map(len, iter(lambda: file.read(1 << 20), b""))) > 0
    except EOFError, gzip.BadGzipFile, zlib.error:
        return False
