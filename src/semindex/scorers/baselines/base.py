"""The base class of the baselines."""

from typing import Any

from semindex.scorers.base import Scorer, ScorerSettings

_BYTES_PER_CHARACTER = 6.0  # four copies of the TF-IDF vectors


class BaselineScorer[Settings: ScorerSettings, Parameters: tuple[Any, ...]](
    Scorer[Settings, Parameters]
):
    """A scorer whose fit holds the vectors of the whole corpus in memory."""

    @classmethod
    def estimate_memory(
        cls, settings: Settings, document_count: int, character_count: int
    ) -> float:
        return _BYTES_PER_CHARACTER * character_count
