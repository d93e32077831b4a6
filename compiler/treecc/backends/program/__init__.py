"""What the Python, JavaScript and C targets share: all but their syntax and templates."""
