"""What changed between two sketches, and which period in a series is unusual."""
