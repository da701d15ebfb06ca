"""The stored arrays of a B-CNN."""

from typing import Annotated, NamedTuple

from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.dse.sequence import SequenceEncoder


class BcnnParameters(NamedTuple):
    """A *leaf* is a label seen in training. Leaves are numbered cluster by cluster."""

    architecture_json: Annotated[IntArray, StoredAs("architecture")]  # bytes
    encoder: Annotated[SequenceEncoder, StoredAs("sequencer")]
    label_leaves: Annotated[IntArray, StoredAs("leaves")]  # -1 for a label without a leaf
    cluster_sizes: Annotated[IntArray, StoredAs("sizes")]
    # In the order of `BcnnNetwork.get_ordered_parameters`.
    weights: Annotated[Float32Array, StoredAs("parameters")]
