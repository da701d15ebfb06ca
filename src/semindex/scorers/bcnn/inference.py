"""Prediction and saliency with a B-CNN."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from semindex.numeric.jit import Float32Array, IntArray
from semindex.numeric.sparse import expand_row_indices
from semindex.scorers.bcnn.network import BcnnNetwork
from semindex.scorers.dse.sequence import SequenceBatch
from semindex.scorers.neural.devices import split_inference_batches, translate_memory_errors


class Prediction(NamedTuple):
    """The output for one inference batch."""

    document_indices: IntArray
    cluster_logits: Float32Array  # (documents, clusters)
    conditional_probabilities: Float32Array  # (documents, leaves): P(leaf | its cluster)


def predict_batches(network: BcnnNetwork, sequences: SequenceBatch) -> Iterator[Prediction]:
    """Yield the predictions for `sequences`, in batches of similar length."""
    for document_indices in split_inference_batches(sequences.lengths, network.embeddings.device):
        document_count = len(document_indices)
        with torch.inference_mode(), translate_memory_errors():
            features = network(sequences.select_documents(document_indices))
            cluster_logits = network.compute_cluster_logits(features)
            is_active = np.ones(cluster_logits.shape, np.bool_)
            leaf_logits, _ = network.compute_leaf_logits(features, is_active)
            block_sizes = [document_count * size for size in network.cluster_sizes]
            blocks = torch.split(_combine_output_nodes(leaf_logits).sigmoid_(), block_sizes)
            probabilities = torch.cat([block.view(document_count, -1) for block in blocks], 1)
            prediction = Prediction(
                document_indices, cluster_logits.cpu().numpy(), probabilities.cpu().numpy()
            )
        yield prediction


def compute_saliency(
    network: BcnnNetwork, sequences: SequenceBatch, document_indices: IntArray, leaves: IntArray
) -> Float32Array:
    """Return (queries, positions) of input times gradient, for each (document, leaf) query.

    A mention's saliency is divided between its first and its last token.
    """
    saliency = np.zeros((len(leaves), sequences.ids.shape[1]), np.float32)
    lengths = sequences.lengths[document_indices]
    for queries in split_inference_batches(lengths, network.embeddings.device):
        batch = sequences.select_documents(document_indices[queries])
        input_saliency, mention_saliency = _differentiate_logits(network, batch, leaves[queries])
        if network.architecture.merge_mode == "bag":
            rows = np.arange(len(queries))[:, None, None]
            input_saliency = input_saliency.reshape(len(queries), -1)[rows, batch.ids]
        saliency[queries, : input_saliency.shape[1]] = input_saliency.sum(axis=2)
        mention_rows = expand_row_indices(batch.mentions.indptr)
        for tokens in batch.mentions.first_tokens, batch.mentions.last_tokens:
            mentions, positions = np.nonzero(batch.token_indices[mention_rows] == tokens[:, None])
            mention_queries = queries[mention_rows[mentions]]
            np.add.at(saliency, (mention_queries, positions), mention_saliency[mentions] / 2)
    return saliency


def _differentiate_logits(
    network: BcnnNetwork, batch: SequenceBatch, leaves: IntArray
) -> tuple[Float32Array, Float32Array]:
    """Return input times gradient of the embedded input and of the mentions, for one leaf a row."""
    rows = np.arange(len(leaves))
    clusters = network.leaf_clusters[leaves]
    is_active = clusters[:, None] == np.arange(len(network.cluster_sizes))
    with torch.enable_grad(), translate_memory_errors():
        embedded = network.embed_sequences(batch).detach().requires_grad_()
        mention_scales = embedded.new_ones(len(batch.mentions.labels), requires_grad=True)
        features = network(batch, embedded, mention_scales)
        logits, offsets = network.compute_leaf_logits(features, is_active)
        leaf_logits = _combine_output_nodes(logits)[offsets[rows, clusters] + leaves]
        total = leaf_logits.sum() + network.compute_cluster_logits(features)[rows, clusters].sum()
        input_gradient, mention_gradient = torch.autograd.grad(total, [embedded, mention_scales])
        return (input_gradient * embedded).detach().cpu().numpy(), mention_gradient.cpu().numpy()


def _combine_output_nodes(logits: Tensor) -> Tensor:
    """Return each row's log-odds, given the logits of its one or two output nodes."""
    return (logits[:, 0] - logits[:, 1]) / 2 if logits.shape[1] == 2 else logits[:, 0]
