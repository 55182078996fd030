"""Objectives, their maxima and their covariances, from arrays. Knows nothing of frames or scikit-learn."""
