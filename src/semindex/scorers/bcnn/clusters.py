"""The label clusters of B-CNN's two-level output."""

import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.numeric.clustering import center_and_normalize, cluster_vectors
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import build_binary_matrix, build_indptr
from semindex.scorers.bcnn.settings import BcnnSettings
from semindex.scorers.dse.encoded_corpus import EncodedCorpus
from semindex.scorers.dse.vectors import embed_names


def cluster_labels(
    settings: BcnnSettings,
    corpus: Corpus,
    encoded_corpus: EncodedCorpus,
    embeddings: Float32Array,
    seed: int,
) -> tuple[IntArray, IntArray]:
    """Return each label's leaf (-1 for a label without documents), and each cluster's size."""
    encoder = encoded_corpus.encoder
    word_vectors = embeddings[: encoder.first_extension_id]
    seen_labels = np.flatnonzero(corpus.label_frequencies)
    names = [corpus.vocabulary.concepts[label].name for label in seen_labels]
    name_vectors = embed_names(names, encoder.word_index, word_vectors)

    documents = encoded_corpus.document_word_ids
    indptr = build_indptr(list(map(len, documents)))
    word_matrix = build_binary_matrix(indptr, np.concatenate(documents), len(word_vectors))
    label_matrix = corpus.label_matrix[: len(documents)][:, seen_labels]
    usage_vectors = center_and_normalize(
        label_matrix.T @ center_and_normalize(word_matrix @ word_vectors)
    )
    # A name such as C14 has no known word, so only its documents can describe the label.
    uses_documents = settings.use_label_documents | ~name_vectors.any(axis=1, keepdims=True)
    label_vectors = center_and_normalize(
        np.where(uses_documents, name_vectors + usage_vectors, name_vectors)
    )

    architecture = settings.architecture
    labels_per_cluster = architecture.labels_per_cluster or len(seen_labels) ** 0.5
    cluster_count = min(
        architecture.max_cluster_count, round(len(seen_labels) / labels_per_cluster)
    )
    clusters = cluster_vectors(label_vectors, cluster_count, seed)
    label_leaves = np.full(len(corpus.vocabulary), -1, np.int64)
    label_leaves[seen_labels[np.argsort(clusters, kind="stable")]] = np.arange(len(seen_labels))
    return label_leaves, np.bincount(clusters)
