"""Hierarchical F and LCA-F (Kosmopoulos et al., 2015), as BioASQ computes them with HEMKit.

Both measures add nodes to the assigned and the true labels, and then compare the two sets.
Hierarchical F adds every ancestor within 5 edges. LCA-F adds only the paths, of at most 4 edges,
that connect each label to the nearest labels of the other set. Root and category nodes count.
"""

import re
from typing import NamedTuple

import numpy as np

from semindex.corpus.hierarchy import build_parent_table
from semindex.data.vocabulary import Vocabulary
from semindex.evaluation.matching import MatchedRankings
from semindex.numeric.jit import IntArray, compile_inline, compile_kernel
from semindex.numeric.sparse import expand_row_indices, gather_row_entries

# In nodes. BioASQ gives HEMKit a maximum distance of 4, and its ancestor search goes one further.
_PATH_LENGTH = 6
_UNREACHABLE = 2 * _PATH_LENGTH
# Every path ends in the sentinel, so any two paths intersect. Only LCA-F counts that node.
_SENTINEL, _ROOT, _MESH_ROOT = range(3)
# Bit masks of the sets that contain a label or a node.
_ASSIGNED = 1
_TRUE = 2
_BOTH = _ASSIGNED | _TRUE
_TOP_TREE_NUMBER_PATTERN = re.compile(r"[A-Z]\d\d")


class EvaluationHierarchy(NamedTuple):
    """Each node's parents. The sentinel, root and category nodes come before the labels."""

    indptr: IntArray
    parents: IntArray
    label_offset: int  # the node of label 0
    default_parent: int  # of labels with no parent, including those that the vocabulary lacks

    def count_overlaps(self, matched: MatchedRankings, label_count: int) -> IntArray:
        """Return count triples of shape (documents, 2, 3), for hierarchical F and for LCA-F."""
        assigned = matched.rankings.filter_entries(matched.rankings.is_assigned)
        # One sorted key for each (document, label) pair, so that input order breaks no ties.
        assigned_keys = expand_row_indices(assigned.indptr) * label_count + assigned.labels
        true_keys = expand_row_indices(matched.true_indptr) * label_count + matched.true_labels
        keys, key_indices = np.unique(np.append(assigned_keys, true_keys), return_inverse=True)
        masks = np.zeros(len(keys), np.uint8)
        masks[key_indices[: len(assigned_keys)]] = _ASSIGNED
        masks[key_indices[len(assigned_keys) :]] |= _TRUE
        indptr = keys.searchsorted(np.arange(len(assigned.indptr)) * label_count)
        distinct_labels, label_indices = np.unique(keys % label_count, return_inverse=True)
        nodes = distinct_labels + self.label_offset
        paths = self._traverse_ancestors(nodes)
        path_indptr = np.append(paths[:, 0].searchsorted(nodes), len(paths))
        node_count = label_count + self.label_offset
        return _count_overlaps(paths, path_indptr, indptr, label_indices, masks, node_count)

    def _traverse_ancestors(self, nodes: IntArray) -> IntArray:
        """Return one row for each upward path from each of `nodes`, padded with the sentinel."""
        # An extra last row serves every label that the vocabulary lacks.
        indptr = np.append(self.indptr, self.indptr[-1] + 1)
        parents = np.append(self.parents, self.default_parent)
        paths = nodes[:, None]
        for _ in range(_PATH_LENGTH - 1):
            last_nodes = np.minimum(paths[:, -1], len(indptr) - 2)
            path_indices, entry_indices = gather_row_entries(indptr, last_nodes)
            paths = paths[path_indices]
            next_nodes = parents[entry_indices]
            next_nodes[(paths == next_nodes[:, None]).any(axis=1)] = _SENTINEL  # ends a cycle
            paths = np.column_stack([paths, next_nodes])
        return paths.astype(np.int32)


def build_evaluation_hierarchy(vocabulary: Vocabulary) -> EvaluationHierarchy | None:
    """Return the graph that HEMKit would use, or None for a flat vocabulary."""
    label_parents = vocabulary.build_parent_lists()
    if not any(label_parents):
        return None
    label_categories = [
        sorted({n[0] for n in concept.tree_numbers if _TOP_TREE_NUMBER_PATTERN.fullmatch(n)})
        for concept in vocabulary
    ]
    categories = sorted(set().union(*label_categories))
    node_by_category = {name: node for node, name in enumerate(categories, _MESH_ROOT + 1)}
    # HEMKit adds its own root, even above the single root of BioASQ's MeSH hierarchy.
    parent_lists = [[_SENTINEL], [_SENTINEL], [_ROOT], *([_MESH_ROOT] for _ in categories)]
    label_offset = len(parent_lists)
    default_parent = _MESH_ROOT if categories else _ROOT
    for parents, category_names in zip(label_parents, label_categories, strict=True):
        parent_nodes = [node_by_category[name] for name in category_names]
        parent_nodes += [parent + label_offset for parent in parents]
        parent_lists.append(parent_nodes or [default_parent])
    table = build_parent_table(parent_lists, np.int32)
    return EvaluationHierarchy(table.indptr, table.parents, label_offset, default_parent)


