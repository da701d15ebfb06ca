"""Tiny Hugging Face encoders with random weights."""

import string

import torch
import transformers
from support.synthetic_citations import CUE_WORDS, FILLER_WORDS
from tokenizers import BertWordPieceTokenizer

WORDS = [*FILLER_WORDS, *(w for words in CUE_WORDS.values() for w in words), "asthma", "##amide"]


def create_tiny_encoder(directory, model_type="bert"):
    characters = string.ascii_lowercase + string.digits + ".:_"
    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    subwords = [*special_tokens, *WORDS, *characters, *(f"##{c}" for c in characters)]
    tokenizer = BertWordPieceTokenizer({subword: i for i, subword in enumerate(subwords)})
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(directory)
    configuration = transformers.AutoConfig.for_model(
        model_type,
        pad_token_id=0,
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        vocab_size=len(subwords),
        max_position_embeddings=64,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(configuration).save_pretrained(directory)
    return directory
