"""A classifier's features: words, BOW+ or flattened DSE, or the LDA topics of any of them."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import (
    build_count_matrix,
    expand_row_indices,
    gather_row_entries,
    replace_data,
    stack_matrices,
)
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.baselines.settings import ClassifierSettings
from semindex.scorers.candidates import TokenAttributions
from semindex.scorers.dse.encoded_corpus import build_encoded_corpus
from semindex.scorers.dse.sequence import UNKNOWN_ID, SequenceEncoder, find_content_tokens
from semindex.scorers.dse.topics import fit_topics, infer_topic_mixtures
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix = Any  # (documents, features), as a NumPy array or a SciPy matrix

_DIMENSION_COUNT = 50
_EXTENSION_WEIGHT = 0.5  # the norm of BOW+'s extension words, relative to that of its words


class FeatureExtractor(NamedTuple):
    """The optional fields select the representation."""

    term_count: Annotated[int, StoredAs("term_count")]
    encoder: Annotated[SequenceEncoder | None, StoredAs("sequencer")] = None  # BOW+ and DSE
    extension_idf: Annotated[Float32Array | None, StoredAs("idf")] = None  # BOW+
    embeddings: Annotated[Float32Array | None, StoredAs("vectors")] = None  # DSE without LDA
    topics: Annotated[Float32Array | None, StoredAs("topics")] = None  # LDA

    def extract_features(self, batch: Batch) -> Matrix:
        """Return a row of unit length for each document."""
        from scipy import sparse

        if self.topics is not None:
            return np.sqrt(infer_topic_mixtures(self.topics, self.count_words(batch)))
        if self.encoder is None:
            return batch.vectors.to_scipy(self.term_count)
        if self.embeddings is not None:
            embedded = self.embeddings[self.encoder.encode_batch(batch).ids]
            return _normalize_rows(embedded.reshape(len(batch.documents), -1))
        counts = _count_extensions(self.encoder, batch)
        extensions = replace_data(counts, np.log1p(counts.data)) * self.extension_idf
        blocks = [
            batch.vectors.to_scipy(self.term_count),
            _normalize_rows(extensions) * _EXTENSION_WEIGHT,
        ]
        return _normalize_rows(sparse.hstack(blocks, format="csr"))

    def count_words(self, batch: Batch) -> csr_array:
        """Return LDA's input. LDA requires counts, so it reads DSE's ids and not their vectors."""
        from scipy import sparse

        if self.encoder is not None and self.extension_idf is None:
            ids = self.encoder.encode_batch(batch).ids.reshape(len(batch.documents), -1)
            is_known = ids != UNKNOWN_ID
            shape = len(ids), self.encoder.id_count
            return build_count_matrix(np.nonzero(is_known)[0], ids[is_known], shape)
        word_matrix = batch.vectors.to_scipy(self.term_count).sign()
        if self.encoder is None:
            return word_matrix
        extension_matrix = _count_extensions(self.encoder, batch).sign()
        return sparse.hstack([word_matrix, extension_matrix], format="csr")

    def attribute_tokens(
        self, batch: Batch, document_indices: IntArray, gradients: Float32Array
    ) -> TokenAttributions:
        """Return each word's contribution to a score, given (queries, features) `gradients`."""
        queries: IntArray
        if self.encoder is not None and self.extension_idf is None:
            sequences = self.encoder.encode_batch(batch).select_documents(document_indices)
            queries, positions = np.nonzero(sequences.token_indices >= 0)
            first_tokens = last_tokens = sequences.token_indices[queries, positions]
            ids = sequences.ids[queries, positions]
            values = np.ones(len(positions), np.float32)
        else:
            vectors = batch.vectors
            queries, entry_indices = gather_row_entries(vectors.indptr, document_indices)
            first_tokens = vectors.first_tokens[entry_indices]
            last_tokens = vectors.last_tokens[entry_indices]
            ids = vectors.term_ids[entry_indices, None]
            values = vectors.weights[entry_indices]
        if self.topics is not None:
            word_topics = self.topics[ids[:, 0]]
            centered = gradients - gradients.mean(axis=1, keepdims=True)
            weights = (word_topics * centered[queries]).sum(axis=1) / word_topics.sum(axis=1)
        elif self.embeddings is not None:
            shape = len(gradients), -1, ids.shape[1], self.embeddings.shape[1]
            position_gradients = gradients.reshape(shape)[queries, positions]
            weights = (position_gradients * self.embeddings[ids]).sum(axis=(1, 2))
        else:
            weights = gradients[queries, ids[:, 0]]
        return TokenAttributions(queries, first_tokens, last_tokens, weights * values)


def fit_feature_extractor(
    settings: ClassifierSettings, corpus: Corpus, context: TrainingContext, options: NetworkOptions
) -> FeatureExtractor:
    """Return the extractor for the representation in `settings`."""
    extractor = FeatureExtractor(corpus.term_count)
    if settings.sources:
        encoded_corpus = build_encoded_corpus(corpus, settings.sources, context, options)
        encoder = encoded_corpus.encoder
        extractor = extractor._replace(encoder=encoder)
        if settings.representation == "bow+":
            counts = stack_matrices([_count_extensions(encoder, s.batch) for s in corpus.shards])
            idf = np.log((counts.shape[0] + 1) / (counts.sign().sum(axis=0) + 1))
            extractor = extractor._replace(extension_idf=idf.astype(np.float32))
        elif not settings.use_lda:
            embeddings = encoded_corpus.build_embeddings(
                settings.sources, options, _DIMENSION_COUNT, context.seed
            )
            extractor = extractor._replace(embeddings=embeddings)
    if settings.use_lda:
        counts = stack_matrices([extractor.count_words(shard.batch) for shard in corpus.shards])
        extractor = extractor._replace(topics=fit_topics(counts, context.seed))
    return extractor


def _count_extensions(encoder: SequenceEncoder, batch: Batch) -> csr_array:
    """Return each document's number of words in each category, entity class and topic."""
    from scipy import sparse

    ids, _, topic_mixtures = encoder.encode_tokens(batch)
    indptr = batch.token_batch.indptr
    content_tokens = find_content_tokens(batch.token_batch)
    rows, columns = np.nonzero(ids[content_tokens] >= encoder.first_extension_id)
    tokens = content_tokens[rows]
    extension_counts = build_count_matrix(
        expand_row_indices(indptr)[tokens],
        ids[tokens, columns] - encoder.first_extension_id,
        (len(topic_mixtures), encoder.id_count - encoder.first_extension_id),
    )
    topic_counts = np.floor(topic_mixtures * np.diff(indptr).astype(np.float32)[:, None])
    return sparse.hstack([extension_counts, sparse.csr_array(topic_counts)], format="csr")


def _normalize_rows(matrix: Matrix) -> Matrix:
    scaled = matrix * (1 / np.sqrt((matrix * matrix).sum(axis=1) + 1e-12))[:, None]
    return scaled if isinstance(scaled, np.ndarray) else scaled.tocsr()
