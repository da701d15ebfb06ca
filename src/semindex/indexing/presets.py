"""The named presets. This module imports every scorer's settings, so only training imports it."""

from msgspec.structs import replace

from semindex.errors import SemindexError
from semindex.indexing.preset import MAX_CANDIDATE_COUNT, Preset
from semindex.indexing.ranker import RankerSettings
from semindex.numeric.mlp import MlpSettings
from semindex.scorers.association import AssociationSettings
from semindex.scorers.base import ScorerSettings
from semindex.scorers.baselines.neighbors import NeighborSettings
from semindex.scorers.baselines.patterns import PatternSettings
from semindex.scorers.baselines.settings import CLASSIFIERS
from semindex.scorers.bcnn.settings import NETWORKS
from semindex.scorers.label_statistics import LabelStatisticsSettings
from semindex.scorers.label_tree import LabelTreeSettings
from semindex.scorers.lexicon import LexiconSettings
from semindex.scorers.overlap import OverlapSettings
from semindex.scorers.rdsm.document_tags import DocumentTagSettings
from semindex.text.terms import TermSettings

_DEFAULT_PRESET = Preset(
    "default",
    TermSettings(),
    (
        LexiconSettings(),
        OverlapSettings(),
        AssociationSettings(),
        LabelTreeSettings(),
        LabelStatisticsSettings(),
    ),
    RankerSettings(MlpSettings(24, 8, epoch_count=3), MlpSettings(96, 32, epoch_count=8), 56),
    holdout_size=50_000,
)
_FAST_PRESET = Preset(
    "fast",
    TermSettings(use_bigrams=False),
    (
        LexiconSettings(max_candidates=26),
        LabelTreeSettings(
            max_candidates=44, beam_width=5, epoch_count=3, common_term_threshold=1.9
        ),
    ),
    RankerSettings(MlpSettings(16, 8, epoch_count=3), MlpSettings(32, 16, epoch_count=6), 14),
    holdout_size=25_000,
)
# The network dominates the cost, so the other scorers are pruned less than in `default`.
_BEST_PRESET = Preset(
    "best",
    TermSettings(max_term_count=500_000),
    (
        LexiconSettings(max_candidates=56),
        OverlapSettings(max_candidates=64),
        AssociationSettings(max_candidates=84, labels_per_term=32),
        replace(NETWORKS["bcnn"], max_candidates=168),
        LabelTreeSettings(
            max_candidates=MAX_CANDIDATE_COUNT,
            beam_width=32,
            common_term_threshold=0.4,
            rare_term_threshold=2.0,
        ),
        LabelStatisticsSettings(),
    ),
    RankerSettings(MlpSettings(32, 16, epoch_count=3), MlpSettings(128, 64, epoch_count=7), 64),
    holdout_size=50_000,
)


def _build_baseline_preset(name: str, *scorers: ScorerSettings) -> Preset:
    """Return the preset of a published method, whose output is calibrated but not reranked."""
    term_settings = TermSettings(use_bigrams=False, max_term_count=50_000)
    return Preset(name, term_settings, scorers, ranker=None, holdout_size=0)


PRESETS = {
    preset.name: preset
    for preset in (
        _DEFAULT_PRESET,
        _FAST_PRESET,
        _BEST_PRESET,
        *(
            _build_baseline_preset(name, settings)
            for name, settings in (NETWORKS | CLASSIFIERS).items()
        ),
        # This replaces the baseline preset of the same name.
        Preset("bcnn", TermSettings(), (NETWORKS["bcnn"],), RankerSettings(), holdout_size=0),
        _build_baseline_preset("pm", PatternSettings()),
        _build_baseline_preset("rdsm", DocumentTagSettings()),
        # These are reimplementations that use neither the code nor the data of the two systems.
        _build_baseline_preset("mti-style", LexiconSettings(), NeighborSettings()),
        _build_baseline_preset(
            "meshup-style",
            LexiconSettings(),
            OverlapSettings(),
            AssociationSettings(),
            NeighborSettings(),
        ),
    )
}


def get_preset(name: str) -> Preset:
    """Return the preset `name`, or raise an error that lists the valid names."""
    if name not in PRESETS:
        raise SemindexError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name]
