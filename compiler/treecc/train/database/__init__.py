"""Growing a tree from histograms that a database counts, so that no row is fetched."""
