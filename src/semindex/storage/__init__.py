"""Models, caches and checkpoints on disk."""
