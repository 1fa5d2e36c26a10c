"""Additive regression: each column has an effect by range or by level, and the effects add up."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import InputError
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model, numbers
from sketchlearn.models.prediction.known_target import moments_with_target
from sketchlearn.models.prediction.labelled_rows import by_target, target_source
from sketchlearn.models.prediction.linear import LINEAR_BASELINE, expected_r2, fit_linear
from sketchlearn.models.prediction.shrinkage import Design, least_squares, with_effects
from sketchlearn.models.prediction.terms import (
    Terms,
    additive_inputs,
    blank_terms,
    cells_of,
    summed_effects,
    surprise,
    terms_fields,
    terms_from,
)
from sketchlearn.models.verdict.fits import PredictorFit
from sketchlearn.models.verdict.predictors import UNSEEN_BY_PAIRS, remarks_on
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Quality, Verdict
from sketchlearn.points.raking import raked
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.batch import Batch, join


@dataclass(frozen=True, eq=False)
class AdditiveModel(Model):
    """The intercept, plus each term's effect, plus `slopes` on the numbers."""

    kind = "additive regression"
    target: str
    intercept: float
    slopes: Array
    terms: Terms

    def predict(self, rows: Array) -> Array:
        linear = rows[:, : len(self.slopes)] @ self.slopes + self.intercept
        return linear + np.ravel(summed_effects(self.terms, self.inputs, rows))

    def anomaly_score(self, rows: Array) -> Array:
        return surprise(self.terms, self.inputs, rows)

    def fields(self) -> dict[str, Any]:
        own = {"target": self.target, "intercept": self.intercept, "slopes": self.slopes}
        return own | {"terms": terms_fields(self.terms)}

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        intercept = float(numbers(fields["intercept"]))
        slopes = numbers(fields["slopes"], len(inputs.schema.numbers))
        terms = terms_from(fields["terms"], inputs, 1)
        return cls(inputs, verdict, str(fields["target"]), intercept, slopes, terms)


def fit_additive(whole: Subset, target: str, rng: np.random.Generator) -> AdditiveModel:
    """`target` is one of the numbers. The rows that lack it play no part."""
    if len(whole.schema) < 2:
        raise InputError("regression needs at least one column beside the target")
    whole = replace(whole, sketches=tuple(s for s in whole.sketches if s.profile[target].present))
    if not whole.sketches:
        raise InputError(f"{target} is missing in every row")
    for sketch in whole.sketches:
        sketch.profile.pairs_of(*whole.schema.names)
    subset = whole.select([name for name in whole.schema.names if name != target])
    inputs, count = additive_inputs(subset), present_rows(subset, target)
    complete = not any(sketch.profile[target].missing for sketch in subset.sketches)
    with serial_blas():
        rows, values = _decoded(subset, target, rng)
        terms, weights = blank_terms(subset, inputs, rows), rows.weights_or_empty
        design = Design.of_terms(terms, cells_of(inputs, rows))
        mean = np.average(values, weights=weights)
        spread = np.sqrt(np.average((values - mean) ** 2, weights=weights)) or 1.0
        gram, cross = _normal_equations(subset, target, inputs, terms, mean, spread)
        effects, r2 = least_squares(design, gram, cross, count)
    terms = with_effects(terms, spread * effects[:, None])
    slopes = np.zeros(len(inputs.schema.numbers))
    baseline, r2 = 0.0, r2 * min(spread**2 / (_variance(subset, target) or 1), 1)
    stake = _r2_lost_to_drift(whole, target, r2)
    if len(slopes):
        columns, moments = whole.schema.numbers, moments_with_target(whole, whole.moments, target)
        linear = fit_linear(columns, moments, columns.index(target), 0.0)
        baseline = expected_r2(linear.r2, moments.effective_rows, len(slopes))
        if complete and baseline > max(r2, 0):  # the moments see what is finer than a bin
            terms = with_effects(terms, np.zeros((len(effects), 1)))
            mean, slopes, r2 = linear.intercept, linear.coefficients, baseline
    # The fit is to the exact tables, and decoded rows only set its bins. None can disagree with it.
    fit = PredictorFit(
        subset=whole, from_tables=True, crowded_stake=min(stake, 1 - r2), explained=float(r2)
    )
    quality = Quality("R²", r2, baseline, LINEAR_BASELINE, remarks_on(r2, UNSEEN_BY_PAIRS))
    verdict = judge(fit, quality=quality)
    return AdditiveModel(inputs, verdict, target, float(mean), slopes, terms)


