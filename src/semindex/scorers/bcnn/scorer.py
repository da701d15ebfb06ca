"""B-CNN as a scorer."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec.structs import replace

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.jit import Float32Array, IntArray, compile_kernel
from semindex.numeric.sparse import gather_row_entries
from semindex.numeric.top_k import append_top_k
from semindex.scorers.bcnn.architecture import Architecture
from semindex.scorers.bcnn.parameters import BcnnParameters
from semindex.scorers.bcnn.settings import BcnnSettings
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.dse.sources import resolve_sources
from semindex.scorers.neural.base import MIN_RELATIVE_ATTRIBUTION, NetworkScorer
from semindex.scorers.options import OPTIMIZER_OPTION_NAMES, SOURCE_OPTION_NAMES, NetworkOptions
from semindex.text.batch import Batch
from semindex.utils.extras import require_extra

if TYPE_CHECKING:
    from semindex.scorers.bcnn.network import BcnnNetwork


class BcnnScorer(NetworkScorer[BcnnSettings, BcnnParameters]):
    """Score each label seen in training as P(cluster) · P(label | cluster)."""

    settings_type = BcnnSettings
    parameters_type = BcnnParameters
    required_extra = "torch"

    @classmethod
    def get_option_names(cls, settings: BcnnSettings) -> frozenset[str]:
        return SOURCE_OPTION_NAMES | OPTIMIZER_OPTION_NAMES | {"activation"}

    @classmethod
    def resolve_settings(
        cls, settings: BcnnSettings, options: NetworkOptions, vocabulary: Vocabulary | None
    ) -> BcnnSettings:
        activation = options.activation or settings.architecture.activation
        return replace(
            super().resolve_settings(settings, options, vocabulary),
            architecture=replace(settings.architecture, activation=activation),
            sources=resolve_sources(settings.sources, options, vocabulary),
        )

    @classmethod
    def describe_settings(cls, settings: BcnnSettings) -> dict[str, str]:
        sources = settings.sources
        return {
            "Network": f"B-CNN. Word vectors: {sources.vectors}. "
            f"Categories: {sources.categories}. Entities: {sources.entities}."
        }

    @classmethod
    def fit_parameters(
        cls,
        settings: BcnnSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> BcnnParameters:
        from semindex.scorers.bcnn.training import train_bcnn

        return train_bcnn(settings, corpus, context, options)

    def update_parameters(
        self,
        corpus: IncrementalCorpus,
        context: TrainingContext,
        preceding_parameters: Mapping[str, Any],
    ) -> BcnnParameters:
        label_leaves = self.parameters.label_leaves
        new_label_count = len(corpus.vocabulary) - len(label_leaves)
        if not new_label_count:
            return self.parameters
        label_leaves = np.pad(label_leaves, (0, new_label_count), constant_values=-1)
        return self.parameters._replace(label_leaves=label_leaves)

    @property
    def feature_count(self) -> int:
        return 5

    @cached_property
    def network(self) -> BcnnNetwork:
        """The network on its device. Read this before importing a module that needs PyTorch."""
        require_extra("torch")
        import torch

        from semindex.scorers.bcnn.network import BcnnNetwork
        from semindex.scorers.neural.devices import resolve_device
        from semindex.scorers.neural.optimizer import restore_parameters

        parameters = self.parameters
        architecture_json = parameters.architecture_json.tobytes()
        architecture = msgspec.json.decode(architecture_json, type=Architecture)
        with torch.random.fork_rng([]):
            network = BcnnNetwork(
                architecture, parameters.encoder, parameters.label_leaves, parameters.cluster_sizes
            )
        restore_parameters(network.get_ordered_parameters(), parameters.weights)
        network.uses_boltzmann_machine = architecture.has_boltzmann_machine
        return network.to(resolve_device(self.device)).requires_grad_(False).eval()

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        network = self.network
        from semindex.scorers.bcnn.inference import predict_batches
        from semindex.scorers.neural.devices import limit_torch_threads

        label_leaves = self.parameters.label_leaves
        leaf_labels = np.argsort(label_leaves)[-len(network.leaf_clusters) :]
        with limit_torch_threads():
            sequences = self.parameters.encoder.encode_batch(batch)
            for rows, cluster_logits, conditionals in predict_batches(network, sequences):
                row_candidates = Candidates._make(array[rows] for array in candidates)
                _add_candidates(
                    cluster_logits,
                    conditionals,
                    network.cluster_indptr,
                    leaf_labels,
                    label_leaves,
                    row_candidates,
                    max_candidates,
                )
                for array, row_array in zip(candidates, row_candidates, strict=True):
                    array[rows] = row_array

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        """Return spans of adjacent salient words, and the mentions of each label's name."""
        network = self.network
        from semindex.scorers.bcnn.inference import compute_saliency

        sequences = self.parameters.encoder.encode_batch(batch)
        leaves = self.parameters.label_leaves[labels]
        queries = np.flatnonzero(leaves >= 0)
        query_documents = document_indices[queries]
        weights = compute_saliency(network, sequences, query_documents, leaves[queries])
        token_indices = sequences.token_indices[query_documents]
        weights[token_indices < 0] = 0
        max_weights = weights.max(axis=1, keepdims=True, initial=0)

        if network.architecture.use_shortcuts:
            mentions = sequences.mentions
            rows, mention_indices = gather_row_entries(mentions.indptr, query_documents)
            is_query_label = mentions.labels[mention_indices] == labels[queries[rows]]
            rows = rows[is_query_label]
            first_tokens = mentions.first_tokens[mention_indices[is_query_label], None]
            last_tokens = mentions.last_tokens[mention_indices[is_query_label], None]
            is_in_name = (first_tokens <= token_indices[rows]) & (
                token_indices[rows] <= last_tokens
            )
            weights[rows] = np.where(is_in_name, np.maximum(max_weights[rows], 1), weights[rows])

        rows, positions = np.nonzero(weights > MIN_RELATIVE_ATTRIBUTION * max_weights)
        tokens = token_indices[rows, positions].astype(np.int64)
        starts_span = np.ones(len(tokens), np.bool_)
        starts_span[1:] = (np.diff(rows) > 0) | (np.diff(tokens) > 1)
        starts_span |= batch.token_batch.tokens.punctuation_levels[tokens] > 0
        span_weights = np.bincount(np.cumsum(starts_span) - 1, weights[rows, positions])
        return TokenAttributions(
            queries[rows[starts_span]],
            tokens[starts_span],
            tokens[np.roll(starts_span, -1)],
            span_weights.astype(np.float32),
        )


