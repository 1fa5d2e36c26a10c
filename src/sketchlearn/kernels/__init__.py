"""Compiled loops, beside their NumPy reference. Importing any but `reference` imports Numba."""
