"""Reviewing suggestions: batches, decisions, and the model versions that are trained on them."""
