"""The named presets of the note tagger."""

from msgspec.structs import replace

from semindex.errors import SemindexError
from semindex.notes.preset import MIN_NETWORK_STEP_COUNT, NotePreset
from semindex.numeric.mlp import MlpSettings
from semindex.scorers.bcnn.settings import NETWORKS
from semindex.scorers.rdsm.reference_distance import ReferenceDistanceSettings
from semindex.scorers.rdsm.semantic_tags import SemanticTagSettings
from semindex.scorers.rdsm.tag_settings import TagSettings
from semindex.scorers.rdsm.tagged_terms import TaggedTermSettings
from semindex.scorers.sentence.cues import CueSettings
from semindex.scorers.sentence.relevance import RelevanceSettings


def _build_paper_preset(name: str, tag_settings: TagSettings) -> NotePreset:
    return NotePreset(name, (SemanticTagSettings(tag_settings),))


_DEFAULT_SCORERS = TaggedTermSettings(), RelevanceSettings(), CueSettings()
_COMBINER_MLP = MlpSettings(first_layer_size=32, second_layer_size=16, epoch_count=12)
_NETWORKS = {
    name: replace(settings, min_step_count=MIN_NETWORK_STEP_COUNT)
    for name, settings in NETWORKS.items()
}
NOTE_PRESETS = {
    preset.name: preset
    for preset in (
        NotePreset("default", _DEFAULT_SCORERS, _COMBINER_MLP),
        _build_paper_preset("paper", TagSettings()),
        _build_paper_preset("paper-bigrams", TagSettings(samples=((60, 4),), ngram_length=2)),
        _build_paper_preset("paper-trigrams", TagSettings(samples=((20, 3),), ngram_length=3)),
        NotePreset("rde", (ReferenceDistanceSettings(),)),
        NotePreset("best", (_NETWORKS["bcnn"], *_DEFAULT_SCORERS), _COMBINER_MLP),
        *(NotePreset(name, (settings,), _COMBINER_MLP) for name, settings in _NETWORKS.items()),
    )
}


def get_note_preset(name: str) -> NotePreset:
    if name not in NOTE_PRESETS:
        raise SemindexError(f"there is no preset {name!r}; choose from {', '.join(NOTE_PRESETS)}")
    return NOTE_PRESETS[name]
