"""Constants and operations that both networks use."""

from torch import Tensor
from torch.nn import functional

MASK_PENALTY = 1e4  # subtracted from the logits of padding
LENGTH_MULTIPLE = 16  # batches are padded to few lengths, because each shape compiles a kernel


def sum_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the sum of the binary cross-entropies."""
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
