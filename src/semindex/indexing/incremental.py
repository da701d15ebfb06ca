"""Update a model with new documents, without its training corpus.

Counts are added. Classifiers change as little as possible, and mostly on new terms, so that they
keep their earlier behavior. The ranker changes only for labels whose documents are mostly new, and
a network does not change.
"""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from semindex._version import __version__
from semindex.corpus.allowlist import find_learnable_terms
from semindex.corpus.corpus import IncrementalCorpus
from semindex.corpus.examples import (
    Example,
    count_label_uses,
    resolve_examples,
    select_labeled_documents,
)
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.data.document import Document
from semindex.data.label_spellings import choose_label_names, fold_spelling
from semindex.data.vocabulary import Concept, Vocabulary
from semindex.errors import SemindexError
from semindex.indexing.candidate_generation import ScorerPipeline
from semindex.indexing.label_features import update_label_features
from semindex.indexing.manifest import summarize_vocabulary
from semindex.indexing.model import Model
from semindex.indexing.out_of_fold import OutOfFoldScorer
from semindex.indexing.ranker import Ranker
from semindex.indexing.ranker_training import fit_label_embeddings
from semindex.indexing.year_range import drop_uncovered_years, get_covered_years
from semindex.numeric.hashing import build_hash_index, find_hashes
from semindex.numeric.jit import HashArray, IntArray
from semindex.numeric.lazy_sequence import LazySequence
from semindex.numeric.sparse import build_label_matrix
from semindex.scorers.base import AnyScorer
from semindex.text.batch import Batch, TokenBatch, batch_documents
from semindex.text.terms import Dictionary, TermCounts

logger = logging.getLogger(__name__)

_PRIOR_DOCUMENT_WEIGHT = 0.25  # of an earlier document with a term, relative to a new one
# Refitting a label's embedding requires this many new documents with the label, and in total.
_MIN_REFIT_LABEL_FREQUENCY = 10
_MIN_REFIT_DOCUMENT_COUNT = 100
_MAX_REFIT_FOLD_SIZE = 4000


def update_model(
    model: Model,
    documents: list[Document],
    extra_vocabulary: Vocabulary | None,
    *,
    source_name: str,
    thread_count: int | None,
) -> Model:
    """Return a new model. `extra_vocabulary` may have concepts that `model` lacks."""
    manifest = model.manifest
    if not model.supports_update:
        raise SemindexError(
            f"a model of the preset {manifest.preset.name} does not support learn, as default, "
            "fast and best do; train it again with the new documents"
        )
    # The ranker is not refitted, so the new documents do not extend the covered years.
    covered_years = get_covered_years(model)
    labeled_documents = select_labeled_documents(
        LazySequence.from_items(drop_uncovered_years(documents, covered_years)),
        min_count=1,
        source_name=source_name,
        allow_undecided=True,
    )
    vocabulary = _extend_vocabulary(model.vocabulary, extra_vocabulary, labeled_documents)
    examples = list(resolve_examples(labeled_documents, vocabulary))
    if not examples:
        raise SemindexError(f"{source_name}: no document has a usable label; check the labels")

    context = TrainingContext(seed=manifest.training.seed, thread_count=thread_count)
    corpus = _build_incremental_corpus(model, examples, vocabulary)
    scorers = _update_scorers(model.scorers, corpus, context)
    label_features = update_label_features(model.ranker.label_features, corpus, context)
    ranker = model.ranker._replace(label_features=label_features)
    ranker = _refit_label_embeddings(model, ranker, examples, corpus, context)
    training_summary = replace(
        manifest.training,
        learned_document_count=manifest.training.learned_document_count + len(examples),
        seen_label_count=int(np.count_nonzero(label_features.frequencies)),
        covered_years=covered_years,
    )
    manifest = replace(
        manifest,
        package_version=__version__,
        vocabulary=summarize_vocabulary(vocabulary),
        training=training_summary,
    )
    return Model(manifest, vocabulary, corpus.dictionary, scorers, ranker)


def _update_scorers(
    scorers: Sequence[AnyScorer], corpus: IncrementalCorpus, context: TrainingContext
) -> list[AnyScorer]:
    updated_scorers = []
    parameters_by_tag: dict[str, Any] = {}
    for scorer in scorers:
        parameters = scorer.update_parameters(corpus, context, parameters_by_tag)
        parameters_by_tag[scorer.settings.type_tag] = parameters
        if parameters is scorer.parameters:
            updated_scorers.append(scorer)  # which keeps any network that it has loaded
        else:
            updated_scorers.append(type(scorer)(scorer.settings, parameters, scorer.device))
    return updated_scorers


def _refit_label_embeddings(
    model: Model,
    ranker: Ranker,
    examples: list[Example],
    corpus: IncrementalCorpus,
    context: TrainingContext,
) -> Ranker:
    """Return `ranker` with refitted embeddings for the labels whose documents are mostly new.

    As in training, it is fitted on out-of-fold output, here from two folds of `examples`.
    """
    new_frequencies = corpus.label_frequencies
    is_mostly_new = 2 * new_frequencies > corpus.total_label_frequencies
    labels = np.flatnonzero((new_frequencies >= _MIN_REFIT_LABEL_FREQUENCY) & is_mostly_new)
    if not len(labels) or len(examples) < _MIN_REFIT_DOCUMENT_COUNT:
        return ranker
    folds = [examples[start::2][:_MAX_REFIT_FOLD_SIZE] for start in (0, 1)]
    batches = []
    for training_fold, holdout_fold in folds, reversed(folds):
        fold_corpus = _build_incremental_corpus(model, training_fold, corpus.vocabulary)
        scorers = _update_scorers(model.scorers, fold_corpus, context)
        fold_scorer = OutOfFoldScorer(
            ScorerPipeline(scorers, ranker.label_features, fold_corpus.total_label_frequencies),
            fold_corpus.dictionary,
            len(corpus.vocabulary),
            model.manifest.preset.terms.use_bigrams,
            context,
        )
        batches += fold_scorer.score_examples(holdout_fold)
    return fit_label_embeddings(ranker, labels, batches, context.seed)


