"""The hyperparameters of semantic tags."""

import msgspec

from semindex.errors import SemindexError

# The keys are the names that users give, as options or as parameters of the vectorizer.
_VALID_RANGES = {
    "references": (1, 2000),
    "intervals": (2, 100),
    "subsets": (1, 500),
    "merged": (1, 100),
    "length": (1, 3),
}


class TagSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the paper's values for single words."""

    reference_count: int = msgspec.field(default=200, name="references")  # R, for each class
    interval_count: int = msgspec.field(default=3, name="intervals")  # D
    # Pairs of a subset count S and a subset size M. With no pair, each n-gram is its own tag.
    samples: tuple[tuple[int, int], ...] = ((40, 8), (40, 10))
    ngram_length: int = msgspec.field(default=1, name="length")
    # Whether higher-ranked references are sampled more often.
    weighted_sampling: bool = msgspec.field(default=False, name="by_merit")

    def __post_init__(self) -> None:
        _check_range("references", self.reference_count)
        _check_range("intervals", self.interval_count)
        _check_range("length", self.ngram_length)
        for subset_count, subset_size in self.samples:
            _check_range("subsets", subset_count)
            _check_range("merged", subset_size)


def _check_range(name: str, value: int) -> None:
    minimum, maximum = _VALID_RANGES[name]
    if not minimum <= value <= maximum:
        raise SemindexError(f"{name} must be from {minimum} to {maximum}, got {value}")
