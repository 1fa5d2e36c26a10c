"""Additive regression: each column has an effect by range or by level, and the effects add up."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy  # its slow parts load only when used

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import InputError
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model, numbers
from sketchlearn.models.prediction.design import (
    MOST_LEVELS,
    LinearDesign,
    bin_means,
    complete_moments,
    counted_levels,
)
from sketchlearn.models.prediction.known_target import Separation, moments_with_target
from sketchlearn.models.prediction.labelled_rows import by_target, target_source
from sketchlearn.models.prediction.linear import (
    LINEAR_BASELINE,
    LinearModel,
    expected_r2,
    fit_linear,
    loss_to_rival,
)
from sketchlearn.models.prediction.shrinkage import GroupedDesign, least_squares, with_effects
from sketchlearn.models.prediction.terms import (
    FEWEST_ROWS,
    Term,
    Terms,
    additive_inputs,
    blank_terms,
    summed_effects,
    surprise,
    terms_fields,
    terms_from,
)
from sketchlearn.models.verdict.fits import PredictorFit
from sketchlearn.models.verdict.predictors import UNSEEN_BY_PAIRS, remarks_on
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Quality, Verdict
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.protocol import total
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
        sketch.profile.pairs_of(*whole.schema.names)  # which refuses columns that have none
    subset = whole.select([name for name in whole.schema.names if name != target])
    inputs, count = additive_inputs(subset), present_rows(subset, target)
    with serial_blas():
        rows, values = _decoded(subset, target, rng)
        terms, weights = blank_terms(subset, inputs, rows), rows.weights_or_empty
        design = GroupedDesign.of_terms(terms, inputs, rows)
        mean = np.average(values, weights=weights)
        spread = np.sqrt(np.average((values - mean) ** 2, weights=weights)) or 1.0
        gram, cross = _normal_equations(whole, target, inputs, terms, spread, rng)
        effects, r2 = least_squares(design, gram, cross, count)
    terms = with_effects(terms, spread * effects[:, None])
    slopes = np.zeros(len(inputs.schema.numbers))
    baseline, r2 = 0.0, r2 * min(spread**2 / (_variance(subset, target) or 1), 1)
    stake = _r2_lost_to_drift(whole, target, r2, rng)
    if len(slopes):
        baseline = _linear(whole.select(whole.schema.numbers), target, rng)[1]
    if (finer := _for_linear_model(whole, target)) is not None:
        linear, own = _linear(finer, target, rng)
        if own > max(r2, 0):
            inputs, terms, mean = _as_terms(whole, linear, inputs, terms)
            slopes, r2 = linear.coefficients[: len(slopes)], own
    # The fit is to the exact tables, and decoded rows only set its bins. None can disagree with it.
    fit = PredictorFit(
        subset=whole, from_tables=True, crowded_stake=min(stake, 1 - r2), explained=float(r2)
    )
    quality = Quality("R²", r2, baseline, LINEAR_BASELINE, remarks_on(r2, UNSEEN_BY_PAIRS))
    verdict = judge(fit, quality=quality)
    return AdditiveModel(inputs, verdict, target, float(mean), slopes, terms)


def _for_linear_model(whole: Subset, target: str) -> Subset | None:
    """The columns of a linear model that is used instead, if it does better than the terms.

    It may, since the moments see what is finer than a bin, and the sums by level see every level.
    Noisy moments would promise that much, and often fail to keep it.
    """
    schema = whole.schema
    if any(sketch.privacy for sketch in whole.sketches):
        return None
    summed = all(set(s.profile.level_sums) >= set(schema.categories) for s in whole.sketches)
    levels = sum(len(counted_levels(whole, name)) for name in schema.categories)
    names = list(schema.numbers)
    if summed and levels <= MOST_LEVELS:
        names = [name for name in schema.names if name not in schema.dates]
    return whole.select(names) if len(names) > 1 else None


def _linear(subset: Subset, target: str, rng: np.random.Generator) -> tuple[LinearModel, float]:
    """With the R² to expect of it."""
    design = LinearDesign.of(subset, subset.moments)
    index = subset.schema.numbers.index(target)
    moments, rival = moments_with_target(design, index, rng)
    model = fit_linear(design, moments, index, 0.0)
    doubt = loss_to_rival(design, model, rival, index, 0.0)
    # An R² over 1 comes from a misjudged covariance, so the excess counts against the model.
    r2 = min(model.r2, 2 - model.r2) - 4 * doubt
    return model, expected_r2(r2, moments.effective_rows, len(model.terms()) - 1)


def _as_terms(
    whole: Subset, linear: LinearModel, inputs: Inputs, terms: Terms
) -> tuple[Inputs, Terms, float]:
    """The inputs, the terms and the intercept that stand for a linear model, but for its slopes."""
    found = {name: replace(own, effects=0 * own.effects) for name, own in terms.items()}
    levels, intercept, none = dict(inputs.levels), linear.intercept, np.empty(0)
    for name, effects in linear.effects().items():
        weights = np.array([*counted_levels(whole, name).values(), 0])
        kept = weights >= FEWEST_ROWS * whole.weight / whole.rows
        levels[name] = list(itertools.compress(linear.inputs.levels[name], kept))
        rest = np.average(effects[~kept], weights=weights[~kept] + 1e-300)
        shares = np.r_[weights[kept], weights[~kept].sum()] / weights.sum()
        found[name] = Term(none, none, shares, (np.r_[effects[kept], rest] - effects[-1])[:, None])
        intercept += effects[-1]
    return replace(inputs, levels=levels, coded=True), found, intercept


def _r2_lost_to_drift(whole: Subset, target: str, r2: float, rng: np.random.Generator) -> float:
    """The R² that crowded columns may cost. `r2` is that of the terms, which cannot see them.

    The exact moments show what a crowded number adds to a linear model. The fit gives up either
    that, or what the terms add to a linear model of the other numbers.
    """
    numbers, drifted = whole.schema.numbers, whole.crowded
    if not drifted or target in drifted or not set(drifted) <= set(numbers):
        return float(bool(drifted))

    def linear_r2(names: list[str]) -> float:
        return _linear(whole.select(names), target, rng)[0].r2 if names[1:] else 0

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
        values.append(bin_means(sketch, target)[drawn.labels])
    return join(batches), np.concatenate(values)


def _variance(subset: Subset, name: str) -> float:
    """Over the cells present. It includes what lies within the bins, which no term can explain."""
    moments = subset.select([name]).moments
    return float(moments.squares[0] / moments.present[0])


def _normal_equations(
    whole: Subset,
    target: str,
    inputs: Inputs,
    terms: Terms,
    spread: float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The covariance of the terms' bins, and theirs with the target over its `spread`, in the rows
    that have a target."""
    mean, weight = whole.select([target]).moments.mean[0], whole.weight
    products, sums, having, squares = [], [], [], 0.0
    for sketch in whole.sketches:
        pairs, rebinning = sketch.profile.pairs_of(target), _rebinning(sketch, inputs, terms)
        blocks = [[rebinning[a].T @ pairs.table(a, b) @ rebinning[b] for b in terms] for a in terms]
        with_target = np.vstack([rebinning[a].T @ pairs.table(a, target)[:, :-1] for a in terms])
        scores = (bin_means(sketch, target) - mean) / spread
        squares += pairs.margin(target)[:-1] @ scores**2
        products.append(np.block(blocks))
        sums.append(with_target @ scores)
        having.append(with_target.sum(axis=1))
    scatter, cross, present = (np.sum(own, axis=0) for own in (products, sums, having))
    shares = scatter.diagonal() / weight
    present = present / whole.present(target)
    cross -= present * cross.sum() / len(terms)
    scatter = np.block(
        [[scatter - weight * np.outer(shares, shares), cross[:, None]], [cross, squares]]
    )
    count = total(sketch.count for sketch in whole.sketches)

    def matrix(rows: Batch) -> Any:
        columns = rows.columns(whole.schema)
        bins = GroupedDesign.of_terms(terms, inputs, Batch.of_columns(inputs.schema, columns))
        scores = np.nan_to_num(columns[target] - mean)[:, None] / spread
        return scipy.sparse.hstack([bins.matrix, scipy.sparse.csr_array(scores)], format="csr")

    moments, shifts = complete_moments(count, np.r_[shares, 0], scatter), np.r_[present - shares, 0]
    known = Separation(whole, target, len(shares), moments, shifts, matrix).known(rng).moments
    gram, cross = known.covariance[:-1, :-1], known.covariance[-1, :-1]
    # Tables that were denoised apart need not fit together. Their most negative eigenvalue shows by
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
            bins = term.bins(np.r_[bin_means(sketch, name), np.nan])
        rebinning[name] = np.eye(len(term.shares))[bins]
    return rebinning
