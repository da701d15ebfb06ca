"""Fine-tune a transformer one shard at a time, so that the corpus need not fit in memory."""

import json
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import numpy as np
import torch
from torch.nn import functional

from semindex._version import __version__
from semindex.corpus.corpus import Corpus
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import gather_row_entries
from semindex.scorers.lexicon import build_lexicon
from semindex.scorers.neural import devices, distributed
from semindex.scorers.neural.optimizer import (
    BYTES_PER_PARAMETER,
    OptimizerLoop,
    TrainingStep,
    flatten_parameters,
    seed_generators,
    shuffle_batches,
)
from semindex.scorers.neural.tensors import sum_cross_entropy
from semindex.scorers.options import NetworkOptions
from semindex.scorers.transformer import encoders
from semindex.scorers.transformer.network import LabelAttentionNetwork
from semindex.scorers.transformer.parameters import TransformerParameters
from semindex.scorers.transformer.settings import TransformerSettings
from semindex.scorers.transformer.subwords import SubwordBatch, encode_documents, encode_names
from semindex.scorers.transformer.weights import serialize_weights
from semindex.storage.checkpoints import NetworkCheckpoint
from semindex.storage.vocabularies import compute_vocabulary_sha256
from semindex.text.batch import TokenBatch

_RANK_BATCH_SIZE = 16
_NAME_BATCH_SIZE = 256
_MAX_RAISED_EPOCH_COUNT = 12  # `min_step_count` raises the epoch count to at most this
_ENCODER_RATE_NUMERATOR = 0.05  # divided by the hidden size, it gives the encoder's learning rate
_SHARED_LEARNING_RATE = 1e-3
_LABEL_LEARNING_RATE = 2e-3
_WARM_UP_FRACTION = 0.06
_MIN_RESIDUAL_FREQUENCY = 3  # documents for a label to get residuals
_CANDIDATE_COUNT = 96  # labels that the attention head rescores for each document
_MENTION_BONUS = 6  # added to a mentioned label's logit when the candidates are selected
_CHECKPOINT_INTERVAL_SECONDS = 120


def train_transformer(
    settings: TransformerSettings, corpus: Corpus, context: TrainingContext, options: NetworkOptions
) -> TransformerParameters:
    """On a CPU, the same data and seed give the same network, whether or not it was resumed."""
    device = devices.resolve_device(options.device)
    context.report_status("Loading the encoder")
    with devices.translate_memory_errors(), torch.random.fork_rng([]):
        distributed.join_process_group(device)
        torch.manual_seed(context.seed)
        encoder_name = str(options.encoder or settings.encoder)
        trainer = TransformerTrainer(settings, encoder_name, corpus, context, device)
        trainer.run_remaining_passes()
    return trainer.export_parameters()


