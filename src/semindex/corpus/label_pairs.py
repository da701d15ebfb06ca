"""Top co-occurrence counts: of terms with labels, labels with terms, and labels with labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import Float32Array, IntArray, compile_kernel
from semindex.numeric.sparse import CsrMatrix, build_indptr, narrow_indices
from semindex.numeric.top_k import insert_top_k

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class PreviousCounts(NamedTuple):
    """Counts from documents that are no longer available. New left columns may be absent."""

    pair_counts: CsrMatrix  # (left columns, right columns)
    left_frequencies: IntArray  # the number of documents with each left column
    right_priors: Float32Array  # the fraction of previous and new documents with each right column


class ColumnSource(NamedTuple):
    """A (documents, columns) matrix that is read a few columns at a time."""

    column_count: int
    get_postings: Callable[[slice], csr_array]  # returns (those columns, documents)

    @classmethod
    def from_matrix(cls, matrix: csr_array) -> ColumnSource:
        return cls(matrix.shape[1], matrix.T.tocsr().__getitem__)

    @classmethod
    def from_corpus_terms(cls, corpus: Corpus) -> ColumnSource:
        """Return the term columns of `corpus`, which are read from its shards on demand."""
        return cls(
            corpus.term_count, partial(_read_term_postings, corpus.shards, corpus.term_count)
        )


def count_top_pairs(
    left: ColumnSource,
    right: csr_array,
    context: TrainingContext,
    *,
    max_partner_count: int,
    min_pair_count: int,
    previous: PreviousCounts | None = None,
) -> tuple[csr_array, IntArray]:
    """Return the (left columns, right columns) document counts, and each left column's frequency.

    A left column keeps its top `max_partner_count` partners among those that share at least
    `min_pair_count` documents with it. Partners are ranked by the count times the log of its ratio
    to the expected count, so that frequent columns do not displace the informative ones.
    """
    from scipy import sparse

    pair_counts, left_frequencies, right_priors = previous or (
        CsrMatrix(np.zeros(1, np.uint32), *np.zeros((2, 0), np.uint32)),
        np.zeros(0, np.uint32),
        np.bincount(right.indices, minlength=right.shape[1]) / right.shape[0],
    )
    padding = 0, left.column_count - len(left_frequencies)
    pair_counts = pair_counts._replace(indptr=np.pad(pair_counts.indptr, padding, "edge"))
    padded_counts = PreviousCounts(
        CsrMatrix._make(array.astype(np.uint32) for array in pair_counts),
        np.pad(left_frequencies, padding),
        right_priors.astype(np.float32),
    )
    right_pattern = CsrMatrix(right.indptr, right.indices, right.data[:0])
    count_chunk = partial(
        _count_chunk, left, right_pattern, padded_counts, max_partner_count, min_pair_count
    )
    column_slices = [
        slice(start, min(start + context.column_chunk_size, left.column_count))
        for start in range(0, left.column_count, context.column_chunk_size) or [0]
    ]
    chunks = context.map_distributed(count_chunk, column_slices)
    row_lengths, partners, counts, frequencies = map(np.concatenate, zip(*chunks, strict=True))
    counts = narrow_indices(counts, int(frequencies.max(initial=0)))
    shape = left.column_count, len(right_priors)
    return sparse.csr_array((counts, partners, build_indptr(row_lengths)), shape), frequencies


def _read_term_postings(shards: Sequence[Shard], term_count: int, terms: slice) -> csr_array:
    from scipy import sparse

    matrices = []
    for shard in shards:
        postings = shard.get_postings(term_count)
        indptr = postings.indptr[terms.start : terms.stop + 1]
        documents = postings.indices[indptr[0] : indptr[-1]]
        matrix = CsrMatrix(indptr - indptr[0], documents, np.ones(len(documents), np.int8))
        matrices.append(matrix.to_scipy(len(shard)))
    return sparse.hstack(matrices, format="csr")


def _count_chunk(
    left: ColumnSource,
    right: CsrMatrix,
    previous: PreviousCounts,
    max_partner_count: int,
    min_pair_count: int,
    columns: slice,
) -> tuple[IntArray, IntArray, IntArray, IntArray]:
    """Return the row lengths, partners, pair counts and frequencies of one chunk of columns."""
    postings = left.get_postings(columns)
    frequencies = previous.left_frequencies[columns] + np.diff(postings.indptr).astype(np.uint32)
    row_lengths, partners, counts = _count_pairs(
        postings.indptr,
        postings.indices,
        right,
        previous.pair_counts._replace(indptr=previous.pair_counts.indptr[columns.start :]),
        frequencies,
        previous.right_priors,
        max_partner_count,
        min_pair_count,
    )
    return row_lengths, partners, counts, frequencies


@compile_kernel
def _count_pairs(
    posting_indptr: IntArray,
    posting_documents: IntArray,
    right: CsrMatrix,
    previous_counts: CsrMatrix,
    left_frequencies: IntArray,
    right_priors: Float32Array,
    max_partner_count: int,
    min_pair_count: int,
) -> tuple[IntArray, IntArray, IntArray]:
    right_indptr, right_indices, _ = right
    row_lengths = np.zeros(len(posting_indptr) - 1, np.int32)
    partners = np.empty(len(row_lengths) * max_partner_count, np.int32)
    counts = np.empty(len(partners), np.uint32)
    row_counts = np.zeros(len(right_priors), np.uint32)
    touched = np.empty(len(right_priors) + 1, np.uint32)  # where `row_counts` is nonzero
    top_scores = np.empty(max_partner_count, np.float32)
    entry_count = 0
    for row in range(len(row_lengths)):
        touched_count = 0
        for i in range(previous_counts.indptr[row], previous_counts.indptr[row + 1]):
            touched[touched_count] = previous_counts.indices[i]
            row_counts[previous_counts.indices[i]] = previous_counts.data[i]
            touched_count += 1
        for document in posting_documents[posting_indptr[row] : posting_indptr[row + 1]]:
            for i in range(right_indptr[document], right_indptr[document + 1]):
                partner = np.uint32(right_indices[i])
                touched[touched_count] = partner
                touched_count += row_counts[partner] == 0
                row_counts[partner] += 1

        top_partners = partners[entry_count : entry_count + max_partner_count]
        top_count = 0
        for partner in touched[:touched_count]:
            expected_count = right_priors[partner] * left_frequencies[row]
            if row_counts[partner] >= min_pair_count and row_counts[partner] > expected_count:
                score = row_counts[partner] * np.log(row_counts[partner] / expected_count)
                if top_count < max_partner_count or score > top_scores[-1]:
                    top_count = insert_top_k(top_partners, top_scores, top_count, partner, score)
        for i in range(top_count):
            counts[entry_count + i] = row_counts[top_partners[i]]
        for partner in touched[:touched_count]:
            row_counts[partner] = 0
        row_lengths[row] = top_count
        entry_count += top_count
    return row_lengths, partners[:entry_count], counts[:entry_count]
