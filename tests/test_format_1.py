"""Artifacts that release 0.1.0 stored open with the output that they gave in that release."""

import gzip
import json
import tarfile
from pathlib import Path

import msgspec
import pytest
from support.server_process import ServerProcess

from semindex import EntityTagger, Indexer, NoteTagger

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "format_1"
INPUTS = json.loads((FIXTURE_DIRECTORY / "inputs.json").read_bytes())
SCORE_TOLERANCE = 2e-4  # scores are rounded to four decimals, and processors round differently


def parametrize_fixture(directory_name):
    archives = sorted((FIXTURE_DIRECTORY / directory_name).glob("*.tar.xz"))
    assert archives
    ids = [archive.name.removesuffix(".tar.xz") for archive in archives]
    return pytest.mark.parametrize("artifact", archives, ids=ids, indirect=True)


@pytest.fixture
def artifact(request, tmp_path):
    """Return the extracted artifact's path and its expected output."""
    name = request.param.name.removesuffix(".tar.xz")
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path)
    return tmp_path / name, json.loads(request.param.with_name(f"{name}.json").read_bytes())


def flatten_json(value, path=""):
    if isinstance(value, dict | list) and value:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield from flatten_json(item, f"{path}/{key}")
    else:
        yield path, value if isinstance(value, float) else repr(value)


def assert_same_output(actual, expected, new_keys=()):
    actual_values = {
        path: value
        for path, value in flatten_json(json.loads(msgspec.json.encode(actual)))
        if path.rpartition("/")[2] not in new_keys
    }
    assert actual_values == pytest.approx(dict(flatten_json(expected)), abs=SCORE_TOLERANCE)


def read_model(directory):
    """Return a model's contents, apart from gzip headers, which vary with the Python version."""
    manifest = json.loads((directory / "manifest.json").read_bytes())
    del manifest["checksum"]
    for name, file_name in manifest["files"].items():
        content = (directory / file_name).read_bytes()
        manifest["files"][name] = gzip.decompress(content) if file_name.endswith(".gz") else content
    return manifest


@parametrize_fixture("indexers")
def test_indexer_gives_released_output(artifact):
    model_directory, expected = artifact
    indexer, citations = Indexer.load(model_directory), INPUTS["citations"]
    actual = {
        "suggestions": list(indexer.suggest(citations, limit=4, explain=True, major=True)),
        "assigned": [[h.id for h in result.headings] for result in indexer.suggest(citations)],
    }
    if indexer.can_learn:
        updated_indexer = indexer.learn(INPUTS["new_citations"])
        actual["after_learning"] = list(updated_indexer.suggest(citations, limit=4))
    assert_same_output(actual, expected)


@parametrize_fixture("indexers")
def test_indexer_is_saved_with_the_same_contents(artifact, tmp_path):
    model_directory, _ = artifact
    Indexer.load(model_directory).save(tmp_path / "copy")
    assert read_model(tmp_path / "copy") == read_model(model_directory)


@parametrize_fixture("notes")
def test_note_tagger_gives_released_output(artifact):
    model_directory, expected = artifact
    tagger = NoteTagger.load(model_directory)
    tagged_notes = list(tagger.tag(INPUTS["notes"], explain=True))
    assert_same_output({"notes": tagged_notes, "rules": tagger.rules}, expected)


@parametrize_fixture("entities")
def test_entity_tagger_gives_released_output(artifact):
    model_path, expected = artifact
    assert_same_output(EntityTagger.load(model_path).find(INPUTS["entity_text"]), expected)


@parametrize_fixture("review")
def test_review_database_keeps_decisions_and_learned_versions(artifact):
    directory, expected = artifact
    with ServerProcess(directory, "--model", directory / "model") as server:
        batch = server.wait_for_batch(expected["batch"]["id"], "model")
        [project] = server.http.get("/api/projects").json()["projects"]
        form = {"text": INPUTS["citations"][-1]["text"], "limit": 3}
        actual = {
            "versions": project["versions"],
            "batch": {key: batch[key] for key in expected["batch"]},
            "records": [server.get_record(batch, index) for index in range(batch["records"])],
            "file": server.http.get(f"/api/batches/{batch['id']}/file").text,
            "suggestions": server.http.post("/v1/projects/model/suggest", data=form).json(),
        }
        assert_same_output(actual, expected, new_keys=["unfamiliar"])
        # A new version is trained from the stored decisions and the stored API documents.
        new_version = server.http.post("/api/projects/model/versions").json()["versions"][-1]
    assert new_version["documents"] == expected["versions"][-1]["documents"]
