"""P(y | x): a linear index of x, and a link from the index to probabilities. Knows nothing of designs."""
