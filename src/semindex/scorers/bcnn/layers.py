"""Layers and pooling for tensors of shape (documents, positions, features)."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional


def build_linear_layers(input_sizes: list[int], output_size: int) -> nn.ModuleList:
    """Return a Kaiming-initialized layer for each of `input_sizes`."""
    layers = [nn.Linear(input_size, output_size) for input_size in input_sizes]
    for layer in layers:
        nn.init.kaiming_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.ModuleList(layers)


def convolve_positions(inputs: Tensor, layer: nn.Module) -> Tensor:
    """Apply the linear `layer` to each window of positions, preserving the length.

    A 2-D convolution of a channels-last image is much faster than `Conv1d`.
    """
    linear = cast(nn.Linear, layer)
    kernel = linear.weight.view(linear.out_features, 1, -1, inputs.shape[2]).permute(0, 3, 1, 2)
    image = inputs[:, None].permute(0, 3, 1, 2)
    feature_maps = functional.conv2d(image, kernel, linear.bias, padding=(0, kernel.shape[3] // 2))
    return feature_maps.permute(0, 2, 3, 1)[:, 0, : inputs.shape[1]]


def pool_pairs(inputs: Tensor) -> Tensor:
    """Return the maximum of each pair of positions."""
    padded = functional.pad(inputs, (0, 0, 0, inputs.shape[1] % 2))
    return torch.maximum(padded[:, ::2], padded[:, 1::2])


def pool_k_max(inputs: Tensor, k: int) -> Tensor:
    """Return each feature's `k` largest values, in the order of their positions."""
    if k == 1:
        # `max` also computes the argmax, which is slow and speeds up only the backward pass.
        if inputs.requires_grad:
            return inputs.max(1, keepdim=True).values
        return inputs.amax(1, keepdim=True)
    padded = functional.pad(inputs, (0, 0, 0, max(k - inputs.shape[1], 0)))
    return padded.gather(1, padded.topk(k, 1).indices.sort(1).values)
