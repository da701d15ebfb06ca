"""The checkpoint directory of a training run. It is a cache, so its format has no version."""

import hashlib
import logging
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from semindex.errors import SemindexError
from semindex.utils.files import open_atomic_file, translate_write_errors
from semindex.utils.temporary import remove_stale_temporaries
from semindex.utils.torchrun import is_secondary_rank

logger = logging.getLogger(__name__)

_NETWORK_FILE_NAME = "network-{}.npz"
_STAGE_DIRECTORY_NAME = "semindex-stages-{}"


class CheckpointOptions(NamedTuple):
    """Where to write checkpoints (None disables them), and whether to resume from them."""

    directory: Path | None = None
    resume: bool = False


class NetworkCheckpoint:
    """The training state of one network, as plain arrays."""

    def __init__(self, options: CheckpointOptions, key_parts: Iterable[Any]) -> None:
        """`key_parts` are bytes or arrays that hold everything the training depends on."""
        digest = hashlib.sha256()
        for part in key_parts:
            digest.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).data)
        file_name = _NETWORK_FILE_NAME.format(digest.hexdigest()[:24])
        self._path = options.directory / file_name if options.directory else None
        self._resume = options.resume

    def load_arrays(self) -> dict[str, Any]:
        """Return the saved arrays, or none unless the run resumes from a matching checkpoint."""
        if not self._resume or self._path is None:
            return {}
        if not self._path.exists():
            logger.warning(
                "no checkpoint matches this data, settings and version; the network trains from "
                "the first epoch"
            )
            return {}
        try:
            with np.load(self._path, allow_pickle=False) as arrays:
                return dict(arrays)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise SemindexError(
                f"{self._path}: the checkpoint is damaged; train without --resume"
            ) from error

    def save_arrays(self, arrays: Mapping[str, Any]) -> None:
        """Replace the checkpoint atomically."""
        if self._path is not None and not is_secondary_rank():
            with translate_write_errors(self._path):
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open_atomic_file(self._path) as file:
                np.savez(file, **arrays)


def prepare_stage_directory(checkpoint_directory: Path, run_key: str, *, resume: bool) -> Path:
    """Return the directory for the cached stages of `run_key`, and delete those of other runs."""
    stage_directory = checkpoint_directory / _STAGE_DIRECTORY_NAME.format(run_key)
    with translate_write_errors(checkpoint_directory):
        for directory in checkpoint_directory.glob(_STAGE_DIRECTORY_NAME.format("*")):
            if directory != stage_directory:
                if resume:
                    logger.warning(
                        "the cached stages are from other data, settings or another version, "
                        "and are recomputed"
                    )
                shutil.rmtree(directory)
            elif not resume:
                shutil.rmtree(directory)
        checkpoint_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        stage_directory.mkdir(exist_ok=True)
        remove_stale_temporaries(stage_directory)
    return stage_directory


def remove_checkpoints(checkpoint_directory: Path) -> None:
    """Delete the checkpoints, and the directory too unless it holds other files."""
    remove_stale_temporaries(checkpoint_directory)
    for path in checkpoint_directory.glob(_NETWORK_FILE_NAME.format("*")):
        path.unlink()
    for directory in checkpoint_directory.glob(_STAGE_DIRECTORY_NAME.format("*")):
        shutil.rmtree(directory, ignore_errors=True)
    if checkpoint_directory.is_dir() and not any(checkpoint_directory.iterdir()):
        checkpoint_directory.rmdir()
