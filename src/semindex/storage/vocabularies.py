"""The stored form of a vocabulary, and the sources that a `vocabulary` argument may name."""

import hashlib
import os
from typing import Any

import msgspec

from semindex.data.vocabulary import Concept, Vocabulary
from semindex.errors import SemindexError
from semindex.formats.vocabularies import read_vocabulary
from semindex.storage.model_directory import (
    INDEXER_FORMAT,
    STARTER_DIRECTORY,
    load_model_directory,
)
from semindex.utils.files import AnyPath

PACKAGED_VOCABULARY = "mesh"
VOCABULARY_COMPONENT = "vocabulary"  # the stored name of a model's vocabulary file
_PACKAGED_VOCABULARY_NAME = "MeSH 2024, as packaged"


class StoredConcept(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A concept as a JSON array. These fields and their order define a vocabulary's SHA-256."""

    id: str
    name: str
    synonyms: tuple[str, ...]
    tree_numbers: tuple[str, ...]
    broader: tuple[str, ...]
    aliases: tuple[str, ...]


def encode_vocabulary(vocabulary: Vocabulary) -> bytes:
    """Return the concepts as a JSON list of `StoredConcept`s."""
    stored_concepts = [
        StoredConcept(c.id, c.name, c.synonyms, c.tree_numbers, c.broader, c.aliases)
        for c in vocabulary
    ]
    try:
        return msgspec.json.encode(stored_concepts)
    except UnicodeEncodeError as error:
        raise SemindexError(
            f"the label or name {error.object!a} has a lone surrogate; correct it"
        ) from None


def decode_vocabulary(content: bytes, name: str) -> Vocabulary:
    """Return the vocabulary that `encode_vocabulary` encoded as `content`."""
    # The positional fields of `Concept` are public, and begin with those of `StoredConcept`.
    # Decoding directly avoids a second object for each concept at every start-up.
    return Vocabulary(msgspec.json.decode(content, type=list[Concept]), name)


def compute_vocabulary_sha256(vocabulary: Vocabulary) -> str:
    """Return the hexadecimal digest of the stored form."""
    return hashlib.sha256(encode_vocabulary(vocabulary)).hexdigest()


def resolve_vocabulary(vocabulary_or_path: Vocabulary | AnyPath) -> Vocabulary:
    """Return a vocabulary, given one, the path of a file with one, or `PACKAGED_VOCABULARY`."""
    if isinstance(vocabulary_or_path, Vocabulary):
        return vocabulary_or_path
    if not isinstance(vocabulary_or_path, str | os.PathLike):
        raise SemindexError(
            f"the vocabulary has the type {type(vocabulary_or_path).__name__}; pass a Vocabulary, "
            f"the path of a vocabulary file, or {PACKAGED_VOCABULARY!r}"
        )
    if vocabulary_or_path == PACKAGED_VOCABULARY:
        return load_model_directory(
            STARTER_DIRECTORY,
            INDEXER_FORMAT,
            _build_packaged_vocabulary,
            stored_names=[VOCABULARY_COMPONENT],
        )
    return read_vocabulary(vocabulary_or_path)


def _build_packaged_vocabulary(_: dict[str, Any], contents: dict[str, Any]) -> Vocabulary:
    return decode_vocabulary(contents[VOCABULARY_COMPONENT], _PACKAGED_VOCABULARY_NAME)
