"""The output types of an indexer."""

from typing import Literal

import msgspec


class Span(msgspec.Struct, gc=False):
    """A part of a document: `getattr(document, field)[start:end] == text`."""

    text: str
    field: Literal["title", "text"]
    start: int
    end: int


class Word(Span, gc=False):
    """The first occurrence of a word or word pair, with its share of the support for a heading."""

    weight: float


class Evidence(msgspec.Struct, gc=False):
    """The support for a heading: its names that occur in the text, and the top-weighted words."""

    phrases: list[Span]
    words: list[Word]


class Heading(msgspec.Struct, omit_defaults=True, gc=False):
    """A label and the probability that it applies. `major` and `evidence` are set on request."""

    id: str
    name: str
    score: float
    is_major: bool = False  # a major topic of the document, which MEDLINE marks with an asterisk
    major: float | None = None  # the probability that it is a major topic, given that it applies
    evidence: Evidence | None = None
    accepted: bool = False  # by a reviewer, so it is no longer marked as machine-assigned

    @property
    def starred_name(self) -> str:
        """The name in MEDLINE notation, with a leading asterisk for a major topic."""
        return f"*{self.name}" if self.is_major else self.name


class Suggestion(msgspec.Struct, omit_defaults=True, gc=False):
    """One document's headings, in descending order of score."""

    id: str
    headings: list[Heading]
    unfamiliar: bool = False  # not in the model's language, so only exact names were assigned
