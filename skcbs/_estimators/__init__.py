"""The estimators, which validate, call and store."""
