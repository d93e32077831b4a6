"""The targets that are programs in a general-purpose language."""
