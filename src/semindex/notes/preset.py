"""The settings of a note tagger. This module imports no scorer implementation."""

import msgspec
from msgspec.structs import replace

from semindex.numeric.mlp import MlpSettings
from semindex.scorers.base import ScorerSettings
from semindex.scorers.options import NetworkOptions
from semindex.scorers.pipeline import get_option_names, resolve_scorer_settings
from semindex.scorers.rdsm.base import get_tag_settings, replace_tag_settings
from semindex.scorers.rdsm.tag_settings import TagSettings

MIN_NETWORK_STEP_COUNT = 600


class NotePreset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The last scorer supplies the cues that suppression uses."""

    name: str
    scorers: tuple[ScorerSettings, ...]
    network: MlpSettings | None = None  # the combiner's second pass; None only calibrates scores

    @property
    def tag_settings(self) -> TagSettings:
        """The settings of the tags in the model's rules."""
        return get_tag_settings(self.scorers)

    def insert_encoder(self) -> NotePreset:
        """Return a copy with a transformer. It is first, so that the last scorer stays the same."""
        from semindex.scorers.transformer.settings import TransformerSettings

        transformer = TransformerSettings(max_length=128, min_step_count=MIN_NETWORK_STEP_COUNT)
        return replace(self, scorers=(transformer, *self.scorers))

    def replace_tag_settings(
        self,
        *,
        reference_count: int | None = None,
        interval_count: int | None = None,
        subset_count: int | None = None,
        subset_size: int | None = None,
    ) -> NotePreset:
        """Return a copy with other values of RDSM's R, D, S and M. None keeps a value."""
        current = self.tag_settings
        samples = current.samples
        if subset_count is not None or subset_size is not None:
            current_count, current_size = samples[0]
            subset_count = current_count if subset_count is None else subset_count
            subset_size = current_size if subset_size is None else subset_size
            samples = ((subset_count, subset_size),)
        tag_settings = TagSettings(
            current.reference_count if reference_count is None else reference_count,
            current.interval_count if interval_count is None else interval_count,
            samples,
            current.ngram_length,
            current.weighted_sampling,
        )
        return replace(self, scorers=replace_tag_settings(self.scorers, tag_settings))


def resolve_note_preset(preset: NotePreset, options: NetworkOptions) -> NotePreset:
    """Return `preset` with `options` applied, raising for anything that would fail the fit."""
    if options.encoder is not None and "encoder" not in get_option_names(preset.scorers):
        preset = preset.insert_encoder()
    scorers = resolve_scorer_settings(preset.name, preset.scorers, options, None)
    return replace(preset, scorers=scorers)
