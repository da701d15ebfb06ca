"""Run scorers on documents that they were not fitted on, to produce the ranker's training data."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from semindex.corpus.examples import Example
from semindex.corpus.training_context import TrainingContext
from semindex.indexing.candidate_generation import (
    CandidateTable,
    ScorerPipeline,
    build_candidate_mask,
)
from semindex.indexing.heads import HEADING_HEAD, OUTPUT_HEADS
from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import CsrMatrix, build_label_matrix, get_matrix_values
from semindex.text.batch import Batch, batch_documents
from semindex.text.terms import Dictionary

UNKNOWN_TARGET = -1
_VALIDATION_DIVISOR = 10  # one held-out document in this many is also held out from the ranker
_MAX_VALIDATION_SIZE = 500  # documents of one fold


class OutOfFoldBatch(NamedTuple):
    """The candidates of held-out documents, with their targets."""

    float16_table: CandidateTable  # in half precision: these batches dominate training's memory
    targets: IntArray  # (documents, candidates, heads): 1, 0 or UNKNOWN_TARGET
    # (documents, heads): the number of true labels, candidates or not, or UNKNOWN_TARGET.
    true_counts: IntArray

    def restore_table(self) -> CandidateTable:
        """Return the table with float32 features."""
        return self.float16_table.cast_features(np.float32)


class OutOfFoldScorer(NamedTuple):
    """A pipeline, with the dictionary and the label count that its scorers were fitted with."""

    pipeline: ScorerPipeline
    dictionary: Dictionary
    label_count: int
    use_bigrams: bool
    context: TrainingContext

    def score_holdout(
        self, examples: Sequence[Example], disabled_scorers: Container[int] = ()
    ) -> tuple[list[OutOfFoldBatch], list[OutOfFoldBatch]]:
        """Return the ranker's training batches, and a smaller set of validation batches."""
        validation_size = min(len(examples) // _VALIDATION_DIVISOR, _MAX_VALIDATION_SIZE)
        training_examples = list(_augment_examples(examples[validation_size:]))
        return (
            self.score_examples(training_examples, disabled_scorers),
            self.score_examples(examples[:validation_size], disabled_scorers),
        )

    def score_examples(
        self, examples: Sequence[Example], disabled_scorers: Container[int] = ()
    ) -> list[OutOfFoldBatch]:
        """Return the candidates and targets of `examples`, in batches."""
        idf = self.dictionary.compute_idf()

        def score_batch(batch_examples: list[Example]) -> OutOfFoldBatch:
            documents = [example.document for example in batch_examples]
            batch = Batch.from_documents(
                documents, self.dictionary, idf, use_bigrams=self.use_bigrams
            )
            table = self.pipeline.generate_candidates(batch, disabled_scorers)
            targets, true_counts = _build_targets(batch_examples, table, self.label_count)
            return OutOfFoldBatch(table.cast_features(np.float16), targets, true_counts)

        remaining_examples = iter(examples)
        example_batches = (
            list(islice(remaining_examples, len(documents)))
            for documents in batch_documents(example.document for example in examples)
        )
        return list(self.context.map_local(score_batch, example_batches))


def _build_targets(
    examples: list[Example], table: CandidateTable, label_count: int
) -> tuple[IntArray, IntArray]:
    """Return the `targets` and `true_counts` of an `OutOfFoldBatch`."""
    document_count, candidate_count = table.labels.shape
    document_indices = np.repeat(np.arange(document_count), candidate_count)
    candidate_labels = table.labels.ravel().astype(np.int64)

    def match_candidates(label_lists: Iterable[Sequence[int] | None]) -> NDArray[Any]:
        """Return 1 for each candidate in its document's list, and 0 for the others."""
        matrix = build_label_matrix([labels or () for labels in label_lists], label_count)
        values = get_matrix_values(CsrMatrix.from_scipy(matrix), document_indices, candidate_labels)
        return values.astype(np.int8).reshape(table.labels.shape)

    targets = np.zeros((document_count, candidate_count, len(OUTPUT_HEADS)), np.int8)
    true_counts = np.zeros((document_count, len(OUTPUT_HEADS)), np.int64)
    heading_targets = targets[..., HEADING_HEAD.column]
    for head in OUTPUT_HEADS:
        label_lists = [getattr(example, head.label_field) for example in examples]
        counts = [UNKNOWN_TARGET if labels is None else len(labels) for labels in label_lists]
        true_counts[:, head.column] = counts
        targets[..., head.column] = match_candidates(label_lists)
        if head.is_conditional:
            targets[heading_targets == 0, head.column] = UNKNOWN_TARGET
        targets[true_counts[:, head.column] == UNKNOWN_TARGET, :, head.column] = UNKNOWN_TARGET
    # Subtracting 1 turns the target 0 of an undecided label into UNKNOWN_TARGET.
    heading_targets -= match_candidates(example.undecided_labels for example in examples)
    targets[~build_candidate_mask(table.counts, candidate_count)] = UNKNOWN_TARGET
    return targets, true_counts


def _augment_examples(examples: Sequence[Example]) -> Iterator[Example]:
    """Drop some years, and add title-only and text-only copies, to calibrate for such input.

    The oldest third keep their years, or the ranker would treat a short, undated text as old and
    suppress every heading introduced since. The newest third keep theirs too, because software
    indexed them with fewer headings.
    """
    years = sorted(example.document.year or 0 for example in examples) or [0]
    min_year = years[len(years) // 3]
    max_year = years[len(years) * 2 // 3]
    for i, example in enumerate(examples):
        document = example.document
        if i % 5 < 2 and min_year <= (document.year or 0) <= max_year:
            document = replace(document, year=None)
        yield example._replace(document=document)
        if i % 8 == 0 and document.title and document.text:
            cleared_field = "text" if i % 32 else "title"
            yield example._replace(document=replace(document, **{cleared_field: ""}))
