"""Split input records, which are notes or sentences of notes, into the sentences to score."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import expand_row_indices
from semindex.text.sections import parse_section_heading
from semindex.text.sentences import has_blank_line, split_texts

# Batch sizes are in characters, and each record counts for its text plus an overhead.
_BATCH_SIZE = 1_500_000
_MAX_BATCH_SIZE = 20_000_000  # a longer run of records with one note id is split
_RECORD_OVERHEAD = 60


class Sentences(NamedTuple):
    """The sentences of a batch of records."""

    records: Sequence[Document]
    indptr: IntArray  # record i has the sentences indptr[i]:indptr[i + 1]
    starts: IntArray  # offsets in the record's text
    ends: IntArray
    documents: list[Document]
    note_indices: IntArray  # equal for the sentences of one note

    @classmethod
    def from_records(
        cls, records: Sequence[Document], is_single_sentence: Sequence[bool] | None = None
    ) -> Sentences:
        """Consecutive records with the same patient id and note id form one note."""
        texts = [record.text for record in records]
        indptr, starts, ends, sentence_texts = split_texts(texts, is_single_sentence)
        note_keys = [record.note_key for record in records]
        starts_note = [
            key is None or key != previous for previous, key in pairwise([None, *note_keys])
        ]
        note_indices = np.cumsum(starts_note).repeat(np.diff(indptr))
        record_indices = expand_row_indices(indptr)
        sections = _assign_sections(
            texts, record_indices, starts, ends, sentence_texts, note_indices
        )
        documents = [
            Document(text=text, section=section)
            for text, section in zip(sentence_texts, sections, strict=True)
        ]
        return cls(records, indptr, starts, ends, documents, note_indices)

    def find_true_labels(self, record_index: int) -> list[set[str]]:
        """Return, for each sentence of a record, the labels of the annotations that overlap it."""
        rows = slice(*self.indptr[record_index : record_index + 2])
        starts = self.starts[rows].tolist()
        ends = self.ends[rows].tolist()
        labels: list[set[str]] = [set() for _ in starts]
        record = self.records[record_index]
        for label, start, end in record.annotations or ():
            if not 0 <= start <= end <= len(record.text):
                raise SemindexError(
                    f"{record.location}: an annotation at {start}-{end} is outside the text; "
                    "correct its offsets"
                )
            for sentence in range(bisect_right(ends, start), bisect_left(starts, end)):
                labels[sentence].add(label)
        return labels


def batch_by_note(records: Iterable[Document]) -> Iterator[list[Document]]:
    """Yield batches that keep a note's records together, so that each has its neighbors."""
    batch: list[Document] = []
    size = 0
    for record in records:
        note_key = record.note_key
        if size > _BATCH_SIZE and (
            note_key is None or note_key != batch[-1].note_key or size > _MAX_BATCH_SIZE
        ):
            yield batch
            batch = []
            size = 0
        batch.append(record)
        size += len(record.text) + _RECORD_OVERHEAD
    if batch:
        yield batch


def _assign_sections(
    record_texts: list[str],
    record_indices: IntArray,
    starts: IntArray,
    ends: IntArray,
    sentence_texts: list[str],
    note_indices: IntArray,
) -> list[str]:
    """Return the section heading of each sentence, or "".

    A section ends at the next heading, or at a blank line after its content. A family history that
    continued past a blank line would suppress the patient's own conditions.
    """
    sentence_count = len(sentence_texts)
    headings = list(map(parse_section_heading, sentence_texts))
    sections = [""] * sentence_count
    section_starts = list(compress(range(sentence_count), headings))
    if not section_starts:
        return sections
    note_ends = note_indices.searchsorted(note_indices[section_starts], "right")
    section_ends = np.minimum([*section_starts[1:], sentence_count], note_ends)

    has_gap = (record_indices[1:] == record_indices[:-1]) & (starts[1:] - ends[:-1] > 1)
    follows_blank_line = np.zeros(sentence_count + 1, np.bool_)
    for i in np.flatnonzero(has_gap).tolist():
        text = record_texts[record_indices[i]]
        follows_blank_line[i + 1] = has_blank_line(text, ends[i], starts[i + 1])
    paragraph_starts = np.append(np.flatnonzero(follows_blank_line), sentence_count + 2)
    names, has_inline_content = zip(*filter(None, headings), strict=True)
    earliest_ends = np.add(section_starts, 2) - has_inline_content
    paragraph_ends = paragraph_starts[paragraph_starts.searchsorted(earliest_ends)]
    section_ends = np.minimum(section_ends, paragraph_ends)

    for name, start, end in zip(names, section_starts, section_ends.tolist(), strict=True):
        sections[start:end] = [name] * (end - start)
    return sections
