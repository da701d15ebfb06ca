"""64-bit hashes of words and phrases. They are part of the model format, and never change."""

from typing import Annotated, NamedTuple

import numpy as np

from semindex.numeric.intrinsics import prefetch_element
from semindex.numeric.jit import HashArray, IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import build_indptr
from semindex.numeric.stored_name import StoredAs

HASH_SEED = np.uint64(0xCBF29CE484222325)
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF_BITS = np.uint64(32)
_PREFETCH_DISTANCE = 16


class HashIndex(NamedTuple):
    """Sorted distinct hashes with a bucket table. The id of a hash is its index in `hashes`."""

    hashes: Annotated[HashArray, StoredAs("keys")]
    bucket_indptr: Annotated[IntArray, StoredAs("bounds")]


def build_hash_index(hashes: HashArray) -> HashIndex:
    """Return the index of `hashes`, which must be sorted and distinct."""
    bucket_count = len(hashes) // 2 + 1
    buckets = ((hashes >> _HALF_BITS) * np.uint64(bucket_count) >> _HALF_BITS).astype(np.int64)
    return HashIndex(hashes, build_indptr(np.bincount(buckets, minlength=bucket_count)))


@compile_kernel
def find_hashes(index: HashIndex, queries: HashArray) -> IntArray:
    """Return the id of each of `queries`, or -1 where `index` lacks it."""
    hashes, bucket_indptr = index
    ids = np.empty(len(queries), np.int32)
    # The bucket lookups are a separate pass, so that their cache misses overlap.
    for i in range(len(queries)):
        ids[i] = bucket_indptr[get_bucket_index(queries[i], len(bucket_indptr) - 1)]
    for i in range(len(queries)):
        prefetch_element(hashes, ids[min(i + _PREFETCH_DISTANCE, len(ids) - 1)])
        offset = ids[i]
        while offset < len(hashes) and hashes[offset] < queries[i]:
            offset += 1
        ids[i] = offset if offset < len(hashes) and hashes[offset] == queries[i] else -1
    return ids


@compile_inline
def combine_hashes(prefix_hash: np.uint64, element: np.uint64) -> np.uint64:
    """Return the hash of a sequence after appending `element`. The order of elements matters."""
    rotated = prefix_hash << _HALF_BITS | prefix_hash >> _HALF_BITS
    return ((rotated * HASH_MULTIPLIER) ^ element) * HASH_MULTIPLIER


@compile_inline
def get_bucket_index(hash_value: np.uint64, bucket_count: int) -> int:
    """Map a hash to `range(bucket_count)`, preserving the order of hashes."""
    scaled = (hash_value >> _HALF_BITS) * np.uint64(bucket_count)
    return np.int64(scaled >> _HALF_BITS)  # type: ignore[return-value]


@compile_inline
def find_slot(slots: IntArray, hashes: HashArray, hash_value: np.uint64) -> int:
    """Return the slot that holds `hash_value`, or the empty slot where it belongs.

    `slots` is an open-addressing table of 1-based indices into `hashes`, where 0 is empty.
    """
    slot = get_bucket_index(hash_value, len(slots))
    while slots[slot] and hashes[slots[slot] - 1] != hash_value:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot
