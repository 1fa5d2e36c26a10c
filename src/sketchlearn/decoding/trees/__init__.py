"""Rows from the tree tables."""
