"""What a user can say about reading a table, training on it and deciding a label."""
