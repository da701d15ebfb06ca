"""A model on disk: a directory with manifest.json, memory-mapped arrays and gzipped JSON.

Each file name contains the file's checksum. A new model's files can therefore be written beside an
old model's, and replacing the manifest switches between the two atomically.
"""

import gzip
import io
import json
import mmap
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from semindex.errors import SemindexError
from semindex.storage.serialization import flatten_arrays
from semindex.utils.files import (
    create_atomic_directory,
    is_absent_or_empty,
    open_atomic_file,
    translate_write_errors,
)
from semindex.utils.surrogates import replace_surrogates
from semindex.utils.temporary import create_temporary_directory, remove_stale_temporaries

STARTER_DIRECTORY = Path(__file__).parent.parent / "starter"
_MANIFEST_NAME = "manifest.json"
_COMPONENT_FILE_NAME = re.compile(r"[\w.]+-[0-9a-f]{8}\.(?P<suffix>npy|json\.gz)")


class ModelFormat(NamedTuple):
    """A kind of model, with the newest version that this package reads."""

    name: str
    version: int
    command: str  # the command that creates such a model


INDEXER_FORMAT = ModelFormat("semindex-model", 1, "semindex train")
NOTE_TAGGER_FORMAT = ModelFormat("semindex-notes-model", 1, "semindex notes train")
_FORMATS_BY_NAME = {item.name: item for item in (INDEXER_FORMAT, NOTE_TAGGER_FORMAT)}


class _ManifestHeader(msgspec.Struct):
    """The manifest fields that every format version has."""

    format: str
    format_version: int
    files: Any = None


def detect_model_format(directory: Path) -> ModelFormat | None:
    """Return the kind of model in `directory`, or None if it holds no model."""
    header = _read_header(directory)
    return _FORMATS_BY_NAME[header.format] if header else None


