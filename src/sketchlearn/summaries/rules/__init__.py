"""Rules that held in the pilot, and are counted over all the rows. Synthetic rows keep them."""