class _Subgraph(NamedTuple):
    """The paths of one document's labels, with nodes renumbered from 0, which is the sentinel."""

    paths: IntArray
    indptr: IntArray  # label i has paths[indptr[i]:indptr[i + 1]]
    node_count: int


@compile_kernel
def _count_overlaps(
    paths: IntArray,
    path_indptr: IntArray,
    indptr: IntArray,
    labels: IntArray,
    masks: IntArray,
    node_count: int,
) -> IntArray:
    overlaps = np.zeros((len(indptr) - 1, 2, 3), np.int64)
    local_nodes = np.zeros(node_count, np.int32)
    for document in range(len(overlaps)):
        start = indptr[document]
        end = indptr[document + 1]
        graph = _extract_subgraph(paths, path_indptr, labels[start:end], local_nodes)
        node_masks, leaf_masks = _add_ancestors(graph, masks[start:end])
        _count_nodes(node_masks[_SENTINEL + 1 :], overlaps[document, 0])
        for path in range(len(graph.paths)):
            graph.paths[path, -1] = _SENTINEL  # LCA-F's paths are one edge shorter
        _count_nodes(_connect_labels(graph, leaf_masks), overlaps[document, 1])
    return overlaps


@compile_inline
def _extract_subgraph(
    paths: IntArray, path_indptr: IntArray, labels: IntArray, local_nodes: IntArray
) -> _Subgraph:
    """`local_nodes` is scratch space, which is all zeros before and after."""
    indptr = np.zeros(len(labels) + 1, np.int64)
    for i, label in enumerate(labels):
        indptr[i + 1] = indptr[i] + path_indptr[label + 1] - path_indptr[label]
    local_paths = np.zeros((indptr[-1], _PATH_LENGTH), np.int32)
    global_nodes = np.zeros(local_paths.size + 1, np.int32)
    node_count = 1
    for i, label in enumerate(labels):
        for path in range(indptr[i], indptr[i + 1]):
            for depth in range(_PATH_LENGTH):
                node = paths[path_indptr[label] + path - indptr[i], depth]
                if node != _SENTINEL and local_nodes[node] == 0:
                    local_nodes[node] = node_count
                    global_nodes[node_count] = node
                    node_count += 1
                local_paths[path, depth] = local_nodes[node]
    for node in global_nodes[:node_count]:
        local_nodes[node] = 0
    return _Subgraph(local_paths, indptr, node_count)


@compile_inline
def _count_nodes(masks: IntArray, count_triple: IntArray) -> None:
    for mask in masks:
        count_triple[0] += mask == _BOTH
        count_triple[1] += mask & _ASSIGNED != 0
        count_triple[2] += mask & _TRUE != 0


@compile_inline
def _add_ancestors(graph: _Subgraph, masks: IntArray) -> tuple[IntArray, IntArray]:
    """Return the masks of all nodes, and of the labels that have no descendant in their set."""
    paths, indptr, node_count = graph
    node_masks = np.zeros(node_count, np.uint8)
    leaf_masks = np.zeros(len(masks), np.uint8)
    for label, mask in enumerate(masks):
        for path in range(indptr[label], indptr[label + 1]):
            for depth in range(1, _PATH_LENGTH):
                node_masks[paths[path, depth]] |= mask
    sets_with_leaves = 0
    for label, mask in enumerate(masks):
        leaf_masks[label] = mask & ~node_masks[paths[indptr[label], 0]]
        sets_with_leaves |= leaf_masks[label]
    for label, mask in enumerate(masks):
        leaf_masks[label] |= mask & ~sets_with_leaves  # a set that is one cycle has no leaves
        node_masks[paths[indptr[label], 0]] |= mask
    return node_masks, leaf_masks


@compile_inline
def _compute_distances(graph: _Subgraph, masks: IntArray) -> IntArray:
    """Return, at [set mask, node], the number of edges up from the set's nearest label."""
    paths, indptr, node_count = graph
    distances = np.full((_BOTH, node_count), _UNREACHABLE, np.uint8)
    for label, mask in enumerate(masks):
        for path in range(indptr[label], indptr[label + 1]):
            for depth in range(_PATH_LENGTH):
                node = paths[path, depth]
                for set_mask in (_ASSIGNED, _TRUE):
                    if mask & set_mask:
                        distances[set_mask, node] = min(distances[set_mask, node], depth)
    return distances


