"""Text as people write it: the layout of a file, and the numbers and dates in its cells."""
