"""External predictions, held as arrays until their documents are read."""

import logging
from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np

from semindex.data.document import Document
from semindex.data.suggestion import Suggestion
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.evaluation.matching import LabelEncoder, Rankings, concatenate_rankings
from semindex.utils.progress import SkipCounter

logger = logging.getLogger(__name__)

_SUGGESTION_CHUNK_SIZE = 256  # small enough to stay in the CPU cache between parsing and encoding


class PredictionTable:
    """Rankings by document id. Repeated ids are paired with their documents in order.

    A document without a prediction gets an empty ranking.
    """

    def __init__(self, suggestions: Iterable[Suggestion], label_encoder: LabelEncoder) -> None:
        document_ids = []
        chunks = []
        for chunk in batched(suggestions, _SUGGESTION_CHUNK_SIZE, strict=False):
            document_ids += [suggestion.id for suggestion in chunk]
            chunks.append(Rankings.from_suggestions(chunk, label_encoder.__getitem__))
        chunks.append(Rankings.from_suggestions([Suggestion("", [])], label_encoder.__getitem__))
        self.rankings = concatenate_rankings(chunks)
        if not np.isfinite(self.rankings.scores).all():
            raise SemindexError("predictions must have finite scores, got NaN or infinity")
        self._empty_row = len(document_ids)
        # For each id, a linked list of its unused rows, which ends at `_empty_row`.
        self._first_row_by_id: dict[str, int] = {}
        self._next_rows = [self._empty_row] * (len(document_ids) + 1)
        for row in reversed(range(len(document_ids))):
            self._next_rows[row] = self._first_row_by_id.get(document_ids[row], self._empty_row)
            self._first_row_by_id[document_ids[row]] = row
        self._matched_count = 0
        self._missing_count = 0
        self._first_missing_location = ""

    def reencode_without_vocabulary(self, previous_encoder: LabelEncoder) -> LabelEncoder:
        """Convert the labels to a new encoder with an empty vocabulary, and return it."""
        label_encoder = LabelEncoder(Vocabulary(()))
        new_labels = np.zeros(len(previous_encoder.label_names), np.int32)
        for heading, previous_label in previous_encoder.items():
            new_labels[previous_label] = label_encoder[heading]
        self.rankings = self.rankings._replace(labels=new_labels[self.rankings.labels])
        return label_encoder

    def pop_rankings(self, documents: Sequence[Document]) -> Rankings:
        """Return the rankings of `documents`, and mark them as used."""
        rows = []
        for document in documents:
            row = self._first_row_by_id.get(document.id, self._empty_row)
            rows.append(row)
            self._first_row_by_id[document.id] = self._next_rows[row]
        missing_count = rows.count(self._empty_row)
        if missing_count and not self._missing_count:
            self._first_missing_location = documents[rows.index(self._empty_row)].location
        self._matched_count += len(rows) - missing_count
        self._missing_count += missing_count
        return self.rankings.select_documents(np.array(rows))

    def report_mismatches(self) -> None:
        """After the last document, log what was not paired, and raise if nothing was."""
        if not self._matched_count:
            raise SemindexError(
                f"{self._first_missing_location}: no prediction has the id of this or any other "
                "document; check the ids"
            )
        if self._missing_count:
            logger.warning(
                "%d documents have no prediction, and count as having no assigned headings",
                self._missing_count,
            )
        unused_count = self._empty_row - self._matched_count
        SkipCounter({"predictions that match no labeled document": unused_count}).log_counts()
