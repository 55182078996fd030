"""The second stage of a fit: the covariance of an `Estimate`."""
