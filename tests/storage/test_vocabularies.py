import shutil

import pytest
from support.synthetic_citations import CONCEPTS, VOCABULARY, write_vocabulary

from semindex import Concept, SemindexError, Vocabulary
from semindex.storage import vocabularies
from semindex.storage.model_directory import STARTER_DIRECTORY
from semindex.storage.vocabularies import (
    StoredConcept,
    compute_vocabulary_sha256,
    decode_vocabulary,
    encode_vocabulary,
    resolve_vocabulary,
)


def test_concept_round_trips_as_an_array_of_six_fields():
    concepts = [Concept("A", "Cat", ("Felis",), ("B01",), ("B",), ("59",)), Concept("B", "Animal")]
    content = encode_vocabulary(Vocabulary(concepts))
    assert content == b'[["A","Cat",["Felis"],["B01"],["B"],["59"]],["B","Animal",[],[],[],[]]]'
    assert decode_vocabulary(content, "animals").concepts == concepts


def test_concept_begins_with_the_stored_fields():
    assert Concept.__struct_fields__[:6] == StoredConcept.__struct_fields__


def test_lone_surrogate_is_rejected():
    with pytest.raises(SemindexError, match="lone surrogate"):
        compute_vocabulary_sha256(Vocabulary([Concept("A", "\ud800")]))


def test_resolve_accepts_a_vocabulary_or_a_path(tmp_path):
    assert resolve_vocabulary(VOCABULARY) is VOCABULARY
    assert resolve_vocabulary(write_vocabulary(tmp_path / "mesh")).concepts == CONCEPTS


def test_packaged_vocabulary_requires_only_the_manifest_and_one_file(
    starter, tmp_path, monkeypatch
):
    for path in STARTER_DIRECTORY / "manifest.json", *STARTER_DIRECTORY.glob("vocabulary-*"):
        shutil.copy(path, tmp_path)
    monkeypatch.setattr(vocabularies, "STARTER_DIRECTORY", tmp_path)
    vocabulary = resolve_vocabulary("mesh")
    assert vocabulary.name == "MeSH 2024, as packaged"
    assert compute_vocabulary_sha256(vocabulary) == starter.manifest.vocabulary.sha256
