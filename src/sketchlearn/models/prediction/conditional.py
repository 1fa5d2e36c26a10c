"""Mixture regression: the mean of one column given the others, under the decoded density."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.density.density import COMPONENTS, affordable_components, decode_density
from sketchlearn.decoding.density.projected import leading_directions, smoothed
from sketchlearn.decoding.source import Purpose
from sketchlearn.decoding.subset import Subset
from sketchlearn.decoding.trees.source import has_trees
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model, mixture_fields, mixture_from, numbers
from sketchlearn.models.prediction.design import LinearDesign
from sketchlearn.models.prediction.linear import (
    LINEAR_BASELINE,
    LinearModel,
    expected_r2,
    fit_linear,
    solve,
)
from sketchlearn.models.verdict.fits import ConditionalFit
from sketchlearn.models.verdict.predictors import UNSEEN_BY_FEATURES, remarks_on
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Quality, Verdict
from sketchlearn.points.gaussians import Gaussians, constrained
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.summaries.moments import Moments

VARIANCE_FLOOR = 1e-4  # of each direction's variance, added to keep the covariances invertible
TRIAL_POINTS = 4000  # drawn from one decoding, to compare the predictions of both on
TREE_ROWS = 8000  # drawn from the tree tables, to try the model on
WIDENINGS = (0, 0.01, 0.03, 0.1, 0.3, 1)  # that are tried, as shares of each input's variance


@dataclass(frozen=True, eq=False)
class ConditionalModel(Model):
    """`mixture` is that of `row @ directions`, followed by the target."""

    kind = "mixture regression"
    target: str
    directions: Array
    mixture: Gaussians

    @cached_property
    def _experts(self) -> tuple[Gaussians, Array]:
        """The mixture of the inputs alone, and each component's own linear regression."""
        joint = self.mixture
        gate = Gaussians(joint.weights, joint.means[:, :-1], joint.covariances[:, :-1, :-1])
        return gate, np.array([solve(c[:-1, :-1], c[:-1, -1]) for c in joint.covariances])

    def predict(self, rows: Array) -> Array:
        return self.conditional_mean(rows @ self.directions)

    def anomaly_score(self, rows: Array) -> Array:
        return -self._experts[0].log_density(rows @ self.directions)

    def conditional_mean(self, points: Array) -> Array:
        gate, slopes = self._experts
        shares = gate.posteriors(points)
        prediction = np.zeros(len(points))
        for share, mean, slope in zip(shares, self.mixture.means, slopes, strict=True):
            prediction += share * (mean[-1] + (points - mean[:-1]) @ slope)
        return prediction

    def widened(self, variances: Array) -> Self:
        """Each component reaches further along the inputs, and keeps its own regression."""
        gate, slopes = self._experts
        spreads = gate.covariances + np.diag(variances)
        return self._rebuilt(spreads, self.mixture.means[:, -1], slopes)

    def shrunk(self, rows: float) -> Self:
        """One row's worth of each component follows the linear model of the whole mixture.

        A lone far row is a component of its own, and must not pass its target on to its neighbours.
        """
        joint, (gate, slopes) = self.mixture, self._experts
        mean = np.average(joint.means, axis=0, weights=joint.weights)
        offsets = joint.means - mean
        whole = np.tensordot(joint.weights, joint.covariances, 1)
        whole += offsets.T * joint.weights @ offsets
        linear = solve(whole[:-1, :-1], whole[:-1, -1])
        pull = 1 / np.maximum(joint.weights * rows, 1)
        targets = joint.means[:, -1] + pull * (offsets[:, :-1] @ linear - offsets[:, -1])
        return self._rebuilt(gate.covariances, targets, slopes + pull[:, None] * (linear - slopes))

    def _rebuilt(self, spreads: Array, targets: Array, slopes: Array) -> Self:
        """With other covariances of the inputs, mean targets and slopes, and the same residuals."""
        joint, old = self.mixture, self.mixture.covariances
        residuals = old[:, -1, -1] - np.einsum("ij,ij->i", old[:, -1, :-1], self._experts[1])
        to_joint = np.array([np.c_[np.eye(len(slope)), slope] for slope in slopes])
        covariances = to_joint.transpose(0, 2, 1) @ spreads @ to_joint
        covariances[:, -1, -1] += residuals
        means = np.c_[joint.means[:, :-1], targets]
        covariances = constrained(covariances, joint.weights, "full", np.zeros(means.shape[1]))
        return replace(self, mixture=Gaussians(joint.weights, means, covariances))

    def fields(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "directions": self.directions,
            **mixture_fields(self.mixture),
        }

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        directions = numbers(fields["directions"], inputs.width, None)
        mixture = mixture_from(fields, directions.shape[1] + 1)
        return cls(inputs, verdict, str(fields["target"]), directions, mixture)


