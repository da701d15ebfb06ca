"""The settings of the classifier baselines."""

from typing import Literal, get_args

import msgspec
from msgspec import field
from msgspec.structs import replace

from semindex.scorers.base import ScorerSettings
from semindex.scorers.dse.sources import DseSources

EstimatorName = Literal["nb", "lr", "svm-linear", "svm-rbf"]
Representation = Literal["words", "bow+", "dse"]


class Hyperparameters(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One point of an estimator's search grid. A field that does not apply is 0."""

    smoothing: float = 0
    cost: float = 0  # C
    gamma: float = 0
    # The number of negative documents sampled for each positive one; 0 selects all.
    negative_ratio: int = field(default=0, name="negatives")


class ClassifierSettings(ScorerSettings, frozen=True, tag="classic"):
    """If `hyperparameters` is None, cross-validation selects them, and the manifest stores them."""

    estimator: EstimatorName = field(name="learner")
    representation: Representation = "words"
    sources: DseSources | None = None  # for BOW+ and DSE
    use_lda: bool = field(default=False, name="lda")  # whether the features are topic mixtures
    hyperparameters: Hyperparameters | None = field(default=None, name="choice")
    max_candidates: int = field(default=112, name="fill_to")


_WORD_CLASSIFIERS = {
    **{name: ClassifierSettings(name) for name in get_args(EstimatorName)},
    "lda": ClassifierSettings("lr", use_lda=True),
}
CLASSIFIERS = _WORD_CLASSIFIERS | {
    f"{name}-{suffix}": replace(settings, representation=suffix, sources=DseSources())
    for name, settings in _WORD_CLASSIFIERS.items()
    for suffix in ("bow+", "dse")
}
