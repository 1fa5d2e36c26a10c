"""What every layer needs: errors, limits, files, threads, and how loops are compiled."""
