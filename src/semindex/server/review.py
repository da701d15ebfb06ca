"""The private routes of the review page, which may change in any release."""

import re
from functools import partial
from typing import Annotated, Any, BinaryIO

import msgspec
from fastapi import APIRouter, Body, Path, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from semindex.data.document import Document
from semindex.data.mesh import DESCRIPTOR_ID_PATTERN
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.formats.jsonl import project_document, write_lines
from semindex.review.batch_repository import BatchSummary
from semindex.review.database import NotFoundError
from semindex.review.export import iter_training_documents, write_reviewed_batch
from semindex.review.projects import ActiveModel, Project
from semindex.review.records import ReviewDecision, ReviewRecord
from semindex.server.json_route import JsonRoute
from semindex.server.middleware import MAX_UPLOAD_BYTES
from semindex.server.responses import build_download_response, build_json_response
from semindex.server.state import ServerState, suggest_headings

RowKey = Annotated[int, Path(ge=0, lt=2**63)]  # SQLite's integers have 64 bits

_MAX_DISPLAYED_HEADING_COUNT = 40
_MIN_DISPLAYED_SCORE = 0.1
_MAX_FILE_NAME_BYTES = 200
_UNSAFE_FILE_NAME_PATTERN = re.compile(r'[\x00-\x1f<>:"/\\|?*]')


class TextRequest(BaseModel):
    title: str = ""
    text: str = ""


class DecisionRequest(BaseModel):
    """`decisions` maps heading ids to True (accept), False (reject) or None (clear)."""

    revision: int
    decisions: dict[str, bool | None] = Field(alias="verdicts", max_length=1000)


def create_project_router(state: ServerState) -> APIRouter:
    """Return the routes under /api/projects."""
    router = APIRouter(prefix="/api/projects", include_in_schema=False, route_class=JsonRoute)
    repository = state.batch_repository

    def list_project_batches(project_id: str) -> list[BatchSummary]:
        """A project with batches remains readable after its model is no longer served."""
        batches = [batch for batch in repository.list_batches() if batch.project_id == project_id]
        if not batches:
            state.get_project(project_id)  # raises unless the project is served
        return batches

    @router.get("", name="models")
    def list_projects() -> Response:
        projects = [_describe_project(project) for project in state.projects.values()]
        projects += [{"id": project_id, "kind": "notes"} for project_id in state.taggers]
        return build_json_response({"projects": projects, "upload_bytes": MAX_UPLOAD_BYTES})

    @router.post("/{project_id}/headings", name="headings")
    async def index_text(project_id: str, body: TextRequest) -> Response:
        model = state.get_project(project_id).active_model
        manifest = model.indexer.manifest
        [suggestion] = await suggest_headings(
            model.indexer,
            [Document(title=body.title, text=body.text)],
            limit=_MAX_DISPLAYED_HEADING_COUNT,
            threshold=min(manifest.threshold or 1, _MIN_DISPLAYED_SCORE),
            explain=True,
        )
        headings = [
            {
                **msgspec.structs.asdict(heading),
                "is_assigned": manifest.is_assigned(rank, heading.score),
                "path": model.autocomplete_index.get_ancestor_names(heading.id),
            }
            for rank, heading in enumerate(suggestion.headings)
        ]
        return build_json_response({"headings": headings, "unfamiliar": suggestion.unfamiliar})

    @router.post("/{project_id}/tags", name="tags")
    def tag_note(project_id: str, body: TextRequest) -> Response:
        if project_id not in state.taggers:
            raise NotFoundError(f"there is no notes model {project_id!r}")
        tagged_notes = state.taggers[project_id].tag(body.text, explain=True, threads=1)
        return build_json_response(next(tagged_notes))

    @router.get("/{project_id}/completions", name="completions")
    async def list_completions(
        project_id: str, query: Annotated[str, Query(alias="typed", max_length=300)]
    ) -> Response:
        autocomplete_index = state.get_project(project_id).active_model.autocomplete_index
        concepts = autocomplete_index.vocabulary.concepts
        completions = [
            {"id": concepts[label].id, "name": concepts[label].name, "wording": term}
            for label, term in autocomplete_index.find_completions(query)
        ]
        return build_json_response(completions)

    @router.post("/{project_id}/versions", name="learn_decisions")
    def train_version(project_id: str) -> Response:
        project = state.get_project(project_id)
        project.train_version()
        return build_json_response(_describe_project(project))

    @router.put("/{project_id}/version", name="use_version")
    def activate_version(project_id: str, number: Annotated[int, Body(embed=True)]) -> Response:
        project = state.get_project(project_id)
        project.activate_version(number)
        return build_json_response(_describe_project(project))

    @router.get("/{project_id}/training-data", name="training_data")
    def download_training_data(project_id: str) -> Response:
        list_project_batches(project_id)  # raises if the project is unknown

        def write_documents(file: BinaryIO) -> str:
            write_lines(
                map(project_document, iter_training_documents(repository, project_id)), file
            )
            return f"{project_id}-decisions.jsonl"

        return build_download_response(write_documents)

    @router.get("/{project_id}/batches", name="list_batches")
    def list_batches(project_id: str) -> Response:
        return build_json_response(list_project_batches(project_id))

    @router.post("/{project_id}/batches", name="upload")
    async def upload_batch(
        project_id: str, name: str, request: Request, encoding: str = "utf-8"
    ) -> Response:
        project = state.get_project(project_id)
        content = await request.body()
        batch_id = await run_in_threadpool(
            repository.add_batch, project_id, _sanitize_file_name(name), encoding, content
        )
        state.enqueue_upload(batch_id, project)
        return build_json_response({"id": batch_id})

    return router


