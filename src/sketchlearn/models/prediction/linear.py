"""Linear regression, which follows exactly from a sketch's moments."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sketchlearn.base.arrays import Array, check_not_negative, or_one, principal_axes
from sketchlearn.base.errors import InputError
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model, numbers
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.summaries.moments import Moments

LINEAR_BASELINE = "a linear model of the numbers"  # that other regressions are set beside
RANK = 1e-13  # of the largest eigenvalue of a correlation; anything less is rounding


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
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        coefficients = numbers(fields["coefficients"], inputs.width)
        intercept = numbers(fields["intercept"])
        return cls(
            inputs, verdict, str(fields["target"]), coefficients, float(intercept), fields["r2"]
        )


def fit_linear(
    columns: tuple[str, ...], moments: Moments, target: int, alpha: float
) -> LinearModel:
    """Minimise Σ weight · (y − x·w − b)² + alpha · ‖w‖², with the shortest w where several tie."""
    check_not_negative(alpha, "alpha")
    if len(columns) < 2:
        raise InputError("regression needs at least one column beside the target")
    others, covariance = np.arange(len(columns)) != target, moments.covariance
    inner, cross = covariance[np.ix_(others, others)], covariance[others, target]
    coefficients = solve(inner + alpha / moments.weight * np.eye(len(inner)), cross)
    intercept = moments.mean[target] - moments.mean[others] @ coefficients
    explained = 2 * coefficients @ cross - coefficients @ inner @ coefficients
    r2 = explained / covariance[target, target] if covariance[target, target] > 0 else 1.0
    inputs = Inputs.of_numbers(columns[:target] + columns[target + 1 :], moments.mean[others])
    return LinearModel(
        inputs, Verdict(), columns[target], coefficients, float(intercept), float(r2)
    )


def expected_r2(r2: float, rows: float, inputs: int) -> float:
    """On new rows, by generalised cross-validation."""
    return max(1 - (1 - r2) / max(1 - (inputs + 1) / rows, 1e-3) ** 2, -1.0)


def solve(covariance: Array, right: Array) -> Array:
    """The shortest solution of covariance @ x = right, with the rank judged in z-scores."""
    spread = or_one(np.sqrt(np.maximum(covariance.diagonal(), 0)))[:, None]
    variances, axes = principal_axes(covariance / spread / spread.T)
    live = variances > RANK * variances[0]
    whiten = axes[:, live] / np.sqrt(variances[live]) / spread
    solution = whiten @ (whiten.T @ right)
    null = np.linalg.qr(np.where(np.abs(axes[:, ~live]) > 1e-8, axes[:, ~live], 0) / spread)[0]
    return solution - null @ (null.T @ solution)
