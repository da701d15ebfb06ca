"""The order of the training documents, and the folds that are held out.

Documents are sorted by a hash of their text, so duplicates share a fold and the input order has no
effect. A patient's documents share a fold too, and so do a note's if there are enough notes.
"""

import hashlib
import zlib
from array import array
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from semindex.corpus.examples import Example
from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.numeric.jit import IntArray
from semindex.numeric.lazy_sequence import LazySequence
from semindex.numeric.sparse import build_binary_matrix, build_indptr

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FOLD_COUNT = 4
_MIN_GROUP_COUNT = 20  # distinct notes, for a note's documents to share a fold
_GROUP_SAMPLE_SIZE = 100_000  # the leading documents, in which groups are counted
# The reserved holdout is 1/16 of the corpus within these limits, and at most one fold.
_RESERVED_DIVISOR = 16
_MIN_RESERVED_COUNT = 500
_MAX_RESERVED_COUNT = 8000
_FOLD_SIZE_TOLERANCE = 1.05  # so that a fold of about the target size is held out whole
_SORT_KEY_BYTES = 16
_GROUP_KEY_BYTES = 10

# The columns of the per-document summary. The checksum covers the fields that no other column does.
_LABEL_COUNT, _CHARACTER_COUNT, _YEAR, _CHECKSUM, _SUMMARY_SIZE = range(5)


class FoldAssignment(NamedTuple):
    """The shuffled examples. Ranges hold indices into `examples`, and `reserved` comes first."""

    examples: LazySequence[Example]
    label_matrix: csr_array  # (documents, labels)
    character_counts: IntArray
    years: IntArray  # 0 where unknown
    reserved: range  # excluded from a network's training, and held out with the first fold
    folds: list[range]  # only those that are held out
    digest: bytes  # of everything in the examples that affects a model
    has_patients: bool  # whether any document has a patient id

    @property
    def year_range(self) -> tuple[int, int] | None:
        """The first and the last year, or None if no document has one."""
        years = self.years[self.years > 0]
        return (int(years.min()), int(years.max())) if len(years) else None

    def select_examples(self, indices: range) -> LazySequence[Example]:
        """Return the examples of a contiguous range."""
        return self.examples.select_items(slice(indices.start, indices.stop))


def assign_folds(
    examples: LazySequence[Example],
    label_count: int,
    holdout_size: int,
    seed: int,
    *,
    reserve_holdout: bool,
) -> FoldAssignment:
    """Shuffle `examples`, and select folds with about `holdout_size` documents in total."""
    sample = islice(examples, _GROUP_SAMPLE_SIZE)
    groups = {(e.document.split_group, bool(e.document.patient)) for e in sample}
    has_patients = any(is_patient for _, is_patient in groups)
    is_grouped = has_patients or len(groups) >= _MIN_GROUP_COUNT

    key_buffer = bytearray()
    label_buffer = array("i")
    summary_buffer = array("q")
    for document, labels, major_labels, _ in examples:
        key_buffer += _compute_sort_key(document, seed, is_grouped)
        has_patients |= bool(document.patient)
        label_buffer.extend(labels)
        character_count = len(document.title) + len(document.text)
        checksum = zlib.crc32(ascii((document.journal, document.section, major_labels)).encode())
        summary_buffer.extend((len(labels), character_count, int(document.year or 0), checksum))
    sort_keys = np.frombuffer(key_buffer, np.uint8).reshape(-1, _SORT_KEY_BYTES)
    summaries = np.reshape(summary_buffer, (-1, _SUMMARY_SIZE))

    fold_indices = sort_keys[:, 0] % _FOLD_COUNT
    if len(np.unique(fold_indices[summaries[:, _LABEL_COUNT] > 0])) < 2:
        unit = "patients" if has_patients else "different texts"
        raise SemindexError(f"too few {unit} have labels to validate on; add documents")
    order = np.lexsort((*sort_keys.view(">u8").T[::-1], fold_indices))
    label_indptr = build_indptr(summaries[:, _LABEL_COUNT])
    label_matrix = build_binary_matrix(label_indptr, np.array(label_buffer), label_count)[order]
    label_matrix = label_matrix.astype(np.int8)

    folds = _select_folds(fold_indices[order], holdout_size)
    reserved_count = 0
    if reserve_holdout:
        reserved_count = max(len(order) // _RESERVED_DIVISOR, _MIN_RESERVED_COUNT)
        reserved_count = min(reserved_count, _MAX_RESERVED_COUNT)

    digest = hashlib.sha256()
    for values in sort_keys[order], summaries[order], label_matrix.indices:
        digest.update(values.data)
    return FoldAssignment(
        examples=examples.select_items(order).map_items(_apply_journal_dropout),
        label_matrix=label_matrix,
        character_counts=summaries[order, _CHARACTER_COUNT],
        years=summaries[order, _YEAR],
        reserved=folds[0][:reserved_count],
        folds=[folds[0][reserved_count:], *folds[1:]],
        digest=digest.digest(),
        has_patients=has_patients,
    )


def _select_folds(sorted_fold_indices: IntArray, holdout_size: int) -> list[range]:
    """Return the fewest folds that hold `holdout_size` documents, truncating large ones."""
    offsets = np.unique(np.searchsorted(sorted_fold_indices, range(_FOLD_COUNT + 1))).tolist()
    nonempty_count = len(offsets) - 1
    required_count = -(-holdout_size * nonempty_count // len(sorted_fold_indices))
    fold_count = max(min(nonempty_count, required_count), 1)
    max_size = max(round(_FOLD_SIZE_TOLERANCE * holdout_size / fold_count), _MAX_RESERVED_COUNT)
    return [range(start, end)[:max_size] for start, end in islice(pairwise(offsets), fold_count)]


def _compute_sort_key(document: Document, seed: int, is_grouped: bool) -> bytes:
    text_key = _hash_text(f"{seed} {document.title} {document.text}")
    if is_grouped and document.split_group:
        group_key = _hash_text(f"{seed} {document.split_group}")
        return group_key[:_GROUP_KEY_BYTES] + text_key[: _SORT_KEY_BYTES - _GROUP_KEY_BYTES]
    return text_key


def _hash_text(text: str) -> bytes:
    digest = hashlib.sha1(text.encode(errors="replace"), usedforsecurity=False).digest()
    return digest[:_SORT_KEY_BYTES]


def _apply_journal_dropout(example: Example) -> Example:
    """Remove the journal from a quarter of the examples.

    Otherwise a missing journal would identify the sources that omit it.
    """
    document = example.document
    if (
        document.journal
        and zlib.crc32(document.title.encode(errors="replace")) % 4 == len(document.text) % 4
    ):
        return example._replace(document=replace(document, journal=None))
    return example
