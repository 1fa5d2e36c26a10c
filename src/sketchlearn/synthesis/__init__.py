"""Synthetic rows: where they come from, what they may not reveal, and the rules they keep."""
