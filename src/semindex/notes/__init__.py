"""Tagging the sentences of clinical notes."""
