"""Where a table's files are: paths, URLs, object stores and lakes."""
