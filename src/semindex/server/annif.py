"""The Annif-compatible REST API."""

from typing import Annotated, Any
from urllib.parse import parse_qs, quote, unquote

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from semindex._version import __version__
from semindex.data.dates import parse_year
from semindex.data.document import Document
from semindex.data.mesh import DESCRIPTOR_ID_PATTERN
from semindex.data.suggestion import Heading
from semindex.data.vocabulary import Concept, Vocabulary
from semindex.errors import SemindexError
from semindex.review.projects import ApiExample, Project
from semindex.server import schema
from semindex.server.json_route import JsonRoute
from semindex.server.responses import PROBLEM_MEDIA_TYPE, build_json_response
from semindex.server.state import ServerState, suggest_headings

_MESH_URI_PREFIX = "http://id.nlm.nih.gov/mesh/"
_LOCAL_URI_PREFIX = "urn:semindex:"
_LANGUAGE = "en"
_MAX_FORM_FIELD_COUNT = 1000
_REPEATABLE_FORM_FIELDS = "only", "exclude"
_PROBLEM_RESPONSE_SPEC = {
    "description": "An error, as RFC 9457 problem details",
    "content": {PROBLEM_MEDIA_TYPE: {"schema": schema.Problem.model_json_schema()}},
}
_FORM_REQUEST_SPEC = {
    "requestBody": {
        "required": True,
        "content": {
            "application/x-www-form-urlencoded": {"schema": schema.SuggestForm.model_json_schema()}
        },
    }
}


def create_annif_router(state: ServerState) -> APIRouter:
    """Return the routes under /v1. Each `name` and `operation_id` is part of the public API."""
    router = APIRouter(
        prefix="/v1",
        responses={"4XX": _PROBLEM_RESPONSE_SPEC, 503: _PROBLEM_RESPONSE_SPEC},
        route_class=JsonRoute,
    )

    @router.post(
        "/projects/{project_id}/suggest",
        name="suggest",
        operation_id="suggest_v1_projects__project_id__suggest_post",
        response_model=schema.Hits,
        openapi_extra=_FORM_REQUEST_SPEC,
    )
    async def suggest_subjects(project_id: str, request: Request) -> Response:
        """Suggest subjects for a text."""
        form = _parse_form(await request.body())
        metadata = {
            "title": form.metadata_title,
            "journal": form.metadata_journal,
            "year": form.metadata_year,
        }
        project = state.get_project(project_id)
        [hits] = await _suggest_hits(project, [_build_document(form.text, metadata)], form)
        return build_json_response({"results": hits})

    @router.post(
        "/projects/{project_id}/suggest-batch",
        name="suggest_batch",
        operation_id="suggest_batch_v1_projects__project_id__suggest_batch_post",
        response_model=list[schema.IdentifiedHits],
    )
    async def suggest_batch(
        project_id: str, body: schema.Texts, options: Annotated[schema.SuggestOptions, Query()]
    ) -> Response:
        """Suggest subjects for up to 32 texts."""
        documents = [_build_document(item.text, item.metadata) for item in body.documents]
        hit_lists = await _suggest_hits(state.get_project(project_id), documents, options)
        results = [
            {"results": hits, "document_id": item.document_id}
            for item, hits in zip(body.documents, hit_lists, strict=True)
        ]
        return build_json_response(results)

    @router.post(
        "/projects/{project_id}/learn",
        name="learn",
        operation_id="learn_v1_projects__project_id__learn_post",
        status_code=204,
    )
    def learn_texts(project_id: str, texts: list[schema.LabelledText]) -> None:
        """Learn from texts with their subjects. The server must be started with --allow-learn."""
        project = state.get_project(project_id)
        if not state.allow_learn:
            raise HTTPException(403, "this route is disabled; start the server with --allow-learn")
        vocabulary = project.active_model.indexer.vocabulary
        examples = [
            _build_example(item, vocabulary)
            for item in texts
            if item.text.strip() and item.subjects
        ]
        if examples:
            project.train_version(examples)

    @router.get("/", name="info", operation_id="info_v1__get")
    async def get_info() -> schema.Info:
        """Return the version, and the title by which clients identify the API."""
        return schema.Info(title="Annif REST API", version=__version__)

    @router.get("/vocabs", name="vocabs", operation_id="vocabs_v1_vocabs_get")
    async def list_vocabularies() -> schema.Vocabs:
        """List the vocabularies: one for each project."""
        return schema.Vocabs(vocabs=[_describe_project(p).vocab for p in state.projects.values()])

    @router.get("/projects", name="projects", operation_id="projects_v1_projects_get")
    async def list_projects() -> schema.Projects:
        """List the models that assign subjects."""
        return schema.Projects(projects=[_describe_project(p) for p in state.projects.values()])

    @router.get(
        "/projects/{project_id}",
        name="project",
        operation_id="project_v1_projects__project_id__get",
    )
    async def get_project(project_id: str) -> schema.Project:
        """Describe a project."""
        return _describe_project(state.get_project(project_id))

    return router


