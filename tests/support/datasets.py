"""Real corpora, which are not part of the project. Without them, their tests are skipped."""

from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).parents[3] / "shared" / "data"
requires_datasets = pytest.mark.skipif(
    not DATA_DIRECTORY.is_dir(), reason="the real corpora are not available"
)
