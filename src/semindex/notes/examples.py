"""Convert annotated notes and labeled sentences to training examples."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from semindex.corpus.patient_counts import hash_patient_ids
from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.notes.label_scheme import LabelScheme, has_sentence_labels, infer_label_scheme
from semindex.notes.sentences import Sentences, batch_by_note
from semindex.utils.progress import SkipCounter

logger = logging.getLogger(__name__)

_MAX_CLASS_COUNT = 500
_MIN_TRAINING_PATIENT_COUNT = 8
_MIN_CLASS_SENTENCE_COUNT = 3  # a smaller class causes a warning


class SentenceExample(NamedTuple):
    """`document` has a hash as its `patient`, or as its `note` if the patient is unknown."""

    document: Document
    labels: list[int]  # class indices
    note_index: int


def build_note_examples(
    records: Iterable[Document], exclusive_sets: Iterable[Iterable[str]], source_name: str
) -> tuple[list[SentenceExample], LabelScheme]:
    """A record with annotations is split into sentences. One with only labels is one sentence."""
    usable_records = _select_usable_records(records)
    scheme = infer_label_scheme(usable_records, exclusive_sets)
    sentences = list(_iterate_sentences(usable_records, scheme))

    patient_count = len({document.split_group for document, *_ in sentences})
    if patient_count < _MIN_TRAINING_PATIENT_COUNT:
        raise SemindexError(
            f"{source_name}: training requires at least {_MIN_TRAINING_PATIENT_COUNT} patients or "
            f"notes with labels, got {patient_count}; several hundred are recommended"
        )
    sentence_counts = Counter(name for _, classes, _ in sentences for name in classes)
    if not 0 < len(sentence_counts) <= _MAX_CLASS_COUNT:
        raise SemindexError(
            f"{source_name}: the sentences have {len(sentence_counts):,} different labels; use 1 "
            f"to {_MAX_CLASS_COUNT}, and check --labels-column, --attribute and --only"
        )
    rare_classes = sorted(
        name for name, count in sentence_counts.items() if count < _MIN_CLASS_SENTENCE_COUNT
    )
    if rare_classes:
        logger.warning(
            "%d classes have too few sentences to be learned well: %s",
            len(rare_classes),
            rare_classes[:10],
        )

    scheme = replace(scheme, classes=sorted(sentence_counts))
    class_indices = {name: index for index, name in enumerate(scheme.classes)}
    examples = [
        SentenceExample(document, sorted(map(class_indices.__getitem__, classes)), note_index)
        for document, classes, note_index in sentences
    ]
    return examples, scheme


def _select_usable_records(records: Iterable[Document]) -> list[Document]:
    usable_records = []
    skipped = SkipCounter()
    for record in records:
        if record.labels is None and record.annotations is None:
            skipped["records without labels"] += 1
        elif not record.text.strip():
            skipped["records without text"] += 1
        elif not has_sentence_labels(record):
            raise SemindexError(
                f"{record.location}: its labels have no offsets, so no sentence can be labeled; "
                "provide the files that have evidence spans"
            )
        else:
            usable_records.append(record)
    skipped.log_counts()
    missing_id_count = sum(
        record.annotations is None and not (record.patient or record.note)
        for record in usable_records
    )
    if missing_id_count:
        logger.warning(
            "%d records have no note or patient id, so validation treats each as a separate "
            "patient; specify --note-column or --patient-column",
            missing_id_count,
        )
    return usable_records


def _iterate_sentences(
    records: list[Document], scheme: LabelScheme
) -> Iterator[tuple[Document, set[str], int]]:
    """Yield each sentence with its classes and its note index."""
    note_offset = 0
    for batch in batch_by_note(records):
        sentences = Sentences.from_records(batch, [record.annotations is None for record in batch])
        for i, (record, patient_hash) in enumerate(
            zip(batch, hash_patient_ids(batch), strict=True)
        ):
            if record.annotations is None:
                label_sets = [set(record.labels or ())]
            else:
                label_sets = sentences.find_true_labels(i)
            for sentence, labels in enumerate(label_sets, sentences.indptr[i]):
                document = sentences.documents[sentence]
                if record.patient:
                    document.patient = str(patient_hash)
                else:
                    document.note = str(patient_hash)
                note_index = note_offset + int(sentences.note_indices[sentence])
                yield document, scheme.get_classes(labels), note_index
        note_offset += len(batch)
