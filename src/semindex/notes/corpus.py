"""Build the training corpus of a note tagger, from only the terms that enough patients share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import numpy as np

from semindex.corpus.allowlist import check_public_share, match_public_terms
from semindex.corpus.cooccurrence import (
    CooccurrenceStatistics,
    SentenceBatch,
    open_cooccurrence_statistics,
)
from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.patient_counts import PatientCounter, hash_patient_ids
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.data.document import Document
from semindex.data.vocabulary import Concept, Vocabulary
from semindex.notes.examples import SentenceExample
from semindex.notes.sentences import batch_by_note
from semindex.numeric.hashing import build_hash_index, find_hashes
from semindex.numeric.sparse import build_label_matrix, expand_row_indices
from semindex.text.batch import Batch, TokenBatch, batch_documents
from semindex.text.public_words import redact_unlisted_words
from semindex.text.terms import NO_TOKEN, Dictionary
from semindex.utils.progress import ignore_progress

_SHARD_SENTENCE_COUNT = 2048


@contextmanager
def open_note_corpus(
    folds: Sequence[Sequence[SentenceExample]],
    classes: Sequence[str],
    unlabeled_records: Iterable[Document],
    context: TrainingContext,
    report_count: Callable[[int], None] = ignore_progress,
) -> Iterator[tuple[NoteCorpus, list[list[Shard]]]]:
    """Yield the whole corpus, and the shards of each fold.

    `report_count` receives the number of unlabeled records that have been read.
    """
    fold_batches = [
        list(batch_documents((example.document for example in fold), _SHARD_SENTENCE_COUNT))
        for fold in folds
    ]
    all_batches = [batch for batches in fold_batches for batch in batches]
    labeled_batches = (SentenceBatch.from_records(b, [True] * len(b)) for b in all_batches)
    unlabeled_batches = context.map_distributed(
        SentenceBatch.from_records, _count_records(batch_by_note(unlabeled_records), report_count)
    )
    with open_cooccurrence_statistics(labeled_batches, unlabeled_batches) as cooccurrence:
        if cooccurrence.public_only:
            _check_missing_ids([document for b in all_batches for document in b], cooccurrence)
        dictionary = _build_dictionary(all_batches, cooccurrence)
        fold_shards = [
            _build_shards(fold, batches, dictionary, len(classes), cooccurrence.public_only)
            for fold, batches in zip(folds, fold_batches, strict=True)
        ]
        vocabulary = Vocabulary((Concept(name, name) for name in classes), "the training labels")
        all_shards = [shard for shards in fold_shards for shard in shards]
        yield NoteCorpus(all_shards, vocabulary, dictionary, cooccurrence), fold_shards


def _count_records(
    batches: Iterable[list[Document]], report_count: Callable[[int], None]
) -> Iterator[list[Document]]:
    record_count = 0
    for batch in batches:
        record_count += len(batch)
        report_count(record_count)
        yield batch


def _check_missing_ids(sentences: list[Document], cooccurrence: CooccurrenceStatistics) -> None:
    if labeled_count := sum(not sentence.patient for sentence in sentences):
        check_public_share(sentences, f"{labeled_count:,} labelled sentences")
    else:
        check_public_share(sentences, f"{cooccurrence.missing_id_count:,} unlabelled records")


def _build_dictionary(
    batches: list[list[Document]], cooccurrence: CooccurrenceStatistics
) -> Dictionary:
    """Return the words of `cooccurrence`, plus the shared bigrams and words of section headings."""
    counter = PatientCounter()
    batch_hashes = []
    for batch in batches:
        token_batch = TokenBatch.from_documents(batch)
        indptr, hashes, _, first_tokens, last_tokens = token_batch.count_terms(use_bigrams=True)
        is_counted = (first_tokens != last_tokens) | (first_tokens == NO_TOKEN)
        if cooccurrence.public_only:
            is_counted &= match_public_terms(token_batch, hashes)
        patient_hashes = hash_patient_ids(batch)[expand_row_indices(indptr)[is_counted]]
        counter.add_occurrences(hashes[is_counted], patient_hashes)
        batch_hashes.append(hashes.copy())
    shared_hashes, _ = counter.get_shared_features()
    term_index = build_hash_index(np.union1d(cooccurrence.word_index.hashes, shared_hashes))
    term_ids = find_hashes(term_index, np.concatenate(batch_hashes))
    frequencies = np.bincount(term_ids[term_ids >= 0], minlength=len(term_index.hashes))
    return Dictionary(term_index, frequencies.astype(np.uint32), sum(map(len, batches)))


def _build_shards(
    examples: Sequence[SentenceExample],
    batches: list[list[Document]],
    dictionary: Dictionary,
    class_count: int,
    public_only: bool,
) -> list[Shard]:
    """Return one shard for each of `batches`, which hold the documents of `examples`."""
    idf = dictionary.compute_idf()
    label_lists = (example.labels for example in examples)
    shards = []
    for documents in batches:
        token_batch = TokenBatch.from_documents(documents, with_contexts=True)
        if public_only:  # keeps a name out of n-grams even if its stem is that of a public word
            token_batch = redact_unlisted_words(token_batch)
        vectors = dictionary.compute_tfidf(token_batch.count_terms(use_bigrams=True), idf)
        label_matrix = build_label_matrix(list(islice(label_lists, len(documents))), class_count)
        shards.append(Shard(Batch(documents, token_batch, vectors), label_matrix))
    return shards
