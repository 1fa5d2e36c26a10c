"""Move a sketch to another plan."""
