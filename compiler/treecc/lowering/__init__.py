"""Turns a model into flat forms that a backend only has to print."""
