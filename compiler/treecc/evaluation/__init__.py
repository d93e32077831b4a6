"""Scores a model, lists its segments, measures drift and compares two models."""
