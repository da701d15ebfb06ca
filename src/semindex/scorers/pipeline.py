"""Operations on the ordered scorers of a preset, for citations and notes alike."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.numeric.jit import IntArray
from semindex.scorers.base import AnyScorer, ScorerSettings
from semindex.scorers.candidates import Candidates
from semindex.scorers.options import NetworkOptions
from semindex.scorers.registry import get_scorer_class
from semindex.storage.serialization import restore_arrays
from semindex.text.batch import Batch
from semindex.utils.extras import require_extra


def run_scorers(
    scorers: Sequence[AnyScorer],
    batches: Sequence[Batch],
    labels: IntArray,
    counts: IntArray,
    candidate_limits: Sequence[int],
    *,
    reserved_column_count: int = 0,
    disabled_scorers: Container[int] = (),
) -> Candidates:
    """Run `scorers[i]` on `batches[i]`, which all hold the same documents, and return the table.

    `labels` and `counts` are the initial table, and are modified. The first `reserved_column_count`
    feature columns, and those of the scorers whose indices are in `disabled_scorers`, stay zero.
    """
    offsets = np.cumsum([reserved_column_count, *(scorer.feature_count for scorer in scorers)])
    features = np.zeros((*labels.shape, offsets[-1]), np.float32)
    for i, scorer in enumerate(scorers):
        if i not in disabled_scorers:
            candidates = Candidates(labels, counts, features[:, :, offsets[i] : offsets[i + 1]])
            scorer.score_candidates(batches[i], candidates, candidate_limits[i])
    return Candidates(labels, counts, features)


def get_option_names(scorer_settings: Sequence[ScorerSettings]) -> set[str]:
    """Return the fields of `NetworkOptions` that affect any of the scorers."""
    return {
        name
        for settings in scorer_settings
        for name in get_scorer_class(settings.type_tag).get_option_names(settings)
    }


def resolve_scorer_settings(
    preset_name: str,
    scorer_settings: Sequence[ScorerSettings],
    options: NetworkOptions,
    vocabulary: Vocabulary | None,
) -> tuple[ScorerSettings, ...]:
    """Apply `options` to each scorer's settings, raising for anything that would fail the fit."""
    used_names = get_option_names(scorer_settings)
    for name in options.get_model_option_names():
        if name not in used_names:
            raise SemindexError(
                f"--{name.replace('_', '-')} applies to a network, and no scorer of the preset "
                f"{preset_name} uses it; specify --preset bcnn or best"
            )
    options.validate_values()
    resolved_settings = []
    for index, settings in enumerate(scorer_settings):
        scorer_class = get_scorer_class(settings.type_tag)
        position = scorer_class.required_position
        if position and index != (0 if position == "first" else len(scorer_settings) - 1):
            raise SemindexError(
                f"the scorer {settings.type_tag} must be {position} in the preset {preset_name}"
            )
        if scorer_class.required_extra:
            require_extra(scorer_class.required_extra)
        resolved_settings.append(scorer_class.resolve_settings(settings, options, vocabulary))
    return tuple(resolved_settings)


def get_scorer_components(scorers: Sequence[AnyScorer]) -> dict[str, Any]:
    """Return each scorer's parameters under its stored name."""
    return {scorer.settings.type_tag: scorer.parameters for scorer in scorers}


def restore_scorers(
    scorer_settings: Sequence[ScorerSettings], arrays: Mapping[str, Any], device: str
) -> list[AnyScorer]:
    """Rebuild the scorers whose components were stored in `arrays`."""
    scorers = []
    for settings in scorer_settings:
        scorer_class = get_scorer_class(settings.type_tag)
        parameters = restore_arrays(scorer_class.parameters_type, settings.type_tag, arrays)
        scorers.append(scorer_class(settings, parameters, device))
    return scorers
