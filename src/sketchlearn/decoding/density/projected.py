"""A density as a smooth mixture on a few directions, which is what prediction needs."""

import numpy as np

from sketchlearn.base.arrays import Array, principal_axes
from sketchlearn.decoding.density.density import Density
from sketchlearn.points.gaussians import Gaussians, constrained
from sketchlearn.sketching.planning.calibration import AIMED
from sketchlearn.summaries.encoder import NARROW

PRIOR = 1.0  # rows' worth of the pooled covariance, for each dimension


def leading_directions(density: Density) -> Array:
    """Columns of weights: every z-score of a narrow table, or a wide one's leading directions."""
    spread = density.ordinary_spread
    if len(spread) <= NARROW:
        return np.diag(1 / spread)
    if density.basis is not None:
        return density.basis / density.scale[:, None]
    correlation = density.moments.covariance / np.outer(spread, spread)
    return principal_axes(correlation)[1][:, :AIMED] / spread[:, None]


def smoothed(density: Density, directions: Array, floor: Array) -> Gaussians:
    """Blend each component's covariance with its shell's, the more so the fewer rows it holds."""
    parts = [shell.gaussians(directions) for shell in density.shells]
    covariances = []
    for shell, part in zip(density.shells, parts, strict=True):
        shares = shell.atoms.weights
        pooled = np.tensordot(shares, part.covariances, 1)
        prior_rows = PRIOR * len(pooled)
        blend = (prior_rows / (prior_rows + shares * shell.moments.rows))[:, None, None]
        covariances.append((1 - blend) * part.covariances + blend * pooled)
    weights = np.concatenate([part.weights for part in parts]) / density.moments.weight
    covariance = constrained(np.concatenate(covariances), weights, "full", floor)
    means, kept = np.concatenate([part.means for part in parts]), weights > 0
    return Gaussians(weights[kept], means[kept], covariance[kept])
