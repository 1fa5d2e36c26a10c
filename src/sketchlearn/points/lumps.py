"""EM for a Gaussian mixture of lumps: sets of rows that are known by their means and variances.

Each step is in closed form, so no rows are drawn and no noise is added.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.base.threads import stop_if_abandoned
from sketchlearn.points.gaussians import Gaussians, constrained, normalise

NEGLIGIBLE = 1e-6  # the share of a lump, below which a component's covariance leaves it out
# The most that the shape of a component's lumps follows that of their means. The directions that
# set lumps apart are narrower within them, so it never does so wholly.
MOST_FOLLOWED = 2 / 3
LEAST_VARIANCE = 1e-7  # of the largest, in a matrix that is to be inverted


@dataclass(frozen=True, eq=False)
class Lumps:
    """All of them are taken to have the same correlations, unless `shaped` finds otherwise."""

    weights: Array  # which add up to 1
    means: Array  # lumps × columns
    deviations: Array  # the same
    within: Array | None  # the mean of their covariances; a diagonal mixture needs none

    @cached_property
    def correlation(self) -> Array:
        """That which gives the mean covariance, or the nearest valid one."""
        assert self.within is not None
        spread = self.deviations * np.sqrt(self.weights)[:, None]
        valid = _power((self.within / or_one(spread.T @ spread)).clip(-1, 1), 1)
        return valid / np.sqrt(np.outer(valid.diagonal(), valid.diagonal()))

    def log_joint(self, mixture: Gaussians) -> Array:
        """The mean over each lump's rows of log(weight × density), as components × lumps."""
        if mixture.covariances.ndim == 2:
            spread = (1 / mixture.covariances) @ (self.deviations**2).T
        else:
            products = (self.deviations @ (own * self.correlation) for own in mixture.precisions)
            spread = np.array([np.einsum("ij,ij->i", own, self.deviations) for own in products])
        return mixture.log_joint(self.means) - spread / 2

    def fitted(
        self, shares: Array, kind: str, floor: Array, steps: int, gain: float
    ) -> tuple[Array, float]:
        """EM from each component's share of each lump, to new shares and their log-likelihood."""
        score = -np.inf
        for _ in range(steps):
            stop_if_abandoned()
            shares, densities = normalise(self.log_joint(self.mixture(shares, kind, floor)))
            previous, score = score, float(self.weights @ densities)
            if score - previous < gain:
                break
        return shares, score

    def mixture(self, shares: Array, kind: str, floor: Array) -> Gaussians:
        """The M step. A component's covariance is that of its lumps' means, plus their own."""
        weights, parts = self._parts(shares)
        if kind in ("diag", "spherical"):
            spreads = [part.masses @ (part.offsets**2 + part.deviations**2) for part in parts]
        else:
            spreads = [part.between + part.within for part in parts]
        means = np.array([part.mean for part in parts])
        return Gaussians(weights, means, constrained(np.array(spreads), weights, kind, floor))

    def shaped(self, shares: Array, kind: str, floor: Array) -> tuple[Gaussians, float]:
        """Full or tied covariances, in which the lumps take on the shape of their own component.

        The second result is the share of their covariance that this has decided.
        """
        weights, parts = self._parts(shares)
        assert self.within is not None
        between = np.array([part.between for part in parts])
        usual = np.tensordot(weights, between, 1)
        # In z-scores, so that a column with a sentinel does not drown the others.
        units = np.sqrt(np.abs(usual + self.within).diagonal() + floor)
        carry = _transport(usual, self.within, units)
        within, followed = zip(*(part.shaped(carry, units, floor) for part in parts), strict=True)
        # Their mean is known. Meeting it keeps each exact relation between columns.
        mend = _transport(np.tensordot(weights, within, 1), self.within, units)
        covariances = constrained(between + mend.T @ np.array(within) @ mend, weights, kind, floor)
        means = np.array([part.mean for part in parts])
        return Gaussians(weights, means, covariances), float(weights @ followed) * (kind == "full")

    def _parts(self, shares: Array) -> tuple[Array, list["_Part"]]:
        parts = [_Part(self, own) for own in shares if (own > NEGLIGIBLE).any()]
        return np.array([part.weight for part in parts]) / sum(p.weight for p in parts), parts


class _Part:
    """The lumps that one component has a share of."""

    def __init__(self, lumps: Lumps, shares: Array) -> None:
        self._lumps, own = lumps, shares > NEGLIGIBLE
        masses = shares[own] * lumps.weights[own]
        self.weight, self.masses = masses.sum(), masses / masses.sum()
        self.mean = self.masses @ lumps.means[own]
        self.offsets, self.deviations = lumps.means[own] - self.mean, lumps.deviations[own]

    @property
    def between(self) -> Array:
        return self.products(self.offsets)

    @property
    def within(self) -> Array:
        return self._lumps.correlation * self.products(self.deviations)

    def products(self, vectors: Array) -> Array:
        weighted = vectors * np.sqrt(self.masses)[:, None]
        return weighted.T @ weighted

    def shaped(self, carry: Array, units: Array, floor: Array) -> tuple[Array, float]:
        """`within`, drawn towards the means' covariance as `carry` maps that; and how far.

        Ledoit and Wolf's rule decides that, by how much of the difference is more than noise.
        """
        usual, steps = self.within, self.offsets @ carry
        root = np.linalg.cholesky(constrained(usual[None], np.ones(1), "full", floor)[0])
        whitener = np.linalg.inv(root)
        white, wanted = steps @ whitener.T, whitener @ usual @ whitener.T
        if not (size := self.masses @ np.sum(white**2, axis=1)):
            return usual, 0.0
        white *= np.sqrt(wanted.trace() / size)
        seen = self.products(white)
        errors = np.sum(white**2, axis=1) ** 2 - 2 * np.sum(white @ seen * white, axis=1)
        noise = self.masses**2 @ (errors + np.sum(seen**2))
        followed = MOST_FOLLOWED * max(1 - noise / (np.sum((seen - wanted) ** 2) or 1), 0)
        own = self.products(steps)
        own *= (usual.diagonal() @ units**-2) / (own.diagonal() @ units**-2)
        return (1 - followed) * usual + followed * own, followed


def _transport(source: Array, target: Array, units: Array) -> Array:
    """The map of rows that takes one covariance to another, and moves them the least."""
    source, target = (own / np.outer(units, units) for own in (source, target))
    root, inverse = _power(source, 0.5), _power(source, -0.5)
    return inverse @ _power(root @ target @ root, 0.5, least=0) @ inverse * units / units[:, None]


def _power(matrix: Array, exponent: float, least: float = LEAST_VARIANCE) -> Array:
    variances, axes = principal_axes(matrix)
    return (axes * np.maximum(variances, least * (variances[0] or 1)) ** exponent) @ axes.T