def _parse_form(body: bytes) -> schema.SuggestForm:
    """FastAPI's form parser treats an empty `text` as missing, and rejects one over 1 MB."""
    try:
        value_lists = parse_qs(
            body.decode(), keep_blank_values=True, max_num_fields=_MAX_FORM_FIELD_COUNT
        )
        fields = {
            name: values if name in _REPEATABLE_FORM_FIELDS else values[-1]
            for name, values in value_lists.items()
        }
        return schema.SuggestForm.model_validate(fields)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    except ValueError:
        raise SemindexError(
            f"the request body must be a UTF-8 form with at most {_MAX_FORM_FIELD_COUNT:,} fields"
        ) from None


async def _suggest_hits(
    project: Project, documents: list[Document], options: schema.SuggestOptions
) -> list[list[dict[str, Any]]]:
    """Return each document's results, in the form of `schema.Hit`."""
    if options.language != _LANGUAGE:
        raise SemindexError(f'language "{options.language}" not supported by vocabulary')
    explain = bool(options.explain)
    suggestions = await suggest_headings(
        project.active_model.indexer,
        documents,
        limit=options.limit or 1,  # Annif allows 0, and `Indexer.suggest` does not
        threshold=options.threshold,
        only=list(map(_parse_uri, options.only)),
        exclude=list(map(_parse_uri, options.exclude)),
        explain=explain,
    )
    return [
        [_build_hit(h, explain=explain) for h in suggestion.headings[: options.limit] if h.score]
        for suggestion in suggestions
    ]


def _build_hit(heading: Heading, *, explain: bool) -> dict[str, Any]:
    hit: dict[str, Any] = {
        "uri": _format_uri(heading.id),
        "label": heading.name,
        "notation": None,
        "score": heading.score,
    }
    if heading.is_major:
        hit["is_major"] = True
    if explain:
        hit["evidence"] = heading.evidence
    return hit


def _build_document(text: str, metadata: dict[str, str]) -> Document:
    return Document(
        title=metadata.get("title", ""),
        text=text,
        journal=metadata.get("journal") or None,
        year=parse_year(metadata.get("year", "")),
    )


def _build_example(labeled_text: schema.LabelledText, vocabulary: Vocabulary) -> ApiExample:
    names_by_id = {
        vocabulary.resolve_id(_parse_uri(subject.uri)): subject.label
        for subject in labeled_text.subjects
    }
    document = _build_document(labeled_text.text, labeled_text.metadata)
    document.labels = list(filter(None, names_by_id))
    new_concepts = [
        Concept(concept_id, names_by_id[concept_id] or concept_id)
        for concept_id in document.labels
        if concept_id not in vocabulary.label_indices
    ]
    return ApiExample(document, new_concepts)


def _format_uri(concept_id: str) -> str:
    if "://" in concept_id or concept_id.startswith("urn:"):
        return concept_id
    if DESCRIPTOR_ID_PATTERN.match(concept_id):
        return _MESH_URI_PREFIX + concept_id
    return _LOCAL_URI_PREFIX + quote(concept_id)


def _parse_uri(uri: str) -> str:
    """Return the concept id. A value without a known prefix, such as a selector, is unchanged."""
    uri = uri.strip("<> ")
    if uri.startswith(_LOCAL_URI_PREFIX):
        return unquote(uri.removeprefix(_LOCAL_URI_PREFIX))
    return uri.removeprefix(_MESH_URI_PREFIX)


def _describe_project(project: Project) -> schema.Project:
    model = project.active_model
    label_count = len(model.indexer.vocabulary)
    return schema.Project(
        project_id=project.id,
        name=f"semindex {project.id}",
        language=_LANGUAGE,
        backend=schema.Backend(backend_id="semindex"),
        vocab=schema.Vocab(
            vocab_id=project.id, languages=[_LANGUAGE], size=label_count, loaded=True
        ),
        vocab_language=_LANGUAGE,
        is_trained=True,
        modification_time=model.activation_time,
    )
