"""The requests and responses of the Annif-compatible API.

Class names are the public schema names in `openapi.json`, and docstrings are their descriptions.
"""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

Selectors = Annotated[
    list[Annotated[str, Field(max_length=500)]],
    Field(
        max_length=100,
        description="Headings, URIs, tree branches such as C04, under:HEADING, or check-tags",
    ),
]


class SuggestOptions(BaseModel):
    """`explain`, `only` and `exclude` are extensions of Annif's API."""

    limit: int = Field(10, ge=0)
    threshold: float = Field(0, ge=0, le=1)
    language: str = Field("en", description="The language of the labels", examples=["en"])
    explain: bool | Literal[0, 1] = Field(False, description="Add each result's evidence")
    only: Selectors = []
    exclude: Selectors = []


class SuggestForm(SuggestOptions):
    """A text with its options. Unknown fields are ignored."""

    text: str
    metadata_title: str = ""
    metadata_journal: str = ""
    metadata_year: str = ""


class Text(BaseModel):
    """A document. The `metadata` keys `title`, `journal` and `year` are used."""

    text: str
    metadata: dict[str, str] = {}


class IdentifiedText(Text):
    document_id: str | None = None


class Texts(BaseModel):
    documents: list[IdentifiedText] = Field(max_length=32)


class Subject(BaseModel):
    """`label` names a subject that is new to the model."""

    uri: str = Field(max_length=1000)
    label: str | None = Field(None, max_length=1000)


class LabelledText(Text):
    """A training document. It is skipped if `text` or `subjects` is empty."""

    text: str = ""
    subjects: list[Subject] = Field([], max_length=1000)


class Span(BaseModel):
    """A range of `field`. `start` and `end` count code points."""

    text: str
    field: Literal["title", "text"]
    start: int
    end: int


class Word(Span):
    weight: float


class Evidence(BaseModel):
    phrases: list[Span]
    words: list[Word]


class Hit(BaseModel):
    uri: str
    label: str
    notation: str | None
    score: float
    is_major: bool = False
    evidence: Evidence | None = None


class Hits(BaseModel):
    results: list[Hit]


class IdentifiedHits(Hits):
    document_id: str | None


class Vocab(BaseModel):
    vocab_id: str
    languages: list[str]
    size: int
    loaded: bool


class Vocabs(BaseModel):
    vocabs: list[Vocab]


class Backend(BaseModel):
    backend_id: str


class Project(BaseModel):
    project_id: str
    name: str
    language: str
    backend: Backend
    vocab: Vocab
    vocab_language: str
    is_trained: bool
    modification_time: datetime


class Projects(BaseModel):
    projects: list[Project]


class Info(BaseModel):
    title: str
    version: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
