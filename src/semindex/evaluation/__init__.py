"""Evaluation of predictions against true labels."""
