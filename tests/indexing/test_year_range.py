"""A year that the training documents do not cover is treated as no year."""

import pytest
from msgspec import UNSET
from msgspec.structs import replace
from support.synthetic_citations import VOCABULARY, make_documents

from semindex import Document, Indexer
from semindex.indexing.model import load_model, save_model

TRIAL_CITATION = Document(
    title="Streptomycin treatment of pulmonary tuberculosis",
    text="A controlled trial of streptomycin in 107 patients with pulmonary tuberculosis.",
)
[SYNTHETIC_CITATION] = make_documents(1, seed=9)


def make_dated_documents(years, seed=0):
    documents = make_documents(len(years), seed)
    return [replace(document, year=year) for document, year in zip(documents, years, strict=True)]


def find_effective_years(indexer, document=SYNTHETIC_CITATION):
    """Return the years from 1800 to 2100 that give other scores than no year does."""
    years = range(1800, 2101)
    documents = [replace(document, year=year) for year in (None, *years)]
    undated, *dated = (suggestion.headings for suggestion in indexer.suggest(documents, limit=20))
    return [year for year, headings in zip(years, dated, strict=True) if headings != undated]


@pytest.fixture(scope="module", params=["default", "fast"])
def narrow_range_indexer(request):
    years = [2015 + i % 6 for i in range(600)] + [1950, 1951, 1998]
    return Indexer.train(make_dated_documents(years), VOCABULARY, preset=request.param)


def test_starter_uses_only_its_covered_years(starter):
    assert find_effective_years(starter, TRIAL_CITATION) == list(range(1977, 2027))


def test_starter_indexes_a_citation_from_1948(starter):
    document = replace(TRIAL_CITATION, year=1948)
    [suggestion] = starter.suggest(document)
    names = {heading.name for heading in suggestion.headings}
    assert {"Streptomycin", "Tuberculosis, Pulmonary", "Humans"} <= names
    assert document.year == 1948


def test_outliers_do_not_extend_the_covered_years(narrow_range_indexer):
    assert narrow_range_indexer.manifest.training.year_range == (1950, 2020)
    assert find_effective_years(narrow_range_indexer) == list(range(2015, 2021))


def test_range_is_estimated_for_a_manifest_without_one(narrow_range_indexer, tmp_path):
    narrow_range_indexer.save(tmp_path / "original")
    model = load_model(tmp_path / "original")
    training_summary = replace(model.manifest.training, covered_years=UNSET)
    manifest = replace(model.manifest, training=training_summary)
    save_model(model._replace(manifest=manifest), tmp_path / "without-range")
    years = find_effective_years(Indexer.load(tmp_path / "without-range"))
    assert years[0] >= 2006
    assert years[-6:] == list(range(2015, 2021))


def test_learn_keeps_the_covered_years(narrow_range_indexer, tmp_path):
    documents = make_dated_documents([1940, 2050] * 60, seed=1)
    narrow_range_indexer.learn(documents).save(tmp_path / "model")
    assert find_effective_years(Indexer.load(tmp_path / "model")) == list(range(2015, 2021))


@pytest.mark.parametrize("dated_count", [0, 10])
def test_year_is_ignored_if_too_few_training_documents_are_dated(dated_count):
    years = [2018] * dated_count + [None] * 300
    indexer = Indexer.train(make_dated_documents(years), VOCABULARY)
    updated = indexer.learn(make_dated_documents([1980, 2020] * 20, seed=1))
    assert find_effective_years(indexer) == []
    assert find_effective_years(updated) == []