@compile_kernel
def _add_candidates(
    cluster_logits: Float32Array,
    conditional_probabilities: Float32Array,
    cluster_indptr: IntArray,
    leaf_labels: IntArray,
    label_leaves: IntArray,
    candidates: Candidates,
    max_candidates: int,
) -> None:
    """Add the most probable labels, and write the features of every candidate that has a leaf."""
    labels, counts, features = candidates
    probabilities = np.empty(len(leaf_labels), np.float32)
    is_candidate = np.zeros(len(label_leaves), np.uint8)
    for row in range(len(counts)):
        for cluster in range(len(cluster_indptr) - 1):
            cluster_probability = np.float32(1 / (1 + np.exp(-cluster_logits[row, cluster])))
            for leaf in range(cluster_indptr[cluster], cluster_indptr[cluster + 1]):
                probabilities[leaf] = cluster_probability * conditional_probabilities[row, leaf]
        counts[row] = append_top_k(
            labels[row], counts[row], max_candidates, leaf_labels, probabilities, is_candidate
        )
        for i in range(counts[row]):
            leaf = label_leaves[labels[row, i]]
            if leaf >= 0:
                probability = probabilities[leaf]
                conditional = conditional_probabilities[row, leaf]
                features[row, i, 0] = np.log((probability + 1e-5) / (1.001 - probability)) / 3 + 1
                features[row, i, 1] = 2 * probability
                features[row, i, 2] = 2 * np.sqrt(probability)
                features[row, i, 3] = np.log((conditional + 1e-5) / (1.001 - conditional)) / 3 + 1
                features[row, i, 4] = 1
