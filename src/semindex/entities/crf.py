"""A linear-chain CRF for named entity recognition."""

import re
import threading
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from semindex.data.coercion import Documents, coerce_documents
from semindex.data.document import Annotation, Document
from semindex.data.frames import convert_to_builtin
from semindex.errors import SemindexError
from semindex.numeric.jit import IntArray
from semindex.text.batch import Batch
from semindex.text.sentences import split_sentences
from semindex.utils.extras import require_extra
from semindex.utils.files import AnyPath, open_atomic_file
from semindex.utils.temporary import create_temporary_directory

NO_ANNOTATIONS_MESSAGE = "no entity is annotated; pass IOB, brat or PubTator files"
# A file holds this header, a CRC-32 and a CRFsuite model. The tokens and the feature strings below
# are part of the format.
_FILE_HEADER = b"semindex-entities 1\n"
_CHECKSUM_SIZE = 4
# Punctuation and digits are separate tokens, since their shapes identify "5-HT" and "IL2".
_TOKEN_PATTERN = re.compile(r"[^\W\d_]+|\d+|\S")
_SHAPE_SUBSTITUTIONS = (
    (re.compile("[A-Z]"), "A"),
    (re.compile("[a-z]"), "a"),
    (re.compile(r"\d"), "0"),
)
_REPEATED_CHARACTER_PATTERN = re.compile(r"(.)\1+")
_MAX_WORD_LENGTH = 40
_TRAINER_PARAMETERS = {
    "c1": 0.05,
    "c2": 0.05,
    "max_iterations": 100,
    "feature.possible_transitions": True,
}
# The BIOES prefix, by whether the previous token and the next one are in the same entity.
_TAG_PREFIXES = {(False, False): "S", (False, True): "B", (True, False): "E", (True, True): "I"}


class EntityTagger:
    """A CRF from `train` or `load`. It is thread-safe, but tags one sentence at a time."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        # CRFsuite does not copy this buffer, so it must live as long as the tagger.
        self._model = content[len(_FILE_HEADER) + _CHECKSUM_SIZE :]
        if not content.startswith(_build_file_prefix(self._model)):
            raise SemindexError(
                "the file is damaged or is not an entity tagger; pass a file that `semindex "
                "entities train` wrote"
            )
        self._tagger = _import_crfsuite().Tagger()
        self._tagger.open_inmemory(self._model)
        self._lock = threading.Lock()
        self.classes = sorted({tag[2:] for tag in self._tagger.labels()} - {""})

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        """Pickle only the file content, because the CRFsuite tagger cannot be pickled."""
        return EntityTagger, (self.content,)

    @classmethod
    def load(cls, path: AnyPath) -> EntityTagger:
        """Return the tagger that `save` wrote to `path`."""
        try:
            return cls(Path(path).read_bytes())
        except SemindexError as error:
            raise SemindexError(f"{path}: {error}") from None

    @classmethod
    def train(cls, documents: Documents) -> EntityTagger:
        """Return a tagger trained on the annotations. Where they overlap, the longest is used."""
        trainer = _import_crfsuite().Trainer(params=_TRAINER_PARAMETERS, verbose=False)
        annotation_count = 0
        for document in coerce_documents(documents):
            if document.annotations is None:
                continue
            annotation_count += len(document.annotations)
            annotation_by_offset = _map_offsets_to_annotations(document)
            for tokens in _tokenize_sentences(document.text):
                tags = _encode_tags([annotation_by_offset[token.start()] for token in tokens])
                trainer.append(_extract_sentence_features(tokens), tags)
        if not annotation_count:
            raise SemindexError(NO_ANNOTATIONS_MESSAGE)
        with create_temporary_directory() as directory:
            model_path = Path(directory, "model")
            trainer.train(str(model_path))
            model = model_path.read_bytes()
        return cls(_build_file_prefix(model) + model)

    def save(self, path: AnyPath) -> None:
        """Write the tagger to one file, which contains words of the training text."""
        with open_atomic_file(Path(path)) as file:
            file.write(self.content)

    def find(self, text: str) -> list[Annotation]:
        """Return the entities of `text`, in order."""
        if not isinstance(text, str):
            if text is not None and convert_to_builtin(text) is None:  # a data frame's NaN or NA
                return []
            raise SemindexError(f"text must be a string, got {type(text).__name__}")
        entities: list[Annotation] = []
        for tokens in _tokenize_sentences(text):
            features = _extract_sentence_features(tokens)
            with self._lock:
                tags = self._tagger.tag(features)
            previous_tag = "O"
            for token, tag in zip(tokens, tags, strict=True):
                if tag[0] in "IE" and previous_tag[0] in "BI" and previous_tag[2:] == tag[2:]:
                    entities[-1] = entities[-1]._replace(end=token.end())
                elif tag != "O":
                    entities.append(Annotation(tag[2:], *token.span()))
                previous_tag = tag
        return entities

    def classify_tokens(self, batch: Batch) -> IntArray:
        """Return each token's index in `classes`, or -1 if it is outside every entity."""
        tokens = batch.token_batch.tokens
        class_indices = np.full(len(tokens.word_indices), -1)
        strings = (string for d in batch.documents for string in (d.title, d.text))
        for string, start, end in zip(strings, tokens.indptr, tokens.indptr[1:], strict=False):
            for entity in self.find(string):
                first_token = start + np.searchsorted(tokens.ends[start:end], entity.start, "right")
                end_token = start + np.searchsorted(tokens.starts[start:end], entity.end)
                class_indices[first_token:end_token] = self.classes.index(entity.label)
        return class_indices


