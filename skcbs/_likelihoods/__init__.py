"""Objectives, with their derivatives and row scores. Knows nothing of frames or scikit-learn."""
