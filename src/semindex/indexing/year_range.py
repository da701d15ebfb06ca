"""The publication years that a model has enough training documents for.

The ranker extrapolates badly: a citation from 1955 predates the first use of every heading, so all
are suppressed. A document whose year is outside the covered range is indexed as undated.
"""

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from semindex.data.document import Document
from semindex.indexing.model import Model
from semindex.numeric.hashing import find_hashes
from semindex.numeric.jit import IntArray
from semindex.text.batch import ERA_END_YEARS, TokenBatch
from semindex.text.terms import Dictionary

_TAIL_FRACTION = 0.01
_MIN_TAIL_SIZE = 25  # documents
_PARTIAL_YEAR_MARGIN = 1  # the newest year of a corpus is usually incomplete
_EARLY_LABEL_FRACTION = 0.05  # the labels whose first use may predate the covered years


def compute_covered_years(years: IntArray) -> tuple[int, int] | None:
    """Return the inclusive range of `years` without its sparse tails. A year of 0 is unknown."""
    known_years = np.sort(years[years > 0])
    tail_size = _compute_tail_size(len(years))
    if len(known_years) <= 2 * tail_size:
        return None
    last_year = min(known_years[-tail_size] + _PARTIAL_YEAR_MARGIN, known_years[-1])
    return int(known_years[tail_size - 1]), int(last_year)


def get_covered_years(model: Model) -> tuple[int, int] | None:
    """Return the manifest's range, or an estimate from the model's counts if it records none."""
    training = model.manifest.training
    if training.covered_years is not UNSET:
        return training.covered_years
    if training.year_range is None:
        return None
    first_year, last_year = training.year_range
    tail_size = _compute_tail_size(training.document_count)
    for end_year in ERA_END_YEARS:
        if _count_documents_before(model.dictionary, end_year) < tail_size:
            first_year = max(first_year, end_year)
    for scorer in model.scorers:
        first_use_years = scorer.get_first_use_years()
        if first_use_years is not None:
            # A label with only undated documents sorts last, so too few dated ones leave no range.
            years = np.sort(first_use_years[model.ranker.label_features.frequencies > 0])
            first_year = max(first_year, int(years[int(_EARLY_LABEL_FRACTION * len(years))]))
    return (first_year, last_year) if first_year <= last_year else None


def drop_uncovered_years(
    documents: list[Document], covered_years: tuple[int, int] | None
) -> list[Document]:
    """Replace each document whose year is outside `covered_years` with an undated copy."""
    first_year, last_year = covered_years or (0, 0)
    return [
        replace(document, year=None)
        if document.year and not first_year <= document.year <= last_year
        else document
        for document in documents
    ]


def _compute_tail_size(document_count: int) -> int:
    return max(round(_TAIL_FRACTION * document_count), _MIN_TAIL_SIZE)


def _count_documents_before(dictionary: Dictionary, end_year: int) -> int:
    """Return the document frequency of the term for the era that ends before `end_year`."""
    # The era's term is the last term of a document from its final year.
    token_batch = TokenBatch.from_documents([Document(year=end_year - 1)])
    term_hashes = token_batch.count_terms(use_bigrams=False).hashes
    term_id = find_hashes(dictionary.term_index, term_hashes)[-1]
    return int(dictionary.document_frequencies[term_id]) if term_id >= 0 else 0
