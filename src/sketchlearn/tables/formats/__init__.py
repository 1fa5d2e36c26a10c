"""One reader for each kind of input. Each gives pieces of Arrow columns."""
