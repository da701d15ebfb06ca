"""Fit a sequence encoder on a corpus, and encode its documents."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semindex.corpus.corpus import Corpus, NoteCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.errors import SemindexError
from semindex.numeric.clustering import center_and_normalize
from semindex.numeric.hashing import HashIndex, build_hash_index
from semindex.numeric.jit import Float32Array, IntArray
from semindex.scorers.dse.categories import (
    MIN_CATEGORY_DOCUMENT_COUNT,
    fit_category_assigner,
    generate_hierarchy_links,
)
from semindex.scorers.dse.entities import fit_entity_extractor
from semindex.scorers.dse.sequence import (
    SequenceBatch,
    SequenceEncoder,
    concatenate_sequences,
    find_content_tokens,
)
from semindex.scorers.dse.sources import DseSources
from semindex.scorers.dse.vectors import embed_names, load_word_vectors, train_word_vectors
from semindex.scorers.options import NetworkOptions
from semindex.text.terms import find_word_ids

_MAX_WORD_COUNT = 60_000
_MIN_OCCURRENCE_COUNT = 4
_MAX_SEQUENCE_LENGTH = 400


class EncodedCorpus(NamedTuple):
    """The first partition of a corpus, and the encoder that was fitted on it."""

    encoder: SequenceEncoder
    sequences: SequenceBatch
    document_word_ids: list[IntArray]  # untruncated, without stop words and unknown words
    extension_names: list[str]  # of the categories and the entity classes

    def build_embeddings(
        self, sources: DseSources, options: NetworkOptions, dimension_count: int, seed: int
    ) -> Float32Array:
        """Return a vector for each id. An extension word's is that of the words in its name."""
        word_index = self.encoder.word_index
        if sources.vectors == "file" and options.word_vectors:
            vectors = load_word_vectors(Path(options.word_vectors), word_index, dimension_count)
        else:
            word_count = self.encoder.first_extension_id
            vectors = train_word_vectors(self.document_word_ids, word_count, dimension_count, seed)
        vectors = center_and_normalize(vectors)
        return np.vstack([vectors, embed_names(self.extension_names, word_index, vectors)])


def build_encoded_corpus(
    corpus: Corpus,
    sources: DseSources,
    context: TrainingContext,
    options: NetworkOptions,
    *,
    length_factor: float = 1,
    max_term_count: int = 0,
) -> EncodedCorpus:
    """Select the words, categories and entities of the first partition, and encode it.

    The sequence length is `length_factor` times the mean document length.
    """
    corpus = corpus.split_partitions(context.network_partition_size)[0]
    word_index = _select_words(corpus)
    document_word_ids: list[IntArray] = []
    for shard in corpus.shards:
        token_batch = shard.token_batch
        content_tokens = find_content_tokens(token_batch)
        word_ids = find_word_ids(word_index, token_batch.tokens)[content_tokens] + 1
        document_starts = np.searchsorted(content_tokens, token_batch.indptr[1:-1])
        document_word_ids += np.split(word_ids, document_starts)
    mean_length = np.mean(list(map(len, document_word_ids)))
    sequence_length = int(np.clip(round(length_factor * mean_length), 1, _MAX_SEQUENCE_LENGTH))
    document_word_ids = [word_ids[word_ids > 0] for word_ids in document_word_ids]

    links: Iterable[tuple[str, str]] = ()
    if sources.categories == "tree":
        links = generate_hierarchy_links(corpus.vocabulary)
    elif sources.categories == "wikipedia" and options.wikipedia:
        links = options.wikipedia
    category_assigner, category_names = fit_category_assigner(corpus, word_index, links)
    if sources.categories == "wikipedia" and not category_assigner.category_count:
        raise SemindexError(
            "no category of wikipedia (--wikipedia) has anchors in at least "
            f"{MIN_CATEGORY_DOCUMENT_COUNT} documents; check the file"
        )
    entity_extractor, class_names = fit_entity_extractor(
        corpus,
        sources.entities,
        document_word_ids,
        word_count=len(word_index.hashes) + 1,
        max_term_count=max_term_count,
        crf=options.crf,
        seed=context.seed,
    )
    encoder = SequenceEncoder(word_index, sequence_length, category_assigner, entity_extractor)
    sequences = encode_corpus(encoder, corpus, context)
    entity_extractor, mentions = entity_extractor.prune_entities(sequences.mentions)
    return EncodedCorpus(
        encoder._replace(entity_extractor=entity_extractor),
        sequences._replace(mentions=mentions),
        document_word_ids,
        category_names + class_names,
    )


def encode_corpus(
    encoder: SequenceEncoder, corpus: Corpus, context: TrainingContext
) -> SequenceBatch:
    """Return the sequences of every document of `corpus`."""
    batches = context.map_local(lambda shard: encoder.encode_batch(shard.batch), corpus.shards)
    return concatenate_sequences(list(batches))


def _select_words(corpus: Corpus) -> HashIndex:
    """Return the most frequent words. For patient data, only those that enough patients share."""
    token_hashes = []
    for shard in corpus.shards:
        token_batch = shard.token_batch
        word_indices = token_batch.tokens.word_indices[find_content_tokens(token_batch)]
        token_hashes.append(token_batch.tokens.word_hashes.terms[word_indices])
    hashes, counts = np.unique(np.concatenate(token_hashes), return_counts=True)
    if isinstance(corpus, NoteCorpus):
        is_shared = np.isin(hashes, corpus.cooccurrence.word_index.hashes)
        counts = np.where(is_shared, counts + _MIN_OCCURRENCE_COUNT, 0)
    elif corpus.allowlist is not None:
        counts = np.where(np.isin(hashes, corpus.allowlist.terms.hashes), counts, 0)
    selected = np.argsort(-counts, kind="stable")[:_MAX_WORD_COUNT]
    selected = selected[counts[selected] >= _MIN_OCCURRENCE_COUNT]
    if not len(selected):
        raise SemindexError(
            f"a network requires words that occur at least {_MIN_OCCURRENCE_COUNT} times, and the "
            "corpus has none that a model may store; add documents"
        )
    return build_hash_index(np.sort(hashes[selected]))
