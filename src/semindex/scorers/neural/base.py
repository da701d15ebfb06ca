"""The base class of the scorers that run a PyTorch network."""

from typing import Any

from msgspec.structs import replace

from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.scorers.base import Scorer, ScorerSettings
from semindex.scorers.options import NetworkOptions

MIN_RELATIVE_ATTRIBUTION = 0.2  # as a fraction of the largest weight of a query's tokens

# From the peaks that benchmarks/scale.py measures, with a margin.
_BASE_BYTES = 800e6
_BYTES_PER_SEQUENCE = 15e3


class NetworkScorer[Settings: ScorerSettings, Parameters: tuple[Any, ...]](
    Scorer[Settings, Parameters]
):
    """A scorer that imports PyTorch and builds its network on first use.

    Its settings have `epoch_count`, `min_step_count` and `learning_rate`. An update leaves the
    network unchanged, so the features of new labels are zero.
    """

    evidence_type = "words"
    fit_schedule = "once"
    supports_update = True

    @classmethod
    def resolve_settings(
        cls, settings: Settings, options: NetworkOptions, vocabulary: Vocabulary | None
    ) -> Settings:
        from semindex.scorers.neural.devices import resolve_device

        resolve_device(options.device)
        if options.epochs is not None:
            settings = replace(settings, epoch_count=options.epochs, min_step_count=0)
        if options.learning_rate is not None:
            settings = replace(settings, learning_rate=options.learning_rate)
        return settings

    @classmethod
    def estimate_memory(
        cls, settings: Settings, document_count: int, character_count: int
    ) -> float:
        sequence_count = min(document_count, TrainingContext.network_partition_size)
        return _BASE_BYTES + sequence_count * _BYTES_PER_SEQUENCE
