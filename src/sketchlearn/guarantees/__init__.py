"""How many dimensions are enough, and how good a given matrix is.

Every result has a `kind`: "exact", "upper bound", "lower bound" or "estimate". A distortion ε means
that squared lengths stay within a factor of 1 ± ε.
"""

from sketchlearn.guarantees.dimensions import (
    jl_dimension,
    low_rank_dimension,
    sparse_dimension,
    subspace_dimension,
)
from sketchlearn.guarantees.figures import Count, Figure, Interval
from sketchlearn.guarantees.isometry import lower_rip_constant, rip_constant
from sketchlearn.guarantees.mixtures import sketch_lower_rip
from sketchlearn.guarantees.recovery import basis_pursuit_bound, instance_optimality_bound
from sketchlearn.guarantees.thresholds import low_rank_threshold, sparse_threshold

__all__ = [
    "Count",
    "Figure",
    "Interval",
    "basis_pursuit_bound",
    "instance_optimality_bound",
    "jl_dimension",
    "low_rank_dimension",
    "low_rank_threshold",
    "lower_rip_constant",
    "rip_constant",
    "sketch_lower_rip",
    "sparse_dimension",
    "sparse_threshold",
    "subspace_dimension",
]
