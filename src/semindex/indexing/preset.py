"""The settings of a whole model. `presets` has the named instances."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from semindex.data.vocabulary import Vocabulary
from semindex.indexing.ranker import RankerSettings
from semindex.scorers.base import ScorerSettings
from semindex.scorers.options import NetworkOptions
from semindex.scorers.pipeline import get_option_names, resolve_scorer_settings
from semindex.scorers.registry import get_scorer_class
from semindex.text.terms import TermSettings

MAX_CANDIDATE_COUNT = 200
_ENCODER_CANDIDATE_COUNT = 88  # the table grows by this many with an encoder
_CLASSIFIER_CANDIDATE_COUNT = 16  # of those, the number left for the scorers after the encoder


class Preset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Scorers run in order. Each adds candidates, and computes features for all so far."""

    name: str
    terms: TermSettings
    scorers: tuple[ScorerSettings, ...]
    ranker: RankerSettings | None  # None only calibrates the scorers' output
    # The target number of documents for the ranker and validation. Each quarter of the corpus
    # that it takes costs one more fit of the scorers.
    holdout_size: int = msgspec.field(name="held_out")

    @property
    def candidate_limit(self) -> int:
        """The number of candidates that a document can have."""
        return max(settings.candidate_limit for settings in self.scorers)

    def insert_encoder(self) -> Preset:
        """Return a copy with a transformer scorer and a larger candidate table.

        The transformer precedes any incremental classifier, which then scores its candidates too.
        """
        limit = min(self.candidate_limit + _ENCODER_CANDIDATE_COUNT, MAX_CANDIDATE_COUNT)
        scorers = list(self.scorers)
        encoder_index = len(scorers)
        for index, settings in enumerate(self.scorers):
            if get_scorer_class(settings.type_tag).is_incremental_classifier:
                scorers[index] = replace(settings, max_candidates=limit)
                encoder_index = min(encoder_index, index)
        settings_type: Callable[..., ScorerSettings] = get_scorer_class("transformer").settings_type
        encoder_settings = settings_type(max_candidates=limit - _CLASSIFIER_CANDIDATE_COUNT)
        scorers.insert(encoder_index, encoder_settings)
        return replace(self, scorers=tuple(scorers))


def resolve_preset(
    preset: Preset, options: NetworkOptions, vocabulary: Vocabulary | None
) -> Preset:
    """Return `preset` with `options` applied, raising for anything that would fail a fit."""
    if options.encoder is not None and "encoder" not in get_option_names(preset.scorers):
        preset = preset.insert_encoder()
    scorers = resolve_scorer_settings(preset.name, preset.scorers, options, vocabulary)
    return replace(preset, scorers=scorers)
