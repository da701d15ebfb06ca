"""A Boltzmann machine of 11 units, checked against an enumeration of its 2,048 states."""

from itertools import product

import pytest
import torch

from semindex.scorers.bcnn.boltzmann import BoltzmannMachine, LayerStates

LAYER_SIZES = 4, 3, 2, 2
STATE_MATRIX = torch.tensor(list(product([0.0, 1.0], repeat=sum(LAYER_SIZES))))
ALL_STATES = LayerStates._make(STATE_MATRIX.split(LAYER_SIZES, 1))
# The training data is two patterns of visible units and labels, with a tenth of the bits flipped.
IS_FLIPPED = torch.rand(256, 6, generator=torch.Generator().manual_seed(0)) < 0.1
PATTERNS = torch.tensor([[1, 1, 0, 0, 1, 0], [0, 0, 1, 1, 0, 1]]).repeat(128, 1)
VISIBLE, LABELS = (PATTERNS ^ IS_FLIPPED).float().split([4, 2], 1)


def build_machine(seed):
    torch.manual_seed(seed)
    return BoltzmannMachine(*LAYER_SIZES, has_top_down_input=True)


@pytest.fixture
def machine():
    """Return a machine with standard normal weights, whose distribution is far from uniform."""
    machine = build_machine(seed=0)
    for parameter in machine.get_ordered_parameters():
        torch.nn.init.normal_(parameter)
    return machine.requires_grad_(False)


def compute_state_probabilities(machine):
    return (-machine.compute_energy(ALL_STATES)).softmax(0).detach()


def compute_log_likelihood(machine):
    """Return the mean log-likelihood of the training data, with the hidden layers summed out."""
    matches_visible = (ALL_STATES.visible == VISIBLE[:, None]).all(2)
    matches_labels = (ALL_STATES.labels == LABELS[:, None]).all(2)
    likelihoods = (matches_visible & matches_labels).float() @ compute_state_probabilities(machine)
    return float(likelihoods.log().mean())


def test_conditional_probabilities_are_exact(machine):
    visible, hidden1, hidden2, labels = ALL_STATES
    conditionals = [
        machine.infer_visible(hidden1),
        machine.infer_hidden1(visible, hidden2),
        machine.infer_hidden2(hidden1, labels),
        machine.infer_labels(hidden2),
    ]
    probabilities = compute_state_probabilities(machine)
    state_indices = torch.arange(len(STATE_MATRIX))[:, None]
    unit_bits = 2 ** torch.arange(sum(LAYER_SIZES)).flip(0)
    on_probabilities = probabilities[state_indices | unit_bits]
    off_probabilities = probabilities[state_indices & ~unit_bits]
    expected = on_probabilities / (on_probabilities + off_probabilities)
    torch.testing.assert_close(torch.cat(conditionals, 1), expected)


def test_gibbs_chains_converge_to_the_exact_distribution(machine):
    chains = LayerStates._make(torch.zeros(20_000, size) for size in LAYER_SIZES)
    for _ in range(30):
        chains = machine.sample_gibbs_sweep(chains)
    samples = torch.cat(chains, 1)
    expected = STATE_MATRIX.T @ (STATE_MATRIX * compute_state_probabilities(machine)[:, None])
    torch.testing.assert_close(samples.T @ samples / len(samples), expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_training_increases_the_exact_likelihood(seed):
    machine = build_machine(seed)
    initial_likelihood = compute_log_likelihood(machine)
    machine.pretrain_layers(VISIBLE, LABELS, epoch_count=20, learning_rate=0.03)
    pretrained_likelihood = compute_log_likelihood(machine)
    machine.train_jointly(VISIBLE, LABELS, epoch_count=60, learning_rate=0.01)
    # Independent units would give -4.16, and the true distribution about -2.5.
    min_likelihood = max(initial_likelihood + 1, pretrained_likelihood + 0.1, -3.1)
    assert compute_log_likelihood(machine) > min_likelihood


def test_forward_pass_has_a_top_down_step_only_in_a_dbm(machine):
    visible = VISIBLE[:2]

    def compute_hidden2(hidden1_input):
        hidden1 = (hidden1_input + machine.bias1).sigmoid()
        return (hidden1 @ machine.weights2 + machine.bias2).sigmoid()

    bottom_up_input = visible @ machine.weights1
    top_down_input = compute_hidden2(2 * bottom_up_input) @ machine.weights2.T
    torch.testing.assert_close(machine(visible), compute_hidden2(bottom_up_input + top_down_input))
    machine.has_top_down_input = False
    torch.testing.assert_close(machine(visible), compute_hidden2(bottom_up_input))
