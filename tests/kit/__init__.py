"""Generators of input with exact truth, and the scorer of matches."""
