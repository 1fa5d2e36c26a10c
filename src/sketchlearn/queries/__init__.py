"""Counts, sums, means and medians of some of a sketch's rows, with error bars."""
