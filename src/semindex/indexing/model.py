"""The stored components of an indexer."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from semindex.data.vocabulary import Vocabulary
from semindex.indexing.manifest import Manifest
from semindex.indexing.ranker import Ranker
from semindex.scorers.base import AnyScorer
from semindex.scorers.pipeline import get_scorer_components, restore_scorers
from semindex.scorers.registry import decode_manifest
from semindex.storage.model_directory import (
    INDEXER_FORMAT,
    load_model_directory,
    save_model_directory,
)
from semindex.storage.serialization import restore_arrays
from semindex.storage.vocabularies import (
    VOCABULARY_COMPONENT,
    decode_vocabulary,
    encode_vocabulary,
)
from semindex.text.terms import Dictionary

_DICTIONARY_COMPONENT = "dictionary"
_RANKER_COMPONENT = "ranker"


class Model(NamedTuple):
    """Everything that a model directory holds."""

    manifest: Manifest
    vocabulary: Vocabulary
    dictionary: Dictionary
    scorers: list[AnyScorer]  # in the order of `manifest.preset.scorers`
    ranker: Ranker

    @property
    def supports_update(self) -> bool:
        """Whether every scorer can be updated, and one of them can learn new labels."""
        has_classifier = any(scorer.is_incremental_classifier for scorer in self.scorers)
        return has_classifier and all(scorer.supports_update for scorer in self.scorers)


def get_model_components(model: Model) -> dict[str, Any]:
    """Return the components other than the manifest, by stored name."""
    return {
        VOCABULARY_COMPONENT: encode_vocabulary(model.vocabulary),
        _DICTIONARY_COMPONENT: model.dictionary,
        _RANKER_COMPONENT: model.ranker,
        **get_scorer_components(model.scorers),
    }


def save_model(model: Model, directory: Path) -> None:
    """Write `model` to a new directory, or replace the model in an existing one."""
    save_model_directory(directory, model.manifest, get_model_components(model))


def load_model(directory: Path, device: str = "auto") -> Model:
    """Return the model in `directory`, with memory-mapped arrays. A network runs on `device`."""
    return load_model_directory(directory, INDEXER_FORMAT, partial(_restore_model, device=device))


def _restore_model(manifest_fields: dict[str, Any], contents: dict[str, Any], device: str) -> Model:
    manifest = decode_manifest(manifest_fields, Manifest)
    return Model(
        manifest,
        decode_vocabulary(contents[VOCABULARY_COMPONENT], manifest.vocabulary.name),
        restore_arrays(Dictionary, _DICTIONARY_COMPONENT, contents),
        restore_scorers(manifest.preset.scorers, contents, device),
        restore_arrays(Ranker, _RANKER_COMPONENT, contents),
    )
