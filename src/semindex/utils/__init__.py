"""General utilities that know nothing about documents or models."""
