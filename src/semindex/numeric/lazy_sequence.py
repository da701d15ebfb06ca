"""A sequence that computes its items on access."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from semindex.numeric.jit import BoolArray, IntArray


class LazySequence[Item]:
    """The items `get_item(i)` for i in `indices`, for filtering and sorting a corpus on disk."""

    def __init__(self, get_item: Callable[[int], Item], indices: IntArray) -> None:
        self._get_item = get_item
        self._indices = indices

    @classmethod
    def from_items(cls, items: Sequence[Item]) -> LazySequence[Item]:
        """Wrap items that are in memory."""
        return cls(items.__getitem__, np.arange(len(items)))

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Item]:
        return map(self._get_item, map(int, self._indices))

    def select_items(self, selector: IntArray | BoolArray | slice) -> LazySequence[Item]:
        """Return the items that the NumPy index `selector` selects."""
        return LazySequence(self._get_item, self._indices[selector])

    def filter_items(self, predicate: Callable[[Item], object]) -> LazySequence[Item]:
        """Return the items that satisfy `predicate`, which is evaluated immediately."""
        return self.select_items(np.fromiter(map(bool, map(predicate, self)), np.bool_, len(self)))

    def map_items[Result](self, function: Callable[[Item], Result]) -> LazySequence[Result]:
        """Return a sequence that applies `function` on every access."""
        return LazySequence(lambda index: function(self._get_item(index)), self._indices)
