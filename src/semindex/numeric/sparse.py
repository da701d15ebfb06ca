"""Sparse matrices and ragged arrays in the form that kernels read and models store.

A *ragged tuple* is an `indptr` array followed by any number of arrays with one value per entry.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semindex.numeric.intrinsics import prefetch_element
from semindex.numeric.jit import Float32Array, IntArray, compile_inline, compile_kernel
from semindex.numeric.stored_name import StoredAs

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class CsrMatrix(NamedTuple):
    """Compressed sparse rows. Indices are unsigned, so kernels need no test for negative ones."""

    indptr: Annotated[IntArray, StoredAs("bounds")]  # row i is indptr[i]:indptr[i + 1]
    indices: Annotated[IntArray, StoredAs("columns")]
    data: Annotated[NDArray[Any], StoredAs("values")]

    @classmethod
    def from_scipy(cls, matrix: csr_array) -> CsrMatrix:
        """Convert `matrix`, whose indices are sorted in place."""
        matrix.sort_indices()
        indices = narrow_indices(matrix.indices, matrix.shape[1])
        return cls(matrix.indptr.astype(np.uint32), indices, matrix.data)

    def to_scipy(self, column_count: int) -> csr_array:
        """Return a copy as a SciPy matrix."""
        from scipy import sparse

        arrays = self.data.copy(), self.indices.astype(np.int32), self.indptr.astype(np.int32)
        return sparse.csr_array(arrays, (len(self.indptr) - 1, column_count))

    def select_rows(self, rows: IntArray) -> CsrMatrix:
        """Return the matrix of `rows`, in that order."""
        return CsrMatrix(*_copy_rows(self, rows))

    def transpose_pattern(self, column_count: int) -> CsrMatrix:
        """Return the transpose, with an empty `data` array."""
        transposed = CsrMatrix.from_scipy(self.to_scipy(column_count).T.tocsr())
        return transposed._replace(data=transposed.data[:0].copy())


def concatenate_matrices(matrices: Sequence[CsrMatrix]) -> CsrMatrix:
    """Return the rows of all `matrices`."""
    return matrices[0] if len(matrices) == 1 else CsrMatrix._make(concatenate_rows(matrices))


def narrow_indices(indices: IntArray, upper_bound: int) -> IntArray:
    """Return `indices` as uint16 if `upper_bound` fits in that type, and otherwise as uint32."""
    return indices.astype(np.uint16 if upper_bound < 2**16 else np.uint32)


def build_indptr(row_lengths: ArrayLike) -> IntArray:
    """Return the start offset of each row, followed by the end offset of the last."""
    return np.concatenate([[0], np.cumsum(row_lengths, dtype=np.int64)]).astype(np.uint32)


def expand_row_indices(indptr: IntArray) -> IntArray:
    """Return the row index of each entry."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def compute_row_offsets(row_indices: IntArray) -> IntArray:
    """Return each entry's offset within its row, given the sorted row index of each entry."""
    return np.arange(len(row_indices)) - np.searchsorted(row_indices, row_indices)


def concatenate_rows(ragged_tuples: Iterable[Sequence[NDArray[Any]]]) -> list[NDArray[Any]]:
    """Return one ragged tuple with the rows of all `ragged_tuples`."""
    indptrs, *entry_arrays = zip(*ragged_tuples, strict=True)
    row_lengths = np.concatenate([np.diff(indptr) for indptr in indptrs])
    return [build_indptr(row_lengths), *map(np.concatenate, entry_arrays)]


def select_ragged_rows(ragged_tuple: Sequence[NDArray[Any]], rows: IntArray) -> list[NDArray[Any]]:
    """Return the ragged tuple of `rows`, in that order."""
    indptr, *entry_arrays = ragged_tuple
    row_indices, entry_indices = gather_row_entries(indptr, rows)
    new_indptr = np.searchsorted(row_indices, np.arange(len(rows) + 1))
    return [new_indptr, *(array[entry_indices] for array in entry_arrays)]


def group_by_row[Item](
    items: Iterable[Item], row_indices: IntArray, row_count: int
) -> list[tuple[Item, ...]]:
    """Return the items of each row. `row_indices` gives each item's row, and is sorted."""
    indptr = np.searchsorted(row_indices, np.arange(row_count + 1))
    nonempty_rows = np.flatnonzero(np.diff(indptr) > 0)
    starts = indptr[nonempty_rows].tolist()
    slices = map(slice, starts, indptr[nonempty_rows + 1].tolist(), strict=True)
    groups = np.empty(row_count, object)
    groups.fill(())
    groups[nonempty_rows] = np.fromiter(
        map(tuple(items).__getitem__, slices), object, len(nonempty_rows)
    )
    return list(groups)


