"""Related citations: the most similar training documents vote for their labels."""

from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import CsrMatrix, build_indptr, gather_row_entries
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.base import ScorerSettings
from semindex.scorers.baselines.base import BaselineScorer
from semindex.scorers.candidates import Candidates, TokenAttributions, add_dense_candidates
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_DOCUMENT_CHUNK_SIZE = 64  # each document has a dense row over all training documents, or labels


class NeighborSettings(ScorerSettings, frozen=True, tag="neighbours"):
    """The settings of k-nearest neighbors."""

    max_candidates: int = msgspec.field(default=112, name="fill_to")
    neighbor_count: int = msgspec.field(default=30, name="voters")


class NeighborParameters(NamedTuple):
    """The TF-IDF vector and the labels of every training document."""

    postings: Annotated[CsrMatrix, StoredAs("postings")]  # (terms, documents)
    label_matrix: Annotated[CsrMatrix, StoredAs("truth")]  # (documents, labels)
    label_count: Annotated[int, StoredAs("label_count")]
    neighbor_count: Annotated[int, StoredAs("voters")]


class NeighborScorer(BaselineScorer[NeighborSettings, NeighborParameters]):
    """Score a label by its fraction of the neighbors' votes."""

    settings_type = NeighborSettings
    parameters_type = NeighborParameters
    evidence_type = "words"

    @classmethod
    def fit_parameters(
        cls,
        settings: NeighborSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> NeighborParameters:
        return NeighborParameters(
            CsrMatrix.from_scipy(corpus.tfidf_matrix.T.tocsr()),
            CsrMatrix.from_scipy(corpus.label_matrix),
            len(corpus.vocabulary),
            min(settings.neighbor_count, corpus.label_matrix.shape[0]),
        )

    @property
    def feature_count(self) -> int:
        return 2

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        votes = self._find_neighbors(batch) @ self._build_label_matrix()
        for start in range(0, len(batch.documents), _DOCUMENT_CHUNK_SIZE):
            rows = slice(start, start + _DOCUMENT_CHUNK_SIZE)
            fractions = votes[rows].toarray().astype(np.float32)
            row_candidates = Candidates._make(array[rows] for array in candidates)
            dense_features = np.stack([fractions, np.sqrt(fractions)])
            add_dense_candidates(dense_features, row_candidates, max_candidates)

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        """Return the terms that a document shares with its neighbors that have the label."""
        vectors = batch.vectors
        has_label = self._build_label_matrix().T.tocsr()[labels]
        neighbor_weights = self._find_neighbors(batch)[document_indices] * has_label
        queries, entry_indices = gather_row_entries(vectors.indptr, document_indices)
        weights = vectors.weights[entry_indices]
        if len(entry_indices):
            term_weights = neighbor_weights @ self._build_postings_matrix().T
            weights = term_weights[queries, vectors.term_ids[entry_indices]] * weights
        first_tokens = vectors.first_tokens[entry_indices]
        return TokenAttributions(queries, first_tokens, vectors.last_tokens[entry_indices], weights)

    def _build_label_matrix(self) -> csr_array:
        return self.parameters.label_matrix.to_scipy(self.parameters.label_count)

    def _build_postings_matrix(self) -> csr_array:
        return self.parameters.postings.to_scipy(len(self.parameters.label_matrix.indptr) - 1)

    def _find_neighbors(self, batch: Batch) -> csr_array:
        """Return (documents, training documents) weights: the normalized squared cosines."""
        from scipy import sparse

        neighbor_count = self.parameters.neighbor_count
        postings = self._build_postings_matrix()
        vectors = batch.vectors.to_scipy(postings.shape[0])
        document_count = vectors.shape[0]
        index_chunks = []
        weight_chunks = []
        for start in range(0, document_count, _DOCUMENT_CHUNK_SIZE):
            cosines = (vectors[start : start + _DOCUMENT_CHUNK_SIZE] @ postings).toarray()
            neighbors = np.sort(np.argpartition(-cosines, neighbor_count - 1)[:, :neighbor_count])
            squares = np.take_along_axis(cosines, neighbors, 1) ** 2
            index_chunks.append(neighbors)
            weight_chunks.append(squares / (squares.sum(axis=1, keepdims=True) + 1e-9))
        indptr = build_indptr([neighbor_count] * document_count)
        arrays = np.vstack(weight_chunks).ravel(), np.vstack(index_chunks).ravel(), indptr
        return sparse.csr_array(arrays, (document_count, postings.shape[1]))
