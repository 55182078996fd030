"""Blocked passes over a matrix, linear algebra and one Newton solver. Knows no statistics."""
