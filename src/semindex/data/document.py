"""The input type `Document`, and the source records that it retains."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import msgspec

from semindex.data.mesh import parse_heading, parse_headings

_PMID_PATTERN = re.compile(
    r"(?:(?:PMID|PubMed):?\s*|\S*pubmed(?:\.ncbi\.nlm\.nih\.gov)?/)?0*([1-9][0-9]{0,8})(?:\.0|/)?",
    re.IGNORECASE,
)
_TITLE_PLACEHOLDERS = {"", "[not available].", "[not available]"}


class TableRecord(NamedTuple):
    """A record of named values: a table row or a JSON object."""

    columns: tuple[str, ...]
    cells: Sequence[Any]
    separator: str = ","


class TaggedRecord(NamedTuple):
    """The unmodified lines of a record in a tagged format, such as MEDLINE or RIS."""

    format: str
    lines: list[str]


class Annotation(NamedTuple):
    """A label on `text[start:end]`."""

    label: str
    start: int
    end: int


class Document(msgspec.Struct, kw_only=True):
    """A citation, or any other text to index.

    `labels` is None if the labels are unknown, and empty if none applies. `major` lists the labels
    that are major topics, if those are known. Only training and evaluation read these two fields.
    """

    id: str = ""
    pmid: str | None = None  # set only if the source identifies a PMID; `id` can be any string
    title: str = ""
    text: str = ""
    journal: str | None = None
    year: int | None = None
    labels: Sequence[str] | None = None
    major: Sequence[str] | None = None
    undecided: Sequence[str] | None = None  # labels that a reviewer neither accepted nor rejected
    qualifiers: dict[str, list[str]] | None = None  # by label
    indexing_method: str | None = None  # NLM's value: Manual, Curated or Automated
    note: str | None = None  # the id of the note that contains this sentence
    patient: str | None = None
    section: str | None = None  # the heading of the section that contains this sentence
    annotations: Sequence[Annotation] | None = None  # labels with character offsets
    version: int | None = None  # of a PubMed record, which an update file can revise or delete
    origin: str | None = None  # the source file and line, for messages
    record: TableRecord | TaggedRecord | None = None  # the source record, for writers

    @property
    def location(self) -> str:
        """A reference to this document for messages, which quotes none of its text."""
        return self.origin or f"document {self.id!r}"

    @property
    def split_group(self) -> str | None:
        """The group that a train/test split must not divide: the patient, or else the note."""
        return self.patient or self.note

    @property
    def note_key(self) -> tuple[str | None, str] | None:
        """The key that a note's sentences share. Note ids may be unique only within a patient."""
        return (self.patient, self.note) if self.note else None

    @property
    def is_automated(self) -> bool:
        """Whether NLM's software assigned the labels without human review."""
        return (self.indexing_method or "").lower() == "automated"

    @property
    def major_topics(self) -> Sequence[str] | None:
        """`major`, or else the starred labels. None if the major topics are unknown."""
        if self.major is not None:
            return self.major
        labels = self.labels or ()
        return [label for label in labels if "*" in label and parse_heading(label)[1]] or None

    def set_mesh_headings(self, headings: Sequence[str]) -> Self:
        """Set `labels`, `major` and `qualifiers` from headings in MeSH notation, and return self.

        A citation without headings is not indexed yet, so its labels remain unknown.
        """
        labels, major, qualifiers = parse_headings(headings)
        if labels:
            self.labels = labels
            self.major = major or None
            self.qualifiers = qualifiers or None
        return self


class Deletion(NamedTuple):
    """An entry of a PubMed update file that deletes a citation."""

    id: str
    version: int


def select_title(titles: Iterable[str]) -> str:
    """Return the first title that is neither empty nor PubMed's placeholder, or else ""."""
    return next((title for title in titles if title.lower() not in _TITLE_PLACEHOLDERS), "")


def parse_pmid(value: str) -> str | None:
    """Return the PMID in the value of a PMID field, or None for 0, a DOI or other text."""
    match = _PMID_PATTERN.fullmatch(value.strip())
    return match[1] if match else None
