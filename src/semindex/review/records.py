"""A record under review, and the structs in its JSON columns, whose keys are a stored format."""

from typing import NamedTuple, Self

import msgspec
from msgspec import field

from semindex.data.document import Document
from semindex.data.scores import compute_f1
from semindex.data.suggestion import Heading


class StoredDocument(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The fields of an uploaded document that `records.document` stores."""

    id: str = field(name="id")
    title: str = field(name="title")
    text: str = field(name="text")
    journal: str | None = field(name="journal")
    year: int | None = field(name="year")
    pmid: str | None = field(default=None, name="pmid")
    # `Suggestion.unfamiliar`, from the model that indexed the upload.
    is_unknown_text: bool = field(default=False, name="unfamiliar")

    @classmethod
    def from_document(cls, document: Document, *, is_unknown_text: bool) -> Self:
        return cls(
            id=document.id,
            title=document.title,
            text=document.text,
            journal=document.journal,
            year=document.year,
            pmid=document.pmid or None,
            is_unknown_text=is_unknown_text,
        )

    def to_document(self) -> Document:
        return Document(
            id=self.id,
            pmid=self.pmid,
            title=self.title,
            text=self.text,
            journal=self.journal,
            year=self.year,
        )


class StoredSuggestion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An item of `records.suggested`: a heading that was assigned, or scored nearly enough."""

    id: str = field(name="id")
    name: str = field(name="name")
    score: float = field(name="score")
    is_assigned: bool = field(name="is_assigned")
    is_major: bool = field(default=False, name="is_major")


class ReviewDecision(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A value of `records.verdicts`: a reviewer's decision on a suggested or added heading."""

    name: str = field(name="name")
    is_accepted: bool = field(name="accepted")


class ReviewRecord(NamedTuple):
    """A document of a batch, with its suggestions and decisions."""

    record_index: int  # in the uploaded file
    revision: int  # the number of changes, for optimistic concurrency control
    decisions: dict[str, ReviewDecision]  # by heading id
    suggestions: list[StoredSuggestion]
    document: Document
    is_unknown_text: bool

    def build_headings(self) -> list[Heading]:
        """Return the accepted headings, and then the assigned ones that have no decision."""
        major_ids = {suggestion.id for suggestion in self.suggestions if suggestion.is_major}
        accepted_headings = [
            Heading(heading_id, decision.name, 1.0, heading_id in major_ids, accepted=True)
            for heading_id, decision in self.decisions.items()
            if decision.is_accepted
        ]
        undecided_headings = [
            Heading(suggestion.id, suggestion.name, suggestion.score, suggestion.is_major)
            for suggestion in self.suggestions
            if suggestion.is_assigned and suggestion.id not in self.decisions
        ]
        return accepted_headings + undecided_headings

    def build_training_document(self) -> Document:
        """Return the labeled document. An undecided suggestion is neither positive nor negative."""
        return msgspec.structs.replace(
            self.document,
            labels=[heading_id for heading_id, d in self.decisions.items() if d.is_accepted],
            undecided=[s.id for s in self.suggestions if s.id not in self.decisions] or None,
        )


def compute_expected_f1(suggestions: list[StoredSuggestion]) -> float:
    """Return the F1 of the assigned headings from expected counts, with scores as probabilities."""
    assigned_scores = [suggestion.score for suggestion in suggestions if suggestion.is_assigned]
    expected_support = sum(suggestion.score for suggestion in suggestions)
    return compute_f1(sum(assigned_scores), len(assigned_scores), expected_support)
