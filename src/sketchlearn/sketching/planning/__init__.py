"""Draw a plan, from a sample of the rows or from public bounds."""
