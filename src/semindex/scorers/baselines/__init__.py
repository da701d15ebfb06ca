"""The methods that the B-CNN paper compares itself with, as scorers.

Fitting a classifier requires scikit-learn, and running one does not.
"""
