"""The stored data of a note tagger. It contains no sentence, record id or file name."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from semindex.data.scores import Scores
from semindex.notes.combiner import Combiner
from semindex.notes.label_scheme import LabelScheme
from semindex.notes.preset import NotePreset
from semindex.notes.rules import ClassRules
from semindex.scorers.base import AnyScorer
from semindex.scorers.pipeline import get_scorer_components, restore_scorers
from semindex.scorers.registry import decode_manifest
from semindex.storage.model_directory import (
    NOTE_TAGGER_FORMAT,
    load_model_directory,
    save_model_directory,
)
from semindex.storage.serialization import restore_arrays
from semindex.text.terms import Dictionary
from semindex.utils.surrogates import encode_json


class ClassSummary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The decision rule and the validation scores of one class."""

    id: str
    sentence_count: int = msgspec.field(name="sentences")
    threshold: float
    suppressing_contexts: list[str] = msgspec.field(name="withheld_when")
    validation: Scores


class NoteTrainingSummary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The size of the training data."""

    sentence_count: int = msgspec.field(name="sentences")
    note_count: int = msgspec.field(name="notes")
    # Distinct patient ids. Version 0.1.0 also counted each note without one.
    patient_count: int = msgspec.field(name="patients")
    unlabeled_sentence_count: int = msgspec.field(name="unlabelled_sentences")
    word_count: int = msgspec.field(name="words")
    seed: int
    public_words_only: bool | None = None  # None in a model from version 0.1.0


class NoteManifest(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Validation scores are for the sentences of a held-out quarter of the patients."""

    format: str = NOTE_TAGGER_FORMAT.name
    format_version: int = NOTE_TAGGER_FORMAT.version
    package_version: str
    description: str
    training: NoteTrainingSummary
    scheme: LabelScheme
    classes: list[ClassSummary]
    validation: Scores  # micro-averaged
    preset: NotePreset
    component_files: dict[str, str] = msgspec.field(default_factory=dict, name="files")
    checksum: int = 0


class NoteModel(NamedTuple):
    """A trained note tagger."""

    manifest: NoteManifest
    dictionary: Dictionary
    scorers: list[AnyScorer]
    combiner: Combiner
    reference_names: list[str]  # of the weighted tags; empty if no scorer has any
    rules: list[ClassRules]


def get_note_components(model: NoteModel) -> dict[str, Any]:
    """Return everything but the manifest, by stored name."""
    return {
        "dictionary": model.dictionary,
        "combiner": model.combiner,
        "references": encode_json(model.reference_names),
        "rules": encode_json(model.rules),
        **get_scorer_components(model.scorers),
    }


def save_note_model(model: NoteModel, directory: Path) -> None:
    """Write `model` to a new directory, or over a previous model."""
    save_model_directory(directory, model.manifest, get_note_components(model))


def load_note_model(directory: Path, device: str) -> NoteModel:
    """Return the model with memory-mapped arrays. Its networks run on `device`."""

    def build_model(fields: dict[str, Any], contents: dict[str, Any]) -> NoteModel:
        manifest = decode_manifest(fields, NoteManifest)
        return NoteModel(
            manifest,
            restore_arrays(Dictionary, "dictionary", contents),
            restore_scorers(manifest.preset.scorers, contents, device),
            restore_arrays(Combiner, "combiner", contents),
            msgspec.json.decode(contents["references"], type=list[str]),
            msgspec.json.decode(contents["rules"], type=list[ClassRules]),
        )

    return load_model_directory(directory, NOTE_TAGGER_FORMAT, build_model)
