"""The label tree has one SVM for each cluster of labels, and one for each label.

A label's SVM is trained only on the documents of its cluster, which makes training cheap. SVMs are
trained in *blocks* of `LANE_COUNT` nodes: the leaves of one cluster, or that many clusters.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.shards import select_shard_vectors
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.intrinsics import LANE_COUNT
from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import CsrMatrix, expand_row_indices, replace_data
from semindex.numeric.svm import SvmChunk, SvmWeights, fit_svms
from semindex.scorers.base import Scorer, ScorerSettings
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.label_clusters import cluster_labels
from semindex.scorers.label_tree_scoring import (
    FEATURE_COUNT,
    LabelTreeParameters,
    attribute_terms,
    score_tree,
)
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch
from semindex.text.terms import Dictionary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FULL_PRUNING_LABEL_COUNT = 10_000  # with fewer labels, the pruning thresholds are scaled down
_UPDATE_THRESHOLD_FACTOR = 0.3  # an update's pruning thresholds, relative to those of training
_ZERO_LOSS_MARGIN = np.float32(-1000)  # a negative document with this margin has no gradient


class LabelTreeSettings(ScorerSettings, frozen=True, tag="linear"):
    max_candidates: int = msgspec.field(default=112, name="fill_to")
    beam_width: int = msgspec.field(default=16, name="beam")  # clusters that may supply candidates
    epoch_count: int = msgspec.field(default=4, name="epochs")
    negative_cost: float = msgspec.field(default=0.25, name="cost")  # the SVM's C
    positive_cost: float = 1.0
    # Higher thresholds give a smaller and faster model; see `_compute_pruning_thresholds`.
    common_term_threshold: float = msgspec.field(default=0.8, name="common_floor")
    rare_term_threshold: float = msgspec.field(default=5.2, name="rare_floor")


class LabelTreeScorer(Scorer[LabelTreeSettings, LabelTreeParameters]):
    """Score a label by the margins of its own SVM and of its cluster's."""

    settings_type = LabelTreeSettings
    parameters_type = LabelTreeParameters
    evidence_type = "words"
    supports_update = True
    is_incremental_classifier = True
    is_low_latency = True

    @classmethod
    def fit_parameters(
        cls,
        settings: LabelTreeSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> LabelTreeParameters:
        labels = cluster_labels(corpus, context, LANE_COUNT)
        cluster_count = _count_blocks(len(labels))
        block_masks = _build_block_masks(corpus.label_matrix[:, labels])
        fit_block = partial(
            _fit_block,
            settings,
            partial(select_shard_vectors, corpus.shards, corpus.shard_offsets),
            _compute_pruning_thresholds(settings, corpus.dictionary, len(labels)),
            cluster_count,
            context.svm_chunk_size,
            context.seed,
        )
        # The last blocks, which classify clusters, take longest, so they start first.
        order = np.roll(np.arange(block_masks.shape[0]), -cluster_count).tolist()
        results = context.map_distributed(fit_block, ((i, block_masks[[i]]) for i in order))
        blocks = [weights for _, weights in sorted(zip(order, results, strict=True))]
        weights = _concatenate_blocks(blocks, corpus.term_count)
        intercepts = np.concatenate([block.intercepts for block in blocks])
        return _build_parameters(settings, weights, intercepts, labels, len(corpus.vocabulary))

    def update_parameters(
        self,
        corpus: IncrementalCorpus,
        context: TrainingContext,
        preceding_parameters: Mapping[str, Any],
    ) -> LabelTreeParameters:
        """Add a correction to each SVM, regularized less on terms that are new to the model."""
        from scipy import sparse

        settings = self.settings
        labels = _extend_leaf_labels(self.parameters, corpus.label_frequencies)
        cluster_count = _count_blocks(len(labels))
        block_masks = _build_block_masks(corpus.label_matrix[:, labels])
        undecided_masks = _build_block_masks(corpus.undecided_matrix[:, labels])
        block_count = block_masks.shape[0]
        previous_weights, intercepts = _expand_weights(
            self.parameters, corpus, cluster_count * LANE_COUNT, block_count * LANE_COUNT
        )
        weights_by_node = previous_weights.tocsc()
        term_scales = np.sqrt(corpus.term_novelty)
        vectors = corpus.select_vectors(np.arange(corpus.label_matrix.shape[0]))
        scaled_vectors = vectors._replace(data=vectors.data * term_scales[vectors.indices])
        thresholds = _compute_pruning_thresholds(settings, corpus.dictionary, len(labels))
        thresholds = _UPDATE_THRESHOLD_FACTOR * thresholds / (term_scales + 1e-9)

        def fit_correction(block: int) -> SvmWeights:
            documents, positive_masks = _select_documents(
                block_masks[[block]], block, cluster_count
            )
            if not len(documents):
                return SvmWeights(*np.zeros((2, 0), np.int32), *np.zeros((2, 0), np.float32))
            nodes = slice(block * LANE_COUNT, (block + 1) * LANE_COUNT)
            products = corpus.tfidf_matrix[documents] @ weights_by_node[:, nodes]
            margins = products.toarray() + intercepts[nodes]
            ignored_masks = undecided_masks[[block]].toarray()[0][documents] & ~positive_masks
            is_ignored = ignored_masks[:, None] >> np.arange(LANE_COUNT) & 1
            chunk = SvmChunk(
                scaled_vectors.select_rows(documents),
                positive_masks,
                np.where(is_ignored, _ZERO_LOSS_MARGIN, margins),
            )
            correction = _fit_chunks(settings, [lambda: chunk], thresholds, [context.seed, block])
            return correction._replace(values=correction.values * term_scales[correction.term_ids])

        corrections = list(context.map_local(fit_correction, range(block_count)))
        weights = previous_weights + _concatenate_blocks(corrections, corpus.term_count)
        return _build_parameters(
            settings, sparse.csr_array(weights), intercepts, labels, len(corpus.vocabulary)
        )

    @property
    def feature_count(self) -> int:
        return FEATURE_COUNT

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        score_tree(self.parameters, batch.vectors, candidates, max_candidates)

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        arrays = attribute_terms(self.parameters, batch.vectors, document_indices, labels)
        return TokenAttributions(*arrays)


def _fit_block(
    settings: LabelTreeSettings,
    select_vectors: Callable[[IntArray], CsrMatrix],
    pruning_thresholds: Float32Array,
    cluster_count: int,
    chunk_size: int,
    seed: int,
    task: tuple[int, csr_array],
) -> SvmWeights:
    """Fit one block. `task` is its index and its row of `_build_block_masks`."""
    block, mask_row = task
    documents, positive_masks = _select_documents(mask_row, block, cluster_count)

    def load_chunk(start: int) -> SvmChunk:
        rows = slice(start, start + chunk_size)
        no_margins = np.zeros((0, LANE_COUNT), np.float32)
        return SvmChunk(select_vectors(documents[rows]), positive_masks[rows], no_margins)

    chunk_starts = range(0, len(documents), chunk_size)
    chunk_loaders = [partial(load_chunk, start) for start in chunk_starts]
    return _fit_chunks(settings, chunk_loaders, pruning_thresholds, [seed, block])


def _fit_chunks(
    settings: LabelTreeSettings,
    chunk_loaders: Sequence[Callable[[], SvmChunk]],
    pruning_thresholds: Float32Array,
    seed: list[int],
) -> SvmWeights:
    costs = settings.negative_cost, settings.positive_cost
    return fit_svms(chunk_loaders, pruning_thresholds, costs, settings.epoch_count, seed)


def _compute_pruning_thresholds(
    settings: LabelTreeSettings, dictionary: Dictionary, label_count: int
) -> Float32Array:
    """Return the smallest weight that is kept for each term.

    A weight's effect on a score is proportional to the term's idf. It costs time in every document
    with the term, and space however rare the term is. With few labels, both costs are small.
    """
    min_effects = np.sqrt(
        settings.common_term_threshold**2
        + settings.rare_term_threshold**2 / dictionary.document_frequencies
    )
    factor = min(label_count / _FULL_PRUNING_LABEL_COUNT, 1) ** 0.5
    return np.asarray(factor * min_effects / dictionary.compute_idf(), np.float32)


def _extend_leaf_labels(previous: LabelTreeParameters, label_frequencies: IntArray) -> IntArray:
    """Return the labels of the previous leaves, and then the new labels by descending frequency."""
    padding = 0, len(label_frequencies) - len(previous.label_leaves)
    label_leaves = np.pad(previous.label_leaves, padding, constant_values=-1)
    new_labels = np.flatnonzero((label_leaves < 0) & (label_frequencies > 0))
    order = np.argsort(-label_frequencies[new_labels].astype(np.int64), kind="stable")
    return np.append(previous.leaf_labels[previous.leaf_labels >= 0], new_labels[order])


def _expand_weights(
    previous: LabelTreeParameters, corpus: IncrementalCorpus, leaf_count: int, node_count: int
) -> tuple[csr_array, Float32Array]:
    """Return the dequantized weights and the intercepts, indexed by the new terms and nodes."""
    previous_leaf_count = len(previous.leaf_labels)
    new_nodes = np.arange(len(previous.intercepts))
    new_nodes[previous_leaf_count:] += leaf_count - previous_leaf_count  # clusters follow leaves
    intercepts = np.full(node_count, -1, np.float32)
    intercepts[new_nodes] = previous.intercepts
    indptr, nodes, values = corpus.expand_term_rows(previous.weights)
    values = values * corpus.expand_term_values(previous.term_scales)[expand_row_indices(indptr)]
    return CsrMatrix(indptr, new_nodes[nodes], values).to_scipy(node_count), intercepts


def _build_parameters(
    settings: LabelTreeSettings,
    weights: csr_array,
    intercepts: Float32Array,
    leaf_labels: IntArray,
    label_count: int,
) -> LabelTreeParameters:
    """Quantize the (terms, nodes) `weights`, and pad `leaf_labels` to whole clusters."""
    term_ids = expand_row_indices(weights.indptr)
    term_scales = np.full(weights.shape[0], 1e-9, np.float32)
    np.maximum.at(term_scales, term_ids, np.abs(weights.data) / 127)
    quantized = replace_data(weights, np.rint(weights.data / term_scales[term_ids]).astype(np.int8))
    label_leaves = np.full(label_count, -1, np.int32)
    label_leaves[leaf_labels] = np.arange(len(leaf_labels))
    padding = 0, -len(leaf_labels) % LANE_COUNT
    return LabelTreeParameters(
        CsrMatrix.from_scipy(quantized),
        term_scales,
        intercepts,
        np.pad(leaf_labels, padding, constant_values=-1).astype(np.int32),
        label_leaves,
        settings.beam_width,
    )


def _count_blocks(node_count: int) -> int:
    return -(-node_count // LANE_COUNT)


def _concatenate_blocks(blocks: list[SvmWeights], term_count: int) -> csr_array:
    """Return the (terms, nodes) matrix of weights."""
    from scipy import sparse

    term_ids = np.concatenate([block.term_ids for block in blocks])
    nodes = np.concatenate([block.lanes + i * LANE_COUNT for i, block in enumerate(blocks)])
    values = np.concatenate([block.values for block in blocks])
    return sparse.csr_array((values, (term_ids, nodes)), (term_count, len(blocks) * LANE_COUNT))


def _build_block_masks(leaf_matrix: csr_array) -> csr_array:
    """Convert (documents, leaves) indicators to (blocks, documents) masks of positive nodes."""
    from scipy import sparse

    def pack_nodes(node_matrix: csr_array) -> csr_array:
        blocks, lanes = np.divmod(node_matrix.indices, LANE_COUNT)
        documents = expand_row_indices(node_matrix.indptr).astype(np.int32)
        bits = np.uint32(1) << lanes.astype(np.uint32)
        shape = _count_blocks(node_matrix.shape[1]), node_matrix.shape[0]
        return sparse.csr_array((bits, (blocks, documents)), shape)

    leaf_masks = pack_nodes(leaf_matrix)
    return sparse.vstack([leaf_masks, pack_nodes(leaf_masks.T.tocsr())], format="csr")


def _select_documents(
    mask_row: csr_array, block: int, cluster_count: int
) -> tuple[IntArray, IntArray]:
    """Return the training documents of `block`, and their masks.

    The cluster blocks, and block 0 with the most frequent labels, are trained on all documents.
    """
    if 0 < block < cluster_count:
        return mask_row.indices.astype(np.int64), mask_row.data
    return np.arange(mask_row.shape[1]), mask_row.toarray()[0]
