"""Expected counts are (shared, assigned, true) nodes, as HEMKit gives with BioASQ's options."""

import pytest

from semindex import Concept, Document, Heading, Indexer, Suggestion, Vocabulary, evaluate

# Each concept's parents. 0 to 7 is a chain, and p and q are a cycle.
PARENTS = {
    "a": "", "b": "a", "c": "b", "d": "b", "e": "a", "x": "", "y": "x", "m": "by",
    "0": "", "1": "0", "2": "1", "3": "2", "4": "3", "5": "4", "6": "5", "7": "6",
    "p": "eq", "q": "p",
}  # fmt: skip
TREE_NUMBERS = {"a": ("A01",), "b": ("A01.1",), "c": ("A02",), "d": ("C01",), "n": ()}


@pytest.fixture(scope="module")
def graph_indexer():
    concepts = [Concept(id_, id_, broader=tuple(parents)) for id_, parents in PARENTS.items()]
    return Indexer.train(None, Vocabulary(concepts))


@pytest.fixture(scope="module")
def mesh_indexer():
    concepts = [Concept(id_, id_, (), numbers) for id_, numbers in TREE_NUMBERS.items()]
    return Indexer.train(None, Vocabulary(concepts))


def assert_scores(indexer, true_ids, assigned_ids, hierarchical_counts, lca_counts):
    predictions = [Suggestion(id="1", headings=[Heading(id_, id_, 1) for id_ in assigned_ids])]
    report = evaluate([Document(id="1", labels=list(true_ids))], indexer, predictions=predictions)
    for scores, counts in ((report.hierarchical, hierarchical_counts), (report.lca, lca_counts)):
        shared_count, assigned_count, true_count = counts
        expected = shared_count / assigned_count, shared_count / true_count
        assert (scores.precision, scores.recall) == pytest.approx(expected)


GRAPH_CASES = [
    ("c", "c", (4, 4, 4), (1, 1, 1)),
    ("c", "d", (3, 4, 4), (1, 2, 2)),  # siblings
    ("c", "b", (3, 3, 4), (1, 1, 2)),
    ("c", "e", (2, 3, 4), (1, 2, 3)),
    ("c", "cb", (4, 4, 4), (1, 1, 1)),  # b is an ancestor of c, and adds nothing
    ("c", "y", (1, 3, 4), (1, 3, 4)),  # the root counts
    ("m", "c", (3, 4, 6), (1, 2, 2)),  # only LCA-F ignores m's other parent
    ("cy", "c", (4, 4, 6), (2, 4, 4)),
    ("7", "2", (1, 4, 6), (1, 5, 6)),  # 5 edges apart: an ancestor, but too far for a path
    ("7", "1", (0, 3, 6), (1, 4, 6)),  # 6 edges apart: only the sentinel is shared
    ("7", "3", (2, 5, 6), (1, 1, 5)),
    ("q", "e", (3, 3, 5), (1, 1, 3)),
]
MESH_CASES = [
    ("b", "c", (3, 4, 5), (1, 2, 3)),  # category A, the MeSH root and HEMKit's root
    ("b", "d", (2, 4, 5), (1, 3, 4)),
    ("n", "d", (2, 4, 3), (1, 3, 2)),  # no tree number
]


@pytest.mark.parametrize("case", GRAPH_CASES)
def test_scores_match_hemkit(graph_indexer, case):
    assert_scores(graph_indexer, *case)


@pytest.mark.parametrize("case", MESH_CASES)
def test_scores_include_mesh_category_and_root_nodes(mesh_indexer, case):
    assert_scores(mesh_indexer, *case)


@pytest.mark.parametrize(
    "case",
    [
        ("c", "", (0, 1, 4), (0, 1, 1)),  # nothing assigned scores 0
        ("pq", "pq", (5, 5, 5), (2, 2, 2)),  # each label is the other's ancestor
        ("cz", "c", (4, 4, 5), (2, 4, 3)),  # z is not in the vocabulary
    ],
)
def test_scores_are_defined_for_inputs_that_hemkit_rejects(graph_indexer, case):
    assert_scores(graph_indexer, *case)
