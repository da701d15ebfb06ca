"""Applying PubMed's revisions and deletions, with one byte of memory for each record.

For each PMID and version, the last record applies, whether it is a citation or a deletion. Of the
versions that remain, the highest is current.
"""

import hashlib
import logging
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import IO

from semindex.data.document import Deletion, Document
from semindex.formats.source import Source

logger = logging.getLogger(__name__)

# A record's key has 63 bits. From the highest, they are the PMID, the version and a deletion flag.
_VERSION_BITS = 16
_MAX_VERSION = (1 << _VERSION_BITS) - 1
_PMID_SHIFT = _VERSION_BITS + 1
_HASHED_ID_FLAG = 1 << 45
_UNVERSIONED_KEY = -2  # for a document that is not from PubMed XML
_KEY_BYTES = 8
_PARTITION_SIZE = 1 << 20


def pack_key(pmid: str, version: int, *, is_deletion: bool = False) -> int:
    """Return a record's key, which is the same in every process. A non-numeric id is hashed."""
    if pmid.isdecimal() and len(pmid) < 13:
        numeric_id = int(pmid)
    else:
        digest = int.from_bytes(hashlib.sha256(pmid.encode()).digest())
        numeric_id = _HASHED_ID_FLAG | digest % _HASHED_ID_FLAG
    return numeric_id << _PMID_SHIFT | min(version, _MAX_VERSION) << 1 | is_deletion


def get_record_key(record: Document | Deletion) -> int:
    if record.version is None:
        return _UNVERSIONED_KEY
    return pack_key(record.id, record.version, is_deletion=isinstance(record, Deletion))


def build_current_masks(
    key_groups: Iterable[array[int]], *, partition_size: int = _PARTITION_SIZE
) -> list[bytes]:
    """Return a mask for each group of keys: a byte for each document, which is 1 if it is current.

    `key_groups` is in the order in which the updates apply. The keys are spooled to disk, and about
    `partition_size` of them are sorted at a time.
    """
    with tempfile.SpooledTemporaryFile(partition_size * _KEY_BYTES) as key_file:
        key_counts = [key_file.write(keys.tobytes()) // _KEY_BYTES for keys in key_groups]
        if not any(key_counts):
            return [b""] * len(key_counts)
        return _resolve_updates(key_file, key_counts, partition_size)


def apply_current_mask(
    records: Iterable[Document | Deletion], mask: bytes, source: Source
) -> Iterator[Document]:
    """Yield the current and the unversioned documents. `mask` has a byte for each versioned one."""
    citation_count = 0
    for record in records:
        if isinstance(record, Document):
            citation_count += record.version is not None
            if citation_count > len(mask):
                break
            if record.version is None or mask[citation_count - 1]:
                yield record
    if citation_count != len(mask):
        raise source.build_error(None, "the file changed while it was read; run the command again")


def _resolve_updates(
    key_file: IO[bytes], key_counts: list[int], partition_size: int
) -> list[bytes]:
    import numpy as np

    def read_key_chunks(chunk_sizes: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the index of each chunk's first key, and its keys."""
        key_file.seek(0)
        start = 0
        for chunk_size in chunk_sizes:
            yield start, np.frombuffer(key_file.read(chunk_size * _KEY_BYTES), np.int64)
            start += chunk_size

    is_current = np.ones(sum(key_counts), np.bool_)
    partition_count = -(-len(is_current) // partition_size)
    dropped_count = deleted_count = 0
    for partition in range(partition_count):
        key_chunks = []
        index_chunks = []
        for start, keys in read_key_chunks(repeat(partition_size, partition_count)):
            is_in_partition = (keys >> _PMID_SHIFT) % partition_count == partition
            offsets = np.flatnonzero(is_in_partition & (keys != _UNVERSIONED_KEY))
            key_chunks.append(keys[offsets])
            index_chunks.append(offsets + start)
        keys = np.concatenate(key_chunks)
        order = np.argsort(keys >> 1, kind="stable")  # by PMID, version, and then input order
        keys = keys[order]
        record_indices = np.concatenate(index_chunks)[order]
        pmids = keys >> _PMID_SHIFT
        is_citation = keys & 1 == 0
        is_last_of_version = np.diff(keys >> 1, append=-1) != 0
        remaining_indices = np.flatnonzero(is_citation & is_last_of_version)
        current_indices = remaining_indices[np.diff(pmids[remaining_indices], append=-1) != 0]
        is_current[record_indices] = False
        is_current[record_indices[current_indices]] = True
        pmid_count = int(np.count_nonzero(np.diff(pmids[is_citation], append=-1)))
        dropped_count += int(is_citation.sum()) - len(current_indices)
        deleted_count += pmid_count - len(current_indices)
    if dropped_count:
        replaced_count = dropped_count - deleted_count
        logger.warning(
            "PubMed updates replaced %d citations and deleted %d", replaced_count, deleted_count
        )
    return [
        is_current[start : start + len(keys)][keys & 1 == 0].tobytes()
        for start, keys in read_key_chunks(key_counts)
    ]
