"""The greedy grower of single trees and ensembles. It sees the rows only as histograms.

`binning` turns values into bin codes, and `statistics` says what each row adds to a bin.
`grower.Grower` shares a tree among threads, each of which runs the loop in `depth_first`. At each
node, `histogram` sums the rows, `splitting` finds the best split by one of the `criteria`, and
`partition` moves the rows to the children. The result is a `GrownTree`, which `conversion` turns
into the IR's arrays.
"""
