"""Numerical building blocks: sparse arrays, hashes, and the learning algorithms."""
