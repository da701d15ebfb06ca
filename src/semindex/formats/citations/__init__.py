"""Bibliographic file formats."""
