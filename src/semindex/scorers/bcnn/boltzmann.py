"""A deep Boltzmann machine: a chain of a visible layer, two hidden layers and a label layer."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

_BATCH_SIZE = 64
_MEAN_FIELD_ITERATION_COUNT = 5
_GIBBS_SWEEP_COUNT = 2
_CHAIN_RESTART_PROBABILITY = 0.25  # at each step


class LayerStates(NamedTuple):
    """The paper's v, h1, h2 and t, each of shape (rows, units)."""

    visible: Tensor
    hidden1: Tensor
    hidden2: Tensor
    labels: Tensor


class BoltzmannMachine(nn.Module):
    """Without `has_top_down_input`, the same layers form a deep belief network.

    Each `infer_` method returns a layer's activation probabilities given its neighbors.
    """

    def __init__(
        self,
        visible_size: int,
        hidden1_size: int,
        hidden2_size: int,
        label_count: int,
        *,
        has_top_down_input: bool,
    ) -> None:
        super().__init__()
        self.has_top_down_input = has_top_down_input
        self.weights1 = nn.Parameter(torch.randn(visible_size, hidden1_size) * visible_size**-0.5)
        self.weights2 = nn.Parameter(torch.randn(hidden1_size, hidden2_size) * hidden1_size**-0.5)
        self.label_weights = nn.Parameter(torch.randn(label_count, hidden2_size) * 0.01)
        self.visible_bias = nn.Parameter(torch.zeros(visible_size))
        self.bias1 = nn.Parameter(torch.zeros(hidden1_size))
        self.bias2 = nn.Parameter(torch.zeros(hidden2_size))
        self.label_bias = nn.Parameter(torch.zeros(label_count))

    def get_ordered_parameters(self) -> list[Tensor]:
        """Return the parameters in their stored order."""
        weights = self.weights1, self.weights2, self.label_weights
        return [*weights, self.visible_bias, self.bias1, self.bias2, self.label_bias]

    def compute_energy(self, states: LayerStates) -> Tensor:
        """Return the energy of each row."""
        visible, hidden1, hidden2, labels = states
        lower_term = (visible @ self.weights1 * hidden1).sum(1)
        upper_term = ((hidden1 @ self.weights2 + labels @ self.label_weights) * hidden2).sum(1)
        return (
            -(lower_term + upper_term)
            - visible @ self.visible_bias
            - hidden1 @ self.bias1
            - hidden2 @ self.bias2
            - labels @ self.label_bias
        )

    def infer_visible(self, hidden1: Tensor) -> Tensor:
        return torch.sigmoid(hidden1 @ self.weights1.T + self.visible_bias)

    def infer_hidden1(self, visible: Tensor, hidden2: Tensor) -> Tensor:
        return torch.sigmoid(visible @ self.weights1 + hidden2 @ self.weights2.T + self.bias1)

    def infer_hidden1_bottom_up(self, visible: Tensor) -> Tensor:
        return torch.sigmoid(self._one_sided_gain * visible @ self.weights1 + self.bias1)

    def infer_hidden2(self, hidden1: Tensor, labels: Tensor | None) -> Tensor:
        hidden_input = hidden1 @ self.weights2
        label_input = 0 if labels is None else labels @ self.label_weights
        return torch.sigmoid(hidden_input + label_input + self.bias2)

    def infer_labels(self, hidden2: Tensor) -> Tensor:
        return torch.sigmoid(hidden2 @ self.label_weights.T + self.label_bias)

    def forward(self, visible: Tensor) -> Tensor:
        """Return h2 by the paper's test-time pass without labels: up, down to h1, and up again."""
        hidden2 = self.infer_hidden2(self.infer_hidden1_bottom_up(visible), None)
        if not self.has_top_down_input:
            return hidden2
        return self.infer_hidden2(self.infer_hidden1(visible, hidden2), None)

    def pretrain_layers(
        self, visible: Tensor, labels: Tensor, epoch_count: int, learning_rate: float
    ) -> None:
        """Train greedily, as two restricted Boltzmann machines, by contrastive divergence."""
        with torch.no_grad():
            self.visible_bias.copy_(torch.logit(visible.mean(0), 1e-3))
            self.label_bias.copy_(torch.logit(labels.mean(0), 1e-3))
            self.bias1.copy_(-self._one_sided_gain * visible.mean(0) @ self.weights1)
        self._pretrain_lower_machine(visible, labels, epoch_count, learning_rate)
        self._pretrain_upper_machine(visible, labels, epoch_count, learning_rate)

    def train_jointly(
        self, visible: Tensor, labels: Tensor, epoch_count: int, learning_rate: float
    ) -> None:
        """Train all layers, with mean field for the data and Gibbs chains for the model.

        Some chains restart from the data: if all persist, they stay in a few modes, and the
        likelihood falls.
        """
        optimizer = torch.optim.Adam(self.get_ordered_parameters(), learning_rate)
        chains = None
        for rows in _sample_batches(len(visible), epoch_count):
            with torch.no_grad():
                hidden1 = self.infer_hidden1_bottom_up(visible[rows])
                for _ in range(_MEAN_FIELD_ITERATION_COUNT):
                    hidden2 = self.infer_hidden2(hidden1, labels[rows])
                    hidden1 = self.infer_hidden1(visible[rows], hidden2)
                data = LayerStates(visible[rows], hidden1, hidden2, labels[rows])
                draws = torch.rand(len(rows), 1, device=visible.device)
                chains = LayerStates._make(
                    torch.where(draws < _CHAIN_RESTART_PROBABILITY, data_layer, chain_layer)
                    for data_layer, chain_layer in zip(data, chains or data, strict=True)
                )
                for _ in range(_GIBBS_SWEEP_COUNT):
                    chains = self.sample_gibbs_sweep(chains)
            self._update_weights(optimizer, data, chains)

    def sample_gibbs_sweep(self, states: LayerStates) -> LayerStates:
        """Sample the odd layers given the even ones, and then the reverse."""
        hidden1 = torch.bernoulli(self.infer_hidden1(states.visible, states.hidden2))
        labels = torch.bernoulli(self.infer_labels(states.hidden2))
        visible = torch.bernoulli(self.infer_visible(hidden1))
        hidden2 = torch.bernoulli(self.infer_hidden2(hidden1, labels))
        return LayerStates(visible, hidden1, hidden2, labels)

    @property
    def _one_sided_gain(self) -> int:
        """A DBM doubles h1's input from one neighbor when the other neighbor's is missing."""
        return 2 if self.has_top_down_input else 1

    def _pretrain_lower_machine(
        self, visible: Tensor, labels: Tensor, epoch_count: int, learning_rate: float
    ) -> None:
        hidden2 = torch.zeros_like(self.bias2).expand(_BATCH_SIZE, -1)
        optimizer = torch.optim.Adam([self.weights1, self.visible_bias, self.bias1], learning_rate)
        for rows in _sample_batches(len(visible), epoch_count):
            with torch.no_grad():
                hidden1 = self.infer_hidden1_bottom_up(visible[rows])
                reconstruction = self.infer_visible(torch.bernoulli(hidden1))
                model_hidden1 = self.infer_hidden1_bottom_up(reconstruction)
            data = LayerStates(visible[rows], hidden1, hidden2, labels[rows])
            model = LayerStates(reconstruction, model_hidden1, hidden2, labels[rows])
            self._update_weights(optimizer, data, model)

    def _pretrain_upper_machine(
        self, visible: Tensor, labels: Tensor, epoch_count: int, learning_rate: float
    ) -> None:
        with torch.no_grad():
            hidden1 = self.infer_hidden1_bottom_up(visible)
            hidden1_bias = torch.logit(hidden1.mean(0), 1e-3)  # only this machine uses it
            self.bias2.copy_(-hidden1.mean(0) @ self.weights2)
        parameters = [self.weights2, self.label_weights, self.bias2, self.label_bias]
        optimizer = torch.optim.Adam(parameters, learning_rate)
        for rows in _sample_batches(len(visible), epoch_count):
            with torch.no_grad():
                hidden2 = self.infer_hidden2(hidden1[rows], labels[rows])
                sample = torch.bernoulli(hidden2)
                reconstruction = torch.sigmoid(
                    self._one_sided_gain * (sample - 0.5) @ self.weights2.T + hidden1_bias
                )
                model_labels = self.infer_labels(sample)
                model_hidden2 = self.infer_hidden2(reconstruction, model_labels)
            data = LayerStates(visible[rows], hidden1[rows], hidden2, labels[rows])
            model = LayerStates(visible[rows], reconstruction, model_hidden2, model_labels)
            self._update_weights(optimizer, data, model)

    def _update_weights(
        self, optimizer: torch.optim.Optimizer, data: LayerStates, model: LayerStates
    ) -> None:
        """Ascend the likelihood: lower the energy of `data`, and raise that of `model`."""
        self.zero_grad()
        loss = self.compute_energy(data).mean() - self.compute_energy(model).mean()
        torch.autograd.backward(loss)
        optimizer.step()


def _sample_batches(row_count: int, epoch_count: int) -> Iterator[Tensor]:
    """Yield batches of row indices, drawn with replacement."""
    batches_per_epoch = -(-row_count // _BATCH_SIZE)
    yield from torch.randint(row_count, (epoch_count * batches_per_epoch, _BATCH_SIZE))
