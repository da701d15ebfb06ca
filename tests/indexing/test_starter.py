"""The packaged MeSH model."""

from pathlib import Path

import pytest
from msgspec.structs import replace
from support.datasets import DATA_DIRECTORY, requires_datasets

from semindex import evaluate, read
from semindex.storage.model_directory import STARTER_DIRECTORY

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "citations.jsonl"


def test_starter_is_small_and_credits_its_source(starter):
    assert sum(path.stat().st_size for path in STARTER_DIRECTORY.iterdir()) <= 35_000_000
    assert "National Library of Medicine" in starter.manifest.description


def test_example_citations_get_their_main_headings(starter):
    expected_name_sets = [
        {"Metformin", "Diabetes Mellitus, Type 2", "Aged", "Double-Blind Method", "Humans"},
        {"Sleep Deprivation", "Hippocampus", "Mice", "Animals"},
        {"Insecticide-Treated Bednets", "Kenya", "Pregnancy", "Female"},
    ]
    suggestions = starter.suggest(read(EXAMPLE_PATH))
    for suggestion, expected_names in zip(suggestions, expected_name_sets, strict=True):
        assert expected_names <= {heading.name for heading in suggestion.headings}
        assert not suggestion.unfamiliar


def test_texts_in_other_languages_are_flagged_and_counted(starter, caplog):
    texts = [
        "Nous avons suivi des enfants asthmatiques pendant deux ans afin de mesurer les effets du "
        "tabagisme des parents sur la fréquence des crises et sur le recours aux urgences.",
        "Wir untersuchten bei älteren Menschen den Einfluss von Bewegung auf den Blutdruck.",
        "Se estudió la relación entre la obesidad y el sueño en niños de escuelas rurales.",
        "Мы изучали влияние курения на давление.",
        "糖尿病患者的血糖控制",
        "We studied the effect of smoking on blood pressure.",
        "Pachyonychia congenita",
    ]
    flags = [suggestion.unfamiliar for suggestion in starter.suggest(texts)]
    assert flags == [True] * 5 + [False] * 2
    assert caplog.messages[0].startswith("5 of 7 documents are not in the model's language")


@requires_datasets
@pytest.mark.parametrize(("split_name", "min_f1"), [("test", 0.622), ("test-broad", 0.550)])
def test_starter_is_accurate_and_calibrated(starter, split_name, min_f1):
    report = evaluate(read(DATA_DIRECTORY / "mesh" / f"{split_name}.jsonl.gz"), starter)
    assert report.micro.f1 >= min_f1
    assert report.major.f1 >= min_f1 - 0.05
    assert report.calibration_error < 0.03


@requires_datasets
@pytest.mark.parametrize(
    "cleared_fields", [{"text": ""}, {"title": ""}, {"year": None, "journal": None}], ids=str
)
def test_starter_is_calibrated_on_incomplete_citations(starter, cleared_fields):
    documents = read(DATA_DIRECTORY / "mesh" / "test.jsonl.gz")
    incomplete_documents = (replace(document, **cleared_fields) for document in documents)
    assert evaluate(incomplete_documents, starter).calibration_error < 0.03