def create_batch_router(state: ServerState) -> APIRouter:
    """Return the routes under /api/batches."""
    router = APIRouter(prefix="/api/batches", include_in_schema=False, route_class=JsonRoute)
    repository = state.batch_repository

    @router.get("/{batch_id}/decisions", name="get_decision_summary")
    def get_decision_summary(batch_id: RowKey) -> Response:
        return build_json_response(repository.get_decision_summary(batch_id))

    @router.delete("/{batch_id}", name="remove")
    def delete_batch(batch_id: RowKey, revision: int | None = None) -> Response:
        repository.delete_batch(batch_id, revision)
        return build_json_response({})

    @router.get("/{batch_id}/queue", name="queue")
    def get_review_queue(batch_id: RowKey) -> Response:
        repository.get_project_id(batch_id)  # raises unless the batch is ready
        return build_json_response(repository.get_review_queue(batch_id))

    @router.get("/{batch_id}/file", name="reviewed_file")
    def download_reviewed_file(batch_id: RowKey) -> Response:
        repository.get_project_id(batch_id)  # raises unless the batch is ready
        return build_download_response(partial(write_reviewed_batch, repository, batch_id))

    @router.get("/{batch_id}/records/{record_index}", name="record")
    def get_record(batch_id: RowKey, record_index: RowKey) -> Response:
        model = state.get_project(repository.get_project_id(batch_id)).active_model
        record = repository.get_record(batch_id, record_index)
        return build_json_response(_describe_record(record, model))

    @router.patch("/{batch_id}/records/{record_index}", name="decide")
    def update_decisions(batch_id: RowKey, record_index: RowKey, body: DecisionRequest) -> Response:
        model = state.get_project(repository.get_project_id(batch_id)).active_model
        record = repository.get_record(batch_id, record_index)
        changes = _build_decisions(body, record, model.indexer.vocabulary)
        record = repository.update_decisions(batch_id, record_index, body.revision, changes)
        return build_json_response(_describe_record(record, model))

    return router


def _sanitize_file_name(name: str) -> str:
    """Return a name that is safe in any directory. Truncation keeps the end, with the suffix."""
    encoded_name = _UNSAFE_FILE_NAME_PATTERN.sub("_", name).encode()
    return encoded_name[-_MAX_FILE_NAME_BYTES:].decode(errors="ignore").lstrip(". ") or "upload"


def _build_decisions(
    request: DecisionRequest, record: ReviewRecord, vocabulary: Vocabulary
) -> dict[str, ReviewDecision | None]:
    """Names come from `record` first, because the active model may lack one of its headings."""
    names_by_id = {suggestion.id: suggestion.name for suggestion in record.suggestions}
    names_by_id |= {heading_id: decision.name for heading_id, decision in record.decisions.items()}
    for heading_id in request.decisions.keys() - names_by_id:
        if heading_id not in vocabulary.label_indices:
            raise SemindexError(f"the heading {heading_id!r} is not in the model's vocabulary")
        names_by_id[heading_id] = vocabulary.concepts[vocabulary.label_indices[heading_id]].name
    return {
        heading_id: None if accepted is None else ReviewDecision(names_by_id[heading_id], accepted)
        for heading_id, accepted in request.decisions.items()
    }


def _describe_project(project: Project) -> dict[str, Any]:
    model = project.active_model
    return {
        "id": project.id,
        "kind": "headings",
        "is_mesh": bool(DESCRIPTOR_ID_PATTERN.search(model.indexer.vocabulary.concepts[0].id)),
        "can_learn": model.indexer.can_learn,
        "version": model.version_number,
        "versions": project.list_versions(),
    }


def _describe_record(record: ReviewRecord, model: ActiveModel) -> dict[str, Any]:
    """The scores are those stored at upload, and the evidence is computed by `model`."""
    fields_by_id = {s.id: msgspec.to_builtins(s) for s in record.suggestions}
    for heading_id, decision in record.decisions.items():
        fields_by_id.setdefault(heading_id, {"name": decision.name})
        fields_by_id[heading_id]["accepted"] = decision.is_accepted
    evidence_by_id = model.indexer.evidence(record.document, fields_by_id)
    headings = [
        {
            "id": heading_id,
            "path": model.autocomplete_index.get_ancestor_names(heading_id),
            "evidence": evidence_by_id.get(heading_id),
            **fields,
        }
        for heading_id, fields in fields_by_id.items()
    ]
    return {
        "revision": record.revision,
        "document": project_document(record.document),
        "unfamiliar": record.is_unknown_text,
        "headings": headings,
    }
