"""The stored arrays of a transformer."""

from typing import Annotated, NamedTuple

from semindex.numeric.jit import IntArray
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.lexicon import LexiconParameters


class TransformerParameters(NamedTuple):
    """The first three arrays are bytes. They hold the whole encoder, so nothing is downloaded."""

    configuration_json: Annotated[IntArray, StoredAs("configuration")]
    tokenizer_json: Annotated[IntArray, StoredAs("tokenisation")]
    safetensors: Annotated[IntArray, StoredAs("weights")]
    max_length: Annotated[int, StoredAs("length")]  # in subwords
    lexicon: Annotated[LexiconParameters, StoredAs("lexicon")]
