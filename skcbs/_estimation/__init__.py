"""The first stage of a fit: the maximum of a likelihood, finite whatever the data."""
