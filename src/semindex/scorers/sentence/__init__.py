"""Scorers for the sentences of notes."""
