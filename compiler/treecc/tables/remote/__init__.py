"""Tables that stay in their engine, known only through aggregate queries."""
