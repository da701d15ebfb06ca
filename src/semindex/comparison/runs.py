"""Executing a *run*, which is one method on one split, and caching its result."""

import hashlib
import logging
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from semindex._version import __version__
from semindex.comparison.datasets import PreparedDataset, Split
from semindex.data.document import Document
from semindex.data.vocabulary import Vocabulary
from semindex.evaluation.indexing import rank_labels
from semindex.evaluation.matching import Rankings, concatenate_rankings
from semindex.evaluation.notes import score_labeled_sentences
from semindex.indexing.indexer import Indexer
from semindex.indexing.preset import Preset
from semindex.notes.preset import NotePreset
from semindex.notes.tagger import NoteTagger
from semindex.numeric.jit import BoolArray
from semindex.numeric.sparse import build_indptr
from semindex.scorers.options import Aids
from semindex.utils.files import open_atomic_file
from semindex.utils.surrogates import encode_json

Method = Preset | NotePreset
type _RankFunction = Callable[[list[Document]], Rankings]

_WARMUP_DOCUMENT_COUNT = 8  # ranked before timing starts, to load the kernels
# The stored name of each field of `Rankings`, and of the JSON with the other fields of `RunResult`.
_RANKING_ARRAY_NAMES = "bounds", "labels", "scores", "is_assigned", "is_major"
_METADATA_ARRAY_NAME = "about"


class RunCosts(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The field names are also columns of `results.csv`."""

    training_seconds: float = msgspec.field(name="training_seconds")
    documents_per_second: float = msgspec.field(name="documents_per_second")
    model_bytes: float = msgspec.field(name="model_bytes")


class RunResult(NamedTuple):
    """It contains no document text. Another tool's predictions have only `rankings`."""

    rankings: Rankings
    costs: RunCosts | None = None
    settings: Any = None  # the preset, with the tuned hyperparameters


class RunTask(NamedTuple):
    """The inputs of a run, which are sent to a worker process."""

    method: Method
    training_documents: list[Document]
    test_documents: list[Document]
    vocabulary: Vocabulary
    label_mask: BoolArray
    aids: Aids
    seed: int
    thread_count: int


def execute_run(task: RunTask) -> RunResult:
    """Train the method, and rank the labels of the test documents."""
    with _discard_unhandled_logs():  # otherwise every split would print the same warnings
        start_time = time.perf_counter()
        model, rank_documents = _train_model(task)
        training_seconds = time.perf_counter() - start_time
        rank_documents(task.test_documents[:_WARMUP_DOCUMENT_COUNT])
        start_time = time.perf_counter()
        rankings = rank_documents(task.test_documents)
        documents_per_second = len(task.test_documents) / (time.perf_counter() - start_time)
    costs = RunCosts(training_seconds, documents_per_second, model.size)
    return RunResult(rankings, costs, msgspec.to_builtins(model.manifest.preset))


def compute_run_key(
    dataset: PreparedDataset, split: Split, method: Method, run_options: object
) -> str:
    """Return a hash of all that determines a result. `run_options` must be JSON-serializable."""
    digest = hashlib.sha256(encode_json([__version__, dataset.digest, method, run_options]))
    digest.update(split.test_indices.tobytes() + dataset.label_mask.tobytes())
    return digest.hexdigest()[:32]


def save_result(path: Path, result: RunResult) -> None:
    """Write `result` atomically, as an .npz file."""
    metadata = np.frombuffer(encode_json([result.costs, result.settings]), np.uint8)
    arrays: dict[str, Any] = {_METADATA_ARRAY_NAME: metadata}
    arrays.update(zip(_RANKING_ARRAY_NAMES, result.rankings, strict=True))
    with open_atomic_file(path) as file:
        np.savez(file, **arrays)


def load_result(path: Path) -> RunResult | None:
    """Return None if the file is missing or corrupt, so that the run is repeated."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            metadata = arrays[_METADATA_ARRAY_NAME].tobytes()
            costs, settings = msgspec.json.decode(metadata, type=tuple[RunCosts, Any])
            rankings = Rankings._make(arrays[name] for name in _RANKING_ARRAY_NAMES)
            return RunResult(rankings, costs, settings)
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
        return None


@contextmanager
def _discard_unhandled_logs() -> Iterator[None]:
    """Keep records from `logging.lastResort`. A log level would affect a worker's other tasks."""
    logger = logging.getLogger("semindex")
    handler = logging.NullHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _train_model(task: RunTask) -> tuple[Indexer | NoteTagger, _RankFunction]:
    options: dict[str, Any] = {"seed": task.seed, "threads": task.thread_count, "aids": task.aids}
    if isinstance(task.method, NotePreset):
        tagger = NoteTagger.train(task.training_documents, preset=task.method, **options)
        return tagger, partial(_rank_with_tagger, tagger, task)
    indexer = Indexer.train(task.training_documents, task.vocabulary, preset=task.method, **options)
    return indexer, partial(_rank_with_indexer, indexer, task)


def _rank_with_indexer(indexer: Indexer, task: RunTask, documents: list[Document]) -> Rankings:
    batches = rank_labels(indexer, documents, task.thread_count, task.label_mask)
    return concatenate_rankings(rankings for _, rankings in batches)


def _rank_with_tagger(tagger: NoteTagger, task: RunTask, documents: list[Document]) -> Rankings:
    scores, is_assigned = score_labeled_sentences(tagger, documents)
    class_names = tagger.manifest.scheme.classes
    class_labels = np.array([task.vocabulary.label_indices[name] for name in class_names])
    order = np.argsort(-scores, axis=1, kind="stable")
    return Rankings(
        indptr=build_indptr([len(class_labels)] * len(order)),
        labels=class_labels[order].ravel(),
        scores=np.take_along_axis(scores.astype(float), order, 1).ravel(),
        is_assigned=np.take_along_axis(is_assigned, order, 1).ravel(),
        is_major=np.zeros(order.size, np.bool_),
    )
