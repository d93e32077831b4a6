"""The policies that decide which splits of a tree to keep."""