def _import_crfsuite() -> Any:
    require_extra("crf")
    import pycrfsuite

    return pycrfsuite


def _build_file_prefix(model: bytes) -> bytes:
    return _FILE_HEADER + zlib.crc32(model).to_bytes(_CHECKSUM_SIZE)


def _tokenize_sentences(text: str) -> Iterator[list[re.Match[str]]]:
    return (list(_TOKEN_PATTERN.finditer(text, start, end)) for start, end in split_sentences(text))


def _map_offsets_to_annotations(document: Document) -> list[Annotation | None]:
    """Return the annotation that covers each character. Longer annotations take precedence."""
    annotation_by_offset: list[Annotation | None] = [None] * len(document.text)
    for annotation in sorted(document.annotations or (), key=lambda a: a.start - a.end):
        span = slice(annotation.start, annotation.end)
        if not any(annotation_by_offset[span]):
            annotation_by_offset[span] = [annotation] * len(annotation_by_offset[span])
    return annotation_by_offset


def _encode_tags(annotations: Sequence[Annotation | None]) -> list[str]:
    """Return the BIOES tag of each token, given the annotation that covers it."""
    windows = zip([None, *annotations], annotations, [*annotations[1:], None], strict=False)
    return [
        f"{_TAG_PREFIXES[previous == current, following == current]}-{current.label}"
        if current
        else "O"
        for previous, current, following in windows
    ]


def _extract_sentence_features(tokens: Sequence[re.Match[str]]) -> list[list[str]]:
    """Return each token's features, from a window of five words and its two bigrams."""
    words = ["<", "<", *(token[0] for token in tokens), ">", ">"]
    lowercase_words = [word.lower() for word in words]
    word_features = list(map(_extract_word_features, words))
    return [
        [
            *word_features[i - 2][0],
            *word_features[i - 1][1],
            *word_features[i][2],
            *word_features[i + 1][3],
            *word_features[i + 2][4],
            f"<{lowercase_words[i - 1]} {lowercase_words[i]}",
            f">{lowercase_words[i]} {lowercase_words[i + 1]}",
        ]
        for i in range(2, len(words) - 2)
    ]


@lru_cache(maxsize=50_000)
def _extract_word_features(word: str) -> list[list[str]]:
    """Return the features of `word` at each of the five positions of a window."""
    word = word[:_MAX_WORD_LENGTH].encode(errors="replace").decode().replace("\0", "?")
    lowercase = word.lower()
    shape = word
    for pattern, replacement in _SHAPE_SUBSTITUTIONS:
        shape = pattern.sub(replacement, shape)
    outer_features = [f"w{lowercase}", "c" + _REPEATED_CHARACTER_PATTERN.sub(r"\1", shape)]
    adjacent_features = [*outer_features, f"s{lowercase[-3:]}", f"s{lowercase[-4:]}"]
    center_features = [
        *adjacent_features,
        "1",
        f"W{word}",
        f"C{shape[:6]}",
        *(f"p{lowercase[:n]}" for n in range(2, 6)),
        *(f"s{lowercase[-n:]}" for n in (2, 5)),
        *(f"g{lowercase[i : i + n]}" for n in (3, 4) for i in range(1, len(lowercase) - n)),
    ]
    center_features = list(dict.fromkeys(center_features))
    window = outer_features, adjacent_features, center_features, adjacent_features, outer_features
    return [
        [f"{position}{feature}" for feature in features] for position, features in enumerate(window)
    ]
