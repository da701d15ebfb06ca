import pytest

from semindex import Concept, Vocabulary
from semindex.data.mesh import parse_headings

VOCABULARY = Vocabulary(
    [
        Concept("D000001", "Conduct Disorder", ("Misconduct", "Shared")),
        Concept("http://x/p2", "HIV/AIDS", ("Shared",), broader=("D000001", "HP:3")),
        Concept("HP:3", "HLA-B*27", broader=("http://x/p2",), aliases=("HP:9",)),
    ]
)


@pytest.mark.parametrize(
    ("expected_index", "spellings"),
    [
        (0, ["d000001", "<http://id.nlm.nih.gov/mesh/D000001>", "MESH:D000001", " MISCONDUCT "]),
        (0, ["*conduct disorder", "Conduct Disorder/*therapy/genetics", "Conduct Disorder*"]),
        (
            0,
            [
                "Conduct Disorder/px [Psychology]",
                "Conduct Disorder [*prevention & control, therapy]",
            ],
        ),
        (1, ["p2", "<http://x/p2>", "hiv/aids", "*HIV/AIDS/drug therapy"]),
        (2, ["http://purl.obolibrary.org/obo/HP_3", "HP:9", "HLA-B*27"]),
        (None, ["Shared", "HIV", "Conduct Disorder/nonsense", "", "*"]),
    ],
)
def test_find_label_index_resolves_each_notation(expected_index, spellings):
    assert list(map(VOCABULARY.find_label_index, spellings)) == [expected_index] * len(spellings)


def test_parse_headings_extracts_major_topics_and_qualifiers():
    headings = ["*Air/ae [Adverse Effects]", "Air/an [Analysis]", "HLA-B*27", "HIV/AIDS/*therapy"]
    assert parse_headings(headings) == (
        ["Air", "HLA-B*27", "HIV/AIDS"],
        ["Air", "HIV/AIDS"],
        {"Air": ["adverse effects", "analysis"], "HIV/AIDS": ["therapy"]},
    )


def test_subtree_selector_follows_broader_links_with_a_cycle():
    assert VOCABULARY.select_labels("under:HIV/AIDS") == [1, 2]


def test_subtree_selector_returns_a_label_with_two_parents_once():
    parents_by_id = {"a": (), "b": ("a",), "c": ("a",), "d": ("b", "c")}
    vocabulary = Vocabulary(Concept(i, i, broader=parents) for i, parents in parents_by_id.items())
    assert vocabulary.select_labels("under:a") == [0, 1, 2, 3]
