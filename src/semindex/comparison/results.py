"""The result of a comparison. The encoded field names are the keys of `results.json`."""

from typing import Any

import msgspec
from msgspec import field

from semindex.evaluation.statistics import FriedmanResult

type Metrics = dict[str, float | None]  # by column name in `results.csv`


class MethodResult(msgspec.Struct, frozen=True):
    """One method on one dataset. Intervals are 95% paired bootstrap intervals of micro-F1."""

    method: str
    means: Metrics  # over the splits
    interval: tuple[float, float]
    # Of the best method's micro-F1 minus this one's. The gap is not significant if it contains 0.
    gap_interval: tuple[float, float] = field(name="behind")
    split_metrics: list[Metrics] = field(name="splits")
    split_settings: list[Any] = field(name="settings")  # presets, with the tuned hyperparameters


class DatasetResult(msgspec.Struct, frozen=True):
    """The results on one dataset."""

    dataset: str
    document_count: int = field(name="documents")
    label_count: int = field(name="labels")
    split_count: int = field(name="splits")
    # For each split, the test documents whose text also occurs in its training set.
    duplicate_ids: list[list[str]] = field(name="duplicates")
    standings: list[MethodResult]  # by descending micro-F1
    failures: dict[str, str]  # error messages, by method


class Comparison(msgspec.Struct, frozen=True):
    """The blocks of `friedman` are the datasets, or disjoint parts of a single one's test set."""

    tables: list[DatasetResult]
    friedman: FriedmanResult | None
    thread_count: int = field(name="threads")  # for each method
