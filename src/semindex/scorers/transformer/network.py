"""An encoder with two heads: a pooled one for every label, and attention for the candidates.

A label's vector starts as the encoding of its name, so a label without documents has one too.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semindex.numeric.jit import BoolArray, IntArray
from semindex.scorers.neural.tensors import MASK_PENALTY
from semindex.scorers.transformer.subwords import SubwordBatch

_MLP_WIDTH = 128
_SCALAR_FEATURE_COUNT = 5
_ATTENTION_SCALE = 16  # from cosines to attention logits
_LOGIT_SCALE = 12  # from cosines to label logits
_DROPOUT = 0.1


class EncoderOutput(NamedTuple):
    """The encoding of some texts."""

    states: Tensor  # (texts, positions, hidden size), each of unit length
    attention_mask: Tensor
    mean_states: Tensor


class LabelAttentionNetwork(nn.Module):
    """A frequent label also has a row of residuals, which correct its name vector.

    Every attribute that holds weights needs an entry in `weights.STORED_WEIGHT_NAMES`.
    """

    name_vectors: Tensor
    residual_rows: Tensor  # each label's row of residuals; 0 is the padding row
    prior_logits: Tensor  # each label's log-odds in training

    def __init__(self, encoder: Any, label_count: int, residual_row_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        hidden_size = encoder.config.hidden_size
        self.register_buffer("name_vectors", torch.zeros(label_count, hidden_size))
        self.register_buffer("residual_rows", torch.zeros(label_count, dtype=torch.int64))
        self.register_buffer("prior_logits", torch.zeros(label_count))
        self.output_residuals = nn.Parameter(torch.zeros(residual_row_count, hidden_size))
        self.query_residuals = nn.Parameter(torch.zeros(residual_row_count, hidden_size))
        self.pooled_projection = nn.Parameter(torch.eye(hidden_size))
        self.query_projection = nn.Parameter(torch.eye(hidden_size))
        self.context_projection = nn.Parameter(torch.eye(hidden_size))
        self.name_attention_bias = nn.Parameter(torch.tensor(0.3))
        self.context_gain = nn.Parameter(torch.tensor(0.0))
        self.mlp = nn.Sequential(
            nn.Linear(3 * hidden_size + _SCALAR_FEATURE_COUNT, _MLP_WIDTH),
            nn.GELU(),
            nn.Linear(_MLP_WIDTH, _MLP_WIDTH),
            nn.GELU(),
            nn.Linear(_MLP_WIDTH, 1),
        )

    def get_shared_parameters(self) -> list[Tensor]:
        """Return the parameters of the heads that all labels share."""
        return [
            self.context_projection,
            self.pooled_projection,
            self.name_attention_bias,
            self.query_projection,
            self.context_gain,
            *self.mlp.parameters(),
        ]

    def get_label_parameters(self) -> list[Tensor]:
        """Return the parameters that have a row for each frequent label."""
        return [self.output_residuals, self.query_residuals]

    def train(self, mode: bool = True) -> Self:
        """Keep the encoder's dropout off: it costs a fifth of the CPU time, over few epochs."""
        super().train(mode)
        self.encoder.eval()
        return self

    def encode_inputs(self, ids: IntArray, attention_mask: BoolArray) -> EncoderOutput:
        """Run the encoder on (texts, positions) subword ids."""
        mask = self.to_tensor(attention_mask)
        states = self.encoder(input_ids=self.to_tensor(ids), attention_mask=mask.long())[0]
        states = functional.normalize(states.float(), dim=2)
        states = functional.dropout(states, _DROPOUT, self.training)
        mean_states = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return EncoderOutput(states, mask, mean_states)

    def score_all_labels(self, output: EncoderOutput) -> Tensor:
        """Return the pooled head's (documents, labels) logits."""
        name_cosines = output.mean_states @ self.pooled_projection @ self.name_vectors.T
        residuals = functional.pad(output.mean_states @ self.output_residuals[1:].T, (1, 0))
        cosines: Tensor = name_cosines.float() + residuals.float()[:, self.residual_rows]
        return _LOGIT_SCALE * cosines + self.prior_logits

    def rescore_candidates(
        self,
        subwords: SubwordBatch,
        document_indices: IntArray,
        output: EncoderOutput,
        pooled_logits: Tensor,
        labels: IntArray,
    ) -> tuple[Tensor, Tensor]:
        """Return the logits of the (documents, candidates) `labels`, and their attention weights.

        `output` and `pooled_logits` are the results for `document_indices` of `subwords`.
        """
        states, attention_mask, mean_states = output
        is_in_name = self.to_tensor(subwords.mark_names(document_indices, labels, states.shape[1]))
        label_indices = self.to_tensor(labels.astype(np.int64))
        name_vectors = self.name_vectors[label_indices]
        rows = self.residual_rows[label_indices]
        base_logits = pooled_logits.gather(1, label_indices)
        query_residuals = functional.embedding(rows, self.query_residuals, padding_idx=0)
        output_residuals = functional.embedding(rows, self.output_residuals, padding_idx=0)

        queries = name_vectors @ self.query_projection + query_residuals
        scores = _ATTENTION_SCALE * (queries @ states.mT).float()
        scores = scores.masked_fill(~attention_mask[:, None], -MASK_PENALTY)
        attention = (scores + 10 * self.name_attention_bias * is_in_name).softmax(2)
        contexts = attention @ states
        label_vectors = name_vectors + output_residuals
        similarities = ((contexts @ self.context_projection) * label_vectors).sum(2)

        name_subword_counts = is_in_name.sum(2).float()
        scalar_features = (
            base_logits / 4 + 1,
            self.prior_logits[label_indices] / 3 + 2,
            name_subword_counts.log1p(),
            name_subword_counts.sign(),
            scores.amax(2) / 4,
        )
        vectors = contexts, contexts * label_vectors * 16, name_vectors + mean_states[:, None]
        inputs = torch.cat([4 * torch.cat(vectors, 2), torch.stack(scalar_features, 2)], 2)
        corrections = self.mlp(inputs)[..., 0] + _LOGIT_SCALE * self.context_gain * similarities
        return base_logits + 2 * corrections.float(), attention

    def to_tensor(self, array: np.ndarray) -> Tensor:
        """Return `array` on the network's device."""
        return torch.as_tensor(array, device=self.name_vectors.device)
