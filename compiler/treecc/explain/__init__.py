"""Trees in words: the conditions, thresholds and outcomes that diagrams and reasons share."""
