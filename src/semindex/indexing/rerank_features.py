"""The second pass's features, which relate a document's best candidates to each other."""

import numpy as np

from semindex.indexing.label_features import LabelFeatures
from semindex.numeric.jit import Float32Array, IntArray, compile_kernel
from semindex.numeric.top_k import insert_top_k

CONTEXT_FEATURE_COUNT = 10  # of a candidate, after its first-pass features
SUMMARY_FEATURE_COUNT = 2  # of a document, after the probabilities of the frequent labels
_MIN_COOCCURRENCE_PROBABILITY = 0.1  # a less probable candidate supports no other label

# The accumulators of a label: its probability; the sums over its children and grandchildren; and
# the sum and maximum over the candidates of P(label | candidate) * P(candidate).
_ACCUMULATOR_COUNT = 5
_PROBABILITY, _CHILD_SUM, _GRANDCHILD_SUM, _SUPPORT_SUM, _SUPPORT_MAX = range(_ACCUMULATOR_COUNT)


@compile_kernel
def select_rerank_candidates(
    label_features: LabelFeatures,
    labels: IntArray,
    counts: IntArray,
    features: Float32Array,
    probabilities: Float32Array,
    rerank_count: int,
) -> tuple[IntArray, Float32Array, Float32Array]:
    """Select each document's `rerank_count` most probable candidates, in falling order.

    Return their indices in the table, their features followed by the context features, and each
    document's summary features.
    """
    pair_indptr, paired_labels, pair_counts = label_features.cooccurrence_counts
    frequencies = label_features.frequencies
    parent_indptr = label_features.parent_indptr
    parents = label_features.parents
    frequent_labels = label_features.frequent_labels
    document_count = len(counts)
    feature_count = features.shape[2]

    candidate_indices = np.zeros((document_count, rerank_count), np.int32)
    rerank_features = np.zeros(
        (document_count, rerank_count, feature_count + CONTEXT_FEATURE_COUNT), np.float32
    )
    summaries = np.zeros((document_count, len(frequent_labels) + SUMMARY_FEATURE_COUNT), np.float32)
    top_probabilities = np.zeros(rerank_count, np.float32)
    accumulators = np.zeros((len(frequencies), _ACCUMULATOR_COUNT), np.float32)
    for document in range(document_count):
        top_indices = candidate_indices[document]
        top_count = 0
        for index in range(counts[document]):
            if top_count < rerank_count or probabilities[document, index] > top_probabilities[-1]:
                top_count = insert_top_k(
                    top_indices, top_probabilities, top_count, index, probabilities[document, index]
                )

        # Only the accumulators that this document reads are reset.
        for rank in range(top_count):
            label = labels[document, top_indices[rank]]
            for column in range(_ACCUMULATOR_COUNT):
                accumulators[label, column] = 0
            for i in range(parent_indptr[label], parent_indptr[label + 1]):
                accumulators[parents[i], _CHILD_SUM] = 0

        probability_sum = np.float32(1e-6)
        for rank in range(top_count):
            label = labels[document, top_indices[rank]]
            probability = top_probabilities[rank]
            accumulators[label, _PROBABILITY] = probability
            probability_sum += probability
            for i in range(parent_indptr[label], parent_indptr[label + 1]):
                accumulators[parents[i], _CHILD_SUM] += probability
                for j in range(parent_indptr[parents[i]], parent_indptr[parents[i] + 1]):
                    accumulators[parents[j], _GRANDCHILD_SUM] += probability
            if probability > _MIN_COOCCURRENCE_PROBABILITY:
                weight = probability / np.float32(frequencies[label] + 3)
                for i in range(pair_indptr[label], pair_indptr[label + 1]):
                    other = paired_labels[i]
                    support = weight * np.float32(pair_counts[i])
                    accumulators[other, _SUPPORT_SUM] += support
                    accumulators[other, _SUPPORT_MAX] = max(
                        accumulators[other, _SUPPORT_MAX], support
                    )

        for rank in range(top_count):
            label = labels[document, top_indices[rank]]
            probability = top_probabilities[rank]
            parent_max = sibling_sum = np.float32(0)
            for i in range(parent_indptr[label], parent_indptr[label + 1]):
                parent_max = max(parent_max, accumulators[parents[i], _PROBABILITY])
                sibling_sum = max(sibling_sum, accumulators[parents[i], _CHILD_SUM] - probability)
            index = top_indices[rank]
            for column in range(feature_count):
                rerank_features[document, rank, column] = features[document, index, column]
            context_features = (
                np.float32(np.log(probability / (1 - probability + 1e-4) + 1e-4) / 2 + 1),
                probability + probability,
                probability / top_probabilities[0],
                probability / probability_sum,
                np.sqrt(parent_max),
                np.sqrt(sibling_sum),
                np.sqrt(accumulators[label, _CHILD_SUM]),
                np.sqrt(accumulators[label, _GRANDCHILD_SUM]),
                np.sqrt(accumulators[label, _SUPPORT_SUM]),
                np.sqrt(accumulators[label, _SUPPORT_MAX]),
            )
            for column in range(CONTEXT_FEATURE_COUNT):
                rerank_features[document, rank, feature_count + column] = context_features[column]

        for i in range(len(frequent_labels)):
            summaries[document, i] = accumulators[frequent_labels[i], _PROBABILITY]
        summaries[document, -2] = np.log(1 + probability_sum)
        summaries[document, -1] = top_probabilities[0] if top_count else 0
        for rank in range(top_count):
            accumulators[labels[document, top_indices[rank]], _PROBABILITY] = 0
    return candidate_indices, rerank_features, summaries
