"""What the data say against a design or an estimator. A check refuses or warns, and never changes an estimate."""
