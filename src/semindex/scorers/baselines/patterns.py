"""Pattern matching: the labels whose names occur in a text, in any case or word order."""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from semindex.corpus.corpus import Corpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import build_count_matrix, expand_row_indices
from semindex.numeric.stored_name import StoredAs
from semindex.scorers.base import ScorerSettings
from semindex.scorers.baselines.base import BaselineScorer
from semindex.scorers.candidates import Candidates, TokenAttributions, add_dense_candidates
from semindex.scorers.lexicon import (
    LexiconParameters,
    LexiconScorer,
    LexiconSettings,
    build_lexicon,
)
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch


class PatternSettings(ScorerSettings, frozen=True, tag="patterns"):
    """The settings of pattern matching."""

    max_candidates: int = msgspec.field(default=112, name="fill_to")


class PatternParameters(NamedTuple):
    """Training determines only which labels are in use."""

    lexicon: Annotated[LexiconParameters, StoredAs("lexicon")]
    labels: Annotated[IntArray, StoredAs("labels")]  # those seen in training


class PatternScorer(BaselineScorer[PatternSettings, PatternParameters]):
    """Score a label by the logarithm of its number of mentions."""

    settings_type = PatternSettings
    parameters_type = PatternParameters
    evidence_type = "phrases"
    required_position = "first"

    @classmethod
    def fit_parameters(
        cls,
        settings: PatternSettings,
        corpus: Corpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> PatternParameters:
        return PatternParameters(build_lexicon(corpus), np.flatnonzero(corpus.label_frequencies))

    @property
    def feature_count(self) -> int:
        return 1

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        lexicon, labels = self.parameters
        mentions = lexicon.find_mentions(batch.token_batch)
        shape = len(batch.documents), lexicon.label_count
        counts = build_count_matrix(expand_row_indices(mentions.indptr), mentions.labels, shape)
        with np.errstate(divide="ignore"):  # a label without mentions gets -inf, and is not added
            log_counts = np.log(counts[:, labels].toarray())
        add_dense_candidates(log_counts[None], candidates, max_candidates)
        candidates.labels[:] = labels[candidates.labels]

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        lexicon_scorer = LexiconScorer(LexiconSettings(), self.parameters.lexicon)
        return lexicon_scorer.explain_labels(batch, document_indices, labels)
