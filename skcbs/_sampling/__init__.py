"""Chooses rows, and returns a design. Knows nothing of the model that will be fitted to them."""
