"""A fine-tuned transformer as a scorer."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from semindex.corpus.corpus import Corpus, IncrementalCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.numeric.jit import Float32Array, IntArray, compile_kernel
from semindex.numeric.sparse import compute_row_offsets, join_keys
from semindex.numeric.top_k import append_top_k
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.neural.base import MIN_RELATIVE_ATTRIBUTION, NetworkScorer
from semindex.scorers.options import OPTIMIZER_OPTION_NAMES, NetworkOptions
from semindex.scorers.transformer.parameters import TransformerParameters
from semindex.scorers.transformer.settings import TransformerSettings
from semindex.text.batch import Batch
from semindex.utils.extras import require_extra

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from torch import Tensor

    from semindex.scorers.transformer.network import EncoderOutput, LabelAttentionNetwork
    from semindex.scorers.transformer.subwords import SubwordBatch

_MAX_LOGIT = 14


class TransformerScorer(NetworkScorer[TransformerSettings, TransformerParameters]):
    """Propose labels with the pooled head, and describe every candidate with both heads."""

    settings_type = TransformerSettings
    parameters_type = TransformerParameters
    required_extra = "transformers"
    reads_raw_text = True

    @classmethod
    def get_option_names(cls, settings: TransformerSettings) -> frozenset[str]:
        return OPTIMIZER_OPTION_NAMES | {"encoder"}

    @classmethod
    def resolve_settings(
        cls, settings: TransformerSettings, options: NetworkOptions, vocabulary: Vocabulary | None
    ) -> TransformerSettings:
        from semindex.scorers.transformer.encoders import check_encoder

        encoder_name = str(options.encoder or settings.encoder)
        check_encoder(encoder_name)
        if Path(encoder_name).is_dir():
            encoder_name = Path(encoder_name).resolve().name
        settings = replace(settings, encoder=encoder_name)
        return super().resolve_settings(settings, options, vocabulary)

    @classmethod
    def describe_settings(cls, settings: TransformerSettings) -> dict[str, str]:
        return {"Network": f"Fine-tuned {settings.encoder}."}

    @classmethod
    def fit_parameters(
        cls,
        settings: TransformerSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> TransformerParameters:
        from semindex.scorers.transformer.training import train_transformer

        return train_transformer(settings, corpus, context, options)

    def update_parameters(
        self,
        corpus: IncrementalCorpus,
        context: TrainingContext,
        preceding_parameters: Mapping[str, Any],
    ) -> TransformerParameters:
        return self.parameters

    @property
    def feature_count(self) -> int:
        return 4

    @cached_property
    def network(self) -> LabelAttentionNetwork:
        """The network on its device. Read this before importing a module that needs PyTorch."""
        require_extra("transformers")
        from semindex.scorers.neural.devices import resolve_device
        from semindex.scorers.transformer.encoders import configure_attention
        from semindex.scorers.transformer.weights import restore_network

        configuration_json = self.parameters.configuration_json.tobytes().decode()
        network = restore_network(configuration_json, self.parameters.safetensors.tobytes())
        device = resolve_device(self.device)
        configure_attention(network.encoder, device)
        return network.to(device).requires_grad_(False).eval()

    def get_name_matched_labels(self, vocabulary: Vocabulary) -> IntArray:
        return np.flatnonzero([concept.is_subject for concept in vocabulary])

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        network = self.network
        labels, counts, features = candidates
        subwords = self._encode_batch(batch)
        for rows, output, pooled_logits in self._run_encoder(subwords, np.arange(len(counts))):
            all_logits = pooled_logits.cpu().numpy()
            _add_candidates(all_logits, rows, candidates, max_candidates)
            # A label that was added after training is clipped here, and its features are zeroed.
            valid_labels = labels[rows].clip(0, all_logits.shape[1] - 1)
            rescored_logits, _ = network.rescore_candidates(
                subwords, rows, output, pooled_logits, valid_labels
            )
            logits = rescored_logits.cpu().numpy().clip(-_MAX_LOGIT, _MAX_LOGIT)
            base_logits = np.take_along_axis(all_logits, valid_labels, 1)
            columns = [
                logits / 3 + 1,
                2 / (1 + np.exp(-logits)),
                base_logits.clip(-_MAX_LOGIT, _MAX_LOGIT) / 3 + 1,
                np.ones_like(base_logits),
            ]
            is_filled = np.arange(labels.shape[1]) < counts[rows, None]
            is_scored = (valid_labels == labels[rows]) & is_filled
            features[rows] = np.stack(columns, 2) * is_scored[..., None]

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        """Return the tokens that each label attends to, with the summed weight of the subwords."""
        network = self.network
        subwords = self._encode_batch(batch)
        known_queries = np.flatnonzero(labels < len(network.name_vectors))
        query_documents = document_indices[known_queries]
        # A pair key is `query * key_stride + token`.
        key_stride = len(batch.token_batch.tokens.word_indices) + 1
        pair_keys = [np.zeros(0, np.int64)]
        pair_weights = [np.zeros(0, np.float32)]
        for documents, output, pooled_logits in self._run_encoder(
            subwords, np.unique(query_documents)
        ):
            rows, query_indices = join_keys(query_documents, documents)
            queries = known_queries[query_indices]
            columns = compute_row_offsets(rows)
            label_table = np.zeros((len(documents), columns.max() + 1), np.int64)
            label_table[rows, columns] = labels[queries]
            _, attention = network.rescore_candidates(
                subwords, documents, output, pooled_logits, label_table
            )
            weights = attention.cpu().numpy()[rows, columns]
            tokens = subwords.token_indices[document_indices[queries], : weights.shape[1]]
            weights = weights * (tokens >= 0)
            is_salient = weights > MIN_RELATIVE_ATTRIBUTION * weights.max(axis=1, keepdims=True)
            pair_keys.append((queries[:, None] * key_stride + tokens)[is_salient])
            pair_weights.append(weights[is_salient])
        distinct_keys, pair_indices = np.unique(np.concatenate(pair_keys), return_inverse=True)
        queries, tokens = np.divmod(distinct_keys, key_stride)
        token_weights = np.bincount(pair_indices, np.concatenate(pair_weights))
        return TokenAttributions(queries, tokens, tokens, token_weights.astype(np.float32))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        from tokenizers import Tokenizer

        return Tokenizer.from_buffer(self.parameters.tokenizer_json.tobytes())

    def _encode_batch(self, batch: Batch) -> SubwordBatch:
        from semindex.scorers.transformer.subwords import encode_documents

        parameters = self.parameters
        return encode_documents(
            batch.documents,
            batch.token_batch,
            self._tokenizer,
            parameters.max_length,
            parameters.lexicon,
        )

    def _run_encoder(
        self, subwords: SubwordBatch, document_indices: IntArray
    ) -> Iterator[tuple[IntArray, EncoderOutput, Tensor]]:
        """Yield batches of `document_indices`, with the encoder's output and the pooled logits."""
        from semindex.scorers.neural import devices

        network = self.network
        device = network.name_vectors.device
        with devices.limit_torch_threads(), devices.translate_memory_errors():
            for rows in devices.split_inference_batches(subwords.lengths[document_indices], device):
                documents = document_indices[rows]
                with devices.use_mixed_precision(device):
                    output = network.encode_inputs(*subwords.select_inputs(documents))
                yield documents, output, network.score_all_labels(output)


@compile_kernel
def _add_candidates(
    logits: Float32Array, document_indices: IntArray, candidates: Candidates, max_candidates: int
) -> None:
    """Add the labels with the highest `logits`, whose row i is document `document_indices[i]`."""
    labels, counts, _ = candidates
    all_labels = np.arange(logits.shape[1])
    is_candidate = np.zeros(max(len(all_labels), int(labels.max()) + 1), np.uint8)
    for i, row in enumerate(document_indices):
        counts[row] = append_top_k(
            labels[row], counts[row], max_candidates, all_labels, logits[i], is_candidate
        )
