"""Validate labeled documents, and resolve their labels against a vocabulary."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from semindex.data.document import Document
from semindex.data.label_spellings import choose_label_names
from semindex.data.vocabulary import Concept, Vocabulary
from semindex.errors import SemindexError
from semindex.numeric.lazy_sequence import LazySequence
from semindex.utils.progress import SkipCounter

logger = logging.getLogger(__name__)

_MIN_DOCUMENT_COUNT = 50
_RECOMMENDED_DOCUMENT_COUNT = 200


class Example(NamedTuple):
    """A document, with its labels as sorted indices into the vocabulary."""

    document: Document
    labels: list[int]
    major_labels: list[int] | None  # None if the document does not say which are major
    undecided_labels: Sequence[int] = ()


def check_seed(seed: int) -> None:
    """Raise for a seed that NumPy would reject."""
    if not 0 <= seed < 2**63:
        raise SemindexError(f"seed (--seed) must be an integer from 0 to 2**63 - 1, got {seed}")


def build_examples(
    documents: LazySequence[Document],
    vocabulary: Vocabulary | None,
    *,
    skip_unknown_labels: bool,
    source_name: str,
) -> tuple[LazySequence[Example], Vocabulary]:
    """Return the training examples and their vocabulary, and log everything that is skipped.

    If `vocabulary` is None, it is derived from the labels. Error messages name `source_name`.
    """
    documents = select_labeled_documents(
        documents, min_count=_MIN_DOCUMENT_COUNT, source_name=source_name
    )
    if vocabulary is None:
        vocabulary = _derive_vocabulary(documents)
    _check_unknown_labels(documents, vocabulary, skip_unknown_labels=skip_unknown_labels)
    examples = resolve_examples(documents, vocabulary)
    first_positives = list(islice((example for example in examples if example.labels), 2))
    if len(first_positives) < 2 or len(examples) < _MIN_DOCUMENT_COUNT:
        raise SemindexError(
            f"{source_name}: too few documents have a usable label; check the labels"
        )
    if len(examples) < _RECOMMENDED_DOCUMENT_COUNT:
        logger.warning(
            "only %d documents: scores are unreliable below %d",
            len(examples),
            _RECOMMENDED_DOCUMENT_COUNT,
        )
    return examples, vocabulary


def select_labeled_documents(
    documents: LazySequence[Document],
    *,
    min_count: int,
    source_name: str,
    allow_undecided: bool = False,
) -> LazySequence[Document]:
    """Return the documents that have labels and text. Raise if there are fewer than `min_count`."""
    skipped = SkipCounter()

    def is_usable(document: Document) -> bool:
        if document.labels is None:
            skipped["documents without labels"] += 1
        elif not document.title.strip() and not document.text.strip():
            skipped["documents without text"] += 1
        elif document.undecided and not allow_undecided:
            skipped["partly reviewed documents, which `learn` can use"] += 1
        else:
            return True
        return False

    usable_documents = documents.filter_items(is_usable)
    if len(usable_documents) < min_count:
        requirement = "1 document"
        if min_count > 1:
            requirement = f"{min_count} documents ({_RECOMMENDED_DOCUMENT_COUNT} are recommended)"
        raise SemindexError(
            f"{source_name}: training requires at least {requirement} with text and labels, got "
            f"{len(usable_documents)}{skipped.format_counts()}; "
            "check labels_column (--labels-column)"
        )
    skipped.log_counts()
    return usable_documents


def resolve_examples(
    documents: LazySequence[Document], vocabulary: Vocabulary
) -> LazySequence[Example]:
    """Return an example for each usable document. Labels that `vocabulary` lacks are dropped."""
    skipped = SkipCounter()
    find_label_index = cache(vocabulary.find_label_index)
    subjects = {label for label, concept in enumerate(vocabulary) if concept.is_subject}

    def is_usable(document: Document) -> bool:
        labels = {*map(find_label_index, document.labels or ())} - {None}
        skipped["uses of publication types as labels"] += len(labels - subjects)
        # A document whose labels are all dropped has a topic, so it is not a negative example.
        has_no_usable_label = bool(document.labels) and subjects.isdisjoint(labels)
        skipped["documents with no usable label"] += has_no_usable_label
        return not has_no_usable_label

    def build_example(document: Document) -> Example:
        labels = subjects.intersection(map(find_label_index, document.labels or ()))
        major_topics = vocabulary.get_major_topics(document)
        major_labels = None
        if major_topics is not None:
            major_labels = sorted(labels.intersection(map(find_label_index, major_topics)))
        undecided_labels = subjects.intersection(map(find_label_index, document.undecided or ()))
        return Example(document, sorted(labels), major_labels, sorted(undecided_labels - labels))

    usable_documents = documents.filter_items(is_usable)
    skipped.log_counts()
    return usable_documents.map_items(build_example)


def count_label_uses(documents: LazySequence[Document]) -> Counter[str]:
    """Return the number of uses of each label, as the documents spell it."""
    return Counter(label for document in documents for label in document.labels or ())


def _derive_vocabulary(documents: LazySequence[Document]) -> Vocabulary:
    """Return one concept for each label, ignoring letter case, spacing, stars and qualifiers."""
    use_counts = count_label_uses(documents)
    _reject_comma_lists(documents, set(use_counts))
    names = choose_label_names(use_counts)
    vocabulary = Vocabulary((Concept(name, name) for name in names), "the training labels")
    if variants := sorted(use_counts.keys() - names):
        logger.warning(
            "read %d labels as spellings of others, such as %r for %r; "
            "provide a vocabulary to keep them apart",
            len(variants),
            variants[0],
            vocabulary.resolve_id(variants[0]),
        )
    return vocabulary


def _check_unknown_labels(
    documents: LazySequence[Document], vocabulary: Vocabulary, *, skip_unknown_labels: bool
) -> None:
    """Log the labels that do not resolve, or raise if they indicate an input error.

    NLM renames and adds headings every year, so a few unknown names, or ids from PubMed, are
    normal. An unknown label among a user's own ids is an error, as is a majority of unknown uses.
    """
    use_counts = count_label_uses(documents)
    unknown_counts = Counter(
        {name: n for name, n in use_counts.items() if vocabulary.find_label_index(name) is None}
    )
    if not unknown_counts:
        return
    first_document, first_name = next(
        (d, name) for d in documents for name in d.labels or () if name in unknown_counts
    )
    uses_custom_ids = (
        first_document.version is None
        and use_counts.keys() - unknown_counts <= vocabulary.label_indices.keys()
    )
    is_mostly_unknown = 2 * unknown_counts.total() > use_counts.total()
    if not skip_unknown_labels and (uses_custom_ids or is_mostly_unknown):
        raise SemindexError(
            f"{first_document.location}: the label {first_name!r} is not in the vocabulary "
            f"{vocabulary.name} (unresolved uses: {unknown_counts.total():,}); add it there, or "
            "train with --skip-unknown-labels"
        )
    logger.warning(
        "skipped %d uses of %d unresolved labels, such as %s (first at %s)",
        unknown_counts.total(),
        len(unknown_counts),
        ", ".join(repr(name) for name, _ in unknown_counts.most_common(3)),
        first_document.location,
    )


def _reject_comma_lists(documents: LazySequence[Document], names: set[str]) -> None:
    """Raise for a label "a, b" beside the labels "a" and "b": it may be one label or both."""
    ambiguous_names = {
        name for name in names if "," in name and names.issuperset(map(str.strip, name.split(",")))
    }
    # A document with several labels shows that the file has another separator.
    if ambiguous_names and all(len(document.labels or ()) < 2 for document in documents):
        document = next(d for d in documents if ambiguous_names.intersection(d.labels or ()))
        name = min(ambiguous_names.intersection(document.labels or ()))
        raise SemindexError(
            f"{document.location}: {name!r} may be one label or several; separate labels with "
            "semicolons, or provide a vocabulary"
        )
