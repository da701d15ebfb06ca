"""The ranker's features of a label that do not depend on the document."""

from typing import Annotated, NamedTuple

import numpy as np

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.hierarchy import ParentTable, build_parent_table
from semindex.corpus.label_pairs import ColumnSource, PreviousCounts, count_top_pairs
from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import CsrMatrix
from semindex.numeric.stored_name import StoredAs

# The columns of `hierarchy_features`, and of `embedding_indices`.
_DEPTH_COLUMN, _HAS_CHILDREN_COLUMN, RECENCY_COLUMN = range(3)
LABEL_EMBEDDING_COLUMN, _BRANCH_EMBEDDING_COLUMN = range(2)
NO_EMBEDDING = 0  # the row shared by all labels and branches that have none

_MAX_EMBEDDED_LABEL_COUNT = 2000
_MIN_EMBEDDED_FREQUENCY = 20
_FREQUENT_LABEL_COUNT = 32
_MAX_COOCCURRING_LABEL_COUNT = 24


class LabelFeatures(NamedTuple):
    """Counts from training, and the vocabulary's hierarchy."""

    frequencies: Annotated[IntArray, StoredAs("frequencies")]
    document_count: Annotated[int, StoredAs("documents")]
    # (labels, labels): the number of documents with both, for each label's strongest pairs.
    cooccurrence_counts: Annotated[CsrMatrix, StoredAs("companions")]
    parent_indptr: Annotated[IntArray, StoredAs("parent_bounds")]
    parents: Annotated[IntArray, StoredAs("parents")]
    hierarchy_features: Annotated[Float32Array, StoredAs("shapes")]  # (labels, 3)
    # (labels, 2): the rows of the label and of its top-level branch in the embedding table.
    embedding_indices: Annotated[IntArray, StoredAs("embeddings")]
    # The second pass uses the probabilities of these labels as features of the document.
    frequent_labels: Annotated[IntArray, StoredAs("leaders")]

    @property
    def embedding_count(self) -> int:
        """The number of rows that the embedding table requires."""
        return int(self.embedding_indices.max()) + 1


def build_label_features(corpus: Corpus, context: TrainingContext) -> LabelFeatures:
    """Return the features of the labels in `corpus`. The most frequent labels get embeddings."""
    frequencies = corpus.label_frequencies
    labels_by_frequency = np.argsort(-frequencies.astype(np.int64), kind="stable")
    embedded_labels = labels_by_frequency[:_MAX_EMBEDDED_LABEL_COUNT]
    embedded_labels = embedded_labels[frequencies[embedded_labels] >= _MIN_EMBEDDED_FREQUENCY]
    branch_names = [
        concept.tree_numbers[0].partition(".")[0] if concept.tree_numbers else ""
        for concept in corpus.vocabulary
    ]
    _, branch_indices = np.unique(branch_names, return_inverse=True)
    embedding_indices = np.zeros((len(branch_names), 2), np.uint32)
    embedding_indices[embedded_labels, LABEL_EMBEDDING_COLUMN] = 1 + np.arange(len(embedded_labels))
    embedding_indices[:, _BRANCH_EMBEDDING_COLUMN] = 1 + len(embedded_labels) + branch_indices

    parent_table, hierarchy_features = _build_hierarchy_features(corpus.vocabulary)
    return LabelFeatures(
        frequencies=frequencies,
        document_count=corpus.label_matrix.shape[0],
        cooccurrence_counts=_count_cooccurrences(corpus, context),
        parent_indptr=parent_table.indptr,
        parents=parent_table.parents,
        hierarchy_features=hierarchy_features,
        embedding_indices=embedding_indices,
        frequent_labels=embedded_labels[:_FREQUENT_LABEL_COUNT],
    )


def update_label_features(
    previous: LabelFeatures, corpus: IncrementalCorpus, context: TrainingContext
) -> LabelFeatures:
    """Return `previous` with the counts and the new labels of `corpus` added.

    A new label has no embedding, for itself or for its branch.
    """
    previous_counts = PreviousCounts(
        previous.cooccurrence_counts, previous.frequencies, corpus.label_priors
    )
    updated = previous._replace(
        frequencies=corpus.total_label_frequencies,
        document_count=corpus.dictionary.document_count,
        cooccurrence_counts=_count_cooccurrences(corpus, context, previous_counts),
    )
    new_label_count = len(corpus.vocabulary) - len(previous.frequencies)
    if not new_label_count:
        return updated
    parent_table, hierarchy_features = _build_hierarchy_features(corpus.vocabulary)
    # The ranker was fitted on the previous recency values, so they must not be rescaled.
    previous_recency = previous.hierarchy_features[:, RECENCY_COLUMN]
    hierarchy_features[:, RECENCY_COLUMN] = np.pad(previous_recency, (0, new_label_count), "edge")
    return updated._replace(
        parent_indptr=parent_table.indptr,
        parents=parent_table.parents,
        hierarchy_features=hierarchy_features,
        embedding_indices=np.pad(previous.embedding_indices, ((0, new_label_count), (0, 0))),
    )


def _count_cooccurrences(
    corpus: Corpus, context: TrainingContext, previous_counts: PreviousCounts | None = None
) -> CsrMatrix:
    pair_counts, _ = count_top_pairs(
        ColumnSource.from_matrix(corpus.label_matrix),
        corpus.label_matrix,
        context,
        max_partner_count=_MAX_COOCCURRING_LABEL_COUNT + 1,  # one is the label itself
        min_pair_count=2,
        previous=previous_counts,
    )
    entries = pair_counts.tocoo()
    entries.data[entries.row == entries.col] = 0
    entries.eliminate_zeros()
    return CsrMatrix.from_scipy(entries.tocsr())


def _build_hierarchy_features(vocabulary: Vocabulary) -> tuple[ParentTable, Float32Array]:
    parent_table = build_parent_table(vocabulary.build_parent_lists())
    features = np.zeros((len(vocabulary), 3), np.float32)
    features[:, _DEPTH_COLUMN] = [
        min((tree_number.count(".") for tree_number in concept.tree_numbers), default=0) / 4
        for concept in vocabulary
    ]
    features[parent_table.parents, _HAS_CHILDREN_COLUMN] = 1
    if len(parent_table.parents):
        # MeSH numbers its headings in order of introduction, and new ones postdate old documents.
        features[:, RECENCY_COLUMN] = np.linspace(0, 2, len(vocabulary))
    return parent_table, features
