"""Chooses rows, and returns a design. Knows nothing of models."""
