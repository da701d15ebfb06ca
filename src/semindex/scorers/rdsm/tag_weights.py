"""A linear classifier for each class, over binary semantic tags."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np

from semindex.numeric.hashing import HashIndex, build_hash_index, find_hashes
from semindex.numeric.jit import Float32Array, HashArray, IntArray
from semindex.numeric.sparse import gather_row_entries
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.candidates import Candidates, TokenAttributions, add_dense_candidates
from semindex.scorers.rdsm.tag_encoder import Ngrams, TagEncoder
from semindex.text.batch import Batch


class ClassTagWeights(NamedTuple):
    """The classifier of one class."""

    tags: HashArray
    weights: Float32Array
    intercept: float


class TagMatch(NamedTuple):
    """The n-gram whose tag has the highest weight for a (document, label) query."""

    query_index: int
    expression: str  # see `TagEncoder.format_tag`
    first_token: int
    last_token: int


class TagWeights(NamedTuple):
    """The classifiers of all classes. They share one index, since a tag's hash covers its class."""

    encoder: Annotated[TagEncoder, StoredAs("tagging")]
    tag_index: Annotated[HashIndex, StoredAs("tags")]
    weights: Annotated[Float32Array, StoredAs("weights")]  # the last is 0, for unknown tags
    intercepts: Annotated[Float32Array, StoredAs("intercepts")]

    @classmethod
    def from_classes(cls, encoder: TagEncoder, classes: Sequence[ClassTagWeights]) -> TagWeights:
        """Merge the classifiers, omitting the tags whose weight is 0."""
        tags = np.concatenate([classifier.tags for classifier in classes])
        weights = np.concatenate([classifier.weights for classifier in classes])
        intercepts = np.array([classifier.intercept for classifier in classes], np.float32)
        kept_indices = np.flatnonzero(weights)
        kept_indices = kept_indices[np.argsort(tags[kept_indices])]
        weights = np.append(weights[kept_indices], 0).astype(np.float32)
        return cls(encoder, build_hash_index(tags[kept_indices]), weights, intercepts)

    def add_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        """Add the best classes to `candidates`, with the margin as the only feature."""
        ngrams = self.encoder.find_ngrams(batch.token_batch)
        margins = np.tile(self.intercepts, (len(batch.documents), 1))
        for label, chunk in product(range(len(self.intercepts)), self.encoder.split_subsets()):
            tag_matrix = self.encoder.encode_ngrams(ngrams, label, self.tag_index, chunk)
            margins[:, label] += tag_matrix @ self.weights[:-1]
        add_dense_candidates(margins[None], candidates, max_candidates)

    def compute_attributions(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        """Return each n-gram of each query, with the sum of its tags' weights."""
        ngrams = self.encoder.find_ngrams(batch.token_batch)
        query_indices, ngram_indices = gather_row_entries(ngrams.indptr, document_indices)
        weight_sums = np.zeros(len(ngram_indices), np.float32)
        for rows, weights in self._iterate_weights(ngrams, ngram_indices, labels[query_indices]):
            weight_sums[rows] = weights.sum(axis=1)
        first_tokens = ngrams.first_tokens[ngram_indices]
        last_tokens = first_tokens + ngrams.word_indices.shape[1] - 1
        return TokenAttributions(query_indices, first_tokens, last_tokens, weight_sums)

    def find_top_tags(
        self,
        batch: Batch,
        document_indices: IntArray,
        labels: IntArray,
        reference_names: Sequence[str],
    ) -> Iterator[TagMatch]:
        """Yield each query's top tag with a positive weight. No match starts at a stop word."""
        ngrams = self.encoder.find_ngrams(batch.token_batch)
        tokens = batch.token_batch.tokens
        query_indices, ngram_indices = gather_row_entries(ngrams.indptr, document_indices)
        top_weights = np.zeros(len(ngram_indices))
        top_subsets = np.zeros(len(ngram_indices), np.int64)
        for rows, weights in self._iterate_weights(ngrams, ngram_indices, labels[query_indices]):
            top_weights[rows] = weights.max(axis=1)
            top_subsets[rows] = weights.argmax(axis=1)
        first_tokens = ngrams.first_tokens[ngram_indices]
        top_weights[tokens.word_hashes.is_stop_word[tokens.word_indices[first_tokens]]] = 0
        order = np.lexsort((-top_weights, query_indices))
        for i in order[np.unique(query_indices[order], return_index=True)[1]]:
            if top_weights[i] > 0 and self.encoder.subsets.size:
                word_ids = ngrams.word_ids[ngrams.word_indices[ngram_indices[i]]]
                label = labels[query_indices[i]]
                expression = self.encoder.format_tag(
                    word_ids, label, top_subsets[i], reference_names
                )
                first_token = int(first_tokens[i])
                last_token = first_token + len(word_ids) - 1
                yield TagMatch(query_indices[i], expression, first_token, last_token)

    def _iterate_weights(
        self, ngrams: Ngrams, ngram_indices: IntArray, labels: IntArray
    ) -> Iterator[tuple[IntArray, Float32Array]]:
        """Yield each class's indices in `labels`, and weights of shape (indices, subsets)."""
        for label in np.unique(labels).tolist():
            rows = np.flatnonzero(labels == label)
            class_ngrams = ngrams._replace(word_indices=ngrams.word_indices[ngram_indices[rows]])
            tags = self.encoder.hash_ngrams(class_ngrams, label)
            yield rows, self.weights[find_hashes(self.tag_index, tags.ravel())].reshape(tags.shape)
