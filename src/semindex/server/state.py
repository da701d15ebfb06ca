"""The models, storage and background worker that all routes share."""

import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool

from semindex.data.document import Document
from semindex.data.suggestion import Suggestion
from semindex.errors import SemindexError
from semindex.indexing.indexer import Indexer
from semindex.notes.tagger import NoteTagger
from semindex.review.batch_repository import BatchRepository
from semindex.review.database import Database, NotFoundError
from semindex.review.projects import Project
from semindex.review.upload_indexing import index_upload
from semindex.storage.model_directory import NOTE_TAGGER_FORMAT, detect_model_format
from semindex.storage.vocabularies import PACKAGED_VOCABULARY

# Indexing fewer characters than this takes less time than handing the work to a thread.
_MAX_INLINE_CHARACTER_COUNT = 20_000


class ServerState:
    """A project's id is the name of its model directory, or `mesh` for the starter model."""

    def __init__(
        self, model_directories: Sequence[Path], data_directory: Path, *, allow_learn: bool = False
    ) -> None:
        self.allow_learn = allow_learn
        self._database = Database(data_directory)
        self.batch_repository = BatchRepository(self._database)
        self.batch_repository.remove_temporary_copies()
        self.projects: dict[str, Project] = {}
        self.taggers: dict[str, NoteTagger] = {}
        for directory in model_directories:
            self._load_model(directory)
        if not model_directories:
            self._add_project(PACKAGED_VOCABULARY, Indexer.load())
        self._indexing_pool = ThreadPoolExecutor(1)
        self._stop_event = threading.Event()
        for batch in reversed(self.batch_repository.list_batches()):
            if not batch.is_ready and batch.error is None and batch.project_id in self.projects:
                self.enqueue_upload(batch.id, self.projects[batch.project_id])

    def get_project(self, project_id: str) -> Project:
        """Return a project that assigns headings. Notes models are in `taggers`."""
        if project_id not in self.projects:
            raise NotFoundError(f"Project '{project_id}' not found")
        return self.projects[project_id]

    def enqueue_upload(self, batch_id: int, project: Project) -> None:
        """Index a batch in the background, with the model that is active when its job starts."""

        def run_job() -> None:
            indexer = project.active_model.indexer
            index_upload(self.batch_repository, batch_id, indexer, self._stop_event)

        self._indexing_pool.submit(run_job)

    def stop_indexing(self) -> None:
        """Stop the background worker. The next start indexes the unfinished batches."""
        self._stop_event.set()
        self._indexing_pool.shutdown(cancel_futures=True)

    def _load_model(self, directory: Path) -> None:
        project_id = re.sub(r"[^\w.-]+", "-", directory.resolve().name)
        if project_id in self.projects or project_id in self.taggers:
            raise SemindexError(
                f"{directory}: two models are named {project_id}; rename one of the directories"
            )
        if detect_model_format(directory) == NOTE_TAGGER_FORMAT:
            tagger = NoteTagger.load(directory)
            list(tagger.tag("No pain.", explain=True, threads=1))  # loads the kernels
            self.taggers[project_id] = tagger
        else:
            self._add_project(project_id, Indexer.load(directory))

    def _add_project(self, project_id: str, indexer: Indexer) -> None:
        self.projects[project_id] = Project(project_id, indexer, self._database)


async def suggest_headings(
    indexer: Indexer, documents: list[Document], **options: Any
) -> list[Suggestion]:
    """Call `indexer.suggest`: inline if it is fast, and otherwise off the event loop."""

    def run_indexer() -> list[Suggestion]:
        return list(indexer.suggest(documents, threads=1, **options))

    character_count = sum(len(d.title) + len(d.text) for d in documents)
    has_selectors = options.get("only") or options.get("exclude")
    if (
        indexer.is_low_latency
        and character_count < _MAX_INLINE_CHARACTER_COUNT
        and not has_selectors
    ):
        return run_indexer()
    return await run_in_threadpool(run_indexer)
