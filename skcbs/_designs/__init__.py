"""Turns what the user declares about the draw into `Strata`: weights, offsets and a variance. Knows no models."""
