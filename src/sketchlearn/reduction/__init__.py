"""Fewer numbers for each vector: random projections, and keeping the largest coefficients."""

from sketchlearn.reduction.coding import Code, keep_largest
from sketchlearn.reduction.projections import RandomMap, distortions

__all__ = ["Code", "RandomMap", "distortions", "keep_largest"]
