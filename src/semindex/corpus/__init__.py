"""Training data in the form that scorers fit."""