class TransformerTrainer:
    """A network in training. A *pass* trains on one shard once."""

    def __init__(
        self,
        settings: TransformerSettings,
        encoder_name: str,
        corpus: Corpus,
        context: TrainingContext,
        device: torch.device,
    ) -> None:
        self._settings = settings
        self._corpus = corpus
        self._context = context
        self._lexicon = build_lexicon(corpus)
        encoder, self._tokenizer, self._max_length = encoders.load_pretrained_encoder(
            encoder_name, settings.max_length
        )
        encoders.configure_attention(encoder, device)
        self._network = _build_network(encoder, corpus)
        parameter_count = sum(parameter.numel() for parameter in self._network.parameters())
        devices.check_device_memory(parameter_count * BYTES_PER_PARAMETER, device)

        self._batch_size = _RANK_BATCH_SIZE * distributed.get_world_size()
        steps_per_epoch = sum(map(self._count_steps, corpus.shards))
        min_epoch_count = -(-settings.min_step_count // steps_per_epoch)
        epoch_count = max(settings.epoch_count, min(min_epoch_count, _MAX_RAISED_EPOCH_COUNT))
        self._step_count = steps_per_epoch * epoch_count
        generator = np.random.default_rng(context.seed)
        orders = [generator.permutation(len(corpus.shards)) for _ in range(epoch_count)]
        self._pass_shards = [corpus.shards[i] for i in np.concatenate(orders).tolist()]

        self._checkpoint = NetworkCheckpoint(context.checkpoints, self._generate_key_parts())
        state = self._checkpoint.load_arrays()
        self._first_pass = int(state.get("pass_count", 0))
        self._initialize_name_vectors(device)
        self._optimizer = OptimizerLoop(
            self._network.cpu(), self._build_parameter_groups(), device, state
        )

    def run_remaining_passes(self) -> None:
        """Train to the end, with a checkpoint after the first and last passes, and periodically."""
        checkpoint_time = time.monotonic()
        pass_count = len(self._pass_shards)
        for pass_index in range(self._first_pass, pass_count):
            previous_step_count = sum(map(self._count_steps, self._pass_shards[:pass_index]))
            generator = seed_generators(self._context.seed, pass_index)
            shard = self._pass_shards[pass_index]
            steps = self._generate_steps(shard, previous_step_count, generator)
            report_step = partial(self._report_step, previous_step_count)
            self._optimizer.run_steps(steps, generator, report_step)
            is_due = time.monotonic() > checkpoint_time + _CHECKPOINT_INTERVAL_SECONDS
            if is_due or pass_index in (0, pass_count - 1):
                state = self._optimizer.get_state()
                self._checkpoint.save_arrays({"pass_count": pass_index + 1, **state})
                checkpoint_time = time.monotonic()

    def export_parameters(self) -> TransformerParameters:
        """Return the network, the tokenizer and the lexicon as arrays."""
        configuration_json = encoders.serialize_configuration(self._network.encoder)
        return TransformerParameters(
            np.frombuffer(configuration_json.encode(), np.uint8),
            np.frombuffer(self._tokenizer.to_str().encode(), np.uint8),
            np.frombuffer(serialize_weights(self._network), np.uint8),
            self._max_length,
            self._lexicon,
        )

    def _generate_key_parts(self) -> Iterator[Any]:
        """Yield the inputs that determine the training, with one shard in memory at a time."""
        corpus = self._corpus
        vocabulary_digest = compute_vocabulary_sha256(corpus.vocabulary)
        yield msgspec.json.encode(
            [__version__, self._settings, self._context.seed, self._batch_size, vocabulary_digest]
        )
        yield flatten_parameters(self._network.encoder.parameters())
        yield from (corpus.label_matrix.indptr, corpus.label_matrix.indices)
        for shard in corpus.shards:
            documents = corpus.get_masked_documents(shard)
            # Unlike msgspec, json can encode lone surrogates.
            yield json.dumps([(d.title, d.text, d.journal, d.section) for d in documents]).encode()

    def _count_steps(self, shard: Shard) -> int:
        return max(len(shard) // self._batch_size, 1)

    def _report_step(self, previous_step_count: int, step_index: int) -> None:
        fraction = (previous_step_count + step_index) / self._step_count
        self._context.report_status(f"Fine-tuning: {fraction:.0%}")

    @torch.no_grad()
    def _initialize_name_vectors(self, device: torch.device) -> None:
        """Encode each label's name. Without centering, all the vectors would be nearly parallel."""
        network = self._network.to(device).eval()
        names = [concept.name for concept in self._corpus.vocabulary]
        order = np.argsort(list(map(len, names)), kind="stable")
        with devices.use_mixed_precision(device):
            for labels in np.array_split(order, len(order) // _NAME_BATCH_SIZE + 1):
                batch_names = [names[label] for label in labels.tolist()]
                ids, attention_mask = encode_names(batch_names, self._tokenizer, self._max_length)
                output = network.encode_inputs(ids, attention_mask)
                network.name_vectors[network.to_tensor(labels)] = output.mean_states
        centered = network.name_vectors - network.name_vectors.mean(0)
        network.name_vectors[:] = functional.normalize(centered, dim=1)

    def _build_parameter_groups(self) -> list[dict[str, Any]]:
        """Freeze the subword embeddings: few of their rows would get enough updates."""
        network = self._network
        encoder = network.encoder
        encoder.get_input_embeddings().requires_grad_(False)
        default_rate = _ENCODER_RATE_NUMERATOR / max(encoder.config.hidden_size, 256)
        return [
            {
                "params": [p for p in encoder.parameters() if p.requires_grad],
                "lr": self._settings.learning_rate or default_rate,
            },
            {"params": network.get_shared_parameters(), "lr": _SHARED_LEARNING_RATE},
            # The larger epsilon keeps Adam from amplifying a rare label's small gradients.
            {"params": network.get_label_parameters(), "lr": _LABEL_LEARNING_RATE, "eps": 1e-3},
        ]

    def _generate_steps(
        self, shard: Shard, previous_step_count: int, generator: np.random.Generator
    ) -> Iterator[TrainingStep]:
        documents = self._corpus.get_masked_documents(shard)
        token_batch = TokenBatch.from_documents(documents)
        subwords = encode_documents(
            documents, token_batch, self._tokenizer, self._max_length, self._lexicon
        )
        batches = shuffle_batches(
            np.arange(len(shard)), subwords.lengths, self._count_steps(shard), generator
        )
        for step_number, batch in enumerate(batches, previous_step_count + 1):
            fraction = step_number / (self._step_count + 1)
            rank_batch = distributed.select_rank_documents(batch)
            yield TrainingStep(
                min(fraction / _WARM_UP_FRACTION, (1 - fraction) / (1 - _WARM_UP_FRACTION)),
                partial(self._compute_loss, subwords, shard, rank_batch),
            )

    def _compute_loss(
        self, subwords: SubwordBatch, shard: Shard, document_indices: IntArray
    ) -> torch.Tensor:
        network = self._network
        output = network.encode_inputs(*subwords.select_inputs(document_indices))
        pooled_logits = network.score_all_labels(output)
        targets = torch.zeros_like(pooled_logits)
        targets[tuple(map(network.to_tensor, shard.label_matrix[document_indices].nonzero()))] = 1

        # The candidates must not depend on the targets, or the network would learn that leak.
        priorities = pooled_logits.detach().clone()
        rows, mention_indices = gather_row_entries(subwords.mentions.indptr, document_indices)
        mentioned_labels = subwords.mentions.labels[mention_indices].astype(np.int64)
        priorities[network.to_tensor(rows), network.to_tensor(mentioned_labels)] += _MENTION_BONUS
        labels = priorities.topk(min(_CANDIDATE_COUNT, priorities.shape[1])).indices
        candidate_logits, _ = network.rescore_candidates(
            subwords, document_indices, output, pooled_logits, labels.cpu().numpy()
        )
        pooled_loss = sum_cross_entropy(pooled_logits, targets) / 2
        candidate_loss = sum_cross_entropy(candidate_logits, targets.gather(1, labels))
        return (pooled_loss + candidate_loss) / len(targets)


def _build_network(encoder: Any, corpus: Corpus) -> LabelAttentionNetwork:
    """Return a network with the corpus's label priors, and residuals for its frequent labels."""
    frequencies = corpus.label_frequencies
    has_residuals = frequencies >= _MIN_RESIDUAL_FREQUENCY
    network = LabelAttentionNetwork(encoder, len(frequencies), int(has_residuals.sum()) + 1)
    network.residual_rows[:] = torch.from_numpy(has_residuals.cumsum() * has_residuals)
    priors = (frequencies + 0.3) / (corpus.label_matrix.shape[0] + 1)
    network.prior_logits[:] = torch.from_numpy(priors).logit()
    return network
