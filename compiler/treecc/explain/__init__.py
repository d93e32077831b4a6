"""Puts trees into words: the conditions and outcomes that rules, diagrams and reasons share."""
