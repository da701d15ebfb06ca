"""The transformer's hyperparameters."""

from msgspec import field

from semindex.scorers.base import ScorerSettings


class TransformerSettings(ScorerSettings, frozen=True, tag="transformer"):
    """A manifest stores these, so the resolved `encoder` is a name and never a path."""

    encoder: str = ""
    max_length: int = field(default=192, name="length")  # in subwords
    epoch_count: int = field(default=2, name="epochs")
    # A small corpus gets more epochs, to reach this number of steps.
    min_step_count: int = field(default=1200, name="fewest_steps")
    # The encoder's rate. None derives it from the encoder's hidden size.
    learning_rate: float | None = field(default=None, name="rate")
    max_candidates: int = field(default=160, name="fill_to")
