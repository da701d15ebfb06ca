"""Scorers propose labels for a document and describe how well each one fits."""
