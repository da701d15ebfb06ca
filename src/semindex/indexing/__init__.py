"""The citation indexer: scorers and a ranker, with their training, storage and prediction."""
