"""Plumbing that knows nothing of trees: kernels, threads, files, templates and text."""
