"""The documented names match their snapshots, so that programs keep working.

After an intended addition, run this file with UPDATE_SNAPSHOTS=1 and review the diff.
"""

import inspect
import json
import os
import tarfile
from annotationlib import Format
from pathlib import Path

import msgspec
import typer
from support.server_process import ServerProcess

import semindex
import semindex.nlm
from semindex.cli import app
from semindex.notes.vectorizer import SemanticTagVectorizer

TEST_DIRECTORY = Path(__file__).parent
DOCUMENTED_METHODS = {
    "EntityTagger": "find load save train",
    "Indexer": "evidence learn load save suggest train",
    "NoteTagger": "load save tag train",
}


def assert_matches_snapshot(name, value):
    path = TEST_DIRECTORY / "snapshots" / f"{name}.json"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")
    assert value == json.loads(path.read_bytes())


def describe_commands(command, path):
    """Yield each command's path with one line for each of its parameters."""
    options = [
        " ".join(sorted(p.opts + p.secondary_opts))
        + f" required={p.required} multiple={p.multiple} flag={p.is_flag} envvar={p.envvar}"
        + f" default={None if p.required else p.default}"
        for p in command.params
        if p.param_type_name == "option"
    ]
    arguments = [
        f"ARGUMENT required={p.required} nargs={p.nargs}"
        for p in command.params
        if p.param_type_name == "argument"
    ]
    yield path, arguments + sorted(options)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from describe_commands(subcommand, f"{path} {name}")


def remove_prose(schema):
    if isinstance(schema, dict):
        return {
            key: remove_prose(value)
            for key, value in schema.items()
            if key not in ("description", "summary", "version") or not isinstance(value, str)
        }
    return list(map(remove_prose, schema)) if isinstance(schema, list) else schema


def describe_signature(function):
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    return ", ".join(
        f"{'*' * (p.kind == p.KEYWORD_ONLY)}{p.name}{'=' * (p.default is not p.empty)}"
        for p in parameters
    )


def list_json_keys(value, path=""):
    if isinstance(value, dict):
        path += f"[{value['type']}]" if "type" in value else ""
        for key, item in value.items():
            yield from list_json_keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from list_json_keys(item, path)
    else:
        yield path


def test_command_tree_matches_snapshot():
    commands = dict(describe_commands(typer.main.get_command(app), "semindex"))
    assert_matches_snapshot("command_tree", commands)


def test_openapi_schema_matches_snapshot(tmp_path, model_directory):
    with ServerProcess(tmp_path, "--model", model_directory) as server:
        schema = server.http.get("/v1/openapi.json").json()
    assert_matches_snapshot("openapi", remove_prose(schema))


def test_python_signatures_match_snapshot():
    members = {name: getattr(semindex, name) for name in semindex.__all__}
    members |= {f"nlm.{name}": getattr(semindex.nlm, name) for name in semindex.nlm.__all__}
    members["SemanticTagVectorizer"] = SemanticTagVectorizer
    del members["SemindexError"]
    for class_name, method_names in DOCUMENTED_METHODS.items():
        class_ = members.pop(class_name)  # its constructor is private
        members |= {f"{class_name}.{name}": getattr(class_, name) for name in method_names.split()}
    signatures = {name: describe_signature(member) for name, member in members.items()}
    assert_matches_snapshot("python_api", signatures)


def test_stored_names_match_snapshot(tmp_path):
    """Save each released model again, and list its array names and manifest keys."""
    stored_names = set()
    for directory_name, model_class in (
        ("indexers", semindex.Indexer),
        ("notes", semindex.NoteTagger),
    ):
        for path in (TEST_DIRECTORY / "fixtures" / "format_1" / directory_name).glob("*.tar.xz"):
            with tarfile.open(path) as archive:
                archive.extractall(tmp_path / directory_name)
            model_directory = tmp_path / directory_name / path.name.removesuffix(".tar.xz")
            model_class.load(model_directory).save(model_directory)
            manifest = msgspec.json.decode((model_directory / "manifest.json").read_bytes())
            stored_names.update(list_json_keys(manifest, directory_name))
    assert_matches_snapshot("stored_names", sorted(stored_names))
