"""Linear regression, which follows exactly from a sketch's moments."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sketchlearn.base.archive import require
from sketchlearn.base.arrays import Array, check_not_negative, or_one, principal_axes
from sketchlearn.base.errors import InputError
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model, numbers
from sketchlearn.models.prediction.design import LinearDesign
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.summaries.moments import Moments

LINEAR_BASELINE = "a linear model of the numbers"  # that other regressions are set beside
INTERCEPT = "(intercept)"
RANK = 1e-13  # of the largest eigenvalue of a correlation; anything less is rounding


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """It has a coefficient for each number, and then for each level. A category's first is 0."""

    kind = "linear regression"
    target: str
    coefficients: Array
    intercept: float
    r2: float  # on the sketched rows
    errors: Array | None = None  # the standard errors of the intercept, and then the coefficients
    # For each category, the mean of its coefficients over the rows, which a new level gets.
    unlisted: Array = field(default_factory=lambda: np.empty(0))

    def predict(self, rows: Array) -> Array:
        width = len(self.columns)
        found = rows[:, :width] @ self.coefficients[:width] + self.intercept
        for places, effects in zip(rows.T[width:], self.effects().values(), strict=True):
            found += effects[places.astype(np.intp)]
        return found

    def effects(self) -> dict[str, Array]:
        """Of each category's levels, and then of any other."""
        names = self.inputs.schema.categories
        ends = np.cumsum([len(self.columns), *(len(self.inputs.levels[name]) for name in names)])
        return {
            name: np.r_[self.coefficients[ends[k] : ends[k + 1]], self.unlisted[k]]
            for k, name in enumerate(names)
        }

    def terms(self) -> list[dict[str, Any]]:
        """A category's first level is left out, since the others are measured from it."""
        names: list[str | None] = [INTERCEPT, *self.columns]
        for name in self.inputs.schema.categories:
            levels = ("(missing)" if k is None else k for k in self.inputs.levels[name][1:])
            names += [None, *(f"{name}={level}" for level in levels)]
        values = [self.intercept, *self.coefficients]
        errors = [None] * len(names) if self.errors is None else self.errors.tolist()
        return [
            {"name": name, "coefficient": float(value), "standard_error": error}
            for name, value, error in zip(names, values, errors, strict=True)
            if name is not None
        ]

    def fields(self) -> dict[str, Any]:
        keys = "target", "coefficients", "intercept", "r2", "errors", "unlisted"
        return {key: getattr(self, key) for key in keys} | {"terms": self.terms()}

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        width = replace(inputs, coded=False).width
        require(inputs.coded or not inputs.levels)
        errors = None if fields.get("errors") is None else numbers(fields["errors"], width + 1)
        return cls(
            inputs,
            verdict,
            str(fields["target"]),
            numbers(fields["coefficients"], width),
            float(numbers(fields["intercept"])),
            fields["r2"],
            errors,
            numbers(fields.get("unlisted", []), len(inputs.levels)),
        )


def fit_linear(design: LinearDesign, moments: Moments, target: int, alpha: float) -> LinearModel:
    """Minimise Σ weight · (y − x·w − b)² + alpha · ‖w‖², with the shortest w where several tie.

    `moments` are those of the design's columns, over the rows that are to count.
    """
    check_not_negative(alpha, "alpha")
    schema, covariance = design.subset.schema, moments.covariance
    if len(schema) < 2:
        raise InputError("regression needs at least one column beside the target")
    used = np.arange(len(covariance)) != target
    used[[span.start for span in design.spans.values()]] = bool(alpha)  # a ridge needs no reference
    inner, cross = covariance[np.ix_(used, used)], covariance[used, target]
    inverse, rank = pseudo_inverse(inner + alpha / moments.weight * np.eye(len(inner)))
    slopes, variance = inverse @ cross, covariance[target, target]
    explained = 2 * slopes @ cross - slopes @ inner @ slopes
    coefficients, errors = np.zeros(len(used)), np.zeros(len(used))
    coefficients[used], intercept = slopes, moments.mean[target] - moments.mean[used] @ slopes
    for span in design.spans.values():
        first = coefficients[span.start]  # which the category's other levels are measured from
        intercept += first
        coefficients[span] -= first
    standard_errors = None
    if not alpha and moments.rows > rank + 1 and not design.subset.sketches[0].privacy:
        noise = max(variance - explained, 0) / (moments.rows - rank - 1)
        errors[used] = inverse.diagonal()
        of_intercept = 1 + moments.mean[used] @ inverse @ moments.mean[used]
        standard_errors = np.sqrt(noise * np.r_[of_intercept, np.delete(errors, target)].clip(0))
    name = schema.numbers[target]
    kept = schema.select(own for own in schema.names if own != name)
    inputs = Inputs(
        kept, np.delete(design.numbers.mean, target), design.levels, coded=bool(design.levels)
    )
    return LinearModel(
        inputs,
        Verdict(),
        name,
        np.delete(coefficients, target),
        float(intercept),
        float(explained / variance if variance > 0 else 1.0),
        standard_errors,
        np.array([moments.mean[span] @ coefficients[span] for span in design.spans.values()]),
    )


def loss_between(model: LinearModel, other: LinearModel, moments: Moments, target: int) -> float:
    """The variance of the difference in their predictions, over that of the target."""
    gap = np.insert(model.coefficients - other.coefficients, target, 0)
    return float(abs(gap @ moments.covariance @ gap) / (moments.variance[target] or 1))


def loss_to_rival(
    design: LinearDesign, model: LinearModel, rival: Moments | None, target: int, alpha: float
) -> float:
    """How far a rival estimate of the moments, if there is one, moves the model's predictions.

    It is measured by the rival, which assumes less variance where the rows may have none.
    """
    if rival is None:
        return 0.0
    return loss_between(model, fit_linear(design, rival, target, alpha), rival, target)


def expected_r2(r2: float, rows: float, inputs: int) -> float:
    """On new rows, by generalised cross-validation."""
    return max(1 - (1 - r2) / max(1 - (inputs + 1) / rows, 1e-3) ** 2, -1.0)


def pseudo_inverse(covariance: Array) -> tuple[Array, int]:
    """It gives the shortest solutions. The rank, which comes with it, is judged in z-scores."""
    spread = or_one(np.sqrt(np.maximum(covariance.diagonal(), 0)))[:, None]
    variances, axes = principal_axes(covariance / spread / spread.T)
    live = variances > RANK * variances.max(initial=0)
    whiten = axes[:, live] / np.sqrt(variances[live]) / spread
    null = np.linalg.qr(np.where(np.abs(axes[:, ~live]) > 1e-8, axes[:, ~live], 0) / spread)[0]
    whiten -= null @ (null.T @ whiten)
    return whiten @ whiten.T, int(live.sum())


def solve(covariance: Array, right: Array) -> Array:
    """The shortest solution of covariance @ x = right."""
    return pseudo_inverse(covariance)[0] @ right
