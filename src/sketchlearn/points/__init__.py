"""K-means, EM and raking on weighted points. Nothing here knows of a sketch."""
