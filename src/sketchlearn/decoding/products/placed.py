"""Rows that are fit to be shown: from smoothed pair tables, with cells placed by the density."""

from copy import copy
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.conditions import Conditions
from sketchlearn.decoding.corrections import apportioned, match_histogram
from sketchlearn.decoding.density.density import Density, decode_density
from sketchlearn.decoding.density.projected import smoothed
from sketchlearn.decoding.filling import rows_in_bins
from sketchlearn.decoding.products.mixture import PairShares, Products, fit_products
from sketchlearn.decoding.products.placement import Placement, start_near
from sketchlearn.decoding.products.pool import Pool
from sketchlearn.decoding.products.smoothing import smoothed_pairs
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.tables.batch import Batch

STEPS = 100  # of EM, in fitting the product mixture
FEWEST_PRODUCTS = 128  # for any one group, however small
PRODUCT_BINS = 500  # past so many bins in all, there are fewer products, to bound the time
POOLED_PER_PRODUCT = 72  # rows drawn from the density, to be reweighted to the pair tables
POOLED_FROM = 20_000  # sketched rows, from which such a pool is worth trying
FARTHEST = 30  # times the typical squared distance, up to which far rows get more products


class PlacedSource(RowSource):
    """Draws bins that follow one sketch's pair tables, and then places each cell within its bin.

    It is decoded only once, since its rows are judged against the exact counts instead.
    """

    name = "placed"

    def __init__(self, subset: Subset, purpose: Purpose, rng: np.random.Generator) -> None:
        super().__init__(subset, purpose, rng)
        (sketch,), schema = subset.sketches, subset.schema
        self._profile = profile = sketch.profile
        shares = PairShares.of(profile.pairs_of(*schema.by_kind), schema.by_kind)
        if not subset.pair_noise:  # noisy tables were smoothed as their noise was taken out
            shares = smoothed_pairs(shares, subset.effective_rows)
        density = self._guiding_density(rng)
        mixtures: dict[tuple[str, ...], Gaussians] = {}
        if density:
            width = len(schema.numbers)
            mixtures[schema.numbers] = smoothed(density, np.eye(width), np.zeros(width))
        if len(schema.dates) > 1 and (dates := profile.date_moments) and purpose.lone_rows:
            mixtures[schema.dates] = Gaussians(np.ones(1), dates.mean[None], dates.covariance[None])
        self._placements = {n: Placement.of(own, profile, n) for n, own in mixtures.items()}
        narrow = density if len(schema.numbers) <= NARROW else None
        pool = self._pool(shares, narrow, rng)
        self._mixture = pool or self._products(shares, narrow, rng)

    def given(self, conditions: Conditions, rng: np.random.Generator) -> RowSource:
        source, profile = copy(self), self._profile
        for name in conditions.names:
            assert isinstance(source._mixture, Products)
            allowed = conditions.chances(profile, name, profile.pairs_of(name).binning[name])
            place = self.subset.schema.by_kind.index(name)
            source._mixture, share = source._mixture.given(place, allowed)
            source.share *= share
        source._profile = conditions.narrowed(profile)
        return source

    def _guiding_density(self, rng: np.random.Generator) -> Density | None:
        subset, purpose, numbers = self.subset, self.purpose, self.subset.schema.numbers
        # In a small table the density could be the rows themselves. And where there is noise, the
        # features get little of the budget unless most columns are numbers.
        starved = subset.pair_noise and 2 * len(numbers) <= len(subset.schema)
        if len(numbers) < 2 or not purpose.lone_rows or starved:
            return None
        density = decode_density(subset.select(numbers), purpose.gaussians, rng)
        return density.without_lone_shells(purpose.lone_rows)

    def _pool(
        self, shares: PairShares, density: Density | None, rng: np.random.Generator
    ) -> Pool | None:
        """Only products can be drawn on a condition."""
        subset, purpose, profile = self.subset, self.purpose, self._profile
        if not density or purpose.conditional or not subset.schema.is_numeric:
            return None
        if subset.rows < POOLED_FROM:
            return None
        count, bins = max(POOLED_PER_PRODUCT * purpose.products, POOLED_FROM), []
        for name, values in zip(density.columns, density.sample(count, rng).T, strict=True):
            ranked = match_histogram(values, np.ones(count), profile.continuous(name), rng)
            bins.append(profile.pairs_of(name).binning[name](ranked))
        return Pool.of(bins, shares)

    def _products(
        self, shares: PairShares, density: Density | None, rng: np.random.Generator
    ) -> Products:
        count = self.purpose.products * min(1, PRODUCT_BINS / len(shares.matrix))
        count = max(int(count), FEWEST_PRODUCTS)
        weights, start = np.ones(count), None
        if density:
            # Far rows get more and lighter products, since a few carry much of every correlation.
            rows = density.sample(4 * count, rng)
            squares = (density.filled(rows) - density.means) ** 2
            scores = squares / np.maximum(density.moments.variance, 1e-300)
            odds = 1 + np.minimum(scores.mean(axis=1), FARTHEST)
            chosen = np.repeat(np.arange(len(rows)), apportioned(odds, count, rng))
            columns = [self._profile.continuous(name) for name in density.columns]
            weights, start = 1 / odds[chosen], start_near(rows, columns, shares)[:, chosen]
        return fit_products(shares, rng, weights=weights / weights.sum(), steps=STEPS, start=start)

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        schema, mixture = self.subset.schema, self._mixture
        drawn = mixture.draw(apportioned(mixture.weights, count, rng), rng)
        bins, scores = dict(zip(schema.by_kind, drawn, strict=True)), dict[str, Array]()
        for names, placement in self._placements.items():
            own = placement.scores(np.array([bins[name] for name in names]), rng)
            scores |= dict(zip(names, own, strict=True))
        binning = self._profile.pairs_of().binning.bins
        rows = rows_in_bins(self._profile, schema, binning, bins, np.ones(count), rng, scores)
        return replace(rows, weights=None)

    def draw(self, count: int, rng: np.random.Generator, replicate: int) -> Batch:
        return self._evenly_weighted(count, rng)
