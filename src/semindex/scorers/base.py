"""The interface that every scorer implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.jit import IntArray
from semindex.scorers.candidates import Candidates, Mentions, TokenAttributions
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch, TokenBatch


class ScorerSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A scorer's hyperparameters, which a manifest stores.

    A subclass declares `tag=`, its key in the registry and the prefix of its stored arrays. One
    that adds candidates declares a field `max_candidates`.
    """

    @property
    def type_tag(self) -> str:
        """The stored name of the scorer type."""
        return str(self.__struct_config__.tag)

    @property
    def candidate_limit(self) -> int:
        """The number of candidates up to which the scorer fills the table; 0 if it adds none."""
        return getattr(self, "max_candidates", 0)


class TunedSettings[Settings, Parameters](NamedTuple):
    """The result of `Scorer.tune_settings`."""

    settings: Settings  # what the manifest records
    fit_parameters: Callable[[Corpus, TrainingContext], Parameters]  # for any subset of the shards


class Scorer[Settings: ScorerSettings, Parameters: tuple[Any, ...]](ABC):
    """A fitted component that adds candidate labels and computes features for the ranker.

    `parameters` is a `NamedTuple` of arrays, numbers and nested tuples: kernels take it, and a
    model stores it. Callers use the attributes below, and never test a scorer's type.
    """

    settings_type: ClassVar[type[ScorerSettings]]
    parameters_type: ClassVar[type[tuple[Any, ...]]]

    # "phrases" are matched names, and "words" are weighted tokens.
    evidence_type: ClassVar[Literal["phrases", "words"] | None] = None
    # A scorer that is too slow to fit for each fold is fitted once, without a reserved holdout.
    fit_schedule: ClassVar[Literal["per_fold", "once"]] = "per_fold"
    # "first": it requires an empty candidate table. "last": it requires the complete table.
    required_position: ClassVar[Literal["first", "last"] | None] = None
    required_extra: ClassVar[str | None] = None  # for training; see `require_extra`
    supports_update: ClassVar[bool] = False  # it implements `update_parameters`
    # It has a classifier for every label, and can add labels. `learn` requires such a scorer.
    is_incremental_classifier: ClassVar[bool] = False
    is_cacheable: ClassVar[bool] = True  # the corpus, the settings and the seed determine its fit
    is_low_latency: ClassVar[bool] = False  # one abstract takes about a millisecond
    reads_raw_text: ClassVar[bool] = False  # it reads words that are not in the dictionary

    def __init__(self, settings: Settings, parameters: Parameters, device: str = "auto") -> None:
        """`device` is the PyTorch device of a scorer that has a network."""
        self.settings = settings
        self.parameters = parameters
        self.device = device

    @classmethod
    def get_option_names(cls, settings: Settings) -> frozenset[str]:
        """Return the fields of `NetworkOptions` that affect a scorer with these settings."""
        return frozenset()

    @classmethod
    def resolve_settings(
        cls, settings: Settings, options: NetworkOptions, vocabulary: Vocabulary | None
    ) -> Settings:
        """Apply `options`, and raise for anything that would fail the fit, before data is read.

        `vocabulary` is None if the training labels define it.
        """
        return settings

    @classmethod
    def estimate_memory(
        cls, settings: Settings, document_count: int, character_count: int
    ) -> float:
        """Return the bytes that a fit needs beyond those of a fit that streams the shards."""
        return 0

    @classmethod
    def tune_settings(
        cls, settings: Settings, corpus: Corpus, context: TrainingContext, options: NetworkOptions
    ) -> TunedSettings[Settings, Parameters]:
        """Do the work that all folds of one training share, such as a hyperparameter search."""
        return TunedSettings(settings, partial(cls.fit_parameters, settings, options=options))

    @classmethod
    @abstractmethod
    def fit_parameters(
        cls, settings: Settings, corpus: Any, context: TrainingContext, options: NetworkOptions
    ) -> Parameters:
        """Fit on `corpus`: a `Corpus`, or a `NoteCorpus` for a scorer of sentences."""

    def update_parameters(
        self,
        corpus: IncrementalCorpus,
        context: TrainingContext,
        preceding_parameters: Mapping[str, Any],
    ) -> Parameters:
        """Return new parameters that also reflect `corpus`, leaving this scorer unchanged.

        `preceding_parameters` has the updated parameters of the earlier scorers, by type tag.
        """
        raise NotImplementedError

    @property
    @abstractmethod
    def feature_count(self) -> int:
        """The number of feature columns that `score_candidates` writes."""

    @abstractmethod
    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        """Add labels up to `max_candidates` a document, and write every candidate's features."""

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        """Return the token spans of document `document_indices[i]` that support `labels[i]`."""
        no_indices = np.zeros(0, np.int64)
        return TokenAttributions(no_indices, no_indices, no_indices, np.zeros(0, np.float32))

    def find_mentions(self, token_batch: TokenBatch) -> Mentions | None:
        """Return the occurrences of labels' names, or None if the scorer does not report them."""
        return None

    def get_name_matched_labels(self, vocabulary: Vocabulary) -> IntArray:
        """Return the labels that the scorer can propose even without a training document."""
        return np.zeros(0, np.int64)

    def get_first_use_years(self) -> IntArray | None:
        """Return the year of each label's earliest training document, if the scorer stores it."""
        return None

    @classmethod
    def describe_settings(cls, settings: Settings) -> dict[str, str]:
        """Return the rows that `semindex info` prints for this scorer."""
        return {}


type AnyScorer = Scorer[Any, Any]