def _linear(subset: Subset, moments: Moments, target: int) -> LinearModel:
    return fit_linear(LinearDesign.of(subset, moments), moments, target, alpha=0.0)


def _tried_on_trees(
    model: ConditionalModel,
    linear: LinearModel,
    subset: Subset,
    variances: Array,
    rng: np.random.Generator,
) -> tuple[ConditionalModel, float]:
    """The widening that predicts the tree tables' rows best, and its gain in R² over `linear`.

    Real rows sit on piles and whole numbers, where a narrow component outweighs a blurred one that
    holds far more of them. The density's own samples cannot show that. The trees' rows are coarse,
    which costs both models alike, so only the difference between the two is believed.
    """
    source = choose_source(subset, Purpose("synthesis"), rng)
    rows, place = source.draw(TREE_ROWS, rng, 0), subset.schema.numbers.index(model.target)
    rows = rows.take(~np.isnan(rows.numbers[:, place]))
    filled = np.where(np.isnan(rows.numbers), subset.means, rows.numbers)
    inputs, truth = np.delete(filled, place, axis=1), filled[:, place]

    def squared_error(prediction: Array) -> float:
        return float(np.average((prediction - truth) ** 2, weights=rows.weights_or_empty))

    candidates = [model.widened(share * variances) for share in WIDENINGS]
    errors = [squared_error(candidate.predict(inputs)) for candidate in candidates]
    variance = squared_error(np.average(truth, weights=rows.weights_or_empty))
    gain = (squared_error(linear.predict(inputs)) - min(errors)) / (variance or 1)
    return candidates[np.argmin(errors)], gain


def fit_conditional(subset: Subset, name: str, rng: np.random.Generator) -> ConditionalModel:
    """The model is the density itself. Rows are drawn only to choose its widening and judge it."""
    density = decode_density(subset, affordable_components(subset, COMPONENTS), rng)
    target = density.columns.index(name)
    columns, main = density.columns, density.shells[0].moments
    linear = _linear(subset, density.moments, target)
    inputs = np.delete(leading_directions(density), target, axis=0)
    if len(columns) > NARROW:  # the linear prediction is kept as a direction, so none of it is lost
        inputs = np.c_[inputs, _linear(subset, main, target).coefficients]
    else:
        inputs = np.delete(inputs, target, axis=1)
    joint = np.c_[np.insert(inputs, target, 0, axis=0), np.arange(len(columns)) == target]
    variances = or_one(np.einsum("ij,ij->j", joint, main.covariance @ joint))
    floor = VARIANCE_FLOOR * variances
    model = ConditionalModel(
        Inputs.of_numbers(linear.columns, np.delete(density.means, target)),
        Verdict(),
        columns[target],
        inputs,
        smoothed(density, joint, floor),
    ).shrunk(density.moments.effective_rows)
    replicates = [
        replace(model, mixture=smoothed(replicate, joint, floor))
        for replicate in density.replicates
    ]
    points = replicates[0].mixture.sample(TRIAL_POINTS, rng)[0]
    own, other = (
        np.mean((d.conditional_mean(points[:, :-1]) - points[:, -1]) ** 2) for d in replicates
    )
    variance = points[:, -1].var() + floor[-1]
    # The model is the replicates' average, which lies half as far from each.
    disagreement = (other - own) / 4 / variance
    r2 = 1 - (own + other) / 2 / variance
    parameters = len(replicates[0].mixture.weights) * inputs.shape[1]
    r2 = expected_r2(r2, main.effective_rows, parameters)
    baseline = expected_r2(linear.r2, density.moments.effective_rows, len(columns) - 1)
    if subset.is_paired and has_trees(subset) and subset.present(name):
        model, gain = _tried_on_trees(model, linear, subset, variances[:-1], rng)
        r2 = min(r2, max(baseline + gain, -1.0))
    fit = ConditionalFit(
        subset=subset,
        density=density,
        components=len(replicates[0].mixture.weights),
        disagreement=disagreement,
        explained=float(r2),
        target=name,
        linear=baseline,
    )
    quality = Quality("R²", r2, baseline, LINEAR_BASELINE, remarks_on(r2, UNSEEN_BY_FEATURES))
    return replace(model, verdict=judge(fit, quality=quality))
