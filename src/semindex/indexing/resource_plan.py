"""Estimate the memory and disk space of a training run, so that one that cannot fit fails early."""

import re
import shutil
from math import ceil
from pathlib import Path
from typing import NamedTuple

from semindex.errors import SemindexError
from semindex.indexing.preset import Preset
from semindex.scorers.registry import get_scorer_class

# These are the peaks that benchmarks/scale.py measures, with a margin.
_BASE_BYTES = 400e6
_BYTES_PER_CONCEPT = 8e3
_BYTES_PER_HOLDOUT_CANDIDATE = 220
_BYTES_PER_DOCUMENT = 600
_VECTOR_BYTES_PER_CHARACTER = 1.5
_DISK_BYTES_PER_CHARACTER = 5.0
_THREAD_BYTES_PER_DOCUMENT = 200
_THREAD_BYTES_PER_CHARACTER = 40
_MAX_THREAD_TEXT_BYTES = 300e6

_MIN_HOLDOUT_SIZE = 8000
_MIN_DOCUMENT_LENGTH = 20  # characters assumed before the documents are read
_MEMORY_SIZE_PATTERN = re.compile(r"(?i)\s*(\d+(?:[.,]\d+)?)\s*(?:([kmgt])(i)?)?(b)?\s*")
_MIN_UNITLESS_BYTES = 4096


class ResourcePlan(NamedTuple):
    """The settings that keep a run within its memory limit. They do not affect the model."""

    thread_count: int
    keep_vectors_mapped: bool


def plan_resources(
    memory_limit: int,
    max_thread_count: int,
    preset: Preset,
    *,
    concept_count: int,
    document_count: int,
    character_count: int = 0,
) -> ResourcePlan:
    """Return a plan with as many threads as fit in `memory_limit` bytes. Raise if none does."""
    character_count = character_count or document_count * _MIN_DOCUMENT_LENGTH
    candidate_count = min(preset.candidate_limit, max(concept_count, 1))
    holdout_size = min(document_count, max(preset.holdout_size, _MIN_HOLDOUT_SIZE))
    shared_bytes = (
        _BASE_BYTES
        + concept_count * _BYTES_PER_CONCEPT
        + document_count * _BYTES_PER_DOCUMENT
        + holdout_size * candidate_count * _BYTES_PER_HOLDOUT_CANDIDATE
    )
    for settings in preset.scorers:
        scorer_class = get_scorer_class(settings.type_tag)
        shared_bytes += scorer_class.estimate_memory(settings, document_count, character_count)
    thread_bytes = (
        min(character_count * _THREAD_BYTES_PER_CHARACTER, _MAX_THREAD_TEXT_BYTES)
        + document_count * _THREAD_BYTES_PER_DOCUMENT
    )
    if shared_bytes + thread_bytes > memory_limit:
        required_gigabytes = ceil((shared_bytes + thread_bytes) / 1e8) / 10
        raise SemindexError(
            f"training {preset.name} on {document_count:,} documents requires about "
            f"{required_gigabytes} GB of memory, and the limit is {memory_limit / 1e9:.1f} GB; "
            "specify a larger --memory, fewer documents, or --preset fast"
        )
    thread_count = min(max_thread_count, int((memory_limit - shared_bytes) / thread_bytes))
    vector_bytes = _VECTOR_BYTES_PER_CHARACTER * character_count
    total_bytes = shared_bytes + thread_count * thread_bytes + vector_bytes
    return ResourcePlan(thread_count, keep_vectors_mapped=total_bytes < memory_limit)


def check_disk_space(cache_directory: Path, character_count: int) -> None:
    """Raise if the cache would not fit. Files already in `cache_directory` count as available."""
    cached_bytes = sum(path.stat().st_size for path in cache_directory.iterdir())
    available_bytes = shutil.disk_usage(cache_directory).free + cached_bytes
    required_bytes = _DISK_BYTES_PER_CHARACTER * character_count
    if required_bytes > available_bytes:
        raise SemindexError(
            f"{cache_directory.parent}: training requires about {required_bytes / 1e9:.1f} GB of "
            f"disk space, and {available_bytes / 1e9:.1f} GB is free; free some space, or use an "
            "--out on another disk"
        )


def parse_memory_size(size: str | int) -> int:
    """Return the bytes in a size such as 8GB, 512M or 1.5 GiB. A bare number below 4096 is GB."""
    match = _MEMORY_SIZE_PATTERN.fullmatch(str(size))
    if not match:
        raise SemindexError(f"memory (--memory) must be a size such as 8GB or 512MB, got {size!r}")
    number, prefix, binary_marker, byte_marker = match.groups()
    amount = float(number.replace(",", "."))
    if not prefix:
        if byte_marker or amount >= _MIN_UNITLESS_BYTES:
            return int(amount)
        prefix = "g"
    exponent = "kmgt".index(prefix.lower()) + 1
    return int(amount * (1024 if binary_marker else 1000) ** exponent)
