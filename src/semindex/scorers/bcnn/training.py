"""Train a B-CNN.

The convolutions first train without the Boltzmann machine, so that it has informative inputs. The
machine is then pretrained on their output, and the whole network is fine-tuned end to end.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch

from semindex._version import __version__
from semindex.corpus.corpus import Corpus
from semindex.corpus.training_context import TrainingContext
from semindex.data.scores import compute_f1
from semindex.numeric.jit import BoolArray, Float32Array, IntArray
from semindex.scorers.bcnn.clusters import cluster_labels
from semindex.scorers.bcnn.inference import predict_batches
from semindex.scorers.bcnn.initialization import initialize_network, insert_boltzmann_machine
from semindex.scorers.bcnn.network import BcnnNetwork
from semindex.scorers.bcnn.parameters import BcnnParameters
from semindex.scorers.bcnn.settings import BcnnSettings
from semindex.scorers.dse.encoded_corpus import EncodedCorpus, build_encoded_corpus, encode_corpus
from semindex.scorers.dse.sequence import SequenceBatch
from semindex.scorers.neural import devices, distributed
from semindex.scorers.neural.optimizer import (
    BYTES_PER_PARAMETER,
    OptimizerLoop,
    TrainingStep,
    flatten_parameters,
    seed_generators,
    shuffle_batches,
)
from semindex.scorers.options import NetworkOptions
from semindex.storage.checkpoints import NetworkCheckpoint

_MAX_RAISED_EPOCH_COUNT = 30  # `min_step_count` raises the epoch count to at most this
_EARLY_STOPPING_EPOCHS = 3  # without a better F1; a quarter of all epochs if that is more
_F1_TOLERANCE = 0.001
_MAX_WARM_UP_STEP_COUNT = 100
_MAX_VALIDATION_SIZE = 1000
_MAX_PRETRAINING_SIZE = 6000
_VALIDATION_THRESHOLDS = np.arange(1, 10) / 20


class CorpusPartition(NamedTuple):
    """Consecutive documents whose sequences are in memory together."""

    start: int  # the corpus index of its first document
    size: int
    load_sequences: Callable[[], SequenceBatch]


def train_bcnn(
    settings: BcnnSettings, corpus: Corpus, context: TrainingContext, options: NetworkOptions
) -> BcnnParameters:
    """On a CPU, the same data and seed give the same network, whether or not it was resumed."""
    device = devices.resolve_device(options.device)
    architecture = settings.architecture
    context.report_status("Reading words, categories and entities")
    with devices.translate_memory_errors(), torch.random.fork_rng([]):
        encoded_corpus = build_encoded_corpus(
            corpus,
            settings.sources,
            context,
            options,
            length_factor=architecture.length_factor,
            max_term_count=architecture.max_term_count,
        )
        encoder = encoded_corpus.encoder
        entity_count = len(encoder.entity_extractor.embedding_rows)
        row_count = encoder.id_count + entity_count + corpus.label_matrix.shape[1]
        required_bytes = row_count * architecture.layer_width * BYTES_PER_PARAMETER
        devices.check_device_memory(required_bytes, device)
        partitions = _encode_partitions(encoded_corpus, corpus, context)
        key_parts = _generate_key_parts(settings, corpus, context, options, partitions)
        key_parts = chain([encoder.word_index.hashes], key_parts)
        checkpoint = NetworkCheckpoint(context.checkpoints, key_parts)
        distributed.join_process_group(device)
        trainer = BcnnTrainer(
            settings, corpus, context, options, encoded_corpus, partitions, checkpoint.load_arrays()
        )
        while not trainer.is_finished:
            trainer.run_epoch()
            checkpoint.save_arrays(trainer.get_state())
    architecture_json = np.frombuffer(msgspec.json.encode(architecture), np.uint8).copy()
    return BcnnParameters(
        architecture_json,
        encoder,
        trainer.label_leaves,
        trainer.cluster_sizes,
        trainer.best_weights,
    )


def _encode_partitions(
    encoded_corpus: EncodedCorpus, corpus: Corpus, context: TrainingContext
) -> list[CorpusPartition]:
    """Return the partitions. The first stays in memory, and the others are in the cache."""
    sequences = encoded_corpus.sequences
    partitions = [CorpusPartition(0, len(sequences.ids), lambda: sequences)]
    for subcorpus in corpus.split_partitions(context.network_partition_size)[1:]:
        start = partitions[-1].start + partitions[-1].size
        key = f"sequences-{start}"
        context.cache.put_value(key, encode_corpus(encoded_corpus.encoder, subcorpus, context))
        load_sequences = partial(context.cache.get_value, key, SequenceBatch)
        partitions.append(CorpusPartition(start, sum(map(len, subcorpus.shards)), load_sequences))
    return partitions


def _generate_key_parts(
    settings: BcnnSettings,
    corpus: Corpus,
    context: TrainingContext,
    options: NetworkOptions,
    partitions: list[CorpusPartition],
) -> Iterator[Any]:
    """Yield the inputs that determine the training, with one partition in memory at a time."""
    # The other sources affect the training only through the sequences.
    digests = NetworkOptions(word_vectors=options.word_vectors).compute_digests()
    world_size = distributed.get_world_size()
    yield msgspec.json.encode([__version__, settings, context.seed, world_size, digests])
    yield from (corpus.label_matrix.indptr, corpus.label_matrix.indices)
    for partition in partitions:
        sequences = partition.load_sequences()
        yield from (sequences.ids, sequences.topic_mixtures, *sequences.mentions)


class BcnnTrainer:
    """A network in training. Its validation documents are a sample of the first partition."""

    best_weights: Float32Array  # those of the epoch with the highest validation F1

    def __init__(
        self,
        settings: BcnnSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
        encoded_corpus: EncodedCorpus,
        partitions: list[CorpusPartition],
        state: dict[str, Any],
    ) -> None:
        """`state` is a result of `get_state`, or is empty to start from the first epoch."""
        architecture = settings.architecture
        self._settings = settings
        self._corpus = corpus
        self._context = context
        self._device = devices.resolve_device(options.device)
        self._partitions = partitions
        self._first_sequences = encoded_corpus.sequences

        sample_size = partitions[0].size
        order = np.random.default_rng(context.seed).permutation(sample_size)
        validation_size = min(sample_size // 12 + 1, _MAX_VALIDATION_SIZE)
        self._validation_indices, training_indices = np.split(order, [validation_size])
        # For each partition, its training documents and its number of steps in an epoch.
        self._training_indices = [training_indices, *(np.arange(p.size) for p in partitions[1:])]
        batch_size = int(np.clip(sample_size // 64, 16, 128)) * distributed.get_world_size()
        self._step_counts = [max(len(rows) // batch_size, 1) for rows in self._training_indices]
        self._steps_per_epoch = sum(self._step_counts)
        min_epoch_count = settings.min_step_count // self._steps_per_epoch
        self._epoch_count = max(settings.epoch_count, min(min_epoch_count, _MAX_RAISED_EPOCH_COUNT))
        # The first epoch of the complete network. F1 is comparable only from here on.
        self._first_full_epoch = self._epoch_count // 3 if architecture.has_boltzmann_machine else 0

        torch.manual_seed(context.seed)
        self._epoch_f1s: list[float] = []
        if state:
            self._epoch_f1s = state["epoch_f1s"].tolist()
            self.label_leaves = state["label_leaves"]
            self.cluster_sizes = state["cluster_sizes"]
            self.best_weights = state["best_weights"]
        else:
            context.report_status("Learning word vectors")
            embeddings = encoded_corpus.build_embeddings(
                settings.sources, options, architecture.dimension_count, context.seed
            )
            self.label_leaves, self.cluster_sizes = cluster_labels(
                settings, corpus, encoded_corpus, embeddings, context.seed
            )
        network = self._network = BcnnNetwork(
            architecture, encoded_corpus.encoder, self.label_leaves, self.cluster_sizes
        )
        if not state:
            _, leaves = self._get_true_leaves(training_indices)
            has_cluster = self._build_cluster_mask(training_indices)
            initialize_network(network, embeddings, has_cluster, leaves)
        network.uses_boltzmann_machine = (
            architecture.has_boltzmann_machine and len(self._epoch_f1s) > self._first_full_epoch
        )
        parameter_group = {
            "params": network.get_ordered_parameters(),
            "weight_decay": settings.weight_decay,
            "lr": settings.learning_rate,
        }
        self._optimizer = OptimizerLoop(network, [parameter_group], self._device, state)

    @property
    def is_finished(self) -> bool:
        """Whether the last epoch is done, or the complete network has stopped improving."""
        if len(self._epoch_f1s) == self._epoch_count:
            return True
        f1s = self._epoch_f1s[self._first_full_epoch :]
        window_size = max(self._epoch_count // 4, _EARLY_STOPPING_EPOCHS)
        if len(f1s) <= window_size:
            return False
        # A tie does not stop the training, because a deep network may start on a plateau.
        return max(f1s[-window_size:]) < max(f1s) - _F1_TOLERANCE or max(f1s) > 1 - _F1_TOLERANCE

    def run_epoch(self) -> None:
        """Train on every training document once, and validate."""
        epoch = len(self._epoch_f1s)
        report_status = self._context.report_status
        generator = seed_generators(self._context.seed, epoch)
        if self._settings.architecture.has_boltzmann_machine and epoch == self._first_full_epoch:
            report_status("Pre-training the Boltzmann machine")
            sample = self._training_indices[0][:_MAX_PRETRAINING_SIZE]
            has_cluster = self._build_cluster_mask(sample)
            insert_boltzmann_machine(self._network, self._first_sequences, sample, has_cluster)
        f1_suffix = f", F1 {self._epoch_f1s[-1]:.3f}" if self._epoch_f1s else ""

        def report_step(step_index: int) -> None:
            fraction = step_index / self._steps_per_epoch
            report_status(f"Epoch {epoch + 1} of {self._epoch_count}: {fraction:.0%}{f1_suffix}")

        self._optimizer.run_steps(self._generate_steps(generator), generator, report_step)
        # Every rank must stop at the same epoch.
        f1 = distributed.broadcast_number(self._compute_validation_f1(), self._device)
        self._epoch_f1s.append(f1)
        if f1 >= max(self._epoch_f1s[min(self._first_full_epoch, epoch) :]):
            self.best_weights = flatten_parameters(self._network.get_ordered_parameters())

    def get_state(self) -> dict[str, Any]:
        """Return the arrays from which the training can resume."""
        return {
            "epoch_f1s": np.array(self._epoch_f1s),
            "label_leaves": self.label_leaves,
            "cluster_sizes": self.cluster_sizes,
            "best_weights": self.best_weights,
            **self._optimizer.get_state(),
        }

    def _generate_steps(self, generator: np.random.Generator) -> Iterator[TrainingStep]:
        total_step_count = self._epoch_count * self._steps_per_epoch
        warm_up_step_count = min(_MAX_WARM_UP_STEP_COUNT, self._steps_per_epoch)
        ramp_step_count = total_step_count * self._settings.dropout_ramp_fraction
        step_number = len(self._epoch_f1s) * self._steps_per_epoch
        for i in generator.permutation(len(self._partitions)).tolist():
            partition = self._partitions[i]
            sequences = partition.load_sequences()
            lengths = sequences.lengths if self._settings.architecture.masks_padding else None
            for batch in shuffle_batches(
                self._training_indices[i], lengths, self._step_counts[i], generator
            ):
                step_number += 1
                self._network.dropout_scale = min(step_number / ramp_step_count, 1)
                decay_factor = 1.4 * (1 - step_number / (total_step_count + 1))
                rank_batch = distributed.select_rank_documents(batch)
                yield TrainingStep(
                    min(step_number / warm_up_step_count, decay_factor, 1),
                    partial(self._compute_loss, sequences, partition.start, rank_batch),
                )

    def _compute_loss(
        self, sequences: SequenceBatch, partition_start: int, document_indices: IntArray
    ) -> torch.Tensor:
        features = self._network(sequences.select_documents(document_indices))
        rows, leaves = self._get_true_leaves(partition_start + document_indices)
        return self._network.compute_loss(features, rows, leaves)

    def _get_true_leaves(self, document_indices: IntArray) -> tuple[IntArray, IntArray]:
        """Return, for each label of the documents, its index in `document_indices` and its leaf."""
        rows, labels = self._corpus.label_matrix[document_indices].nonzero()
        return rows.astype(np.int64), self.label_leaves[labels]

    def _build_cluster_mask(self, document_indices: IntArray) -> BoolArray:
        rows, leaves = self._get_true_leaves(document_indices)
        return self._network.build_cluster_mask(len(document_indices), rows, leaves)

    def _compute_validation_f1(self) -> float:
        """Return micro-F1 at the best of a few thresholds."""
        network = self._network.eval()
        sequences = self._first_sequences.select_documents(self._validation_indices)
        predicted_counts = np.zeros(len(_VALIDATION_THRESHOLDS))
        true_probabilities = []
        for batch, cluster_logits, conditionals in predict_batches(network, sequences):
            denominators = 1 + np.exp(-cluster_logits.clip(-30))
            probabilities = conditionals / denominators[:, network.leaf_clusters]
            is_predicted = probabilities > _VALIDATION_THRESHOLDS[0]
            predicted_counts += _count_above_thresholds(probabilities[is_predicted])
            true_entries = self._get_true_leaves(self._validation_indices[batch])
            true_probabilities.append(probabilities[true_entries])
        support = sum(map(len, true_probabilities))
        true_positive_counts = _count_above_thresholds(np.concatenate(true_probabilities))
        f1s = compute_f1(true_positive_counts, predicted_counts, support, epsilon=1e-9)
        return float(f1s.max())


def _count_above_thresholds(probabilities: Float32Array) -> IntArray:
    return np.asarray((probabilities[:, None] > _VALIDATION_THRESHOLDS).sum(axis=0))
