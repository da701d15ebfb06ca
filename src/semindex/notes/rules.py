"""The best single tags and words of each class, as in Table 2 of the RDSM paper."""

import msgspec

from semindex.data.scores import Scores


class WordGroup(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The words that match one position of a tag."""

    word_count: int = msgspec.field(name="count")
    examples: list[str] = msgspec.field(name="some")  # the most predictive first


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A classifier that is positive for a sentence that has one tag, or one word."""

    expression: str = msgspec.field(name="rule")
    word_groups: list[WordGroup] = msgspec.field(name="stands_for")  # empty for a word's rule
    training_scores: Scores = msgspec.field(name="training")
    holdout_scores: Scores = msgspec.field(name="held_out")


class ClassRules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Rules in descending order of training F1. The holdout does not affect their selection."""

    id: str
    tags: list[Rule]
    words: list[Rule]
