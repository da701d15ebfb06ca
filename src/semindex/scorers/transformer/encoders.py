"""Encoders from the Hugging Face Hub or a directory. No pickle or remote code is loaded."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import (
    AttentionInterface,
    AttentionMaskInterface,
    AutoConfig,
    AutoModel,
    AutoTokenizer,
)
from transformers.masking_utils import eager_mask
from transformers.utils import logging

from semindex.errors import SemindexError
from semindex.scorers.neural.devices import is_bfloat16_faster
from semindex.scorers.neural.tensors import MASK_PENALTY

_ATTENTION_NAME = "semindex"  # the key of `_compute_attention` in the library's registry
_ATTENTION_CHUNK_SIZE = 2  # documents; their attention matrices stay in the CPU cache
_BERT_MODEL_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")


def check_encoder(name: str) -> None:
    """Raise unless the configuration of `name` can be loaded and describes a text encoder."""
    with _translate_load_errors(name):
        configuration = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if configuration.is_encoder_decoder or not hasattr(configuration, "hidden_size"):
            raise ValueError(f"a {configuration.model_type} model is not a text encoder")


def load_pretrained_encoder(name: str, max_length: int) -> tuple[Any, Tokenizer, int]:
    """Return the encoder, its tokenizer, and `max_length` limited to its position embeddings."""
    with _translate_load_errors(name):
        encoder = AutoModel.from_pretrained(
            name, trust_remote_code=False, use_safetensors=True, dtype=torch.float32
        )
        wrapper = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not wrapper.is_fast or len(wrapper) <= len(wrapper.all_special_ids):
            raise ValueError("it has no tokenizer.json")
    tokenizer = wrapper.backend_tokenizer
    tokenizer.no_truncation()
    tokenizer.no_padding()
    # RoBERTa's positions start at 2.
    position_count = getattr(encoder.config, "max_position_embeddings", 0) - 2
    return encoder, tokenizer, min(max_length, position_count) if position_count > 0 else max_length


def serialize_configuration(encoder: Any) -> str:
    """Return the encoder's configuration as JSON, without the path that it was loaded from."""
    return json.dumps(encoder.config.to_dict() | {"_name_or_path": ""}, sort_keys=True)


def build_encoder(configuration_json: str) -> Any:
    """Return an encoder with random weights, given a result of `serialize_configuration`."""
    configuration = AutoConfig.for_model(**json.loads(configuration_json))
    return AutoModel.from_config(configuration, dtype=torch.float32)


def configure_attention(encoder: Any, device: torch.device) -> None:
    """In bfloat16 on a CPU, unfused attention trains 1.6 times as fast as PyTorch's kernel."""
    is_bert = encoder.config.model_type in _BERT_MODEL_TYPES
    if is_bert and device.type == "cpu" and is_bfloat16_faster(device):
        AttentionInterface.register(_ATTENTION_NAME, _compute_attention)
        AttentionMaskInterface.register(_ATTENTION_NAME, eager_mask)
        encoder.set_attn_implementation(_ATTENTION_NAME)


def _compute_attention(
    _module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **_options: Any,
) -> tuple[Tensor, None]:
    """Compute attention in the dtype of `query`. The library's would convert to float32."""
    bias = query.new_zeros(len(query), 1, 1, 1) if mask is None else mask.clamp(min=-MASK_PENALTY)
    operands = query * scaling, key, value, bias.to(query.dtype)
    chunks = zip(*(torch.split(tensor, _ATTENTION_CHUNK_SIZE) for tensor in operands), strict=True)
    outputs = [(q @ k.mT).add_(b).softmax(-1) @ v for q, k, v, b in chunks]
    return torch.cat(outputs).transpose(1, 2), None


@contextmanager
def _translate_load_errors(name: str) -> Iterator[None]:
    """Also silence the library, whose warnings are about output heads that are never used."""
    previous_verbosity = logging.get_verbosity()
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the library and its HTTP client have no common exception class
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise SemindexError(
            f"the encoder (--encoder) {name} cannot be used ({cause}); specify a Hugging Face Hub "
            "name or a directory, with safetensors weights and a tokenizer"
        ) from error
    finally:
        logging.set_verbosity(previous_verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()
