"""The features of a token for the cue scorer: its word, its neighbors and its context flags."""

from typing import Annotated, NamedTuple

import numpy as np

from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import BoolArray, Float32Array, IntArray, compile_kernel
from semindex.numeric.sparse import build_indptr
from semindex.numeric.stored_name import StoredAs
from semindex.text.context_triggers import HISTORICAL, NEGATED, OTHER_PERSON

# A stored table has one column for each combination of these flags. Kernels do not check bounds,
# so any other flag must be masked out.
_CONTEXT_MASK = NEGATED | HISTORICAL | OTHER_PERSON
_CONTEXT_STATE_COUNT = _CONTEXT_MASK + 1
_MIN_AFFIXED_WORD_LENGTH = 6
_AFFIXES = slice(4), slice(-3, None), slice(-4, None)


class CueFeatures(NamedTuple):
    """Maps each feature of a token to a row of the weights. Row 0 means that it is absent."""

    # (words, columns). The last word stands for all unknown words.
    row_table: Annotated[IntArray, StoredAs("rows")]
    # The other arrays have one element for each feature.
    token_offsets: Annotated[IntArray, StoredAs("offsets")]  # of the token that the feature reads
    columns: Annotated[IntArray, StoredAs("columns")]  # of `row_table`
    context_strides: Annotated[IntArray, StoredAs("strides")]  # 1 adds the flags to the column


class _FeatureTemplate(NamedTuple):
    word_values: IntArray  # 0 means absent
    token_offset: int
    uses_context: bool
    scale: float  # a feature with a smaller scale learns more slowly


def build_cue_features(
    corpus: NoteCorpus, context: TrainingContext
) -> tuple[CueFeatures, Float32Array, BoolArray]:
    """Return the features, the scale of each, and whether each depends on the word alone."""
    word_names = corpus.cooccurrence.word_names
    identities = np.arange(1, len(word_names) + 2)
    clusterings = [
        np.append(cluster_ids + 1, 0)
        for cluster_ids in corpus.cooccurrence.get_word_clusters(context).T
    ]
    long_names = [
        name if len(name) >= _MIN_AFFIXED_WORD_LENGTH else "" for name in ["", *word_names]
    ]
    affixes = [
        np.roll(np.unique([name[affix] for name in long_names], return_inverse=True)[1], -1)
        for affix in _AFFIXES
    ]
    templates = [
        _FeatureTemplate(identities, 0, False, 1.0),
        _FeatureTemplate(identities, 0, True, 0.6),
        _FeatureTemplate(np.ones_like(identities), 0, True, 0.6),
        *(_FeatureTemplate(values, 0, False, 0.4) for values in clusterings + affixes),
        *(
            _FeatureTemplate(identities, offset, False, 0.8 - 0.2 * abs(offset))
            for offset in (-2, -1, 1, 2)
        ),
        *(_FeatureTemplate(clusterings[2], offset, False, 0.4) for offset in (-1, 1)),
    ]
    word_values, token_offsets, uses_context, scales = map(np.array, zip(*templates, strict=True))
    column_counts = np.where(uses_context, _CONTEXT_STATE_COUNT, 1)
    value_table = np.repeat(word_values, column_counts, axis=0).T
    first_rows = build_indptr(value_table.max(axis=0))[:-1]
    features = CueFeatures(
        np.where(value_table > 0, value_table + first_rows, 0).astype(np.uint32, order="C"),
        token_offsets,
        build_indptr(column_counts)[:-1].astype(np.int64),
        uses_context.astype(int),
    )
    return features, scales.astype(np.float32), (token_offsets == 0) & ~uses_context


def merge_cue_features(
    features: CueFeatures, weights: Float32Array
) -> tuple[CueFeatures, Float32Array]:
    """Return an equivalent model with one feature for each token offset and context stride.

    Features with the same offset and stride always occur together, so their weights can be summed.
    """
    keys = list(
        zip(features.token_offsets.tolist(), features.context_strides.tolist(), strict=True)
    )
    distinct_keys = sorted(set(keys))
    row_tables = []
    weight_sums = [np.zeros_like(weights[:, :1])]
    row_count = 1
    for token_offset, context_stride in distinct_keys:
        columns = features.columns[[key == (token_offset, context_stride) for key in keys]]
        context_states = np.arange(_CONTEXT_STATE_COUNT if context_stride else 1)
        rows = features.row_table[:, context_states[:, None] + columns]
        combinations, combination_ids = np.unique(
            rows.reshape(-1, len(columns)), axis=0, return_inverse=True
        )
        row_tables.append(row_count + combination_ids.reshape(len(rows), -1))
        weight_sums.append(weights[:, combinations].sum(axis=2))
        row_count += len(combinations)
    token_offsets, context_strides = np.array(distinct_keys).T.copy()
    merged_features = CueFeatures(
        np.hstack(row_tables).astype(np.uint32),
        token_offsets,
        build_indptr([table.shape[1] for table in row_tables])[:-1].astype(np.int64),
        context_strides,
    )
    return merged_features, np.ascontiguousarray(np.concatenate(weight_sums, axis=1))


@compile_kernel
def find_feature_rows(
    features: CueFeatures, word_ids: IntArray, context_flags: IntArray, indptr: IntArray
) -> IntArray:
    """Return rows of the weights, with the shape (tokens, features). `indptr` is by sentence."""
    row_table, token_offsets, columns, context_strides = features
    rows = np.zeros((len(word_ids), len(token_offsets)), np.uint32)
    for sentence in range(len(indptr) - 1):
        start = np.int64(indptr[sentence])
        end = np.int64(indptr[sentence + 1])
        for token in range(start, end):
            # A word's entry is read once, and written to every token that has it as a feature.
            word_rows = row_table[word_ids[token]]
            context_state = context_flags[token] & _CONTEXT_MASK
            for i in range(len(token_offsets)):
                if start <= token - token_offsets[i] < end:
                    column = np.uint64(columns[i] + context_strides[i] * context_state)
                    rows[np.uint64(token - token_offsets[i]), i] = word_rows[column]
    return rows
