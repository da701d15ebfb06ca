"""The optimizer loop, with mixed precision, data parallelism and resumption."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from semindex.errors import SemindexError
from semindex.numeric.jit import Float32Array, IntArray
from semindex.scorers.neural.devices import use_mixed_precision
from semindex.utils.torchrun import get_rank_and_world_size

# The weight, its gradient, Adam's moments, the best epoch's copy and a checkpoint's copies.
BYTES_PER_PARAMETER = 32
_BATCHES_PER_LENGTH_BUCKET = 6
_REPORT_INTERVAL_STEPS = 16  # reading the loss synchronizes a GPU


class TrainingStep(NamedTuple):
    """One optimizer step."""

    learning_rate_factor: float
    compute_loss: Callable[[], Tensor]


class _LossModule(nn.Module):
    """Run a whole step inside one module's `forward`, as `DistributedDataParallel` requires."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, compute_loss: Callable[[], Tensor]) -> Tensor:
        return compute_loss()


class OptimizerLoop:
    """AdamW on groups of a network's parameters. `--learning-rate` sets the first group's rate."""

    def __init__(
        self,
        network: nn.Module,
        parameter_groups: list[dict[str, Any]],
        device: torch.device,
        state: Mapping[str, Any],
    ) -> None:
        """`network` must be on the CPU. `state` is empty, or includes a result of `get_state`."""
        if state:
            restore_parameters(network.parameters(), state["parameters"])
        self._network = network.to(device)
        self._device = device
        self._learning_rates = [group["lr"] for group in parameter_groups]
        self._optimizer = torch.optim.AdamW(parameter_groups, betas=(0.9, 0.99), fused=True)
        adam_state: dict[int, dict[str, Tensor]] = {}
        for key, array in state.items():
            if key.startswith("adam "):
                _, parameter_index, name = key.split(" ")
                adam_state.setdefault(int(parameter_index), {})[name] = torch.from_numpy(array)
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": adam_state})

    def run_steps(
        self,
        steps: Iterable[TrainingStep],
        generator: np.random.Generator,
        report_step: Callable[[int], None],
    ) -> None:
        """Take `steps`, and call `report_step` periodically with the current step's index."""
        loss_module: nn.Module = _LossModule(self._network.train())
        rank, world_size = get_rank_and_world_size()
        if world_size > 1:  # a new wrapper broadcasts rank 0's parameters
            loss_module = nn.parallel.DistributedDataParallel(
                loss_module, find_unused_parameters=True, broadcast_buffers=False
            )
            torch.manual_seed(generator.integers(2**62, size=world_size)[rank])
        for step_index, step in enumerate(steps):
            for group, rate in zip(self._optimizer.param_groups, self._learning_rates, strict=True):
                group["lr"] = rate * step.learning_rate_factor
            with use_mixed_precision(self._device):
                loss = loss_module(step.compute_loss)
            self._optimizer.zero_grad()
            torch.autograd.backward(loss)
            self._optimizer.step()
            if step_index % _REPORT_INTERVAL_STEPS == 0:
                self._check_finite(loss)
                report_step(step_index)
        self._check_finite(torch.stack([p.sum() for p in self._network.parameters()]).sum())

    def get_state(self) -> dict[str, Any]:
        """Return the network's parameters and Adam's state, as arrays for a checkpoint."""
        adam_arrays = {
            f"adam {parameter_index} {name}": tensor.cpu().numpy()
            for parameter_index, tensors in self._optimizer.state_dict()["state"].items()
            for name, tensor in tensors.items()
        }
        return {"parameters": flatten_parameters(self._network.parameters()), **adam_arrays}

    def _check_finite(self, value: Tensor) -> None:
        if not value.isfinite():
            raise SemindexError(
                "the network's loss diverged, and no model was saved; set learning_rate "
                f"(--learning-rate) below {self._learning_rates[0]:g}"
            )


def seed_generators(seed: int, pass_index: int) -> np.random.Generator:
    """Seed PyTorch and return a generator for one pass, so that a resumed run draws the same."""
    generator = np.random.default_rng([seed, pass_index])
    torch.manual_seed(generator.integers(2**62))
    return generator


def shuffle_batches(
    document_indices: IntArray,
    lengths: IntArray | None,
    batch_count: int,
    generator: np.random.Generator,
) -> Sequence[IntArray]:
    """Split `document_indices` into random batches, bucketed by `lengths` to reduce padding."""
    order = generator.permutation(document_indices)
    if lengths is not None:
        buckets = np.arange(len(order)) * batch_count // (len(order) * _BATCHES_PER_LENGTH_BUCKET)
        order = order[np.lexsort((lengths[order], buckets))]
    batches = np.array_split(order, batch_count)
    return [batches[i] for i in generator.permutation(batch_count)]


def flatten_parameters(parameters: Iterable[Tensor]) -> Float32Array:
    """Return the concatenated values of `parameters`."""
    return parameters_to_vector(parameters).detach().cpu().numpy()


def restore_parameters(parameters: Iterable[Tensor], values: Float32Array) -> None:
    """Assign a result of `flatten_parameters` to `parameters`, which must be on the CPU."""
    vector_to_parameters(torch.from_numpy(values).float(), parameters)
