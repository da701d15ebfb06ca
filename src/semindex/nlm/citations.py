"""Resumable download of citations by query or by PMID."""

import logging
from collections.abc import Iterable
from pathlib import Path

from semindex.errors import SemindexError
from semindex.nlm.checkpoint import DownloadCheckpoint, open_checkpoint
from semindex.nlm.client import MAX_ATTEMPT_COUNT, create_client, wait_before_retry
from semindex.nlm.eutils import EUTILS_URL, EutilsClient
from semindex.utils.files import AnyPath, open_atomic_compressed_file
from semindex.utils.progress import TransferCallback, ignore_progress

logger = logging.getLogger(__name__)

FETCH_BATCH_SIZE = 200


def fetch_citations(
    out: AnyPath,
    *,
    query: str | None = None,
    pmids: Iterable[str | int] | None = None,
    base_url: str = EUTILS_URL,
    progress: TransferCallback = ignore_progress,
) -> int:
    """Save citations to `out` as PubMed XML, and return their number.

    After a failure or an interruption, a call with the same `out` resumes. The environment
    variables NCBI_API_KEY and NCBI_EMAIL are used if they are set.
    """
    if (query is None) == (pmids is None):
        raise SemindexError("specify exactly one of query (--query) and pmids (--pmids)")
    with (
        open_checkpoint(Path(out)) as checkpoint,
        create_client() as http_client,
        open_atomic_compressed_file(Path(out)) as file,
    ):
        client = EutilsClient(http_client, base_url)
        requested_pmids = (
            _normalize_pmids(pmids or ()) if query is None else client.search_pmids(query)
        )
        if not requested_pmids:
            raise SemindexError(
                "nothing matches, or no PMID was given; check the query or the file"
            )
        _fetch_remaining_records(client, checkpoint, requested_pmids, progress)
        stored_pmids = checkpoint.list_pmids()
        fetched_pmids = [pmid for pmid in requested_pmids if pmid in stored_pmids]
        missing_pmids = [pmid for pmid in requested_pmids if pmid not in stored_pmids]
        if not fetched_pmids:
            raise SemindexError(
                f"PubMed has none of these PMIDs, such as {missing_pmids[0]}; check them"
            )
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<PubmedArticleSet>\n')
        file.writelines(checkpoint.read_record(pmid) + b"\n" for pmid in fetched_pmids)
        file.write(b"</PubmedArticleSet>\n")
    if missing_pmids:
        examples = " ".join(missing_pmids[:20])
        logger.warning("PubMed has no record for %d PMIDs: %s", len(missing_pmids), examples)
    return len(fetched_pmids)


def _normalize_pmids(pmids: Iterable[str | int]) -> list[str]:
    """Return the distinct PMIDs in order, without leading zeros. Raise for an invalid one."""
    normalized_pmids = [str(pmid).strip().lstrip("0") for pmid in pmids]
    for pmid in normalized_pmids:
        if not (pmid.isascii() and pmid.isdecimal()):
            raise SemindexError(f"pmids (--pmids) must be positive integers, got {pmid!r}")
    return list(dict.fromkeys(normalized_pmids))


def _fetch_remaining_records(
    client: EutilsClient,
    checkpoint: DownloadCheckpoint,
    pmids: list[str],
    progress: TransferCallback,
) -> None:
    """Fetch the `pmids` that are not yet in `checkpoint`."""
    stored_pmids = checkpoint.list_pmids()
    remaining_pmids = [pmid for pmid in pmids if pmid not in stored_pmids]
    if stored_count := len(pmids) - len(remaining_pmids):
        logger.warning(
            "resuming: %d of %d citations were already fetched", stored_count, len(pmids)
        )
    try:
        for start in range(0, len(remaining_pmids), FETCH_BATCH_SIZE):
            progress("Fetching citations", stored_count + start, len(pmids))
            _fetch_batch(client, checkpoint, remaining_pmids[start : start + FETCH_BATCH_SIZE])
    except SemindexError as error:
        if stored_count := len(checkpoint.list_pmids().intersection(pmids)):
            raise SemindexError(
                f"{error} (a rerun resumes after {stored_count:,} of {len(pmids):,} citations)"
            ) from error
        raise


def _fetch_batch(client: EutilsClient, checkpoint: DownloadCheckpoint, pmids: list[str]) -> None:
    """Store every record of `pmids` that PubMed has.

    EFetch silently omits a PMID that does not exist, but also existing PMIDs when its backend
    fails. Omitted PMIDs are therefore requested again with a control: a previously returned PMID.
    """
    records = client.fetch_records(pmids)
    checkpoint.add_records(records)
    failure_count = 0
    while pmids := [pmid for pmid in pmids if pmid not in records]:
        control_pmid = checkpoint.get_latest_pmid()
        records = client.fetch_records([*pmids, control_pmid] if control_pmid else pmids)
        checkpoint.add_records(records)
        if not records.keys().isdisjoint(pmids):
            continue
        if (control_pmid is None or control_pmid in records) and not client.has_any_pmid(pmids):
            return
        failure_count += 1
        if failure_count < MAX_ATTEMPT_COUNT:
            wait_before_retry(failure_count - 1)
        elif control_pmid in records:  # EFetch works, but lacks records that the search index lists
            return
        else:
            raise SemindexError(
                f"EFetch returned an empty batch {MAX_ATTEMPT_COUNT} times, at PMID {pmids[0]}; "
                "rerun later"
            )
