"""Access to the tags of a preset or a model, without importing a scorer implementation."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec

from semindex.scorers.base import AnyScorer, Scorer, ScorerSettings
from semindex.scorers.rdsm.tag_settings import TagSettings

if TYPE_CHECKING:
    from semindex.scorers.rdsm.tag_weights import TagWeights


class TagScorerSettings(ScorerSettings, frozen=True):
    """The settings of a scorer of sentences that selects reference words."""

    tag_settings: TagSettings = msgspec.field(default=TagSettings(), name="tags")


class TagWeightScorer[Settings: ScorerSettings, Parameters: tuple[Any, ...]](
    Scorer[Settings, Parameters]
):
    """A scorer of sentences whose tags have weights, which can explain a label."""

    @property
    @abstractmethod
    def tag_weights(self) -> TagWeights:
        """The weights of the tags."""


def get_tag_settings(scorer_settings: Iterable[ScorerSettings]) -> TagSettings:
    """Return the tag settings of the first scorer that has some, or else the defaults."""
    for settings in scorer_settings:
        if isinstance(settings, TagScorerSettings):
            return settings.tag_settings
    return TagSettings()


def replace_tag_settings(
    scorer_settings: Iterable[ScorerSettings], tag_settings: TagSettings
) -> tuple[ScorerSettings, ...]:
    """Return `scorer_settings` with `tag_settings` in every scorer that has tag settings."""
    return tuple(
        msgspec.structs.replace(settings, tag_settings=tag_settings)
        if isinstance(settings, TagScorerSettings)
        else settings
        for settings in scorer_settings
    )


def find_tag_weights(scorers: Iterable[AnyScorer]) -> TagWeights | None:
    """Return the tag weights of the first scorer that has some."""
    return next((s.tag_weights for s in scorers if isinstance(s, TagWeightScorer)), None)
