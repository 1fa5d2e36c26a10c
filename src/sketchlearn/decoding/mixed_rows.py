"""Weighted rows of numbers, dates and categories that stand for a sketch's pair tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.products.mixture import PairShares, fit_products
from sketchlearn.sketching.profile import CategoryProfile, ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.pairs import Pairs
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.schema import Schema

# A quarter of the components are light, down to this share of the others' weight. Only a light
# one can hold a few rare rows together, such as those that are extreme in several columns at once.
LIGHTEST = 1e-3
RAKING_ROUNDS = 3  # of reweighting the rows to each column's exact counts


@dataclass(frozen=True)
class Effort:
    components: int
    steps: int
    rows: int


def mixed_rows(sketch: Sketch, schema: Schema, effort: Effort, rng: np.random.Generator) -> Batch:
    """One decoding of some columns. The weights add up to the sketch's."""
    names = schema.by_kind
    pairs = sketch.profile.pairs_of(*names)
    shares = PairShares.of(pairs, names)
    masses = np.ones(effort.components)
    masses[: effort.components // 4] = np.geomspace(LIGHTEST, 1, effort.components // 4)
    products = fit_products(shares, rng, weights=masses / masses.sum(), steps=effort.steps)
    # Every component gets as many rows, so that the light ones are well drawn too.
    counts = np.full(effort.components, effort.rows // effort.components)
    bins, weights = products.draw(counts, rng), np.repeat(products.weights, counts)
    for _ in range(RAKING_ROUNDS):
        for name, own in zip(names, bins, strict=True):
            wanted = pairs.margin(name)
            weights *= wanted[own] / np.bincount(own, weights, len(wanted))[own]
    return replace(cells_in_bins(sketch, schema, bins, rng), weights=weights)


def cells_in_bins(
    sketch: Sketch,
    schema: Schema,
    bins: Array,
    rng: np.random.Generator,
    scores: Mapping[str, Array] | None = None,
) -> Batch:
    """Rows whose cells lie in the given bins, and follow the fine histograms within them.

    Within a bin, a column's values rise with its `scores`, or else are in a random order.
    """
    names = schema.by_kind
    pairs, continuous, categories = sketch.profile.pairs_of(*names), [], []
    for name, own in zip(names, bins, strict=True):
        column = sketch.profile.columns[name]
        if isinstance(column, ContinuousProfile):
            continuous.append(_values(column, pairs, own, (scores or {}).get(name), rng))
        elif isinstance(column, CategoryProfile):
            categories.append(_levels(column, pairs, own, rng))
    matrix, numbers = np.reshape(continuous, (-1, bins.shape[1])).T, len(schema.numbers)
    return Batch(matrix[:, :numbers], matrix[:, numbers:], tuple(categories))


def _values(
    column: ContinuousProfile,
    pairs: Pairs,
    bins: Array,
    scores: Array | None,
    rng: np.random.Generator,
) -> Array:
    """The rows of a bin get evenly spaced quantiles of it."""
    histograms, values = column.bin_histograms(pairs), np.full(len(bins), np.nan)
    ends = np.cumsum(np.bincount(bins, minlength=len(histograms)))
    members = np.split(bins.argsort(kind="stable"), ends)
    for histogram, rows in zip(histograms, members, strict=False):
        if len(rows) and histogram.lows[0] == histogram.highs[-1]:
            values[rows] = histogram.lows[0]
        elif len(rows):
            rows = rng.permutation(rows) if scores is None else rows[scores[rows].argsort()]
            shares = (np.arange(len(rows)) + rng.random(len(rows))) / len(rows)
            values[rows] = histogram.at(shares, column.whole)
    return values


def _levels(column: CategoryProfile, pairs: Pairs, bins: Array, rng: np.random.Generator) -> Coded:
    own, others = pairs.binning[column.name].levels, column.others(pairs)
    codes = np.where(bins > len(own), -1, bins.astype(np.int32))
    if len(shared := np.flatnonzero(codes == len(own))):
        weights = np.array(list(others.values()))
        codes[shared] += rng.choice(len(others), len(shared), p=weights / weights.sum())
    return Coded(codes, [*own, *others])
