"""A hierarchy's parent links in the form that kernels read."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import build_indptr


class ParentTable(NamedTuple):
    """The parents of node i are `parents[indptr[i]:indptr[i + 1]]`."""

    indptr: IntArray
    parents: IntArray


def build_parent_table(
    parent_lists: Sequence[Sequence[int]], dtype: type[np.integer[Any]] = np.uint32
) -> ParentTable:
    """Return the table of each node's parents. `dtype` is the type of `parents`."""
    parents = np.fromiter(chain.from_iterable(parent_lists), dtype)
    return ParentTable(build_indptr(list(map(len, parent_lists))), parents)
