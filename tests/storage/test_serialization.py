from typing import Annotated, NamedTuple

import numpy as np
import pytest

from semindex.numeric.jit import IntArray
from semindex.numeric.stored_name import StoredAs
from semindex.storage.serialization import flatten_arrays, restore_arrays


class Table(NamedTuple):
    indptr: Annotated[IntArray, StoredAs("bounds")]


class Parameters(NamedTuple):
    table: Annotated[Table, StoredAs("rows")]
    label_count: Annotated[int, StoredAs("labels")]
    optional_table: Annotated[Table | None, StoredAs("extra")] = None


@pytest.fixture
def arrays():
    return dict(flatten_arrays(Parameters(Table(np.arange(3)), 7), "scorer"))


def test_arrays_round_trip_under_their_stored_names(arrays):
    assert list(arrays) == ["scorer.rows.bounds", "scorer.labels"]
    other_arrays = {"scorer2.labels": np.zeros(1)}
    table, label_count, optional_table = restore_arrays(Parameters, "scorer", arrays | other_arrays)
    assert (table.indptr.tolist(), label_count, optional_table) == ([0, 1, 2], 7, None)


@pytest.mark.parametrize("name", ["scorer.renamed.bounds", "scorer.rows.indptr"])
def test_restore_rejects_an_unknown_array(arrays, name):
    with pytest.raises(ValueError, match=f"unknown array '{name}'"):
        restore_arrays(Parameters, "scorer", arrays | {name: np.zeros(1)})


def test_restore_rejects_a_missing_array(arrays):
    del arrays["scorer.labels"]
    with pytest.raises(KeyError, match=r"scorer\.labels"):
        restore_arrays(Parameters, "scorer", arrays)


def test_stored_field_requires_a_stored_name():
    class Unnamed(NamedTuple):
        label_count: int

    with pytest.raises(TypeError, match=r"Unnamed\.label_count requires a StoredAs"):
        list(flatten_arrays(Unnamed(1), "scorer"))
