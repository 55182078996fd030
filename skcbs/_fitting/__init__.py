"""Runs the stages of a fit in order (estimate, covariance, checks), and keeps the result as plain data."""
