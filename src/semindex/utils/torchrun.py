"""This process's role under torchrun. All ranks train networks, and rank 0 writes the model."""

import os
import sys


def get_rank_and_world_size() -> tuple[int, int]:
    """Return this process's rank and the number of processes, or (0, 1) without torchrun."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def is_secondary_rank() -> bool:
    """Return whether this process must write no files."""
    return get_rank_and_world_size()[0] > 0


def exit_if_secondary_rank() -> None:
    """End a secondary process. Call this once all networks are trained."""
    if is_secondary_rank():
        sys.exit(0)
