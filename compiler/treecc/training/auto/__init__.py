"""The default algorithm: one small, accurate tree."""
