"""Tree tables: each column's counts by bin, in each leaf of a tree over the earlier columns."""
