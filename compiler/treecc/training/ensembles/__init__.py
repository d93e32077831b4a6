"""The algorithms that train many trees: random forests and gradient boosting."""
