"""The scorer types, by stored tag. A scorer's module is imported only when a model uses it."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, cast

import msgspec

from semindex.scorers.base import AnyScorer

SCORER_CLASSES = {
    "association": "association:AssociationScorer",
    "bcnn": "bcnn.scorer:BcnnScorer",
    "classic": "baselines.classifier:ClassifierScorer",
    "cues": "sentence.cues:CueScorer",
    "distances": "rdsm.reference_distance:ReferenceDistanceScorer",
    "habits": "label_statistics:LabelStatisticsScorer",
    "lexicon": "lexicon:LexiconScorer",
    "linear": "label_tree:LabelTreeScorer",
    "neighbours": "baselines.neighbors:NeighborScorer",
    "overlap": "overlap:OverlapScorer",
    "patterns": "baselines.patterns:PatternScorer",
    "rdsm": "rdsm.document_tags:DocumentTagScorer",
    "relevance": "sentence.relevance:RelevanceScorer",
    "tags": "rdsm.semantic_tags:SemanticTagScorer",
    "terms": "rdsm.tagged_terms:TaggedTermScorer",
    "transformer": "transformer.scorer:TransformerScorer",
}


def get_scorer_class(type_tag: str) -> type[AnyScorer]:
    """Import and return the scorer class with `type_tag`. Raise KeyError if there is none."""
    scorer_class: type[AnyScorer] = resolve_name(f"{__package__}.{SCORER_CLASSES[type_tag]}")
    return scorer_class


def decode_manifest[Manifest: msgspec.Struct](
    fields: Mapping[str, Any], manifest_type: type[Manifest]
) -> Manifest:
    """Convert the `fields` of a manifest whose `preset.scorers` holds `ScorerSettings`."""
    scorer_settings = tuple(
        msgspec.convert(stored_settings, get_scorer_class(stored_settings["type"]).settings_type)
        for stored_settings in fields["preset"]["scorers"]
    )
    other_fields = {**fields, "preset": {**fields["preset"], "scorers": []}}
    manifest: Any = msgspec.convert(other_fields, manifest_type)
    preset = msgspec.structs.replace(manifest.preset, scorers=scorer_settings)
    return cast(Manifest, msgspec.structs.replace(manifest, preset=preset))