def list_model_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that belong to a model."""
    return [
        path
        for path in directory.glob("*")
        if path.name == _MANIFEST_NAME or _COMPONENT_FILE_NAME.fullmatch(path.name)
    ]


def check_model_destination(directory: Path) -> None:
    """Raise if `directory` holds anything but a model, or cannot be created."""
    with translate_write_errors(directory):
        if not is_absent_or_empty(directory) and _read_header(directory) is None:
            raise SemindexError(
                f"{directory}: the path exists and is not a model; choose another path"
            )
        target = directory.resolve()
        existing_ancestor = next(path for path in (target, *target.parents) if path.exists())
        remove_stale_temporaries(target.parent)
        with create_temporary_directory(existing_ancestor / "probe"):
            pass


def save_model_directory(
    directory: Path, manifest: msgspec.Struct, components: Mapping[str, Any]
) -> None:
    """Write a model atomically. Files in `directory` that belong to no model are kept.

    Each component is either JSON as bytes, or a value that `flatten_arrays` takes.
    """
    check_model_destination(directory)
    with translate_write_errors(directory):
        previous_header = _read_header(directory)
        if previous_header is None:
            with create_atomic_directory(directory) as staging_directory:
                _write_model_files(staging_directory, manifest, components)
            return
        file_names = _write_model_files(directory, manifest, components)
        if isinstance(previous_header.files, dict):
            for file_name in set(map(str, previous_header.files.values())) - file_names:
                if _COMPONENT_FILE_NAME.fullmatch(file_name):
                    (directory / file_name).unlink(missing_ok=True)


def load_model_directory[Model](
    directory: Path,
    model_format: ModelFormat,
    build_model: Callable[[dict[str, Any], dict[str, Any]], Model],
    stored_names: list[str] | None = None,
) -> Model:
    """Return `build_model(manifest fields, contents by stored name)`.

    Every file's checksum is verified, because kernels do not check bounds. With `stored_names`,
    only those files are read. A ValueError or KeyError from `build_model` reports a damaged model.
    """
    _check_model_format(directory, model_format)
    current_path = manifest_path = directory / _MANIFEST_NAME
    try:
        fields = msgspec.json.decode(manifest_path.read_bytes(), type=dict[str, Any])
        if fields.get("checksum") != _compute_manifest_checksum(fields):
            raise ValueError("its checksum does not match")
        file_names = msgspec.convert(fields["files"], dict[str, str])
        contents: dict[str, Any] = {}
        for stored_name in stored_names or file_names:
            current_path = directory / file_names[stored_name]
            contents[stored_name] = _read_component_file(current_path, stored_name)
        current_path = manifest_path
        return build_model(fields, contents)
    except (OSError, ValueError, KeyError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise SemindexError(
            f"{current_path}: the model is damaged ({cause}); restore a copy or train it again"
        ) from error


def compute_model_size(components: Mapping[str, Any]) -> int:
    """Return the number of bytes that `components` take on disk."""
    return sum(len(content) for *_, content in _serialize_components(components))


def _check_model_format(directory: Path, expected_format: ModelFormat) -> None:
    header = _read_header(directory)
    hint = f"specify a directory made by `{expected_format.command}`"
    if header is None:
        if not (directory / _MANIFEST_NAME).exists():
            raise SemindexError(f"{directory}: no model found (no {_MANIFEST_NAME}); {hint}")
    elif header.format != expected_format.name:
        command = _FORMATS_BY_NAME[header.format].command
        raise SemindexError(f"{directory}: this model was made by `{command}`; {hint}")
    elif header.format_version > expected_format.version:
        raise SemindexError(
            f"{directory / _MANIFEST_NAME}: the model has the newer format {header.format_version},"
            f" and this semindex reads format {expected_format.version}; upgrade semindex"
        )


def _read_header(directory: Path) -> _ManifestHeader | None:
    try:
        content = (directory / _MANIFEST_NAME).read_bytes()
        header = msgspec.json.decode(content, type=_ManifestHeader)
    except OSError, ValueError:
        return None
    return header if header.format in _FORMATS_BY_NAME else None


def _write_model_files(
    directory: Path, manifest: msgspec.Struct, components: Mapping[str, Any]
) -> set[str]:
    """Write the components and then the manifest, and return the components' file names.

    A symbolic link is replaced, not followed: its target belongs to another model.
    """
    file_names = {}
    for stored_name, suffix, content in _serialize_components(components):
        file_names[stored_name] = _format_file_name(stored_name, content, suffix)
        with open_atomic_file(directory / file_names[stored_name], follow_symlinks=False) as file:
            file.write(content)
    fields = msgspec.to_builtins(replace_surrogates(manifest)) | {"files": file_names}
    fields["checksum"] = _compute_manifest_checksum(fields)
    with open_atomic_file(directory / _MANIFEST_NAME, follow_symlinks=False) as file:
        file.write(msgspec.json.format(msgspec.json.encode(fields)) + b"\n")
    return set(file_names.values())


def _compute_manifest_checksum(fields: dict[str, Any]) -> int:
    """Checksum the values only, so that a copy with other line endings is the same model."""
    return zlib.crc32(json.dumps(fields | {"checksum": 0}, sort_keys=True).encode())


def _format_file_name(stored_name: str, content: bytes | mmap.mmap, suffix: str) -> str:
    return f"{stored_name}-{zlib.crc32(content):08x}.{suffix}"


def _serialize_components(components: Mapping[str, Any]) -> Iterator[tuple[str, str, bytes]]:
    """Yield the stored name, file suffix and content of each file."""
    for name, component in components.items():
        if isinstance(component, bytes):
            yield name, "json.gz", gzip.compress(component, 6, mtime=0)
            continue
        for stored_name, array in flatten_arrays(component, name):
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            yield stored_name, "npy", buffer.getvalue()


def _read_component_file(path: Path, stored_name: str) -> Any:
    match = _COMPONENT_FILE_NAME.fullmatch(path.name)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if not match or path.name != _format_file_name(stored_name, content, match["suffix"]):
            raise ValueError("its checksum does not match")
        if match["suffix"] != "npy":
            return gzip.decompress(content)
    # Copy-on-write, because Numba would compile every kernel again for read-only arrays.
    return np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))
