"""Objectives, with their derivatives and row scores. Knows nothing of solvers, frames or scikit-learn."""
