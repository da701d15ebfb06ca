"""Progress callbacks, and counts of skipped records."""

import logging
from collections import Counter
from collections.abc import Callable

logger = logging.getLogger(__name__)

# The arguments are a description, the completed amount, and the total amount.
type ProgressCallback = Callable[[str, int, int], None]
# The same for work whose total amount can be unknown (None).
type TransferCallback = Callable[[str, int, int | None], None]


def ignore_progress(*_: object) -> None:
    """Do nothing. This is the default of every progress parameter."""


class SkipCounter(Counter[str]):
    """Count skipped items by a plural description, such as "documents without labels"."""

    def format_counts(self) -> str:
        """Return a parenthesis to append to an error message, or "" if nothing was skipped."""
        counts = ", ".join(f"{count:,} {description}" for description, count in (+self).items())
        return f" (skipped {counts})" if counts else ""

    def log_counts(self) -> None:
        """Log one warning for each description with a positive count."""
        for description, count in (+self).items():
            logger.warning("skipped %s %s", f"{count:,}", description)
