"""Semantic tags as a scikit-learn transformer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from semindex.corpus.training_context import TrainingContext
from semindex.data.cells import format_cell
from semindex.data.coercion import Documents
from semindex.data.document import Document
from semindex.data.frames import convert_to_builtin
from semindex.data.note_fields import coerce_notes
from semindex.notes.corpus import open_note_corpus
from semindex.notes.examples import SentenceExample
from semindex.scorers.rdsm.tag_encoder import fit_tag_encoder
from semindex.scorers.rdsm.tag_settings import TagSettings
from semindex.text.batch import TokenBatch, batch_documents
from semindex.utils.extras import require_extra

require_extra("sklearn")

from sklearn.base import BaseEstimator, TransformerMixin  # noqa: E402
from sklearn.preprocessing import label_binarize  # noqa: E402
from sklearn.utils.validation import check_consistent_length, check_is_fitted  # noqa: E402


class SemanticTagVectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Converts sentences to a sparse binary matrix of RDSM tags, with columns grouped by class.

    In the paper's notation, `references` is R, `intervals` is D, and `samples` has pairs of S and
    M. `length` is the length of the n-grams.
    """

    def __init__(
        self,
        *,
        references: int = 200,
        intervals: int = 3,
        samples: tuple[tuple[int, int], ...] = ((40, 8), (40, 10)),
        length: int = 1,
        seed: int = 0,
    ) -> None:
        self.references = references
        self.intervals = intervals
        self.samples = samples
        self.length = length
        self.seed = seed

    def fit(
        self,
        X: Documents,  # noqa: N803
        y: Any,
        unlabelled: Documents = (),
        groups: Iterable[Any] | None = None,
    ) -> SemanticTagVectorizer:
        """`y` has a class or a row of indicators for each sentence, and `groups` a patient id.

        Without `groups`, only the words in the list of public words are used.
        """
        documents = _coerce_sentences(X)
        targets = y.toarray() if sparse.issparse(y) else np.asarray(y)
        patient_ids = None if groups is None else list(groups)
        check_consistent_length(documents, targets, patient_ids)
        for document, patient_id in zip(documents, patient_ids or (), strict=False):
            document.patient = format_cell(convert_to_builtin(patient_id)) or None
        if targets.ndim == 1:
            targets = label_binarize(targets, classes=np.unique(targets))
        examples = [
            SentenceExample(document, np.flatnonzero(row).tolist(), 0)
            for document, row in zip(documents, targets, strict=True)
        ]
        settings = TagSettings(self.references, self.intervals, self.samples, self.length)
        labels = range(targets.shape[1])
        classes = list(map(str, labels))
        context = TrainingContext(seed=self.seed)
        with open_note_corpus([examples], classes, coerce_notes(unlabelled), context) as (
            corpus,
            _,
        ):
            encoder = fit_tag_encoder(settings, corpus, context)
        self.encoder_ = encoder
        self.tag_indexes_ = [encoder.find_shared_tags(corpus.shards, label) for label in labels]
        self.tag_examples_ = [
            encoder.find_tag_examples(corpus.shards, label, tag_index)
            for label, tag_index in enumerate(self.tag_indexes_)
        ]
        self.references_ = encoder.get_reference_names(corpus.cooccurrence.word_names)
        return self

    def transform(self, X: Documents) -> Any:  # noqa: N803
        """Return a CSR matrix of shape (sentences, tags)."""
        check_is_fitted(self)
        batch_matrices = []
        for batch in list(batch_documents(_coerce_sentences(X))) or [[]]:
            ngrams = self.encoder_.find_ngrams(TokenBatch.from_documents(batch))
            class_matrices = [
                self.encoder_.encode_ngrams(ngrams, label, tag_index)
                for label, tag_index in enumerate(self.tag_indexes_)
            ]
            batch_matrices.append(sparse.hstack(class_matrices))
        return sparse.vstack(batch_matrices, format="csr")

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return each column's class index and tag, such as `0: (mg,2)&(dog,0)`."""
        check_is_fitted(self)
        names = [
            f"{label}: {self.encoder_.format_tag(word_ids, label, subset, self.references_)}"
            for label, examples in enumerate(self.tag_examples_)
            for word_ids, subset in zip(*examples, strict=True)
        ]
        return np.array(names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags


def _coerce_sentences(sentences: Documents) -> list[Document]:
    if isinstance(sentences, str):
        raise ValueError("X must be an iterable of sentences, got one string")
    return [Document(text=note.text, patient=note.patient) for note in coerce_notes(sentences)]
