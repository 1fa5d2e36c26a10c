"""Ordinary k-means and EM, on weighted points in memory."""
