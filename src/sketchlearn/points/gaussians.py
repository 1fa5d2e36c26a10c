"""A mixture of Gaussians in a table's own units, and weighted EM to fit one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import stop_if_abandoned
from sketchlearn.points.gaps import Gaps, gaps_in

LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Gaussians:
    """`covariances` is K × d × d or, where they are diagonal, K × d."""

    weights: Array
    means: Array
    covariances: Array

    @property
    def matrices(self) -> Array:
        if self.covariances.ndim == 3:
            return self.covariances
        return self.covariances[:, :, None] * np.eye(self.means.shape[1])

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        """Maps that whiten each component, and the logs of their determinants."""
        if self.covariances.ndim == 2:
            return self.covariances**-0.5, -0.5 * np.log(self.covariances).sum(axis=1)
        # Through the correlations, so that columns in any units can stand side by side.
        spread = np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))
        roots = np.linalg.cholesky(self.covariances / spread[:, None] / spread[:, :, None])
        logs = np.log(roots.diagonal(axis1=1, axis2=2) * spread).sum(axis=1)
        return np.linalg.inv(roots) / spread[:, None], -logs

    @property
    def precisions(self) -> Array:
        """The inverses of full covariances."""
        whiteners = self._factors[0]
        return whiteners.transpose(0, 2, 1) @ whiteners

    def log_joint(self, rows: Array, gaps: Gaps | None = None) -> Array:
        """log(weight × density), components × rows. The density is that of the cells present."""
        whole, missing = self._log_terms(rows, gaps or gaps_in(rows))
        return whole + missing

    def log_density(self, rows: Array) -> Array:
        return normalise(self.log_joint(rows))[1]

    def posteriors(self, rows: Array) -> Array:
        """The probability that each row came from each component, as components × rows."""
        return normalise(self.log_joint(rows))[0]

    def labels(self, rows: Array) -> Array:
        """Each row's likeliest component."""
        return self.log_joint(rows).argmax(axis=0)

    def surprise(self, rows: Array) -> Array:
        """Minus the log of the density. A missing cell adds what it would be expected to.

        Rows with different gaps can then be compared, whatever the columns' units.
        """
        whole, missing = self._log_terms(rows, gaps_in(rows))
        shares, logs = normalise(whole + missing)
        return np.sum(shares * missing, axis=0) + 0.5 * np.isnan(rows).sum(axis=1) - logs

    def _log_terms(self, rows: Array, gaps: Gaps | None) -> tuple[Array, Array | float]:
        """The log joint with missing cells at their conditional means, and what leaves them out."""
        columns, (whiteners, logs) = np.ascontiguousarray(rows.T), self._factors
        squares, spreads = np.empty((len(self.weights), len(rows))), []
        for mean, whitener, out in zip(self.means, whiteners, squares, strict=True):
            white = columns - mean[:, None]
            if gaps:
                spreads.append(gaps.complete(white, whitener))
            white = whitener @ white if whitener.ndim == 2 else white * whitener[:, None]
            np.einsum("ij,ij->j", white, white, out=out)
        constant = np.log(self.weights) + logs - len(columns) * LOG_ROOT_TAU
        missing = np.array(spreads) + LOG_ROOT_TAU * gaps.missing.sum(axis=0) if gaps else 0.0
        return constant[:, None] - 0.5 * np.minimum(squares, 1e300), missing

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Rows, and the component of each."""
        labels = rng.choice(len(self.weights), count, p=self.weights / self.weights.sum())
        rows = rng.normal(size=(count, self.means.shape[1]))
        for k, covariance in enumerate(self.covariances):
            if covariance.ndim == 2:
                steps = rows[labels == k] @ np.linalg.cholesky(covariance).T
            else:
                steps = rows[labels == k] * np.sqrt(covariance)
            rows[labels == k] = self.means[k] + steps
        return rows, labels


def normalise(log_joint: Array) -> tuple[Array, Array]:
    """Each row's probabilities over the first axis, and the log of their total before."""
    top = log_joint.max(axis=0)
    shares = np.exp(log_joint - top)
    total = shares.sum(axis=0)
    return shares / total, top + np.log(total)


def maximise(
    rows: Array,
    masses: Array,
    kind: str,
    floor: Array,
    gaps: Gaps | None = None,
    previous: Gaussians | None = None,
) -> Gaussians:
    """The M step. `masses` is components × rows; `floor` is added to every variance.

    Rows with `gaps` are completed by each component of the `previous` mixture in turn.
    """
    alive = np.flatnonzero(masses.sum(axis=1) > 1e-300)
    columns, totals = np.ascontiguousarray(rows.T), masses[alive].sum(axis=1)
    means, spreads = [], []
    for k, mass in zip(alive, masses[alive] / totals[:, None], strict=True):
        # Offsets from a row, or from the last mean, keep a constant exact however large it is.
        anchor = previous.means[k] if gaps and previous else columns[:, mass.argmax()]
        offsets, unknown = columns - anchor[:, None], np.zeros(())
        if gaps and previous:
            unknown = gaps.complete(offsets, previous._factors[0][k], mass)
        shift = offsets @ mass
        offsets -= shift[:, None]
        means.append(anchor + shift)
        offsets *= np.sqrt(mass)  # a matrix times its own transpose takes half the work
        is_full = kind in ("full", "tied")
        seen = np.dot(offsets, offsets.T) if is_full else np.einsum("ij,ij->i", offsets, offsets)
        spreads.append(seen + unknown)
    weights = totals / totals.sum()
    return Gaussians(weights, np.array(means), constrained(np.array(spreads), weights, kind, floor))


def from_labels(rows: Array, weights: Array, labels: Array, kind: str, floor: Array) -> Gaussians:
    """One Gaussian for each cluster of complete rows."""
    return maximise(rows, (labels == np.unique(labels)[:, None]) * weights, kind, floor)


def constrained(covariances: Array, weights: Array, kind: str, floor: Array) -> Array:
    """Give covariances the shape that `kind` asks for, and keep them positive definite."""
    if kind == "tied":
        covariances = np.tensordot(weights, covariances, 1)[None].repeat(len(weights), axis=0)
    if covariances.ndim == 3:
        extra = floor + 1e-10 * covariances.diagonal(axis1=1, axis2=2)
        symmetric = (covariances + covariances.transpose(0, 2, 1)) / 2
        return symmetric + extra[:, :, None] * np.eye(len(floor))
    covariances = covariances + floor
    if kind == "spherical":
        return covariances.mean(axis=1, keepdims=True).repeat(len(floor), axis=1)
    return covariances


def expectation_maximisation(
    rows: Array, weights: Array, start: Gaussians, kind: str, floor: Array, steps: int, gain: float
) -> tuple[Gaussians, float]:
    """Improve a mixture until a step adds less than `gain` to the mean log-likelihood."""
    rows, mixture, score = np.asfortranarray(rows), start, -np.inf
    gaps = gaps_in(rows)
    for _ in range(steps):
        stop_if_abandoned()
        shares, densities = normalise(mixture.log_joint(rows, gaps))
        previous, score = score, float(weights @ densities / weights.sum())
        mixture = maximise(rows, shares * weights, kind, floor, gaps, mixture)
        if score - previous < gain:
            break
    return mixture, score
