"""From a sketch to the Gaussians or the points that would have made it."""