def _r2_lost_to_drift(whole: Subset, target: str, r2: float) -> float:
    """The R² that crowded columns may cost. `r2` is that of the terms, which cannot see them.

    The exact moments show what a crowded number adds to a linear model. The fit gives up either
    that, or what the terms add to a linear model of the other numbers.
    """
    numbers, drifted = whole.schema.numbers, whole.crowded
    if not drifted or target in drifted or not set(drifted) <= set(numbers):
        return float(bool(drifted))

    def linear_r2(names: list[str]) -> float:
        own = whole.select(names)
        moments = moments_with_target(own, own.moments, target)
        return fit_linear(tuple(names), moments, names.index(target), 0.0).r2 if names[1:] else 0

    without = linear_r2([name for name in numbers if name not in drifted])
    return min(linear_r2(list(numbers)), r2) - without


def present_rows(subset: Subset, target: str) -> float:
    """How many rows of equal weight would tell as much as those that have the target."""
    rows = sum(
        s.count.effective_rows * s.profile[target].present / s.weight for s in subset.sketches
    )
    # Privacy noise in a table of a hundred entries adds to their sampling noise in this way.
    return rows / (1 + rows * subset.pair_noise**2)


def _decoded(subset: Subset, target: str, rng: np.random.Generator) -> tuple[Batch, Array]:
    """Rows, and for each the mean of its target's bin, which adds no noise of its own."""
    batches, values = [], []
    for sketch in subset.sketches:
        drawn = by_target(target_source(Subset((sketch,), subset.schema), target, rng), 0, rng)
        batches.append(drawn.rows)
        values.append(_bin_means(sketch, target)[drawn.labels])
    return join(batches), np.concatenate(values)


def _variance(subset: Subset, name: str) -> float:
    """Over the cells present. It includes what lies within the bins, which no term can explain."""
    moments = subset.select([name]).moments
    return float(moments.squares[0] / moments.present[0])


def _bin_means(sketch: Sketch, name: str) -> Array:
    return np.array([own.moments()[0] for own in sketch.profile.bin_histograms(name)])


def _normal_equations(
    subset: Subset, target: str, inputs: Inputs, terms: Terms, mean: float, spread: float
) -> tuple[Array, Array]:
    """The covariance of the terms' bins, and theirs with the target's z-score.

    The tables of two inputs also count the rows that lack the target. Each is raked to the exact
    margins of the rows that have it, which changes nothing if all do.
    """
    products, sums = [], []
    for sketch in subset.sketches:
        pairs, rebinning = sketch.profile.pairs_of(target), _rebinning(sketch, inputs, terms)
        with_target = {a: rebinning[a].T @ pairs.table(a, target)[:, :-1] for a in terms}
        margins = {a: table.sum(axis=1) for a, table in with_target.items()}
        blocks = {(a, a): np.diag(margins[a]) for a in terms}
        for a, b in itertools.combinations(terms, 2):
            table = rebinning[a].T @ pairs.table(a, b) @ rebinning[b]
            if sketch.profile[target].missing:
                table = raked(table, margins[a], margins[b])
            blocks[a, b], blocks[b, a] = table, table.T
        products.append(np.block([[blocks[a, b] for b in terms] for a in terms]))
        scores = (_bin_means(sketch, target) - mean) / spread
        sums.append(np.concatenate([with_target[a] @ scores for a in terms]))
    weight = sum(sketch.profile[target].present for sketch in subset.sketches)
    gram, cross = np.sum(products, axis=0) / weight, np.sum(sums, axis=0) / weight
    gram -= np.outer(gram.diagonal(), gram.diagonal())
    # Tables that were raked apart need not fit together. Their most negative eigenvalue shows by
    # how much, and no direction is believed to vary less than that.
    units = or_one(np.sqrt(gram.diagonal().clip(0)))
    values, axes = np.linalg.eigh(gram / np.outer(units, units))
    axes = axes * units[:, None]
    return axes * np.maximum(values, -values[0]) @ axes.T, cross


def _rebinning(sketch: Sketch, inputs: Inputs, terms: Terms) -> dict[str, Array]:
    """For each column, the matrix that takes a sketch's own bins to those of its term."""
    pairs, rebinning = sketch.profile.pairs_of(*terms), {}
    for name, term in terms.items():
        if name in inputs.levels:
            levels, own = list(inputs.levels[name]), pairs.binning[name].levels
            known = [levels.index(k) if k in levels else len(levels) for k in (*own, None)]
            bins = np.insert(known, len(own), len(levels))
        else:
            bins = term.bins(np.r_[_bin_means(sketch, name), np.nan])
        rebinning[name] = np.eye(len(term.shares))[bins]
    return rebinning
