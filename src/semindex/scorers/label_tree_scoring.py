"""The parameters of the label tree, and the kernels that read them."""

from typing import Annotated, NamedTuple

import numpy as np

from semindex.numeric.intrinsics import LANE_COUNT
from semindex.numeric.jit import Float32Array, IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import CsrMatrix, prefetch_rows
from semindex.numeric.stored_name import StoredAs
from semindex.numeric.top_k import append_top_k, insert_top_k
from semindex.scorers.candidates import Candidates
from semindex.text.terms import TfidfVectors

FEATURE_COUNT = 6


class LabelTreeParameters(NamedTuple):
    """Sparse linear classifiers, stored by term so that one pass over a document scores them all.

    The tree's *nodes* are the leaves, `LANE_COUNT` to a cluster, followed by the clusters.
    """

    weights: Annotated[CsrMatrix, StoredAs("weights")]  # (terms, nodes), quantized to int8
    term_scales: Annotated[Float32Array, StoredAs("scales")]  # the unit of each term's weights
    intercepts: Annotated[Float32Array, StoredAs("intercepts")]
    leaf_labels: Annotated[IntArray, StoredAs("leaf_labels")]  # -1 pads the last cluster
    label_leaves: Annotated[IntArray, StoredAs("label_leaves")]  # -1 if no document had the label
    beam_width: Annotated[int, StoredAs("beam")]


@compile_inline
def _compute_loss(margin: np.float32) -> np.float32:
    """Return the squared hinge loss. Losses add along a path, as negative log-probabilities do."""
    hinge = max(np.float32(1) - margin, np.float32(0))
    return hinge * hinge


@compile_kernel
def score_tree(
    parameters: LabelTreeParameters,
    vectors: TfidfVectors,
    candidates: Candidates,
    max_candidates: int,
) -> None:
    """Add the best labels of the top `beam_width` clusters, and write all candidates' features."""
    weight_matrix, term_scales, intercepts, leaf_labels, label_leaves, beam_width = parameters
    indptr, nodes, weights = weight_matrix
    labels, counts, features = candidates
    term_ids = vectors.term_ids
    scaled_values = np.empty_like(vectors.weights)
    for i in range(len(term_ids)):
        scaled_values[i] = vectors.weights[i] * term_scales[term_ids[i]]
    first_cluster_node = len(leaf_labels)
    cluster_count = len(leaf_labels) // LANE_COUNT
    margins = np.empty(len(intercepts), np.float32)
    is_candidate = np.zeros(len(label_leaves), np.uint8)
    beam_clusters = np.empty(beam_width, np.int32)
    beam_margins = np.empty(beam_width, np.float32)
    beam_labels = np.empty(beam_width * LANE_COUNT, np.uint32)
    scores = np.empty(beam_width * LANE_COUNT, np.float32)
    for document in range(len(counts)):
        for node in range(len(margins)):
            margins[node] = intercepts[node]
        for i in range(vectors.indptr[document], vectors.indptr[document + 1]):
            prefetch_rows(indptr, nodes, weights, term_ids, i)
            value = scaled_values[i]
            for j in range(indptr[term_ids[i]], indptr[term_ids[i] + 1]):
                margins[nodes[j]] += value * np.float32(weights[j])

        beam_size = 0
        for cluster in range(cluster_count):
            margin = margins[first_cluster_node + cluster]
            if beam_size < beam_width or margin > beam_margins[-1]:
                beam_size = insert_top_k(beam_clusters, beam_margins, beam_size, cluster, margin)
        label_count = 0
        max_score = np.float32(-np.inf)
        for i in range(beam_size):
            for leaf in range(beam_clusters[i] * LANE_COUNT, (beam_clusters[i] + 1) * LANE_COUNT):
                if leaf_labels[leaf] >= 0:
                    score = -_compute_loss(beam_margins[i]) - _compute_loss(margins[leaf])
                    beam_labels[label_count] = leaf_labels[leaf]
                    scores[label_count] = score
                    max_score = max(max_score, score)
                    label_count += 1
        new_labels = beam_labels[:label_count]
        counts[document] = append_top_k(
            labels[document], counts[document], max_candidates, new_labels, scores, is_candidate
        )

        for candidate in range(counts[document]):
            leaf = label_leaves[labels[document, candidate]]
            if leaf >= 0:
                leaf_margin = margins[leaf]
                cluster_margin = margins[first_cluster_node + leaf // LANE_COUNT]
                loss = _compute_loss(leaf_margin) + _compute_loss(cluster_margin)
                features[document, candidate, 0] = 1
                features[document, candidate, 1] = 2 * leaf_margin + 1
                features[document, candidate, 2] = 2 * cluster_margin + 1
                features[document, candidate, 3] = 3 / (1 + loss)
                features[document, candidate, 4] = (loss + max_score) / 3
                features[document, candidate, 5] = 2 * min(leaf_margin, cluster_margin) + 1


@compile_kernel
def attribute_terms(
    parameters: LabelTreeParameters,
    vectors: TfidfVectors,
    document_indices: IntArray,
    labels: IntArray,
) -> tuple[IntArray, IntArray, IntArray, Float32Array]:
    """Return each term's contribution to a leaf's margin, as the fields of `TokenAttributions`.

    One pass over a document's terms serves a run of consecutive queries about that document.
    """
    indptr, nodes, weights = parameters.weights
    term_scales = parameters.term_scales
    label_leaves = parameters.label_leaves
    capacity = (vectors.indptr[document_indices + 1] - vectors.indptr[document_indices]).sum()
    query_indices = np.empty(capacity, np.int64)
    entries = np.empty(capacity, np.int64)
    contributions = np.empty(capacity, np.float32)
    # The extra element is for labels that have no leaf, whose index is -1.
    node_queries = np.full(len(parameters.intercepts) + 1, -1)
    count = first_query = 0
    for query, document in enumerate(document_indices):
        node_queries[label_leaves[labels[query]]] = query
        has_next = query + 1 < len(document_indices) and document_indices[query + 1] == document
        if has_next and node_queries[label_leaves[labels[query + 1]]] < 0:
            continue
        for i in range(vectors.indptr[document], vectors.indptr[document + 1]):
            prefetch_rows(indptr, nodes, weights, vectors.term_ids, i)
            term = vectors.term_ids[i]
            for j in range(indptr[term], indptr[term + 1]):
                if node_queries[nodes[j]] >= 0:
                    query_indices[count] = node_queries[nodes[j]]
                    entries[count] = i
                    contributions[count] = weights[j] * term_scales[term] * vectors.weights[i]
                    count += 1
        for finished_query in range(first_query, query + 1):
            node_queries[label_leaves[labels[finished_query]]] = -1
        first_query = query + 1
    first_tokens = vectors.first_tokens[entries[:count]]
    last_tokens = vectors.last_tokens[entries[:count]]
    return query_indices[:count], first_tokens, last_tokens, contributions[:count]
