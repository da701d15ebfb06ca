import json
import os
import shutil
import zlib

import pytest
from support.synthetic_citations import make_documents, read_directory

from semindex import Indexer, NoteTagger, SemindexError


@pytest.fixture
def model_copy(model_directory, tmp_path):
    return shutil.copytree(model_directory, tmp_path / "copy")


@pytest.fixture(scope="module")
def fast_indexer():
    return Indexer.train(make_documents(200, single_label=True), preset="fast")


def flip_last_bit(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def edit_manifest(directory, edit, *, update_checksum=False):
    path = directory / "manifest.json"
    manifest = json.loads(path.read_text())
    edit(manifest)
    if update_checksum:
        content = json.dumps(manifest | {"checksum": 0}, sort_keys=True)
        manifest["checksum"] = zlib.crc32(content.encode())
    path.write_text(json.dumps(manifest))


def find_objects(value):
    """Yield every JSON object in `value`, including `value` itself."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from find_objects(item)


@pytest.mark.parametrize(
    "corrupt_file",
    [flip_last_bit, os.unlink, lambda p: p.write_bytes(b""), lambda p: os.truncate(p, 60)],
)
def test_load_error_names_the_damaged_file(model_copy, corrupt_file):
    for name, content in read_directory(model_copy).items():
        corrupt_file(model_copy / name)
        with pytest.raises(SemindexError, match=r"no model found|damaged") as error_info:
            Indexer.load(model_copy)
        assert name in str(error_info.value)
        (model_copy / name).write_bytes(content)


def test_newer_format_version_asks_for_an_upgrade(model_copy):
    edit_manifest(
        model_copy, lambda manifest: manifest.update(format_version=2, preset="changed", files=1)
    )
    with pytest.raises(SemindexError, match=r"newer format 2.*upgrade semindex"):
        Indexer.load(model_copy)


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest["preset"]["scorers"].pop(),
        lambda manifest: manifest["files"].popitem(),
        lambda manifest: manifest.update(threshold=7),
        lambda manifest: manifest.update(format="another tool"),
    ],
)
def test_edited_manifest_is_reported_as_damaged(model_copy, edit):
    edit_manifest(model_copy, edit)
    with pytest.raises(SemindexError, match=r"manifest\.json: the model is damaged"):
        Indexer.load(model_copy)


@pytest.mark.parametrize(
    ("model_class", "fixture_name"),
    [(Indexer, "model_directory"), (NoteTagger, "notes_model_directory")],
)
def test_unknown_key_in_any_manifest_object_is_an_error(
    model_class, fixture_name, request, tmp_path
):
    directory = shutil.copytree(request.getfixturevalue(fixture_name), tmp_path / "copy")
    edit_manifest(directory, lambda manifest: None, update_checksum=True)
    model_class.load(directory)
    content = (directory / "manifest.json").read_text()

    def list_structs(manifest):
        return [item for item in find_objects(manifest) if item is not manifest["files"]]

    for i in range(len(list_structs(json.loads(content)))):
        edit_manifest(
            directory,
            lambda manifest, i=i: list_structs(manifest)[i].update(misspelled=1),
            update_checksum=True,
        )
        with pytest.raises(SemindexError, match="unknown field `misspelled`"):
            model_class.load(directory)
        (directory / "manifest.json").write_text(content)


def test_replacing_a_model_affects_neither_other_files_nor_loaded_models(
    model_copy, fast_indexer, tmp_path
):
    (model_copy / "notes.txt").write_text("mine")
    loaded_indexer = Indexer.load(model_copy)
    expected_suggestions = list(loaded_indexer.suggest(make_documents(5)))
    fast_indexer.save(model_copy)
    fast_indexer.save(tmp_path / "new" / "fresh")
    expected_files = read_directory(tmp_path / "new" / "fresh") | {"notes.txt": b"mine"}
    assert read_directory(model_copy) == expected_files
    assert list(loaded_indexer.suggest(make_documents(5))) == expected_suggestions


def test_replacing_a_model_is_atomic(model_copy, fast_indexer, monkeypatch):
    preset_names = []
    replace_file = os.replace

    def load_then_replace(source, target):
        preset_names.append(Indexer.load(model_copy).manifest.preset.name)
        replace_file(source, target)

    monkeypatch.setattr(os, "replace", load_then_replace)
    fast_indexer.save(model_copy)
    assert set(preset_names) == {"default"}
    assert Indexer.load(model_copy).manifest.preset.name == "fast"


def test_full_disk_leaves_no_partial_model(indexer, tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(SemindexError, match=r"new: cannot write.* \(No space left"):
        indexer.save(tmp_path / "new")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file_name", ["thesis.docx", "manifest.json"])
def test_path_that_is_not_a_model_is_never_replaced(indexer, tmp_path, file_name):
    (tmp_path / file_name).write_text('{"name": "my web app"}')
    for path in (tmp_path, tmp_path / file_name):
        with pytest.raises(SemindexError, match="is not a model"):
            indexer.save(path)
    assert read_directory(tmp_path) == {file_name: b'{"name": "my web app"}'}
