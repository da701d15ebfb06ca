"""The output types of a note tagger. Offsets refer to the text of the input record.

Collections are tuples, because millions of small lists would slow down the garbage collector.
"""

import msgspec

from semindex.data.suggestion import Word

UNFAMILIAR_NOTICE = "unfamiliar: not in the model's language, so not tagged"


class Tag(msgspec.Struct, gc=False):
    """A span with a semantic tag. `rule` is in the notation of the RDSM paper."""

    text: str
    start: int
    end: int
    rule: str


class LabelEvidence(msgspec.Struct, gc=False):
    """The words and semantic tags that support a sentence's label."""

    words: list[Word]
    tags: list[Tag]


class Label(msgspec.Struct, omit_defaults=True, gc=False):
    """A class, with the probability that the sentence belongs to it."""

    id: str
    score: float
    evidence: LabelEvidence | None = None


class Cue(msgspec.Struct, omit_defaults=True, gc=False):
    """The word with the highest weight for a class, or a matched concept name."""

    id: str
    start: int
    end: int
    name: str | None = None  # set for a concept
    withheld: bool = False  # the enclosing context suppresses the class


class Context(msgspec.Struct, gc=False):
    """A span that is negated, historical or about another person, with the cues in it."""

    kind: str
    start: int
    end: int
    cues: tuple[Cue, ...]


class Sentence(msgspec.Struct, omit_defaults=True, gc=False):
    """A sentence with its labels, in descending order of score."""

    start: int
    end: int
    labels: tuple[Label, ...]
    context: tuple[Context, ...]
    unfamiliar: bool = False  # not in the model's language, so it has no labels or context


class TaggedNote(msgspec.Struct, omit_defaults=True, gc=False):
    """The result for one input record: its aggregated labels, and every sentence."""

    id: str
    labels: tuple[str, ...]
    sentences: tuple[Sentence, ...]
    unfamiliar: bool = False  # most of its text is in unfamiliar sentences, and it has no labels

    @property
    def has_unfamiliar_text(self) -> bool:
        """Whether any sentence is unfamiliar, in which case a missing label may still apply."""
        return self.unfamiliar or any(sentence.unfamiliar for sentence in self.sentences)
