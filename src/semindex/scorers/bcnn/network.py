"""The network: convolutions, the entity vector, the Boltzmann machine, and the two-level output."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semindex.numeric.jit import BoolArray, IntArray
from semindex.numeric.sparse import build_indptr, expand_row_indices
from semindex.scorers.bcnn.architecture import Architecture
from semindex.scorers.bcnn.boltzmann import BoltzmannMachine
from semindex.scorers.bcnn.layers import (
    build_linear_layers,
    convolve_positions,
    pool_k_max,
    pool_pairs,
)
from semindex.scorers.dse.entities import MENTION_FEATURE_COUNT
from semindex.scorers.dse.sequence import IDS_PER_TOKEN, SequenceBatch, SequenceEncoder
from semindex.scorers.neural.tensors import LENGTH_MULTIPLE, MASK_PENALTY, sum_cross_entropy

HIDDEN_SCALE = 4  # the output layers converge sooner on a centered and scaled h2
_INPUT_SCALE = 4  # embeddings are stored small, so that Adam's steps are large relative to them
_SUM_WEIGHTS = [0.7, 0.1, 0.1, 0.1]  # of a word and its extension words, if `merge_mode` is "sum"


class DocumentFeatures(NamedTuple):
    """The input of the output layers."""

    vectors: Tensor  # (documents, width)
    cluster_contexts: Tensor | None  # (documents, clusters, width); None without attention
    mention_documents: IntArray  # for each matched concept that has a shortcut
    mention_leaves: IntArray
    mention_logits: Tensor  # (mentions, 2): added to the cluster's logit and to the leaf's


class BcnnNetwork(nn.Module):
    """The arguments of the constructor are those of `BcnnParameters`."""

    def __init__(
        self,
        architecture: Architecture,
        encoder: SequenceEncoder,
        label_leaves: IntArray,
        cluster_sizes: IntArray,
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.cluster_sizes: list[int] = cluster_sizes.tolist()
        self.label_leaves = np.append(label_leaves, -1)  # so that the label -1 has no leaf
        self.cluster_indptr = build_indptr(cluster_sizes).astype(np.int64)
        self.leaf_clusters = expand_row_indices(self.cluster_indptr)
        self.activation = torch.relu_ if architecture.activation == "relu" else torch.sigmoid_
        self.uses_boltzmann_machine = False  # until it is pretrained
        self.dropout_scale = 1.0  # multiplies every dropout rate

        width = architecture.layer_width
        window_size = architecture.window_size
        input_size = architecture.dimension_count
        if architecture.merge_mode != "sum":
            input_size *= IDS_PER_TOKEN
        length = encoder.sequence_length
        if architecture.merge_mode == "bag":
            length = -(-encoder.id_count // input_size)
        extractor = encoder.entity_extractor
        cluster_count = len(cluster_sizes)
        leaf_count = len(self.leaf_clusters)
        node_count = 2 if architecture.output_type == "pairs" else 1

        # The order of construction determines the random initial weights.
        self.embeddings = nn.Parameter(torch.zeros(encoder.id_count, architecture.dimension_count))
        self.position_embeddings = nn.Parameter(
            torch.zeros(length, input_size), requires_grad=architecture.use_attention
        )
        self.convolutions = build_linear_layers(
            [window_size * input_size] + [window_size * width] * (architecture.stage_count - 1),
            width,
        )
        self.dense_layers = build_linear_layers(
            [architecture.pooling_k * width] + [width] * (architecture.dense_layer_count - 1), width
        )
        entity_count = int(extractor.embedding_rows.max()) + 1
        self.entity_embeddings = nn.Parameter(torch.zeros(entity_count, width))
        self.mention_weights = nn.Parameter(
            torch.tensor([2, 1, 2, 1]) / (12 if architecture.max_term_count else 4)
        )
        self.topic_embeddings = nn.Parameter(torch.randn(extractor.topics.shape[1], width) * 0.3)
        self.text_projection = nn.Linear(width, width)  # the paper's C
        self.entity_projection = nn.Linear(width, width, bias=False)  # the paper's E
        is_dbm = architecture.boltzmann_type == "dbm"
        self.boltzmann_machine = BoltzmannMachine(
            width, width, width, cluster_count, has_top_down_input=is_dbm
        )
        self.hidden_gain = nn.Parameter(torch.zeros(width))
        self.cluster_queries = nn.Parameter(torch.randn(cluster_count, width) * 0.02)
        self.cluster_output = nn.Linear(width, cluster_count)
        self.leaf_weights = nn.Parameter(torch.randn(leaf_count, node_count, width) * 0.01)
        self.leaf_bias = nn.Parameter(torch.zeros(leaf_count, node_count))
        self.shortcut_weights = nn.Parameter(torch.full((MENTION_FEATURE_COUNT, 2), 0.25))
        self.shortcut_bias = nn.Parameter(torch.zeros(leaf_count, 2))

    def get_ordered_parameters(self) -> list[Tensor]:
        """Return every parameter in its stored order, which is part of the model format."""
        layers = [*self.convolutions, *self.dense_layers, self.text_projection]
        return [
            self.embeddings,
            self.position_embeddings,
            self.entity_embeddings,
            self.mention_weights,
            self.topic_embeddings,
            self.hidden_gain,
            self.cluster_queries,
            self.leaf_weights,
            self.leaf_bias,
            self.shortcut_weights,
            self.shortcut_bias,
            *(layer.get_parameter(name) for layer in layers for name in ("weight", "bias")),
            self.entity_projection.weight,
            *self.boltzmann_machine.get_ordered_parameters(),
            self.cluster_output.weight,
            self.cluster_output.bias,
        ]

    def embed_sequences(self, sequences: SequenceBatch) -> Tensor:
        """Return (documents, positions, inputs). In the paper, each document is 200 by L."""
        ids = self._to_tensor(sequences.ids)
        if self.architecture.masks_padding:
            ids = ids[:, : (int(sequences.lengths.max()) // LENGTH_MULTIPLE + 1) * LENGTH_MULTIPLE]
        if self.architecture.merge_mode == "bag":
            bags = self.embeddings.new_zeros(len(ids), self.position_embeddings.numel())
            bags.scatter_(1, ids.flatten(1).long(), 1)
            return bags.view(-1, *self.position_embeddings.shape)
        if self.architecture.merge_mode == "concatenate":
            return functional.embedding(ids, self.embeddings).flatten(2)
        token_ids = ids.flatten(0, 1)
        weights = self.embeddings.new_tensor(_SUM_WEIGHTS).expand(token_ids.shape)
        sums = functional.embedding_bag(
            token_ids, self.embeddings, mode="sum", per_sample_weights=weights
        )
        return sums.view(*ids.shape[:2], -1)

    def compute_visible_layer(
        self, sequences: SequenceBatch, embedded: Tensor, mention_scales: Tensor | float = 1
    ) -> tuple[Tensor, Tensor | None]:
        """Return the paper's C · y_c + E · y_e, and the clusters' attention contexts."""
        text_vectors, cluster_contexts = self._encode_text(sequences, embedded)
        entity_vectors = self._encode_entities(sequences, mention_scales)
        visible = self.text_projection(text_vectors) + self.entity_projection(entity_vectors)
        return visible, cluster_contexts

    def forward(
        self,
        sequences: SequenceBatch,
        embedded: Tensor | None = None,
        mention_scales: Tensor | float = 1,
    ) -> DocumentFeatures:
        """Pass `embedded` and `mention_scales` to differentiate with respect to them."""
        architecture = self.architecture
        if embedded is None:
            embedded = self.embed_sequences(sequences)
        vectors, contexts = self.compute_visible_layer(sequences, embedded, mention_scales)
        if self.uses_boltzmann_machine:
            hidden = HIDDEN_SCALE * (self.boltzmann_machine(torch.sigmoid(vectors)) - 0.5)
            vectors = vectors + self.hidden_gain * hidden if architecture.use_shortcuts else hidden
        if contexts is not None:
            mask_shape = len(contexts), 1, architecture.layer_width
            contexts = contexts * self._sample_dropout_mask(mask_shape, architecture.dropout)

        mentions = sequences.mentions
        leaves = self.label_leaves[mentions.labels]
        mention_indices = np.flatnonzero((leaves >= 0) & architecture.use_shortcuts)
        leaves = leaves[mention_indices].astype(np.int64)
        mention_features = self._to_tensor(mentions.features[mention_indices, :, None])
        logits = (mention_features * self.shortcut_weights).sum(1)
        logits = 4 * (logits + self.shortcut_bias[self._to_tensor(leaves)])
        documents = expand_row_indices(mentions.indptr)[mention_indices]
        return DocumentFeatures(vectors, contexts, documents, leaves, logits.float())

    def compute_cluster_logits(self, features: DocumentFeatures) -> Tensor:
        """Return (documents, clusters) logits. A flat output gives each a probability of 1."""
        logits: Tensor = self.cluster_output(features.vectors).float()
        if self.architecture.output_type != "clusters":
            return torch.full_like(logits, 20)
        if features.cluster_contexts is not None:
            logits = logits + (features.cluster_contexts * self.cluster_output.weight).sum(2)
        mention_clusters = self.leaf_clusters[features.mention_leaves]
        flat_indices = features.mention_documents * len(self.cluster_sizes) + mention_clusters
        max_mention_logits = logits.new_zeros(logits.numel()).scatter_reduce(
            0, self._to_tensor(flat_indices), features.mention_logits[:, 0], "amax"
        )
        return logits + max_mention_logits.view_as(logits)

    def compute_leaf_logits(
        self, features: DocumentFeatures, is_active: BoolArray
    ) -> tuple[Tensor, IntArray]:
        """Return (rows, nodes) logits for the leaves of the active (document, cluster) pairs.

        The second result is `offsets`: a leaf's row is `offsets[document, cluster] + leaf`.
        """
        clusters, documents = np.nonzero(is_active.T)
        inputs = features.vectors[self._to_tensor(documents)]
        if features.cluster_contexts is not None:
            flat_indices = self._to_tensor(documents * len(self.cluster_sizes) + clusters)
            inputs = inputs + features.cluster_contexts.flatten(0, 1)[flat_indices]
        cluster_operands = zip(
            torch.split(inputs, is_active.sum(axis=0).tolist()),
            torch.split(self.leaf_weights, self.cluster_sizes),
            torch.split(self.leaf_bias, self.cluster_sizes),
            strict=True,
        )
        # The shapes differ at every step, and bfloat16 would compile and cache a kernel for each.
        with torch.autocast(inputs.device.type, enabled=False):
            blocks = [
                functional.linear(cluster_inputs.float(), weights.flatten(0, 1), bias.flatten())
                for cluster_inputs, weights, bias in cluster_operands
            ]
        logits = torch.cat([block.flatten() for block in blocks])
        block_starts = build_indptr(np.take(self.cluster_sizes, clusters))[:-1]
        offsets = np.zeros(is_active.shape, np.int64)
        offsets[documents, clusters] = block_starts - self.cluster_indptr[clusters]

        mention_pairs = features.mention_documents, self.leaf_clusters[features.mention_leaves]
        mention_indices = np.flatnonzero(is_active[mention_pairs])
        rows = (offsets[mention_pairs] + features.mention_leaves)[mention_indices]
        mention_logits = features.mention_logits[self._to_tensor(mention_indices), 1]
        node_count = self.leaf_weights.shape[1]
        logits = logits.index_add_(0, self._to_tensor(rows * node_count), mention_logits)
        return logits.view(-1, node_count), offsets

    def build_cluster_mask(
        self, document_count: int, rows: IntArray, leaves: IntArray
    ) -> BoolArray:
        """Return (documents, clusters) targets, given that document `rows[i]` has `leaves[i]`."""
        has_cluster = np.zeros((document_count, len(self.cluster_sizes)), np.bool_)
        has_cluster[rows, self.leaf_clusters[leaves]] = True
        return has_cluster

    def compute_loss(self, features: DocumentFeatures, rows: IntArray, leaves: IntArray) -> Tensor:
        """Return the mean loss of the clusters, and of the leaves in each document's clusters."""
        has_cluster = self.build_cluster_mask(len(features.vectors), rows, leaves)
        is_flat = self.architecture.output_type != "clusters"
        logits, offsets = self.compute_leaf_logits(features, has_cluster | is_flat)
        targets = logits.new_zeros(len(logits), 1)
        targets[self._to_tensor(offsets[rows, self.leaf_clusters[leaves]] + leaves)] = 1
        if self.architecture.output_type == "pairs":
            targets = torch.cat([targets, 1 - targets], 1)
        loss = sum_cross_entropy(logits, targets)
        if not is_flat:
            cluster_targets = self._to_tensor(has_cluster).float()
            loss = loss + sum_cross_entropy(self.compute_cluster_logits(features), cluster_targets)
        return loss / len(has_cluster)

    def _encode_text(
        self, sequences: SequenceBatch, embedded: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        architecture = self.architecture
        length = embedded.shape[1]
        is_padding = self._to_tensor(sequences.token_indices[:, :length, None] < 0).float()
        word_mask = self._sample_dropout_mask((len(embedded), length, 1), architecture.word_dropout)
        hidden = torch.addcmul(
            self.position_embeddings[:length], embedded, word_mask * _INPUT_SCALE
        )
        if architecture.masks_padding:
            hidden = hidden.mul_(1 - is_padding)
        cluster_contexts = None
        for stage, layer in enumerate(self.convolutions, 1):
            hidden = convolve_positions(hidden, layer)
            # Both branches copy the view, because the activation works in place.
            if architecture.masks_padding:
                hidden = hidden.add(is_padding.to(hidden), alpha=-MASK_PENALTY)
            else:
                hidden = hidden.clone()
            hidden = self.activation(hidden)
            if architecture.use_attention and stage == 1:
                scores = (hidden @ self.cluster_queries.T).add_(is_padding, alpha=-MASK_PENALTY)
                cluster_contexts = scores.mT.softmax(2) @ hidden
            is_last = stage == architecture.stage_count
            hidden = pool_k_max(hidden, architecture.pooling_k) if is_last else pool_pairs(hidden)
            hidden = self._apply_dropout(hidden, architecture.dropout)
        hidden = hidden.flatten(1)
        for layer in self.dense_layers:
            hidden = self._apply_dropout(self.activation(layer(hidden)), architecture.dropout)
        return hidden, cluster_contexts

    def _encode_entities(self, sequences: SequenceBatch, mention_scales: Tensor | float) -> Tensor:
        mentions = sequences.mentions
        weights = (self._to_tensor(mentions.features) * self.mention_weights).sum(1)
        weights = self._apply_dropout(weights, self.architecture.entity_dropout) * mention_scales
        vectors = functional.embedding_bag(
            self._to_tensor(mentions.embedding_rows.astype(np.int64)),
            self.entity_embeddings,
            self._to_tensor(mentions.indptr[:-1].astype(np.int64)),
            mode="sum",
            per_sample_weights=weights.float(),
        )
        vectors = vectors + self._to_tensor(sequences.topic_mixtures).sqrt() @ self.topic_embeddings
        return self._apply_dropout(vectors, self.architecture.dropout)

    def _apply_dropout(self, values: Tensor, rate: float) -> Tensor:
        return values * self._sample_dropout_mask(values.shape, rate)

    def _sample_dropout_mask(self, shape: tuple[int, ...], rate: float) -> Tensor:
        """Return a mask in training mode, and otherwise the scalar 1."""
        ones = self.embeddings.new_ones(shape if self.training else ())
        return functional.dropout(ones, rate * self.dropout_scale, self.training)

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.embeddings.device)
