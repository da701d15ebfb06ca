"""Count the patients who have each feature, so that a model stores no identifying one."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from semindex.data.document import Document
from semindex.numeric.hashing import find_slot
from semindex.numeric.jit import HashArray, IntArray, compile_kernel

MIN_PATIENT_COUNT = 3
MAX_HASH_COUNT = 4_000_000

# The columns of a feature's record. The hashes of its first patients fill the remaining ones.
_OCCURRENCE_COUNT, _PATIENT_COUNT, _FIRST_PATIENT = range(3)
_RECORD_SIZE = _FIRST_PATIENT + MIN_PATIENT_COUNT - 1


def hash_patient_ids(documents: Iterable[Document]) -> HashArray:
    """Return the hash of each document's patient id, or else of its note id, or else its text."""
    identifiers = ((d.patient or d.note or d.text).casefold() for d in documents)
    digests = (blake2b(x.encode(errors="replace"), digest_size=8).digest() for x in identifiers)
    return np.frombuffer(b"".join(digests), "<u8").copy()


class PatientCounter:
    """Count occurrences and distinct patients for each feature hash in a stream.

    A feature is *shared*, and a model may store it, if `MIN_PATIENT_COUNT` patients have it. Above
    `max_hash_count` entries, hashes below that minimum are evicted, so counts are lower bounds.
    """

    def __init__(self, max_hash_count: int = MAX_HASH_COUNT) -> None:
        self._max_hash_count = max_hash_count
        self._hash_count = 0
        self._hashes = np.zeros(0, np.uint64)
        self._records = np.zeros((0, _RECORD_SIZE), np.uint64)
        self._slots: IntArray = np.zeros(1, np.uint32)

    def add_occurrences(self, feature_hashes: HashArray, patient_hashes: HashArray) -> IntArray:
        """Count `feature_hashes[i]` for `patient_hashes[i]`. Return each i that made one shared."""
        if self._hash_count + len(feature_hashes) > len(self._hashes):
            self._resize_table(len(feature_hashes))
        self._hash_count, is_newly_shared = _add_occurrences(
            self._slots,
            self._hashes,
            self._records,
            self._hash_count,
            feature_hashes,
            patient_hashes,
        )
        return np.flatnonzero(is_newly_shared)

    def get_shared_features(self) -> tuple[HashArray, IntArray]:
        """Return the sorted hashes of the shared features, and their occurrence counts."""
        patient_counts = self._records[: self._hash_count, _PATIENT_COUNT]
        rows = np.flatnonzero(patient_counts == MIN_PATIENT_COUNT)
        rows = rows[np.argsort(self._hashes[rows])]
        return self._hashes[rows], self._records[rows, _OCCURRENCE_COUNT].astype(np.int64)

    def _resize_table(self, new_hash_count: int) -> None:
        min_patient_count = MIN_PATIENT_COUNT if self._hash_count > self._max_hash_count else 1
        patient_counts = self._records[: self._hash_count, _PATIENT_COUNT]
        kept_rows = np.flatnonzero(patient_counts >= min_patient_count)
        kept_count = len(kept_rows)
        capacity = 3 * kept_count // 2 + 2 * new_hash_count
        hashes = np.zeros(capacity, np.uint64)
        hashes[:kept_count] = self._hashes[kept_rows]
        records = np.zeros((capacity, _RECORD_SIZE), np.uint64)
        records[:kept_count] = self._records[kept_rows]
        self._hash_count = kept_count
        self._hashes = hashes
        self._records = records
        self._slots = _build_slots(hashes[:kept_count], 3 * capacity // 2)


@compile_kernel
def _build_slots(hashes: HashArray, slot_count: int) -> IntArray:
    slots = np.zeros(slot_count, np.uint32)
    for i, feature_hash in enumerate(hashes):
        slots[find_slot(slots, hashes, feature_hash)] = i + 1
    return slots


@compile_kernel
def _add_occurrences(
    slots: IntArray,
    hashes: HashArray,
    records: HashArray,
    hash_count: int,
    feature_hashes: HashArray,
    patient_hashes: HashArray,
) -> tuple[int, IntArray]:
    """Return the new `hash_count`, and 1 for each occurrence that made its feature shared."""
    is_newly_shared = np.zeros(len(feature_hashes), np.uint8)
    for i, feature_hash in enumerate(feature_hashes):
        slot = find_slot(slots, hashes, feature_hash)
        if not slots[slot]:
            hashes[hash_count] = feature_hash
            hash_count += 1
            slots[slot] = hash_count
        row = slots[slot] - 1
        records[row, _OCCURRENCE_COUNT] += np.uint64(1)
        patient_count = np.int64(records[row, _PATIENT_COUNT])
        free_column = _FIRST_PATIENT + patient_count
        if (
            patient_count < MIN_PATIENT_COUNT
            and patient_hashes[i] not in records[row, _FIRST_PATIENT:free_column]
        ):
            records[row, _PATIENT_COUNT] = patient_count + 1
            if patient_count + 1 < MIN_PATIENT_COUNT:
                records[row, free_column] = patient_hashes[i]
            else:
                is_newly_shared[i] = 1
    return hash_count, is_newly_shared
