"""Turns what the user knows about the draw into `Strata`. Knows nothing of models."""
