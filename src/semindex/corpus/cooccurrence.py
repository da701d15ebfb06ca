"""Word statistics of labeled and unlabeled sentences: frequencies and co-occurrence counts."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from semindex.corpus.patient_counts import MIN_PATIENT_COUNT, PatientCounter, hash_patient_ids
from semindex.corpus.training_context import TrainingContext
from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.numeric.hashing import build_hash_index, find_hashes
from semindex.numeric.jit import Float32Array, HashArray, IntArray, compile_kernel
from semindex.numeric.sparse import deduplicate_row_entries, expand_row_indices, narrow_indices
from semindex.text.normalization import get_exact_hashes, get_number_range_names
from semindex.text.public_words import load_public_words
from semindex.text.sentences import split_texts
from semindex.text.tokenizer import MAX_WORD_LENGTH, Tokens, tokenize
from semindex.utils.executors import ThreadExecutor
from semindex.utils.spool import RecordSpool

_MAX_UNLABELED_WORD_COUNT = 50_000
_REFERENCE_CHUNK_SIZE = 1024
_TASK_ENTRY_COUNT = 16_000_000  # enough (sentence, word) entries to amortize a table of counts
_CLUSTER_COUNTS = 32, 64, 128, 256, 512, 512  # one clustering of the words for each

type _WordSets = tuple[IntArray, IntArray]  # the indptr and the distinct word ids of sentences
_SpooledArrays = list[tuple[str, bytearray]]  # the dtype and the writable content of each


class SentenceBatch(NamedTuple):
    """Tokenized sentences, with the patient of each."""

    sentences: list[str]
    tokens: Tokens
    patient_hashes: HashArray
    missing_id_count: int  # the number of records that have no patient id

    @classmethod
    def from_records(
        cls, records: list[Document], is_single_sentence: list[bool] | None = None
    ) -> SentenceBatch:
        """Split the text of each record into sentences, except where `is_single_sentence`."""
        texts = [record.text for record in records]
        indptr, *_, sentences = split_texts(texts, is_single_sentence)
        patient_hashes = hash_patient_ids(records).repeat(np.diff(indptr))
        missing_id_count = sum(not record.patient for record in records)
        return cls(sentences, tokenize(sentences), patient_hashes, missing_id_count)


class _WordForm(NamedTuple):
    term_hash: int
    spelling: str  # in lower case
    frequency: int


class CooccurrenceStatistics:
    """The words that `MIN_PATIENT_COUNT` patients share, and the sentences that contain them.

    A word's id is its index in `word_index`, `word_names` and `sentence_frequencies`. `form_index`
    has the exact hashes of the shared forms. The sentences stay on disk, as sets of words.
    """

    def __init__(
        self,
        spool: RecordSpool[Any],
        labeled_batches: Iterable[SentenceBatch],
        unlabeled_batches: Iterable[SentenceBatch],
        *,
        is_clinical: bool,
    ) -> None:
        """If the text `is_clinical` and any record has no patient id, keep only public words."""
        self._spool = spool
        self._word_clusters_by_seed: dict[int, IntArray] = {}
        self.sentence_count = 0
        self.missing_id_count = 0
        # Patients are counted separately, because one note may be in both inputs under two ids.
        labeled_forms = self._read_batches(labeled_batches)
        unlabeled_forms = self._read_batches(unlabeled_batches)
        spool.flush()

        self.public_only = is_clinical and self.missing_id_count > 0
        if self.public_only:
            labeled_forms = _select_public_forms(labeled_forms)
            unlabeled_forms = _select_public_forms(unlabeled_forms)
        if not labeled_forms:
            hint = "add notes"
            if self.public_only:
                hint += ", and set patient_id in every record"
            raise SemindexError(
                f"no word occurs for {MIN_PATIENT_COUNT} patients in the labelled text; {hint}"
            )
        form_hashes = sorted(labeled_forms.keys() | unlabeled_forms.keys())
        self.form_index = build_hash_index(np.array(form_hashes, np.uint64))

        labeled_counts = _count_terms(labeled_forms)
        frequent_unlabeled = _count_terms(unlabeled_forms).most_common(_MAX_UNLABELED_WORD_COUNT)
        term_hashes = sorted(labeled_counts.keys() | dict(frequent_unlabeled))
        names = _choose_word_names([*labeled_forms.values(), *unlabeled_forms.values()])
        self.word_index = build_hash_index(np.array(term_hashes, np.uint64))
        self.word_names = [names[term_hash] for term_hash in term_hashes]
        self._labeled_counts = np.array([labeled_counts[term_hash] for term_hash in term_hashes])
        self.sentence_frequencies = np.zeros(len(term_hashes), np.int64)
        for _, word_ids in self._iterate_word_sets():
            known_ids = word_ids[word_ids >= 0]
            self.sentence_frequencies += np.bincount(known_ids, minlength=len(term_hashes))

    def map_references[Result](
        self,
        function: Callable[[IntArray, Float32Array], Result],
        references: IntArray,
        context: TrainingContext,
    ) -> Iterator[Result]:
        """Yield `function(chunk, counts)` for consecutive chunks of the word ids `references`.

        `counts` has the shape (words, chunk), and holds the number of sentences with both words.
        """
        executor = context.cluster or ThreadExecutor(1)  # the chunks already use the local threads

        def process_chunk(chunk: IntArray) -> Result:
            word_columns = np.full(len(self.word_names), -1, np.int32)
            word_columns[chunk] = np.arange(len(chunk))
            count_pairs = partial(_count_task_pairs, word_columns)
            counts = reduce(operator.iadd, executor.map_ordered(count_pairs, self._iterate_tasks()))
            return function(chunk, counts.astype(np.float32))

        chunk_count = max(-(-len(references) // _REFERENCE_CHUNK_SIZE), 2)
        return context.map_local(process_chunk, np.array_split(references, chunk_count))

    def get_word_clusters(self, context: TrainingContext) -> IntArray:
        """Return (words, clusterings) cluster indices, which are computed once for each seed.

        A cluster is a random frequent word, and the words whose co-occurrences are closest to its.
        """
        if context.seed not in self._word_clusters_by_seed:
            self._word_clusters_by_seed[context.seed] = self._cluster_words(context)
        return self._word_clusters_by_seed[context.seed]

    def _cluster_words(self, context: TrainingContext) -> IntArray:
        frequent_words = np.argsort(-self._labeled_counts, kind="stable")[:_REFERENCE_CHUNK_SIZE]

        def compute_positive_pmi(references: IntArray, counts: Float32Array) -> Float32Array:
            counts *= (self.sentence_count / self.sentence_frequencies[:, None]).astype(np.float32)
            counts /= self.sentence_frequencies[references].astype(np.float32)
            return np.log(counts.clip(1, out=counts), out=counts)

        vectors = np.hstack(
            list(self.map_references(compute_positive_pmi, frequent_words, context))
        )
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
        vectors -= vectors.mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
        generator = np.random.default_rng(context.seed)
        max_cluster_count = len(frequent_words) // 2 + 1
        clusterings = []
        for cluster_count in _CLUSTER_COUNTS:
            centers = generator.permutation(frequent_words)[: min(cluster_count, max_cluster_count)]
            clusterings.append((vectors @ vectors[centers].T).argmax(axis=1))
        return np.column_stack(clusterings)

    def _read_batches(self, batches: Iterable[SentenceBatch]) -> dict[int, _WordForm]:
        """Spool the sentences, and return each shared form by its exact hash."""
        counter = PatientCounter()
        spellings: dict[int, tuple[int, str]] = {}
        for sentences, tokens, patient_hashes, missing_id_count in batches:
            self.missing_id_count += missing_id_count
            sentence_indices = expand_row_indices(tokens.indptr)
            form_hashes = get_exact_hashes(tokens.word_hashes)[tokens.word_indices]
            newly_shared = counter.add_occurrences(form_hashes, patient_hashes[sentence_indices])
            for token in newly_shared.tolist():
                word = sentences[sentence_indices[token]][tokens.starts[token] : tokens.ends[token]]
                term_hash = int(tokens.word_hashes.terms[tokens.word_indices[token]])
                spellings[int(form_hashes[token])] = term_hash, word[:MAX_WORD_LENGTH].lower()
            self._spool_sentences(tokens)
        shared_hashes, frequencies = counter.get_shared_features()
        return {
            form_hash: _WordForm(*spellings[form_hash], frequency)
            for form_hash, frequency in zip(
                shared_hashes.tolist(), frequencies.tolist(), strict=True
            )
        }

    def _spool_sentences(self, tokens: Tokens) -> None:
        term_hashes, word_terms = np.unique(tokens.word_hashes.terms, return_inverse=True)
        token_terms = word_terms.astype(np.int32)[tokens.word_indices]
        indptr, term_indices = deduplicate_row_entries(
            tokens.indptr.astype(np.int64), token_terms, len(term_hashes)
        )
        self.sentence_count += len(indptr) - 1
        arrays = term_hashes, indptr, narrow_indices(term_indices, len(term_hashes))
        self._spool.append([(array.dtype.str, array.tobytes()) for array in arrays])

    def _iterate_word_sets(self) -> Iterator[_WordSets]:
        """Yield the sentences of each batch. A word that is not in `word_index` has the id -1."""
        for i in range(len(self._spool)):
            term_hashes, indptr, term_indices = (
                np.frombuffer(content, dtype) for dtype, content in self._spool.read_record(i)
            )
            yield indptr, find_hashes(self.word_index, term_hashes).take(term_indices)

    def _iterate_tasks(self) -> Iterator[list[_WordSets]]:
        task: list[_WordSets] = []
        entry_count = 0
        for indptr, word_ids in self._iterate_word_sets():
            if entry_count > _TASK_ENTRY_COUNT:
                yield task
                task = []
                entry_count = 0
            task.append((indptr, word_ids))
            entry_count += len(word_ids)
        yield task


@contextmanager
def open_cooccurrence_statistics(
    labeled_batches: Iterable[SentenceBatch],
    unlabeled_batches: Iterable[SentenceBatch],
    *,
    is_clinical: bool = True,
) -> Iterator[CooccurrenceStatistics]:
    """Read the sentences once, and yield their statistics while the temporary file is open."""
    with RecordSpool(_SpooledArrays) as spool:
        yield CooccurrenceStatistics(
            spool, labeled_batches, unlabeled_batches, is_clinical=is_clinical
        )


def _select_public_forms(forms: dict[int, _WordForm]) -> dict[int, _WordForm]:
    """Return listed words and number ranges. Compare spellings, because a model stores those."""
    public_words = load_public_words()
    range_names = get_number_range_names()
    return {
        form_hash: form
        for form_hash, form in forms.items()
        if form.spelling in public_words or form.term_hash in range_names
    }


def _count_terms(forms: dict[int, _WordForm]) -> Counter[int]:
    counts = Counter[int]()
    for form in forms.values():
        counts[form.term_hash] += form.frequency
    return counts


def _choose_word_names(forms: Iterable[_WordForm]) -> dict[int, str]:
    """Return each term's most frequent spelling, or the name of its number range."""
    counts = Counter[tuple[int, str]]()
    for term_hash, spelling, frequency in forms:
        counts[term_hash, spelling] += frequency
    return dict(key for key, _ in reversed(counts.most_common())) | get_number_range_names()


def _count_task_pairs(word_columns: IntArray, task: list[_WordSets]) -> IntArray:
    counts = np.zeros((len(word_columns), word_columns.max() + 1), np.uint32)
    for indptr, word_ids in task:
        _add_pair_counts(indptr, word_ids, word_columns, counts)
    return counts


@compile_kernel
def _add_pair_counts(
    indptr: IntArray, word_ids: IntArray, word_columns: IntArray, counts: IntArray
) -> None:
    """`word_columns` is each word's column in `counts`, or -1 if it is not a reference."""
    sentence_columns = np.empty(counts.shape[1], np.uint32)
    for sentence in range(len(indptr) - 1):
        words = word_ids[indptr[sentence] : indptr[sentence + 1]]
        column_count = 0
        for word in words:
            if word >= 0 and word_columns[word] >= 0:
                sentence_columns[column_count] = word_columns[word]
                column_count += 1
        for word in words:
            if word >= 0:
                for i in range(column_count):
                    counts[word, sentence_columns[i]] += 1
