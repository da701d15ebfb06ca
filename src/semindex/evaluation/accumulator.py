"""Running counts, from which every metric and chart is computed."""

from collections.abc import Sequence

import numpy as np

from semindex.data.document import Document
from semindex.data.scores import Scores
from semindex.evaluation.curves import ScoreCounts, aggregate_score_counts, compute_auc
from semindex.evaluation.hierarchy import EvaluationHierarchy
from semindex.evaluation.matching import (
    PREDICTED,
    SUPPORT,
    TRUE_POSITIVES,
    Float64Array,
    MatchedRankings,
    compute_count_metrics,
)
from semindex.evaluation.report import FREQUENCY_BANDS, RANK_CUTOFFS, Report, ScoresWithSupport
from semindex.numeric.jit import IntArray
from semindex.numeric.sparse import expand_row_indices

_DCG_DISCOUNTS = 1 / np.log2(np.arange(max(RANK_CUTOFFS)) + 2)
_IDEAL_DCG = np.append(1, np.cumsum(_DCG_DISCOUNTS))  # indexed by the number of true labels
_MAX_EXCERPT_LENGTH = 160
_MAX_UNMERGED_RATIO = 4  # of unmerged to merged score counts; it amortizes the cost of merging


class MetricAccumulator:
    """Accumulate metrics in memory proportional to labels and distinct scores, not documents."""

    def __init__(self, label_names: Sequence[str], hierarchy: EvaluationHierarchy | None) -> None:
        """`label_names` can grow between batches."""
        self.label_names = label_names
        self.document_count = 0
        self.label_counts: IntArray = np.zeros((0, 3), np.int64)  # a count triple for each label
        self.major_topic_counts: IntArray = np.zeros(3, np.int64)  # the caller adds to this triple
        # For each label, an excerpt of the first document with that error.
        self.false_negative_examples: dict[int, Document] = {}
        self.false_positive_examples: dict[int, Document] = {}
        self._hierarchy = hierarchy
        self._automated_count = 0
        self._ranked_true_count = 0
        # Sums over documents of `compute_count_metrics`. The rows are flat, hierarchical and LCA.
        self._document_metric_sums = np.zeros((3, 4))
        self._precision_sums = np.zeros(len(RANK_CUTOFFS))
        self._ndcg_sums = np.zeros(len(RANK_CUTOFFS))
        self._score_counts = [ScoreCounts(*np.zeros((3, 0)))]  # only the first is merged

    @property
    def support(self) -> int:
        """The number of true labels in all documents."""
        return int(self.label_counts[:, SUPPORT].sum())

    def add_batch(self, documents: Sequence[Document], matched: MatchedRankings) -> None:
        label_count = len(self.label_names)
        self.document_count += len(documents)
        self._automated_count += sum(d.is_automated for d in documents if d.indexing_method)
        self._ranked_true_count += int(matched.is_true.sum())

        previous_counts = self.label_counts
        self.label_counts = matched.count_by_label(label_count)
        self.label_counts[: len(previous_counts)] += previous_counts
        document_metrics = compute_count_metrics(matched.count_by_document())
        self._document_metric_sums[0] += document_metrics.sum(axis=0)
        if self._hierarchy:
            overlap_counts = self._hierarchy.count_overlaps(matched, label_count)
            self._document_metric_sums[1:] += compute_count_metrics(overlap_counts).sum(axis=0)

        ranked_rows = expand_row_indices(matched.rankings.indptr)
        self._add_rank_metrics(matched, ranked_rows)
        self._add_score_counts(matched)
        self._add_error_examples(documents, matched, ranked_rows, previous_counts)

    def merge_score_counts(self) -> ScoreCounts:
        """Return the score counts of all batches."""
        if len(self._score_counts) > 1:
            arrays = map(np.concatenate, zip(*self._score_counts, strict=True))
            self._score_counts = [aggregate_score_counts(*arrays)]
        return self._score_counts[0]

    def compute_roc_curve(self, label_count: int | None = None) -> Float64Array | None:
        """Return the curve over every document paired with `label_count` labels, by default all."""
        pair_count = self.document_count * (label_count or len(self.label_names))
        return self.merge_score_counts().compute_roc_curve(pair_count, self.support)

    def build_report(
        self, label_frequencies: IntArray | None, label_count: int | None = None
    ) -> Report:
        """`label_frequencies` are the labels' numbers of training documents, if known."""
        *micro, micro_similarity = compute_count_metrics(self.label_counts.sum(axis=0)).tolist()
        label_metrics = compute_count_metrics(self.label_counts[self.label_counts.any(axis=1)])
        mean_label_metrics = label_metrics.sum(axis=0) / max(len(label_metrics), 1)
        *macro, macro_similarity = mean_label_metrics.tolist()
        mean_document_metrics = (self._document_metric_sums / self.document_count).tolist()
        example, hierarchical, lca = (Scores(*metrics[:3]) for metrics in mean_document_metrics)
        has_major_topics = self.major_topic_counts[[PREDICTED, SUPPORT]].all()
        return Report(
            documents=self.document_count,
            automated=self._automated_count,
            micro=Scores(*micro),
            macro=Scores(*macro),
            example=example,
            precision_at=self._average_by_cutoff(self._precision_sums),
            ndcg_at=self._average_by_cutoff(self._ndcg_sums),
            calibration_error=self._compute_calibration_error(),
            by_frequency={} if label_frequencies is None else self._score_bands(label_frequencies),
            micro_similarity=micro_similarity,
            macro_similarity=macro_similarity,
            auc=compute_auc(self.compute_roc_curve(label_count)),
            hierarchical=hierarchical if self._hierarchy else None,
            lca=lca if self._hierarchy else None,
            candidate_recall=self._ranked_true_count / max(self.support, 1),
            major=_compute_scores(self.major_topic_counts) if has_major_topics else None,
        )

    def _add_rank_metrics(self, matched: MatchedRankings, ranked_rows: IntArray) -> None:
        hit_rows = ranked_rows[matched.is_true]
        hit_ranks = np.flatnonzero(matched.is_true) - matched.rankings.indptr[hit_rows]
        true_label_counts = np.diff(matched.true_indptr)
        for i, cutoff in enumerate(RANK_CUTOFFS):
            is_in_top = hit_ranks < cutoff
            ideal_dcg = _IDEAL_DCG[np.minimum(true_label_counts[hit_rows[is_in_top]], cutoff)]
            self._precision_sums[i] += len(ideal_dcg) / cutoff
            self._ndcg_sums[i] += (_DCG_DISCOUNTS[hit_ranks[is_in_top]] / ideal_dcg).sum()

    def _add_score_counts(self, matched: MatchedRankings) -> None:
        self._score_counts.append(ScoreCounts.from_pairs(matched.rankings.scores, matched.is_true))
        merged_size, *unmerged_sizes = (len(counts.scores) for counts in self._score_counts)
        if sum(unmerged_sizes) > _MAX_UNMERGED_RATIO * merged_size:
            self.merge_score_counts()

    def _add_error_examples(
        self,
        documents: Sequence[Document],
        matched: MatchedRankings,
        ranked_rows: IntArray,
        previous_counts: IntArray,
    ) -> None:
        def add_examples(
            examples: dict[int, Document], labels: IntArray, rows: IntArray, total_column: int
        ) -> None:
            # A label already has an example if its total exceeded its true positives.
            has_example = np.zeros(len(self.label_counts), np.bool_)
            has_example[: len(previous_counts)] = (
                previous_counts[:, total_column] > previous_counts[:, TRUE_POSITIVES]
            )
            is_new = ~has_example[labels]
            new_labels, first_entries = np.unique(labels[is_new], return_index=True)
            first_rows = rows[is_new][first_entries].tolist()
            excerpts = (_build_excerpt(documents[row]) for row in first_rows)
            examples.update(zip(new_labels.tolist(), excerpts, strict=True))

        is_false_negative = ~matched.is_recalled
        add_examples(
            self.false_negative_examples,
            matched.true_labels[is_false_negative],
            expand_row_indices(matched.true_indptr)[is_false_negative],
            SUPPORT,
        )
        is_false_positive = matched.rankings.is_assigned & ~matched.is_true
        add_examples(
            self.false_positive_examples,
            matched.rankings.labels[is_false_positive],
            ranked_rows[is_false_positive],
            PREDICTED,
        )

    def _average_by_cutoff(self, sums: Float64Array) -> dict[int, float]:
        return dict(zip(RANK_CUTOFFS, (sums / self.document_count).tolist(), strict=True))

    def _compute_calibration_error(self) -> float:
        bins = self.merge_score_counts().compute_calibration_bins()
        mean_scores, true_fractions, pair_counts = bins.T
        return float(np.abs(mean_scores - true_fractions) @ pair_counts / max(pair_counts.sum(), 1))

    def _score_bands(self, label_frequencies: IntArray) -> dict[str, ScoresWithSupport]:
        added_label_count = len(self.label_counts) - len(label_frequencies)
        frequencies = np.pad(label_frequencies, (0, added_label_count))
        scores_by_band = {}
        upper_bound = np.inf
        for band, min_frequency in FREQUENCY_BANDS.items():
            is_in_band = (min_frequency <= frequencies) & (frequencies < upper_bound)
            scores_by_band[band] = _compute_scores(self.label_counts[is_in_band].sum(axis=0))
            upper_bound = min_frequency
        return scores_by_band


def _compute_scores(count_triple: IntArray) -> ScoresWithSupport:
    precision, recall, f1, _ = compute_count_metrics(count_triple).tolist()
    return ScoresWithSupport(precision, recall, f1, int(count_triple[SUPPORT]))


def _build_excerpt(document: Document) -> Document:
    """Return a truncated copy. A note's title is omitted, since it is as sensitive as its text."""
    title = "" if document.split_group else document.title[:_MAX_EXCERPT_LENGTH]
    return Document(id=document.id, title=title, text=document.text[:_MAX_EXCERPT_LENGTH])
