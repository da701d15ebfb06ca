"""Finding the files to read in directories and archives."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from semindex.errors import SemindexError
from semindex.formats.annotations import brat
from semindex.formats.citations import plain
from semindex.formats.registry import FILE_FORMATS
from semindex.formats.source import STANDARD_INPUT, build_read_error
from semindex.utils.files import COMPRESSORS, AnyPath

logger = logging.getLogger(__name__)

_HIDDEN_PREFIXES = (".", "~$")  # the second is for the lock files of Microsoft Office
_SIDECAR_SUFFIXES = (*plain.SUBJECT_SUFFIXES, ".ann")


class InputFile(NamedTuple):
    path: AnyPath
    directory: Path | None  # the directory argument under which the file was found


def find_input_files(paths: Sequence[AnyPath]) -> list[InputFile]:
    """Return the files of `paths` in order, with each directory expanded recursively."""
    input_files: list[InputFile] = []
    path_strings = set(map(str, paths))
    for path in paths:
        if str(path) != STANDARD_INPUT and os.path.isdir(path):
            directory = Path(path)
            input_files += [InputFile(file, directory) for file in _list_directory(directory)]
            continue
        text_path = brat.resolve_text_path(path)
        # A wildcard matches both x.txt and brat's x.ann, which are one document.
        if text_path is path or str(text_path) not in path_strings:
            input_files.append(InputFile(text_path, None))
    return input_files


def find_sidecar_paths(input_files: Sequence[InputFile]) -> list[Path]:
    """Return the files that hold the labels or annotations of the texts in `input_files`."""
    paths = [plain.find_subjects_path(Path(file.path)) for file in input_files if file.directory]
    paths += [brat.find_annotation_file(Path(file.path)) for file in input_files]
    return list(filter(None, paths))


def select_document_files(relative_paths: list[PurePath], container_name: str) -> list[PurePath]:
    """Return the paths that may hold documents, in natural order, in which PubMed updates apply.

    `container_name` is the directory or archive, for messages.
    """
    visible_paths = [
        path
        for path in relative_paths
        if not any(part.startswith(_HIDDEN_PREFIXES) for part in path.parts)
    ]
    name_pattern = _compile_name_pattern()
    selected_paths = [path for path in visible_paths if name_pattern.search(path.name.lower())]
    if not selected_paths:
        raise SemindexError(
            f"{container_name}: no file in it has a supported suffix; pass the file paths instead"
        )
    if suffix_counts := Counter(path.suffix for path in set(visible_paths) - set(selected_paths)):
        logger.warning(
            "%s: skipped %d files with unsupported suffixes (%s)",
            container_name,
            suffix_counts.total(),
            " ".join(sorted(suffix_counts)),
        )
    return sorted(selected_paths, key=_build_natural_sort_key)


def _list_directory(directory: Path) -> list[Path]:
    def raise_read_error(error: OSError) -> None:
        raise build_read_error(error.filename, error)

    relative_paths: list[PurePath] = []
    for parent, subdirectory_names, file_names in os.walk(directory, onerror=raise_read_error):
        subdirectory_names[:] = [name for name in subdirectory_names if not name.startswith(".")]
        text_stems = (name.removesuffix(".txt") for name in file_names if name.endswith(".txt"))
        excluded_names = {stem + suffix for stem in text_stems for suffix in _SIDECAR_SUFFIXES}
        excluded_names.update(brat.CONFIGURATION_FILE_NAMES)
        prefix = PurePath(parent).relative_to(directory)
        relative_paths += [prefix / name for name in file_names if name not in excluded_names]
    return [directory / path for path in select_document_files(relative_paths, str(directory))]


def _compile_name_pattern() -> re.Pattern[str]:
    """Match a registered suffix, a numeric suffix or no suffix, optionally compressed."""
    suffixes = (re.escape(suffix) for row in FILE_FORMATS if row.read for suffix in row.suffixes)
    compression_suffixes = map(re.escape, COMPRESSORS)
    return re.compile(rf"({'|'.join(suffixes)}|^[^.]*|\.\d+)({'|'.join(compression_suffixes)})?$")


def _build_natural_sort_key(path: PurePath) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), path.as_posix())