def gather_row_entries(indptr: IntArray, rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return, for every entry of `rows`, its row's index in `rows` and its index in the matrix."""
    return expand_ranges(indptr[rows], indptr[rows + 1])


def expand_ranges(starts: IntArray, ends: IntArray) -> tuple[IntArray, IntArray]:
    """Return, for every integer in every `range(starts[i], ends[i])`, i and the integer."""
    starts = starts.astype(np.int64)
    indptr = build_indptr(ends - starts)
    range_indices = expand_row_indices(indptr)
    values = starts[range_indices] + np.arange(len(range_indices)) - indptr[range_indices]
    return range_indices, values


def join_keys(keys: IntArray, queries: IntArray) -> tuple[IntArray, IntArray]:
    """Return all indices i and j with `queries[i] == keys[j]`, sorted by i and then by j."""
    order = np.argsort(keys, kind="stable")
    sorted_keys = keys[order]
    query_indices, sorted_indices = expand_ranges(
        sorted_keys.searchsorted(queries), sorted_keys.searchsorted(queries, "right")
    )
    return query_indices, order[sorted_indices]


def build_binary_matrix(indptr: IntArray, indices: IntArray, column_count: int) -> csr_array:
    """Return a matrix with 1 wherever a row lists a column. The index -1 is ignored."""
    from scipy import sparse

    indptr, indices = deduplicate_row_entries(
        indptr.astype(np.int64), indices.astype(np.int32), column_count
    )
    data = np.ones(len(indices), np.float32)
    return sparse.csr_array((data, indices, indptr), (len(indptr) - 1, column_count))


def build_count_matrix(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> csr_array:
    """Return a matrix of the number of times that each (row, column) pair occurs."""
    from scipy import sparse

    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)


def build_label_matrix(label_lists: Sequence[Sequence[int]], label_count: int) -> csr_array:
    """Return an int8 indicator matrix with one row for each list of label indices."""
    from scipy import sparse

    indices = np.array([label for labels in label_lists for label in labels], np.int32)
    indptr = build_indptr([len(labels) for labels in label_lists]).view(np.int32)
    data = np.ones(len(indices), np.int8)
    return sparse.csr_array((data, indices, indptr), (len(label_lists), label_count))


def stack_matrices(matrices: Sequence[Any]) -> Any:
    """Return the rows of `matrices`, which are all NumPy arrays or all SciPy matrices."""
    from scipy import sparse

    is_dense = isinstance(matrices[0], np.ndarray)
    return np.vstack(matrices) if is_dense else sparse.vstack(matrices, format="csr")


def replace_data(matrix: csr_array, data: NDArray[Any]) -> csr_array:
    """Return `matrix`'s pattern with other values. SciPy's methods would sort the indices first."""
    return type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)


@compile_kernel
def deduplicate_row_entries(
    indptr: IntArray, indices: IntArray, column_count: int
) -> tuple[IntArray, IntArray]:
    """Return `indptr` and `indices` without repeats within a row, and without the index -1."""
    new_indptr = np.zeros(len(indptr), np.int32)
    new_indices = np.empty(len(indices), np.int32)
    last_row_by_column = np.full(column_count, -1, np.int32)
    entry_count = 0
    for row in range(len(indptr) - 1):
        for column in indices[indptr[row] : indptr[row + 1]]:
            if column >= 0 and last_row_by_column[column] != row:
                last_row_by_column[column] = row
                new_indices[entry_count] = column
                entry_count += 1
        new_indptr[row + 1] = entry_count
    return new_indptr, new_indices[:entry_count].copy()


@compile_kernel
def get_matrix_values(matrix: CsrMatrix, rows: IntArray, columns: IntArray) -> Float32Array:
    """Return `matrix[rows[i], columns[i]]` for each i, by binary search in sorted rows."""
    indptr, indices, data = matrix
    values = np.zeros(len(rows), np.float32)
    for i in range(len(rows)):
        low = np.int64(indptr[rows[i]])
        high = row_end = np.int64(indptr[rows[i] + 1])
        while low < high:
            middle = (low + high) >> 1
            if indices[middle] < columns[i]:
                low = middle + 1
            else:
                high = middle
        if low < row_end and indices[low] == columns[i]:
            values[i] = data[low]
    return values


@compile_inline
def prefetch_rows(
    indptr: IntArray, indices: IntArray, data: NDArray[Any], rows: IntArray, i: int
) -> None:
    """Prefetch the rows that follow `rows[i]`. Short, scattered rows would stall on memory."""
    last_index = len(rows) - 1
    prefetch_element(indptr, rows[min(i + 12, last_index)])
    start = indptr[rows[min(i + 5, last_index)]]
    prefetch_element(indices, start)
    prefetch_element(indices, start + 31)
    prefetch_element(data, start)
    prefetch_element(data, start + 15)


@compile_kernel
def _copy_rows(matrix: CsrMatrix, rows: IntArray) -> tuple[IntArray, IntArray, NDArray[Any]]:
    source_indptr, source_indices, source_data = matrix
    indptr = np.zeros(len(rows) + 1, np.uint32)
    for i, row in enumerate(rows):
        indptr[i + 1] = indptr[i] + source_indptr[row + 1] - source_indptr[row]
    indices = np.empty(indptr[-1], source_indices.dtype)
    data = np.empty(indptr[-1], source_data.dtype)
    for i, row in enumerate(rows):
        source_start = np.uint64(source_indptr[row])
        start = np.uint64(indptr[i])
        for j in range(np.uint64(indptr[i + 1] - indptr[i])):
            indices[start + j] = source_indices[source_start + j]
            data[start + j] = source_data[source_start + j]
    return indptr, indices, data
