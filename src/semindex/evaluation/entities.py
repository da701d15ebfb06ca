"""Evaluate an entity tagger."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from semindex.data.document import Document
from semindex.data.scores import Scores
from semindex.entities.crf import NO_ANNOTATIONS_MESSAGE, EntityTagger
from semindex.errors import SemindexError


class EntityReport(msgspec.Struct, frozen=True):
    """Exact-match scores: a true positive has the correct class, start and end."""

    micro: Scores
    classes: dict[str, Scores]


def evaluate_entities(documents: Iterable[Document], tagger: EntityTagger) -> EntityReport:
    """Compare the entities that `tagger` finds with the annotations of `documents`."""
    true_positive_counts = Counter[str]()
    predicted_counts = Counter[str]()
    supports = Counter[str]()
    for document in documents:
        if document.annotations is None:
            continue
        predicted_entities = set(tagger.find(document.text))
        true_entities = set(document.annotations)
        true_positive_counts.update(entity.label for entity in predicted_entities & true_entities)
        predicted_counts.update(entity.label for entity in predicted_entities)
        supports.update(entity.label for entity in true_entities)
    if not supports:
        raise SemindexError(NO_ANNOTATIONS_MESSAGE)
    counters = true_positive_counts, predicted_counts, supports
    micro = Scores.from_counts(*(counter.total() for counter in counters))
    classes = {
        name: Scores.from_counts(*(counter[name] for counter in counters))
        for name in sorted(predicted_counts | supports)
    }
    return EntityReport(micro, classes)
