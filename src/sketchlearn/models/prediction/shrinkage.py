"""Least squares and logistic regression, with penalties that the evidence chooses.

Coefficients come in groups, such as the steps between one column's ranges. Each group has a
Gaussian prior, whose variance is set by MacKay's update of the marginal likelihood.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy  # its slow parts load only when used, so k-means does not wait for them

from sketchlearn.base.arrays import Array
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.prediction.terms import Term, Terms, columns_of
from sketchlearn.tables.batch import Batch

TREND, STEPS, LEVELS = range(3)  # the kinds of group
ROUNDS = 6  # of fitting the coefficients and then the variances
STEPS_A_ROUND = 12  # of L-BFGS; few are needed, since each round starts where the last one ended
# A group's variance is shrunk towards that of its kind, with the weight of this many coefficients.
POOLING = 2.0
# A group's prior variance starts at the first, and stays positive and finite between the others.
FIRST_VARIANCE, LEAST_VARIANCE, MOST_VARIANCE = 0.3, 1e-6, 1e3


@dataclass(frozen=True)
class GroupedDesign:
    """The features are `matrix @ basis`. Each belongs to a group, and each group has a kind."""

    matrix: Any  # dense or sparse
    basis: Array
    groups: Array
    kinds: Array

    @classmethod
    def of_numbers(cls, scores: Array) -> "GroupedDesign":
        width = scores.shape[1]
        return cls(scores, np.eye(width), np.arange(width), np.full(width, TREND))

    @classmethod
    def of_terms(cls, terms: Terms, inputs: Inputs, rows: Batch) -> "GroupedDesign":
        """The matrix has a 1 for the bin that each row is in, in each term."""
        columns = columns_of(inputs, rows)
        starts = np.cumsum([0, *(len(term.shares) for term in terms.values())])
        bins = np.array([term.bins(columns[name]) for name, term in terms.items()]).T + starts[:-1]
        ends = np.arange(len(bins) + 1) * len(terms)
        matrix = scipy.sparse.csr_array(
            (np.ones(bins.size), bins.ravel(), ends), (len(bins), starts[-1])
        )
        parts = [_groups(term) for term in terms.values()]
        basis = scipy.linalg.block_diag(*(np.hstack([block for _, block in own]) for own in parts))
        kinds, sizes = np.array([(k, block.shape[1]) for own in parts for k, block in own]).T
        return cls(matrix, basis, np.repeat(np.arange(len(sizes)), sizes), kinds)

    def scores(self, fit: Array) -> Array:
        """Rows × classes, from the features' coefficients with the intercepts below them."""
        return self.matrix @ (self.basis @ fit[:-1]) + fit[-1]

    def scatter(self, weights: Array) -> Array:
        """The features' weighted sums of products about their weighted means."""
        gram = self.matrix.T @ (scipy.sparse.diags_array(weights) @ self.matrix)
        sums = weights @ self.matrix
        return self.basis.T @ (gram - np.outer(sums, sums) / weights.sum()) @ self.basis

    def variances(self, coefficients: Array, determined: Array, old: Array) -> Array:
        """MacKay's update, from how far the rows have determined each coefficient."""
        squares, counts = (
            np.bincount(self.groups, x, len(self.kinds)) for x in (coefficients**2, determined)
        )
        shared = np.bincount(self.kinds, squares) / np.bincount(self.kinds, counts).clip(1e-9)
        new = (squares + POOLING * shared[self.kinds]) / (counts + POOLING)
        return new[self.groups].clip(old / 30, old * 30).clip(LEAST_VARIANCE, MOST_VARIANCE)


def _groups(term: Term) -> list[tuple[int, Array]]:
    """A number's effect is a straight line, plus a random walk, plus an effect of being missing."""
    used, count = term.shares > 0, len(term.centres)
    if not count:
        return [(LEVELS, np.eye(len(used))[:, used] - term.shares[used])]
    shares = term.shares[:-1] / (term.shares[:-1].sum() or 1)
    line = term.centres - shares @ term.centres
    line = line / (np.sqrt(shares @ line**2) or 1)
    steps = np.tri(count, k=-1)[:, : count - 1 if count > 2 else 0] / np.sqrt(count)
    blocks = [(TREND, line[:, None]), (STEPS, steps - shares @ steps)]
    blocks = [(kind, np.pad(block, ((0, 1), (0, 0)))) for kind, block in blocks]
    return [*blocks, (LEVELS, np.eye(count + 1)[:, -1:] - term.shares[-1])][: 2 + used[-1]]


def with_effects(terms: Terms, effects: Array) -> Terms:
    """Share out the coefficients of a design's bins. A bin without rows has no effect."""
    parts = np.split(effects, np.cumsum([len(term.shares) for term in terms.values()])[:-1])
    return {
        name: replace(term, effects=own * (term.shares > 0)[:, None])
        for (name, term), own in zip(terms.items(), parts, strict=True)
    }


