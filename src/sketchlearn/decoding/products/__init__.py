"""Rows from the pair tables, by way of a mixture of product distributions."""
