"""Stars, qualifiers, letter case and spacing in labels that no vocabulary defines."""

from itertools import cycle

import pytest
from msgspec.structs import replace
from support.synthetic_citations import make_documents, write_documents

import semindex
from semindex import Document, Heading, Indexer, Suggestion
from semindex.data.label_spellings import choose_label_names

ASTHMA_SPELLINGS = [
    "Asthma",
    "*Asthma",
    "Asthma*",
    "Asthma/therapy",
    "Asthma/*drug therapy/epidemiology",
    "Asthma / prevention & control*",
    "*Asthma/dt, th [Drug Therapy, Therapy]",
    "Asthma/di [Diagnosis]",
    "Asthma/",
    "Asthma [*drug therapy, prevention & control]",
    "Asthma [therapy]",
]
CUSTOM_LABELS = ["A", "A*", "HLA-B*27", "news", "news/economics", "news/history"]


def get_concept_ids(indexer):
    return [concept.id for concept in indexer.vocabulary]


def get_frequency(indexer, label):
    return indexer.label_frequencies[indexer.vocabulary.find_label_index(label)]


def make_relabeled_documents(spellings_by_id, document_count=300):
    """Return single-label documents whose labels cycle through the spellings given for each id."""
    cycles = {label: cycle(spellings) for label, spellings in spellings_by_id.items()}
    return [
        replace(document, labels=[next(cycles[document.labels[0]])], major=None)
        for document in make_documents(document_count, single_label=True)
        if document.labels[0] in cycles
    ]


@pytest.mark.parametrize("spelling", ASTHMA_SPELLINGS)
def test_mesh_notation_is_removed(spelling):
    assert choose_label_names({spelling: 1}) == ["Asthma"]


@pytest.mark.parametrize(
    "labels",
    [
        CUSTOM_LABELS,
        ["Grade A", "Grade A*", "C*", "C"],
        ["*1", "*17", "*3A", "CYP2D6*4", "HLA-DRB1*"],
        ["News", "News/Economics", "News/History"],
        ["Science/economics", "Science/history", "Science/physics"],
        ["Art/history", "Sport/tennis", "Sport/golf"],
        ["http://example.org/Topic/history", "http://example.org/Topic/ethics"],
        ["AIDS", "aids", "CAT", "Cat", "TP53", "Tp53"],
        ["*", "/", "docs/", "docs", "comput*", "*emphasis*"],
    ],
)
def test_custom_labels_are_kept(labels):
    assert choose_label_names(dict.fromkeys(labels, 1)) == sorted(labels)


@pytest.mark.parametrize(
    ("use_counts", "expected"),
    [
        ({"heart failure": 1, "Heart  Failure": 1, "Heart Failure": 2}, ["Heart Failure"]),
        ({"*asthma": 1, "asthma/therapy": 1}, ["asthma"]),
        ({"Asthma*": 1, "Vitamin A*": 1, "COVID-19*": 1}, ["Asthma", "COVID-19", "Vitamin A"]),
        ({"*HLA-B*27": 1, "HLA-B*27/genetics": 1, "HLA-B*27": 1}, ["HLA-B*27"]),
        ({"*5-Hydroxytryptophan": 1}, ["5-Hydroxytryptophan"]),
    ],
)
def test_spellings_are_merged(use_counts, expected):
    assert choose_label_names(use_counts) == expected


def test_train_reads_stars_as_it_reads_the_major_field():
    spellings = cycle(spelling for spelling in ASTHMA_SPELLINGS if "*" in spelling)
    starred = []
    explicit = []
    for document in make_documents(600):
        other_labels = [label for label in document.labels if label != "D01"]
        if "D01" in document.labels:
            starred.append(replace(document, labels=[next(spellings), *other_labels], major=None))
            explicit.append(replace(document, labels=["Asthma", *other_labels], major=["Asthma"]))
        else:
            starred.append(replace(document, major=None))
            explicit.append(starred[-1])
    indexer = Indexer.train(starred)
    expected_indexer = Indexer.train(explicit)
    assert indexer.manifest == expected_indexer.manifest
    assert indexer.manifest.major_threshold is not None
    suggestions = list(indexer.suggest(make_documents(20, seed=1), major=True))
    assert suggestions == list(expected_indexer.suggest(make_documents(20, seed=1), major=True))