def _extend_vocabulary(
    vocabulary: Vocabulary, extra_vocabulary: Vocabulary | None, documents: LazySequence[Document]
) -> Vocabulary:
    """Append the new concepts of `extra_vocabulary`, then one for each label that neither has."""
    extra_concepts = [
        concept for concept in extra_vocabulary or () if concept.id not in vocabulary.label_indices
    ]
    if extra_concepts:
        vocabulary = Vocabulary([*vocabulary, *extra_concepts], vocabulary.name)
    new_names = _find_new_label_names(vocabulary, documents)
    if not new_names:
        return vocabulary
    logger.warning(
        "added %d labels that the vocabulary lacked, such as %s",
        len(new_names),
        ", ".join(map(repr, new_names[:5])),
    )
    return Vocabulary([*vocabulary, *(Concept(name, name) for name in new_names)], vocabulary.name)


def _find_new_label_names(vocabulary: Vocabulary, documents: LazySequence[Document]) -> list[str]:
    """Return the names of the documents' labels that `vocabulary` lacks."""
    use_counts = count_label_uses(documents)
    # `find_label_index` ignores a star or qualifier, but a concept `news` that was derived from a
    # label is not `news/history`.
    derived_names = [c.id for c in vocabulary if c == Concept(c.id, c.id)]
    derived_labels = {vocabulary.label_indices[name] for name in derived_names}
    candidate_counts = {
        label: use_count
        for label, use_count in use_counts.items()
        if (index := vocabulary.find_label_index(label)) is None or index in derived_labels
    }
    existing_spellings = set(map(fold_spelling, derived_names))
    names = choose_label_names(candidate_counts, context_labels=[*derived_names, *use_counts])
    return [name for name in names if fold_spelling(name) not in existing_spellings]


def _build_incremental_corpus(
    model: Model, examples: list[Example], vocabulary: Vocabulary
) -> IncrementalCorpus:
    use_bigrams = model.manifest.preset.terms.use_bigrams
    documents = [example.document for example in examples]
    document_batches = list(batch_documents(documents))
    token_batches = list(map(TokenBatch.from_documents, document_batches))
    term_counts = [batch.count_terms(use_bigrams=use_bigrams) for batch in token_batches]
    learnable_hashes = find_learnable_terms(
        documents,
        use_bigrams=use_bigrams,
        model_has_patients=model.manifest.training.patient_count is not UNSET,
    )
    dictionary, previous_term_ids = _extend_dictionary(
        model.dictionary, term_counts, learnable_hashes
    )

    label_count = len(vocabulary)
    label_matrix = build_label_matrix([example.labels for example in examples], label_count)
    idf = dictionary.compute_idf()
    shards = []
    start = 0
    for shard_documents, token_batch, counts in zip(
        document_batches, token_batches, term_counts, strict=True
    ):
        batch = Batch(shard_documents, token_batch, dictionary.compute_tfidf(counts, idf))
        shards.append(Shard(batch, label_matrix[start : start + len(shard_documents)]))
        start += len(shard_documents)

    label_frequencies = np.bincount(label_matrix.indices, minlength=label_count).astype(np.uint32)
    label_frequencies[: len(model.vocabulary)] += model.ranker.label_features.frequencies
    previous_frequencies = np.zeros(len(idf), np.float32)
    previous_frequencies[previous_term_ids] = model.dictionary.document_frequencies
    new_frequencies = dictionary.document_frequencies.astype(np.float32) - previous_frequencies
    weighted_frequencies = new_frequencies + _PRIOR_DOCUMENT_WEIGHT * previous_frequencies
    undecided_labels = [example.undecided_labels for example in examples]
    return IncrementalCorpus(
        shards,
        vocabulary,
        dictionary,
        undecided_matrix=build_label_matrix(undecided_labels, label_count),
        previous_term_ids=previous_term_ids,
        total_label_frequencies=label_frequencies,
        term_novelty=new_frequencies / weighted_frequencies,
    )


def _extend_dictionary(
    previous: Dictionary, term_counts: Sequence[TermCounts], learnable_hashes: HashArray | None
) -> tuple[Dictionary, IntArray]:
    """Return the extended dictionary, and the new id of each term of `previous`.

    Every new word is added, and each bigram that is in two documents. With patient ids, only
    `learnable_hashes` are added.
    """
    term_hashes = np.concatenate([counts.hashes for counts in term_counts])
    new_hashes = learnable_hashes
    if new_hashes is None:
        distinct_hashes, frequencies = np.unique(term_hashes, return_counts=True)
        is_word = np.concatenate([c.first_tokens == c.last_tokens for c in term_counts])
        new_hashes = np.append(distinct_hashes[frequencies > 1], term_hashes[is_word])
    term_index = build_hash_index(np.union1d(previous.term_index.hashes, new_hashes))
    previous_term_ids = find_hashes(term_index, previous.term_index.hashes)

    term_ids = find_hashes(term_index, term_hashes)
    term_count = len(term_index.hashes)
    totals = np.bincount(term_ids[term_ids >= 0], minlength=term_count).astype(np.uint32)
    totals[previous_term_ids] += previous.document_frequencies
    document_count = previous.document_count + sum(len(c.indptr) - 1 for c in term_counts)
    return Dictionary(term_index, totals, document_count), previous_term_ids
