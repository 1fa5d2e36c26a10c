"""PCA and linear regression, which follow exactly from a sketch's moments."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sketchlearn import limits
from sketchlearn.arrays import Array, or_one, principal_axes, signed
from sketchlearn.errors import InputError
from sketchlearn.learning.model import Model, numbers
from sketchlearn.learning.verdict import Verdict
from sketchlearn.sketching.moments import Moments

RANK = 1e-13  # of the largest eigenvalue of a correlation; anything less is rounding


@dataclass(frozen=True, eq=False)
class PCAModel(Model):
    """Scores are `(row − mean) / scale @ components.T`."""

    kind = "pca"
    mean: Array
    scale: Array
    components: Array
    explained_variance: Array
    total_variance: float

    @property
    def outputs(self) -> list[str]:
        return [f"pc{number}" for number in range(1, len(self.components) + 1)]

    def predict(self, rows: Array) -> Array:
        return (rows - self.mean) / self.scale @ self.components.T

    def restore(self, scores: Array) -> Array:
        return scores @ self.components * self.scale + self.mean

    def fields(self) -> dict[str, Any]:
        keys = ("mean", "scale", "components", "explained_variance", "total_variance")
        return {key: getattr(self, key) for key in keys}

    @classmethod
    def from_fields(cls, columns: tuple[str, ...], verdict: Verdict, fields: Any) -> Self:
        mean, scale = (numbers(fields[key], len(columns)) for key in ("mean", "scale"))
        components = numbers(fields["components"], None, len(columns))
        variances = numbers(fields["explained_variance"], len(components))
        return cls(
            columns, verdict, mean, or_one(scale), components, variances, fields["total_variance"]
        )


def fit_pca(
    columns: tuple[str, ...], moments: Moments, wanted: float | None, standardize: bool
) -> PCAModel:
    """`wanted` is a count, or a share of the variance. Variances are divided by n − 1."""
    most = len(columns) if moments.probe is None else moments.probe.shape[1]
    if most == 0:
        moments.covariance  # noqa: B018  # says why there is none
    count = min(most, moments.rows)
    if wanted is not None and not isinstance(wanted, float):
        count = limits.check_count(wanted, "the number of components", most)
    spread = np.sqrt(moments.variance)
    scale = or_one(spread) if standardize else np.ones(len(columns))
    # The SVD of a root keeps small components accurate beside columns that are 10⁸ times larger.
    root = _root(moments, or_one(spread)) * (spread / scale)
    _, singular, axes = np.linalg.svd(root, full_matrices=False)
    rows = max(moments.weight, moments.rows)
    unbias = rows / (rows - 1) if rows > 1 else 1
    total = float(np.sum((spread / scale) ** 2)) * unbias
    if isinstance(wanted, float):
        count = min(count, 1 + int(np.sum(np.cumsum(singular**2) * unbias <= wanted * total)))
    variances = singular[:count] ** 2 * unbias
    evidence = {"exact": moments.probe is None}
    components = signed(axes[:count].T).T
    return PCAModel(
        columns, Verdict((), evidence), moments.mean.copy(), scale, components, variances, total
    )


def _root(moments: Moments, spread: Array) -> Array:
    """R, where RᵀR is the correlation or, for a very wide table, Nyström's estimate of it."""
    if moments.probe is None:
        variances, axes = principal_axes(moments.covariance / np.outer(spread, spread))
        return (axes * np.sqrt(variances)).T
    cross = moments.scatter / moments.weight
    variances, axes = principal_axes(moments.probe.T @ cross)
    live = variances > RANK * variances[0]
    return (cross @ (axes * live) / or_one(np.sqrt(variances))).T / spread


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    kind = "linear regression"
    target: str
    coefficients: Array
    intercept: float
    r2: float  # on the sketched rows

    def predict(self, rows: Array) -> Array:
        return rows @ self.coefficients + self.intercept

    def fields(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("target", "coefficients", "intercept", "r2")}

    @classmethod
    def from_fields(cls, columns: tuple[str, ...], verdict: Verdict, fields: Any) -> Self:
        coefficients, intercept = (
            numbers(fields["coefficients"], len(columns)),
            numbers(fields["intercept"]),
        )
        return cls(
            columns, verdict, str(fields["target"]), coefficients, float(intercept), fields["r2"]
        )


def fit_linear(
    columns: tuple[str, ...], moments: Moments, target: int, alpha: float
) -> LinearModel:
    """Minimise Σ weight · (y − x·w − b)² + alpha · ‖w‖², with the shortest w where several tie."""
    if not 0 <= alpha < np.inf:
        raise InputError(f"alpha must be 0 or more, not {alpha!r}")
    if len(columns) < 2:
        raise InputError("regression needs at least one column beside the target")
    others, covariance = np.arange(len(columns)) != target, moments.covariance
    inner, cross = covariance[np.ix_(others, others)], covariance[others, target]
    coefficients = solve(inner + alpha / moments.weight * np.eye(len(inner)), cross)
    intercept = moments.mean[target] - moments.mean[others] @ coefficients
    explained = 2 * coefficients @ cross - coefficients @ inner @ coefficients
    r2 = explained / covariance[target, target] if covariance[target, target] > 0 else 1.0
    names = columns[:target] + columns[target + 1 :]
    verdict = Verdict((), {"exact": True})
    return LinearModel(names, verdict, columns[target], coefficients, float(intercept), float(r2))


def solve(covariance: Array, right: Array) -> Array:
    """The shortest solution of covariance @ x = right, with the rank judged in z-scores."""
    spread = or_one(np.sqrt(np.maximum(covariance.diagonal(), 0)))[:, None]
    variances, axes = principal_axes(covariance / spread / spread.T)
    live = variances > RANK * variances[0]
    whiten = axes[:, live] / np.sqrt(variances[live]) / spread
    solution = whiten @ (whiten.T @ right)
    null = np.linalg.qr(np.where(np.abs(axes[:, ~live]) > 1e-8, axes[:, ~live], 0) / spread)[0]
    return solution - null @ (null.T @ solution)
