"""Convert between a network and its stored weights."""

import safetensors.torch
import torch

from semindex.errors import SemindexError
from semindex.scorers.transformer.encoders import build_encoder
from semindex.scorers.transformer.network import LabelAttentionNetwork

# For each attribute of `LabelAttentionNetwork`, its name in the model format.
STORED_WEIGHT_NAMES = {
    "encoder": "encoder",
    "name_vectors": "names",
    "residual_rows": "rows",
    "prior_logits": "priors",
    "output_residuals": "own.outputs",
    "query_residuals": "own.queries",
    "pooled_projection": "shared.pooled",
    "query_projection": "shared.query",
    "context_projection": "shared.attended",
    "name_attention_bias": "shared.pull",
    "context_gain": "shared.trust",
    "mlp": "mixer",
}


def serialize_weights(network: LabelAttentionNetwork) -> bytes:
    """Return the weights in the safetensors format, with floats as float16."""
    tensors = {}
    for key, tensor in network.state_dict().items():
        stored_tensor = tensor.half() if tensor.is_floating_point() else tensor
        tensors[_get_stored_name(key)] = stored_tensor.cpu().contiguous()
    return safetensors.torch.save(tensors)


def restore_network(configuration_json: str, weights: bytes) -> LabelAttentionNetwork:
    """Return the network, on the CPU, whose `serialize_weights` gave `weights`."""
    tensors = safetensors.torch.load(weights)
    label_count = len(tensors[STORED_WEIGHT_NAMES["name_vectors"]])
    residual_row_count = len(tensors[STORED_WEIGHT_NAMES["output_residuals"]])
    try:
        with torch.random.fork_rng([]):
            encoder = build_encoder(configuration_json)
            network = LabelAttentionNetwork(encoder, label_count, residual_row_count)
        keys = {_get_stored_name(key): key for key in network.state_dict()}
        network.load_state_dict({keys.get(name, name): value for name, value in tensors.items()})
    except (RuntimeError, ValueError) as error:
        raise SemindexError(
            "this version of transformers cannot build the model's encoder; install the version "
            "that the model was trained with"
        ) from error
    return network


def _get_stored_name(state_key: str) -> str:
    attribute, separator, suffix = state_key.partition(".")
    return STORED_WEIGHT_NAMES[attribute] + separator + suffix
