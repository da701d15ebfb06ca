"""Select a document's headings from its ranked candidates."""

from collections.abc import Iterable
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from semindex.data.scores import SCORE_DECIMALS
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError, check_positive_count
from semindex.indexing.manifest import Manifest
from semindex.indexing.ranker import Ranking
from semindex.numeric.jit import BoolArray, IntArray
from semindex.numeric.sparse import compute_row_offsets

# A server receives the same selectors in many requests.
_select_labels = lru_cache(maxsize=128)(Vocabulary.select_labels)


class SelectionRule(NamedTuple):
    """Select the best `limit` allowed labels whose rounded scores are at least `threshold`."""

    limit: int | None
    threshold: float
    is_allowed: BoolArray  # for each label

    def select_candidates(self, ranking: Ranking) -> tuple[IntArray, IntArray]:
        """Return document indices and candidate indices, by document and then by falling score."""
        # Rounding is the expensive step, so it is applied only to the scores that can pass.
        rows, columns = np.nonzero(ranking.scores >= self.threshold - 10**-SCORE_DECIMALS)
        scores = ranking.scores[rows, columns].astype(np.float64)
        is_above_threshold = scores.round(SCORE_DECIMALS) >= self.threshold
        order = np.flatnonzero(is_above_threshold & self.is_allowed[ranking.labels[rows, columns]])
        order = order[np.argsort(2 * rows[order] - scores[order], kind="stable")]
        rows = rows[order]
        columns = columns[order]
        ranks = compute_row_offsets(rows)
        is_within_limit = ranks < min(self.limit or len(order), len(order))
        return rows[is_within_limit], columns[is_within_limit]


def build_selection_rule(
    manifest: Manifest,
    vocabulary: Vocabulary,
    is_assignable: BoolArray,
    *,
    limit: int | None = None,
    threshold: float | None = None,
    only: Iterable[str] | str = (),
    exclude: Iterable[str] | str = (),
) -> SelectionRule:
    """Return the rule for these options. `limit` or `threshold` overrides the manifest's rule.

    Raise if a selector in `only`, or the labels left by `exclude`, has none in `is_assignable`.
    """
    for name, value in ("limit", limit), ("threshold", threshold):
        if not isinstance(value, Real | None):
            raise SemindexError(f"{name} has the type {type(value).__name__}; pass a number")
    check_positive_count(limit, "limit")
    if threshold is not None and not 0 <= threshold <= 1:
        raise SemindexError(
            f"threshold (--threshold) must be a probability from 0 to 1, got {threshold}"
        )
    if limit is None and threshold is None:
        limit = 1 if manifest.is_single_label else None
        threshold = manifest.threshold

    inclusions = _resolve_selectors(vocabulary, only)
    is_allowed = np.full(len(vocabulary), not inclusions)
    for selector, labels in inclusions.items():
        _check_assignable(vocabulary, is_assignable, selector, labels)
        is_allowed[labels] = True
    exclusions = _resolve_selectors(vocabulary, exclude)
    for labels in exclusions.values():
        is_allowed[labels] = False
    if exclusions and not (is_allowed & is_assignable).any():
        scope = "that only selects" if inclusions else "of this model"
        raise SemindexError(
            f"exclude ({', '.join(map(repr, exclusions))}) removes every assignable heading "
            f"{scope}; exclude fewer headings"
        )
    return SelectionRule(limit, threshold or 0.0, is_allowed)


def list_selectors(selectors: Iterable[str] | str) -> list[str]:
    """Return the value of `only` or `exclude` as a list. A string is one selector."""
    return list_strings(selectors, "only or exclude")


def list_strings(value: Any, parameter_name: str) -> list[str]:
    """Return a string or an iterable of strings as a list. Raise for any other type."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str)
    items = list(value) if is_collection else [value]
    for item in items:
        if not isinstance(item, str):
            raise SemindexError(
                f"{parameter_name} has a value of the type {type(item).__name__}; pass a string "
                "or a list of strings"
            )
    return items


def _resolve_selectors(
    vocabulary: Vocabulary, selectors: Iterable[str] | str
) -> dict[str, list[int]]:
    return {
        selector: _select_labels(vocabulary, selector) for selector in list_selectors(selectors)
    }


def _check_assignable(
    vocabulary: Vocabulary, is_assignable: BoolArray, selector: str, labels: list[int]
) -> None:
    if is_assignable[labels].any():
        return
    cause = "publication types are not subject headings"
    if any(vocabulary.concepts[label].is_subject for label in labels):
        cause = "no training document had it, and the model cannot match it by name"
    raise SemindexError(f"the model never assigns {selector!r}: {cause}; remove it from only")
