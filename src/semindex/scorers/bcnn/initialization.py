"""The data-dependent initial weights of a B-CNN."""

import numpy as np
import torch

from semindex.numeric.jit import BoolArray, Float32Array, IntArray
from semindex.scorers.bcnn.network import HIDDEN_SCALE, BcnnNetwork
from semindex.scorers.dse.sequence import SequenceBatch

_BATCH_SIZE = 64


@torch.no_grad()
def initialize_network(
    network: BcnnNetwork, embeddings: Float32Array, has_cluster: BoolArray, leaves: IntArray
) -> None:
    """Set the embeddings, and set the output biases to the log-odds in the training documents.

    `has_cluster` is (documents, clusters), and `leaves` lists every label of those documents.
    """
    architecture = network.architecture
    network.embeddings.copy_(torch.from_numpy(embeddings) * architecture.dimension_count**0.5 / 6)
    document_count = len(has_cluster)
    cluster_counts = has_cluster.sum(axis=0, dtype=np.float32)
    cluster_priors = (cluster_counts + 0.5) / (document_count + 1)
    network.cluster_output.bias.copy_(torch.logit(torch.from_numpy(cluster_priors)))

    leaf_counts = np.bincount(leaves, minlength=len(network.leaf_clusters))
    is_conditional = architecture.output_type == "clusters"
    total_counts = cluster_counts[network.leaf_clusters] if is_conditional else document_count
    logits = torch.logit(torch.from_numpy((leaf_counts + 0.5) / (total_counts + 1)))
    network.leaf_bias.copy_(torch.stack([logits, -logits], 1)[:, : network.leaf_bias.shape[1]])


def insert_boltzmann_machine(
    network: BcnnNetwork,
    sequences: SequenceBatch,
    document_indices: IntArray,
    has_cluster: BoolArray,
) -> None:
    """Pretrain the machine on the visible layer and clusters of some documents, and enable it."""
    network.eval()
    machine = network.boltzmann_machine
    has_shortcuts = network.architecture.use_shortcuts
    batch_indices = np.array_split(document_indices, len(document_indices) // _BATCH_SIZE + 1)
    with torch.no_grad():
        visible = torch.cat(
            [
                network.compute_visible_layer(batch, network.embed_sequences(batch))[0]
                for batch in map(sequences.select_documents, batch_indices)
            ]
        )
        if not has_shortcuts:  # only the machine reads the layer, so standardize it for the sigmoid
            mean = visible.mean(0)
            deviation = visible.std(0) + 1e-3
            network.text_projection.bias.sub_(mean).div_(deviation)
            for layer in network.text_projection, network.entity_projection:
                layer.weight.div_(deviation[:, None])
            visible = (visible - mean) / deviation
    visible = visible.sigmoid()
    clusters = torch.as_tensor(has_cluster.astype(np.float32), device=visible.device)
    machine.pretrain_layers(visible, clusters, epoch_count=6, learning_rate=0.003)
    if machine.has_top_down_input:
        machine.train_jointly(visible, clusters, epoch_count=4, learning_rate=0.0005)
    network.uses_boltzmann_machine = True
    if not has_shortcuts:  # the output layers now read h2, as the machine's label layer does
        with torch.no_grad():
            network.cluster_output.weight.copy_(machine.label_weights / HIDDEN_SCALE)
            network.cluster_output.bias.copy_(machine.label_bias + machine.label_weights.sum(1) / 2)
            network.leaf_weights.zero_()