@compile_inline
def _find_common_ancestors(graph: _Subgraph, masks: IntArray) -> IntArray:
    """Match each label that is in only one set with the nearest labels of the other set.

    Return, at [node, label], the mask of the sets in which the label is matched through the node.
    """
    paths, indptr, node_count = graph
    distances = _compute_distances(graph, masks)
    links = np.zeros((node_count, len(masks)), np.uint8)
    target_masks = np.zeros(node_count, np.uint8)  # the sets that a node must be connected to
    ancestors = np.zeros(len(paths), np.int32)
    lengths = np.zeros(len(paths), np.int32)
    for label, mask in enumerate(masks):
        if mask not in (_ASSIGNED, _TRUE):
            continue
        other_set = _BOTH - mask
        min_length = _UNREACHABLE - 1
        for path in range(indptr[label], indptr[label + 1]):
            for depth in range(_PATH_LENGTH):
                ancestors[path] = paths[path, depth]
                lengths[path] = depth + distances[other_set, ancestors[path]]
                if lengths[path] < _UNREACHABLE:
                    break
            min_length = min(min_length, lengths[path])
        for path in range(indptr[label], indptr[label + 1]):
            if lengths[path] == min_length:
                links[ancestors[path], label] |= mask
                target_masks[ancestors[path]] |= other_set

    for label, mask in enumerate(masks):
        for path in range(indptr[label], indptr[label + 1]):
            for depth in range(_PATH_LENGTH):
                node = paths[path, depth]
                for set_mask in (_ASSIGNED, _TRUE):
                    if target_masks[node] & mask & set_mask and distances[set_mask, node] == depth:
                        links[node, label] |= set_mask
    return links


@compile_inline
def _connect_labels(graph: _Subgraph, masks: IntArray) -> IntArray:
    """Return the masks of all nodes after connecting each label to one lowest common ancestor.

    Like HEMKit, this takes the ancestors with the most labels first, and drops one if each of its
    labels has another. HEMKit breaks the remaining ties by the node numbers in its input.
    """
    links = _find_common_ancestors(graph, masks)
    node_masks = np.zeros(graph.node_count, np.uint8)
    for label, mask in enumerate(masks):
        node_masks[graph.paths[graph.indptr[label], 0]] = mask
    label_counts = np.zeros(len(links), np.int32)
    ancestor_counts = np.zeros(len(masks), np.int32)
    for node in range(len(links)):
        for label in range(len(masks)):
            label_counts[node] += links[node, label] != 0
            ancestor_counts[label] += links[node, label] != 0

    is_connected = masks == _BOTH
    for _ in range(np.count_nonzero(label_counts)):
        ancestor = int(label_counts.argmax())
        label_counts[ancestor] = 0
        labels: IntArray = np.flatnonzero(links[ancestor])
        is_required = False
        connected_sets = 0
        for label in labels:
            is_required |= ancestor_counts[label] == 1
        for i, label in enumerate(labels):
            if not is_required:
                ancestor_counts[label] -= 1
            elif not is_connected[label]:
                is_connected[label] = True
                set_mask = int(masks[label])
                connected_sets |= set_mask
                _add_shortest_path(graph, links, labels[i : i + 1], ancestor, set_mask, node_masks)
        if connected_sets in (_ASSIGNED, _TRUE):  # the other set must reach the ancestor too
            _add_shortest_path(graph, links, labels, ancestor, _BOTH - connected_sets, node_masks)
    return node_masks


@compile_inline
def _add_shortest_path(
    graph: _Subgraph,
    links: IntArray,
    labels: IntArray,
    ancestor: int,
    set_mask: int,
    node_masks: IntArray,
) -> None:
    """Add to one set the shortest path from any of `labels` to `ancestor`.

    Among paths of equal length, the one with the fewest new nodes is used.
    """
    paths, indptr, _ = graph
    best_path = 0
    best_cost = (_PATH_LENGTH, 0)
    for label in labels:
        if not links[ancestor, label] & set_mask:
            continue
        for path in range(indptr[label], indptr[label + 1]):
            new_node_count = 0
            for depth in range(_PATH_LENGTH):
                new_node_count += node_masks[paths[path, depth]] & set_mask == 0
                if paths[path, depth] == ancestor and (depth, new_node_count) < best_cost:
                    best_path = path
                    best_cost = (depth, new_node_count)
    for depth in range(best_cost[0] + 1):
        node_masks[paths[best_path, depth]] |= set_mask
