"""The metrics of an evaluation. The field names are the JSON keys of `semindex evaluate`."""

import msgspec

from semindex.data.scores import Scores

RANK_CUTOFFS = (1, 3, 5, 10, 15)
# The minimum number of training documents for a label in each band, in descending order.
FREQUENCY_BANDS = {"common": 100, "middling": 10, "rare": 1, "unseen": 0}


class ScoresWithSupport(Scores, frozen=True):
    """Micro-averaged scores over a subset of labels, which are true `support` times in total."""

    support: int


class Report(msgspec.Struct, frozen=True):
    """The agreement between suggestions and true labels."""

    documents: int
    automated: int  # the number of documents that NLM marks as indexed by software alone
    micro: Scores
    macro: Scores  # the mean over the labels that are true or assigned at least once
    example: Scores  # the mean over documents
    precision_at: dict[int, float]
    ndcg_at: dict[int, float]
    calibration_error: float  # expected calibration error of scores above 0.1, in bins of 0.1
    by_frequency: dict[str, ScoresWithSupport]  # empty if training frequencies are unknown
    micro_similarity: float  # TP / (TP + FP + FN)
    macro_similarity: float
    auc: float | None  # over all (document, label) pairs; None if all or none are true
    hierarchical: Scores | None  # this and `lca` are BioASQ's measures; None without a hierarchy
    lca: Scores | None
    candidate_recall: float  # the fraction of true labels that were ranked, at any rank
    major: ScoresWithSupport | None  # for major topics; None unless both sides mark some
