"""A 2-D embedding of labels, in which labels whose documents share words are close."""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.manifold import TSNE

from semindex.data.document import Document
from semindex.numeric.clustering import center_and_normalize, cluster_vectors
from semindex.numeric.sparse import build_label_matrix
from semindex.reports import charts
from semindex.text.batch import TokenBatch
from semindex.text.terms import Dictionary, TermSettings

type LabeledSample = Sequence[tuple[Document, list[int]]]

_MAX_DOCUMENT_COUNT = 5000
_MAX_TEXT_LENGTH = 3000
_MAX_TERM_COUNT = 8000
_MAX_LABEL_COUNT = 300
_MIN_LABEL_COUNT = 4  # also the minimum number of terms
_MAX_CLUSTER_COUNT = 10  # as in Figure 10 of the B-CNN paper
_COMPONENT_COUNT = 30


def render_label_map(sample: LabeledSample, label_names: Sequence[str]) -> str | None:
    """Return the SVG of the most frequent labels, or None if there are too few labels or terms."""
    sample = sample[:: len(sample) // _MAX_DOCUMENT_COUNT + 1]
    label_lists = [labels for _, labels in sample]
    label_counter = Counter(label for labels in label_lists for label in labels)
    documents = [Document(title=d.title, text=d.text[:_MAX_TEXT_LENGTH]) for d, _ in sample]
    term_counts = TokenBatch.from_documents(documents).count_terms(use_bigrams=False)
    dictionary = Dictionary.from_term_counts(
        term_counts, TermSettings(max_term_count=_MAX_TERM_COUNT)
    )
    term_count = len(dictionary.document_frequencies)
    if min(len(label_counter), term_count) < _MIN_LABEL_COUNT:
        return None
    labels, frequencies = np.array(label_counter.most_common(_MAX_LABEL_COUNT)).T
    tfidf_matrix = dictionary.compute_tfidf(term_counts, dictionary.compute_idf()).to_scipy(
        term_count
    )
    label_matrix = build_label_matrix(label_lists, len(label_names))[:, labels]
    centroids = center_and_normalize(
        (label_matrix.T @ tfidf_matrix).toarray() / frequencies[:, None]
    )
    # The leading principal components, from the Gram matrix.
    eigenvalues, eigenvectors = np.linalg.eigh(centroids @ centroids.T)
    components = (eigenvectors * np.sqrt(eigenvalues.clip(0)))[:, -_COMPONENT_COUNT:]
    vectors = center_and_normalize(components)
    tsne = TSNE(perplexity=min(len(labels) / 4, 20), init="random", random_state=0)
    with warnings.catch_warnings(action="ignore"):  # labels that always co-occur are one point
        coordinates = tsne.fit_transform(vectors)
    cluster_count = min(round(len(labels) ** 0.5), _MAX_CLUSTER_COUNT)
    cluster_indices = cluster_vectors(vectors, cluster_count, seed=0)
    names = [label_names[label] for label in labels]
    return charts.plot_label_map(coordinates, cluster_indices, frequencies, names)
