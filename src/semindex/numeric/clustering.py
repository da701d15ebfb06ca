"""Normalization and k-means clustering of dense vectors."""

import warnings

import numpy as np

from semindex.numeric.jit import Float32Array, IntArray

_KMEANS_ITERATION_COUNT = 15


def center_and_normalize(vectors: Float32Array) -> Float32Array:
    """Subtract the mean of the nonzero rows, and scale to unit length. A zero row stays zero."""
    is_nonzero = vectors.any(axis=1, keepdims=True)
    centered = (vectors - vectors.sum(axis=0) / np.maximum(is_nonzero.sum(), 1)) * is_nonzero
    norms = np.linalg.norm(centered, axis=1, keepdims=True)
    return np.asarray(centered / (norms + 1e-9), np.float32)


def cluster_vectors(vectors: Float32Array, cluster_count: int, seed: int) -> IntArray:
    """Return each row's k-means cluster. Empty clusters are dropped from the numbering."""
    from scipy.cluster.vq import kmeans2

    with warnings.catch_warnings(action="ignore"):  # SciPy warns about empty clusters
        _, clusters = kmeans2(
            vectors, cluster_count, _KMEANS_ITERATION_COUNT, minit="points", rng=seed
        )
    return np.unique(clusters, return_inverse=True)[1]