def least_squares(
    design: GroupedDesign, gram: Array, cross: Array, rows: float
) -> tuple[Array, float]:
    """The coefficients for a target of variance 1, and the R² to expect on new rows.

    `gram` and `cross` are the covariances of the design's matrix, with itself and the target.
    """
    gram, cross = design.basis.T @ gram @ design.basis, design.basis.T @ cross
    variances, noise = np.full(len(cross), FIRST_VARIANCE), 0.5
    for _ in range(2 * ROUNDS):
        spread = np.sqrt(variances)
        posterior = np.linalg.inv(
            rows / noise * gram * np.outer(spread, spread) + np.eye(len(spread))
        )
        coefficients = spread * (posterior @ (spread * cross)) * rows / noise
        determined = (1 - posterior.diagonal()).clip(0)
        error = max(1 - 2 * coefficients @ cross + coefficients @ gram @ coefficients, 1e-6)
        free = max(1 - (determined.sum() + 1) / rows, 1 / rows)
        noise, variances = error / free, design.variances(coefficients, determined, variances)
    return design.basis @ coefficients, float(1 - error / free**2)  # generalised cross-validation


@dataclass(frozen=True)
class Logistic:
    coefficients: Array  # the columns of the design's matrix × classes
    intercepts: Array
    leverage: Array  # how far a row's own residual has pulled each class's score towards it

    def held_out(self, scores: Array, labels: Array) -> Array:
        """About what the scores would be, had each row been left out of the fit."""
        truth = labels[:, None] == np.arange(scores.shape[1])
        return scores - self.leverage * (truth - scipy.special.softmax(scores, axis=1))


def logistic(design: GroupedDesign, labels: Array, weights: Array) -> Logistic:
    """A multinomial fit. The weights add up to the number of real rows that these stand for."""
    totals = np.bincount(labels, weights)
    count, width = len(totals), design.basis.shape[1]
    fit = np.r_[np.zeros((width, count)), np.log(totals / totals.sum())[None]]
    variances, free = np.full(width, FIRST_VARIANCE), (count - 1) / count
    for _ in range(ROUNDS):
        probabilities = scipy.special.softmax(design.scores(fit), axis=1)
        curvatures = weights[:, None] * (probabilities * (1 - probabilities) + 1e-9) / free
        # Every class is taken to have the same Hessian, up to a factor.
        shared, sizes = curvatures.sum(axis=1) / curvatures.sum(), curvatures.sum(axis=0)
        spread = np.sqrt(variances)
        values, axes = np.linalg.eigh(design.scatter(shared) * np.outer(spread, spread))
        posterior_variances = 1 / (1 + np.outer(values.clip(0), sizes))
        means, axes_out = shared @ design.matrix @ design.basis, spread[:, None] * axes
        whitening = np.block([[axes_out, np.zeros((width, 1))], [-means @ axes_out, np.ones(1)]])
        scales = np.sqrt(np.r_[posterior_variances, 1 / (1 + sizes[None])])
        fit = _improved(design, labels, weights, variances, fit, whitening, scales)
        fit -= fit.mean(axis=1, keepdims=True)  # only differences between classes matter
        determined = free * axes**2 @ (1 - posterior_variances).sum(axis=1)
        variances = design.variances(np.linalg.norm(fit[:-1], axis=1), determined, variances)
    leverage = (1 + (1 - posterior_variances).sum(axis=0)) / (1 + sizes)
    return Logistic(design.basis @ fit[:-1], fit[-1], leverage)


def _improved(
    design: GroupedDesign,
    labels: Array,
    weights: Array,
    variances: Array,
    start: Array,
    whitening: Array,
    scales: Array,
) -> Array:
    """Some steps of L-BFGS, in coordinates that make the Hessian about the identity."""

    def moved(step: Array) -> Array:
        return start + whitening @ (step.reshape(start.shape) * scales)

    def objective(step: Array) -> tuple[float, Array]:
        fit = moved(step)
        loss, residuals = log_loss(design.scores(fit), labels, weights)
        prior_gradient = fit[:-1] / variances[:, None]
        gradient = np.vstack(
            [design.basis.T @ (design.matrix.T @ residuals) + prior_gradient, residuals.sum(axis=0)]
        )
        penalty = np.sum(prior_gradient * fit[:-1]) / 2
        return loss + penalty, (whitening.T @ gradient * scales).ravel()

    options = {"maxiter": STEPS_A_ROUND, "ftol": 1e-6, "gtol": 1e-2}
    found = scipy.optimize.minimize(
        objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
    )
    return moved(found.x)


def log_loss(scores: Array, labels: Array, weights: Array) -> tuple[float, Array]:
    """The weighted sum of the rows' losses, and its gradient in the scores."""
    scores = np.array(scores.T, order="C")  # sums over a short last axis are slow
    own = labels, np.arange(len(labels))
    scores -= scores.max(axis=0)
    probabilities = np.exp(scores)
    totals = probabilities.sum(axis=0)
    probabilities *= weights / totals
    probabilities[own] -= weights
    return float(weights @ (np.log(totals) - scores[own])), probabilities.T
