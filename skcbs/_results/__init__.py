"""Tables of estimates. Knows nothing of how they were made."""
