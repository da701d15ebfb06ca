"""RDSM for whole documents. The training corpus also serves as the unlabeled text."""

import dataclasses
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.cooccurrence import SentenceBatch, open_cooccurrence_statistics
from semindex.corpus.corpus import Corpus, NoteCorpus
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.numeric.jit import IntArray
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.base import ScorerSettings
from semindex.scorers.baselines.base import BaselineScorer
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.options import NetworkOptions
from semindex.scorers.rdsm.semantic_tags import SemanticTagScorer, SemanticTagSettings
from semindex.scorers.rdsm.tag_weights import TagWeights
from semindex.text.batch import Batch

_MAX_LABEL_COUNT = 500


class DocumentTagSettings(ScorerSettings, frozen=True, tag="rdsm"):
    """The defaults are the paper's."""

    classifier: SemanticTagSettings = msgspec.field(default=SemanticTagSettings(), name="tags")
    max_candidates: int = msgspec.field(default=112, name="fill_to")


class DocumentTagParameters(NamedTuple):
    """Each label that occurs in training is one class of `tag_weights`."""

    tag_weights: Annotated[TagWeights, StoredAs("tags")]
    class_labels: Annotated[IntArray, StoredAs("labels")]  # sorted


class DocumentTagScorer(BaselineScorer[DocumentTagSettings, DocumentTagParameters]):
    """Its feature is the margin of `SemanticTagScorer`."""

    settings_type = DocumentTagSettings
    parameters_type = DocumentTagParameters
    evidence_type = "words"
    required_position = "first"

    @classmethod
    def fit_parameters(
        cls,
        settings: DocumentTagSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> DocumentTagParameters:
        labels = np.flatnonzero(corpus.label_frequencies)
        if len(labels) > _MAX_LABEL_COUNT:
            raise SemindexError(
                f"RDSM computes every word's tags for each label, and supports at most "
                f"{_MAX_LABEL_COUNT} labels, got {len(labels):,}; reduce them, or use the preset "
                "default"
            )
        context = dataclasses.replace(context, cluster=None)
        with open_cooccurrence_statistics(
            map(_split_sentences, corpus.shards),
            (),
            is_clinical=corpus.allowlist is not None,
        ) as cooccurrence:
            class_corpus = NoteCorpus(
                [Shard(shard.batch, shard.label_matrix[:, labels]) for shard in corpus.shards],
                Vocabulary(corpus.vocabulary.concepts[label] for label in labels),
                corpus.dictionary,
                cooccurrence,
            )
            tag_weights = SemanticTagScorer.fit_parameters(
                settings.classifier, class_corpus, context, options
            )
        return DocumentTagParameters(tag_weights, labels)

    @property
    def feature_count(self) -> int:
        return 1

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        tag_weights, class_labels = self.parameters
        tag_weights.add_candidates(batch, candidates, max_candidates)
        candidates.labels[:] = class_labels[candidates.labels]

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        tag_weights, class_labels = self.parameters
        class_indices = np.searchsorted(class_labels, labels)
        return tag_weights.compute_attributions(batch, document_indices, class_indices)


def _split_sentences(shard: Shard) -> SentenceBatch:
    records = [
        msgspec.structs.replace(document, text=f"{document.title}\n\n{document.text}")
        for document in shard.batch.documents
    ]
    return SentenceBatch.from_records(records)
