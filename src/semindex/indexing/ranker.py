"""Convert the scorers' features into calibrated probabilities for each candidate."""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from semindex.indexing.candidate_generation import CandidateTable, build_candidate_mask
from semindex.indexing.heads import HEADING_HEAD, OutputHead
from semindex.indexing.label_features import LabelFeatures
from semindex.indexing.rerank_features import select_rerank_candidates
from semindex.numeric.jit import BoolArray, Float32Array, IntArray
from semindex.numeric.mlp import Mlp, MlpInputs, MlpSettings
from semindex.numeric.stored_name import StoredAs

NO_SCORE = -1  # below every threshold


class RankerSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A small network scores every candidate, and a larger one the best `rerank_count`."""

    first_pass: MlpSettings = MlpSettings(16, 8, epoch_count=3)
    second_pass: MlpSettings = MlpSettings(64, 32, epoch_count=6)
    rerank_count: int = msgspec.field(default=48, name="shortlist")


class Ranking(NamedTuple):
    """Scored candidates, in table order."""

    labels: IntArray  # (documents, candidates)
    scores: Float32Array  # the heading head's probabilities, or NO_SCORE without a candidate
    probabilities: Float32Array  # (documents, candidates, heads)

    def compute_head_scores(self, head: OutputHead) -> Float32Array:
        """Return the probability that each label applies and, for a conditional `head`, has it."""
        if head.is_conditional:
            return self.scores * self.probabilities[..., head.column]
        return self.scores


class RerankBatch(NamedTuple):
    """The candidates that the second pass scores."""

    candidate_indices: IntArray  # (documents, rerank count), into the candidate table
    is_candidate: BoolArray  # False where a document has fewer candidates
    inputs: MlpInputs


class Ranker(NamedTuple):
    """The first pass scores each candidate alone, and the second in the context of the others."""

    label_features: Annotated[LabelFeatures, StoredAs("facts")]
    first_pass: Annotated[Mlp, StoredAs("first_pass")]
    second_pass: Annotated[Mlp, StoredAs("second_pass")]
    rerank_count: Annotated[int, StoredAs("shortlist")]

    def rank_candidates(self, table: CandidateTable) -> Ranking:
        """Return the ranking. A candidate that is not reranked keeps its first-pass probability."""
        probabilities, (candidate_indices, is_candidate, inputs) = run_first_pass(
            self.label_features, self.first_pass, table, self.rerank_count
        )
        reranked = self.second_pass.predict_probabilities(inputs)[is_candidate]
        probabilities[is_candidate.nonzero()[0], candidate_indices[is_candidate]] = reranked
        candidate_mask = build_candidate_mask(table.counts, probabilities.shape[1])
        scores = np.where(candidate_mask, probabilities[..., HEADING_HEAD.column], NO_SCORE)
        return Ranking(table.labels, scores, probabilities)


def build_first_pass_inputs(label_features: LabelFeatures, table: CandidateTable) -> MlpInputs:
    """Return the first network's inputs for every entry of `table`."""
    embedding_indices = label_features.embedding_indices.take(table.labels, axis=0)
    return MlpInputs(table.features, table.document_features, embedding_indices)


def run_first_pass(
    label_features: LabelFeatures, first_pass: Mlp, table: CandidateTable, rerank_count: int
) -> tuple[Float32Array, RerankBatch]:
    """Return probabilities, of shape (documents, candidates, heads), and the best candidates."""
    probabilities = first_pass.predict_probabilities(build_first_pass_inputs(label_features, table))
    candidate_indices, candidate_features, summary_features = select_rerank_candidates(
        label_features,
        table.labels,
        table.counts,
        table.features,
        probabilities[..., HEADING_HEAD.column].copy(),
        rerank_count,
    )
    labels = np.take_along_axis(table.labels, candidate_indices, axis=1)
    inputs = MlpInputs(
        candidate_features,
        np.hstack([table.document_features, summary_features]),
        label_features.embedding_indices.take(labels, axis=0),
    )
    is_candidate = build_candidate_mask(table.counts, rerank_count)
    return probabilities, RerankBatch(candidate_indices, is_candidate, inputs)
