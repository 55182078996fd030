"""What `CorrectedClassifier` needs to fit, judge and recalibrate the model that it wraps."""