def test_train_keeps_custom_labels_beside_mesh_notation():
    indexer = Indexer.train(
        make_relabeled_documents({"D01": ASTHMA_SPELLINGS, "D02": CUSTOM_LABELS})
    )
    assert get_concept_ids(indexer) == sorted(["Asthma", *CUSTOM_LABELS])
    assert all(indexer.label_frequencies > 0)


def test_star_in_a_custom_label_marks_no_major_topic():
    documents = make_relabeled_documents(
        {"D01": ["A*"], "D02": ["A"], "D03": ["B"]}, document_count=600
    )
    indexer = Indexer.train(documents)
    assert get_concept_ids(indexer) == ["A", "A*", "B"]
    assert indexer.manifest.major_threshold is None


def test_learn_adds_one_label_for_all_spellings(indexer):
    labels = ["*Plague", "Plague", "Plague/therapy", "plague", "*Asthma/therapy"]
    learned = indexer.learn([Document(text="bubo flea rat", labels=[x]) for x in labels])
    assert get_concept_ids(learned)[len(indexer.vocabulary) :] == ["Plague"]
    assert get_frequency(learned, "Plague") == 4
    assert get_frequency(learned, "D01") == get_frequency(indexer, "D01") + 1


def test_learn_adds_custom_labels_that_resemble_existing_ones():
    indexer = Indexer.train(
        make_relabeled_documents({"D01": ["Asthma"], "D02": ["A"], "D03": ["news"]})
    )
    labels = ["A*", "news/history", "NEWS", "*Asthma/therapy"]
    learned = indexer.learn([Document(text="bubo flea rat", labels=[x]) for x in labels])
    assert get_concept_ids(learned) == ["A", "Asthma", "news", "A*", "news/history"]
    for label in "Asthma", "news":
        assert get_frequency(learned, label) == get_frequency(indexer, label) + 1


def test_evaluate_matches_spellings_without_a_vocabulary():
    document = Document(id="1", text="x", labels=["*Zork", "Zork/therapy", "Q*", "zork/history"])
    headings = [
        Heading(name, name, 0.9) for name in ("Zork", "Q", "zork/economics", "zork/history")
    ]
    report = semindex.evaluate([document], predictions=[Suggestion("1", headings)])
    assert (report.micro.precision, report.micro.recall) == pytest.approx((2 / 4, 2 / 3), abs=1e-3)


def test_compare_merges_spellings(cli, tmp_path):
    documents = make_relabeled_documents({"D01": ASTHMA_SPELLINGS, "D02": ["A*"], "D03": ["A"]})
    path = write_documents(tmp_path / "labelled.jsonl", documents)
    arguments = "--methods", "nb", "--splits", 2, "--workers", 1, "--out", tmp_path / "report"
    result = cli("compare", path, *arguments)
    assert result.exit_code == 0, result.stderr
    [page] = (tmp_path / "report").glob("*.html")
    assert f"{len(documents)} documents, 3 labels" in page.read_text()


def test_learn_accepts_the_packaged_vocabulary(cli, model_directory, tmp_path):
    documents = [Document(id="1", text="bubo flea rat", labels=["*Plague/therapy"])]
    path = write_documents(tmp_path / "new.jsonl", documents)
    arguments = "--model", model_directory, "--vocabulary", "mesh", "--out", tmp_path / "learned"
    result = cli("learn", path, *arguments)
    assert result.exit_code == 0, result.stderr
    assert get_frequency(Indexer.load(tmp_path / "learned"), "D010930") == 1
