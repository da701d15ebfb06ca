import random

import pytest
from support.synthetic_citations import FILLER_WORDS

from semindex import Concept, Document, Indexer, Vocabulary
from semindex.data.mesh import estimate_introduction_year


@pytest.mark.parametrize(
    ("concept_id", "expected_year"),
    [
        ("D001249", 0),  # Asthma
        ("D055815", 2009),  # Young Adult
        ("http://id.nlm.nih.gov/mesh/D000086382", 2022),  # COVID-19, introduced in 2021
        ("HP:0055815", 0),
    ],
)
def test_introduction_year_is_estimated_from_the_descriptor_id(concept_id, expected_year):
    assert estimate_introduction_year(concept_id) == expected_year


def test_label_scores_lower_in_documents_that_predate_it():
    """The first two labels have no training documents, so the ranker must generalize."""
    generator = random.Random(0)
    names = [f"{a}{b}ozin" for a in "bcdfghklmp" for b in ("al", "ir", "ox", "um", "en", "az")]
    concepts = [Concept(f"D0{60_000 * (i % 2) + i + 1:05}", name) for i, name in enumerate(names)]
    documents = []
    for _ in range(800):
        mentioned = generator.sample(concepts[2:], 3)
        year = generator.choice([2007, 2020])
        text = " ".join([*generator.choices(FILLER_WORDS, k=6), *(c.name for c in mentioned)])
        labels = [c.id for c in mentioned if estimate_introduction_year(c.id) <= year]
        documents.append(Document(text=text, year=year, labels=labels))
    indexer = Indexer.train(documents, Vocabulary(concepts))

    old_name, new_name = names[:2]
    queries = [Document(text=f"study data {old_name} {new_name}", year=y) for y in (2007, 2020)]
    scores_2007, scores_2020 = (
        {heading.name: heading.score for heading in suggestion.headings}
        for suggestion in indexer.suggest(queries, limit=len(names))
    )
    assert scores_2007[new_name] < scores_2007[old_name] / 2
    assert scores_2007[new_name] < scores_2020[new_name] / 2
