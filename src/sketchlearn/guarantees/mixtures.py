"""How well a feature map tells mixtures apart."""

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Seed, check_not_negative, check_positive, generator
from sketchlearn.features import FeatureMap
from sketchlearn.guarantees.figures import ESTIMATE, Figure


def sketch_lower_rip(
    features: FeatureMap,
    n_components: int,
    bandwidth: float,
    *,
    spread: float = 1.0,
    variance: float = 0.0,
    n_pairs: int = 2000,
    random_state: Seed = 0,
) -> Figure:
    """Estimate how much closer two mixtures can look in a sketch than they are.

    This is the largest ratio of maximum mean discrepancy (MMD) to sketch distance among random
    pairs of mixtures. Pairs lie at all distances, and differ in some or all of their components.

    Parameters
    ----------
    features : FeatureMap
    n_components : int
        In each mixture.
    bandwidth : float
        Of the MMD's Gaussian kernel.
    spread : float
        The components' centres come from N(0, spread²).
    variance : float
        Of each component in every direction. With 0, they are point masses.
    n_pairs : int
    random_state : int or Generator

    Returns
    -------
    Figure
        An estimate, which the true constant can only exceed. Near 1, the sketch loses little.

    Examples
    --------
    >>> from sketchlearn import features, guarantees
    >>> fourier = features.Fourier(features.gaussian(2, 1000, 1.0))
    >>> round(guarantees.sketch_lower_rip(fourier, 2, bandwidth=1.0, n_pairs=20))
    1
    """
    count = limits.check_count(n_components, "n_components", limits.COMPONENTS)
    rng = generator(random_state)
    check_not_negative(variance, "the variance")
    omega = features.projection.matrix
    blur = check_positive(bandwidth, "the bandwidth") ** 2 + 2 * variance
    variances, worst = variance * np.sum(omega**2, axis=1)[None], 0.0
    for _ in range(limits.check_count(n_pairs, "n_pairs", 10**7)):
        means = rng.normal(0, check_positive(spread, "the spread"), (count, omega.shape[1]))
        weights = rng.dirichlet(np.ones(count))
        moved = rng.permutation(count) <= rng.integers(count)
        step = 10 ** rng.uniform(-2, 0.3)
        others = weights * np.exp(step * moved * rng.normal(size=count))
        means = np.r_[means, means + step * spread * moved[:, None] * rng.normal(size=means.shape)]
        signed = np.r_[weights, -others / others.sum()]
        overlaps = np.exp(-np.sum((means[:, None] - means) ** 2, axis=2) / (2 * blur))
        square = signed @ overlaps @ signed * (bandwidth**2 / blur) ** (omega.shape[1] / 2)
        gap = signed @ features.expected(means @ omega.T, variances)
        seen = np.linalg.norm(gap) ** 2 / features.size
        worst = max(worst, square / seen if seen else np.inf)
    return Figure(
        np.sqrt(worst), ESTIMATE, f"the worst of {n_pairs:,} random pairs, which is no certificate"
    )
