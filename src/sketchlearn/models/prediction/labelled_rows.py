"""Weighted rows, each with its class, that stand for a sketch when a predictor is fitted.

Rare classes get more than their share of the rows, and less weight for each.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.decoding.density.denoising import best_moments
from sketchlearn.decoding.mixed_rows import cells_in_bins
from sketchlearn.decoding.products.mixture import PairShares, fit_products
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.prediction.terms import paired_names, without
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.moments import Moments
from sketchlearn.tables.batch import Batch, join
from sketchlearn.tables.schema import Schema

MOST_ROWS, MOST_CELLS = 32_000, 4_000_000  # in one decoding, which bounds the time of a fit
DRAWS_A_ROW = 30  # decoded rows for each real one; more would tell nothing new of a small table
FEWEST_DRAWS = 30  # for any class, so that a rare one can still be fitted
COMPONENTS = 512  # of the product mixture that decodes the pair tables, shared among the classes
FEWEST_COMPONENTS = 96  # for a class that is decoded from pair tables of its own
STEPS = 60  # of EM, in fitting the product mixture
RAKING_ROUNDS = 4  # of reweighting the rows, which already lie close to the exact tables
# Decoded rows with this many times the true variance along a direction have a false shape there.
ARTEFACT = 2.0


def draws(subset: Subset, weights: Array) -> Array:
    """How many rows to draw for classes of these weights."""
    total = min(MOST_ROWS, DRAWS_A_ROW * subset.rows, MOST_CELLS // len(subset.schema))
    return np.maximum(total * _root_shares(weights), FEWEST_DRAWS).astype(int)


def _root_shares(weights: Array) -> Array:
    return np.sqrt(weights) / np.sqrt(weights).sum()


def rows_by_target(
    subset: Subset, sketch: Sketch, target: str, rng: np.random.Generator
) -> tuple[Batch, Array]:
    """Rows of the subset's columns, and the target's bin for each. None lacks its target.

    Each of the target's bins has components of its own, and its rows are weighted to match its
    exact table with every other column.
    """
    schema = sketch.plan.schema.select([*subset.schema.names, target])
    names = schema.by_kind
    pairs, place = sketch.profile.pairs_of(*names), names.index(target)
    shares = PairShares.of(pairs, names)
    used, span = shares.bins[place], shares.spans[place]
    masses = shares.matrix.diagonal()[span]
    sizes = np.ceil(min(COMPONENTS, 2 * sketch.n_rows) * _root_shares(masses)).astype(int)
    owner = np.repeat(np.arange(len(used)), sizes)
    start = np.ones((len(shares.matrix), len(owner)))
    start[span] = np.arange(len(used))[:, None] == owner
    products = fit_products(shares, rng, weights=(masses / sizes)[owner], steps=STEPS, start=start)
    counts = np.ceil(draws(subset, masses) / sizes / len(subset.sketches)).astype(int)[owner]
    counts[used[owner] == len(pairs.margin(target)) - 1] = 0
    bins = products.draw(counts, rng)
    labels = bins[place] = np.repeat(used[owner], counts)
    tables = [pairs.table(target, name) for name in names]
    weights = _raked(labels.astype(int), bins, tables)
    rows = replace(cells_in_bins(sketch, schema, bins, rng), weights=weights)
    return without(rows, schema, target), labels.astype(int)


def _raked(labels: Array, bins: Array, tables: Sequence[Array]) -> Array:
    """Weights under which each column's table with the labels comes out as given."""
    weights = np.ones(len(labels))
    for _ in range(RAKING_ROUNDS):
        for own, table in zip(bins, tables, strict=True):
            cells = labels * table.shape[1] + own
            weights *= table.ravel()[cells] / or_one(np.bincount(cells, weights))[cells]
    # A label whose rows all fell in empty cells keeps its weight, spread evenly.
    weights += 1e-9 * weights.mean() or 1
    return weights * tables[0].sum(axis=1)[labels] / np.bincount(labels, weights)[labels]


def rows_of_group(group: Subset, count: int, classes: int, rng: np.random.Generator) -> Batch:
    """Rows of one group's paired columns, from its own pair tables."""
    schema: Schema = group.schema.select(paired_names(group.population or group))
    names, parts = schema.by_kind, []
    for sketch in group.sketches:
        pairs = sketch.profile.pairs_of(*names)
        size = min(max(COMPONENTS // classes, FEWEST_COMPONENTS), 2 * sketch.n_rows)
        even = np.full(size, 1 / size)
        products = fit_products(PairShares.of(pairs, names), rng, weights=even, steps=STEPS)
        bins = products.draw(np.full(size, -(-count // (size * len(group.sketches)))), rng)
        margins = [pairs.margin(name)[None] for name in names]
        weights = _raked(np.zeros(bins.shape[1], int), bins, margins)
        parts.append(replace(cells_in_bins(sketch, schema, bins, rng), weights=weights))
    return join(parts)


def moments_to_draw(group: Subset, rng: np.random.Generator) -> list[Moments]:
    """For each of two decodings. Those of a private sketch differ by about its noise, and are
    blurred by as much, or a direction that noise has flattened would seem to tell classes apart."""
    moments, replicates = best_moments(group, rng)
    if not replicates:
        return [moments.filled(group.means[: len(moments.mean)])] * 2
    spread = or_one(np.sqrt(moments.variance))
    gap = (replicates[0].covariance - replicates[1].covariance) / np.outer(spread, spread)
    blur = np.diag(np.linalg.norm(gap, 2) / 2 * spread**2)
    return [
        replace(own, scatter=own.scatter + own.weight * blur) for own in (moments, replicates[0])
    ]


def numbers_from(
    mixture: Gaussians, directions: Array, moments: Moments, count: int, rng: np.random.Generator
) -> Array:
    """Rows that follow a mixture along its directions, and are Gaussian across them."""
    spread = or_one(np.sqrt(moments.variance))
    correlation = moments.covariance / np.outer(spread, spread)
    rows = (
        moments.mean
        + rng.normal(size=(count, len(spread))) @ _matrix_power(correlation, 0.5) * spread
    )
    points, along = rng.permutation(mixture.sample(count, rng)[0]), directions * spread[:, None]
    loadings = _matrix_power(along.T @ correlation @ along, -1) @ along.T @ correlation
    return rows + (points - rows @ directions) @ loadings * spread


def with_moments(rows: Array, weights: Array, moments: Moments, rng: np.random.Generator) -> Array:
    """Stretch the rows until they have just this mean and covariance.

    Where they vary far too much, as between columns that are closer than their bins, their shape
    is an artefact, and a Gaussian takes its place.
    """
    spread, weights = or_one(np.sqrt(moments.variance)), weights / weights.sum()
    scores = (rows - weights @ rows) / spread
    if len(rows) > 2 * len(spread):  # fewer rows cannot take on a covariance
        correlation = moments.covariance / np.outer(spread, spread)
        white = scores @ _matrix_power(correlation, -0.5)
        variances, axes = principal_axes((white.T * weights) @ white)
        false = axes[:, variances > ARTEFACT]
        white += (rng.normal(size=(len(rows), false.shape[1])) - white @ false) @ false.T
        white -= weights @ white
        scores = white @ (
            _matrix_power((white.T * weights) @ white, -0.5) @ _matrix_power(correlation, 0.5)
        )
    return moments.mean + scores * spread


def _matrix_power(covariance: Array, exponent: float) -> Array:
    values, axes = principal_axes(covariance)
    live = values > 1e-13 * max(values[0], 1e-9)
    return axes[:, live] * values[live] ** exponent @ axes[:, live].T
