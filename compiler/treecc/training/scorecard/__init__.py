"""Training a scorecard: a few small trees whose points add up."""
