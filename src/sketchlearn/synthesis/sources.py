"""What draws the rows of one group: its pair tables, its density, or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.density.density import COMPONENTS, Density, decode_density
from sketchlearn.decoding.density.projected import smoothed
from sketchlearn.decoding.mixed_rows import cells_in_bins
from sketchlearn.decoding.products.mixture import PairShares, Products, apportioned, fit_products
from sketchlearn.decoding.products.placement import Placement, start_near
from sketchlearn.decoding.products.smoothing import smoothed_pairs
from sketchlearn.decoding.subset import Subset
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.sketching.profile import ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.synthesis.censoring import LONE, lone_weight
from sketchlearn.synthesis.pool import Pool, ranked_bins
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

Bins: TypeAlias = Mapping[str, int]  # the bin that each of some columns must be in

PRODUCTS = 4096  # components of the product mixture, shared among the groups by their rows
FEWEST_PRODUCTS = 128  # for any one group, however small
STEPS = 100  # of EM, in fitting the product mixture
PRODUCT_BINS = 500  # past so many bins in all, there are fewer products, to bound the time
POOL_ROWS = 300_000  # drawn from the density, to be reweighted to the pair tables
POOLED_FROM = 20_000  # sketched rows, from which such a pool is worth trying
ROWS_PER_GAUSSIAN = 20  # for each column, so that no Gaussian can settle on a few rows
BLURRED = 0.03  # an error in rank from which a private histogram is worse than the density
FARTHEST = 30  # times the typical squared distance, up to which far rows get more products
FEWEST_GAUSSIANS = 16  # for a small group, if it has the rows to support them


class NumberSource(Protocol):
    """A density or a network."""

    def sample(self, count: int, rng: np.random.Generator) -> Array: ...


def crowd_density(sketch: Sketch, rng: np.random.Generator, share: float) -> Density:
    """The density of the numbers, without the shells that hold only a lone far row or two."""
    width = sketch.encoder.features.projection.width
    affordable = sketch.count.effective_rows / (ROWS_PER_GAUSSIAN * width)
    count = min(np.clip(4 * COMPONENTS * share, FEWEST_GAUSSIANS, COMPONENTS), max(affordable, 1))
    density = decode_density(Subset.of(sketch), int(count), rng)
    shells = tuple(s for s in density.shells if s.observed.rows > LONE or not lone_weight(sketch))
    return replace(density, shells=shells or density.shells)


@dataclass(frozen=True, eq=False)
class PairsSource:
    """Draws bins that follow the pair tables, and then places each cell within its bin."""

    sketch: Sketch
    schema: Schema  # the paired columns
    bins: Products | Pool
    placements: Mapping[tuple[str, ...], Placement]  # for the numbers, and for the dates

    @classmethod
    def of(
        cls,
        sketch: Sketch,
        schema: Schema,
        rng: np.random.Generator,
        *,
        share: float,
        conditional: bool,
    ) -> "PairsSource":
        """`share` is the group's, of all the rows. Only products can be drawn on a condition."""
        names = schema.by_kind
        pairs = sketch.profile.pairs_of(*names)
        shares = PairShares.of(pairs, names)
        if not sketch.privacy:  # whose tables are already smoothed, to take out their noise
            shares = smoothed_pairs(shares, sketch.count.effective_rows)
        numbers, placements = _continuous(sketch, schema.numbers), {}
        # In a small table the density could be the rows themselves.
        use_density = len(numbers) > 1 and lone_weight(sketch)
        # A private sketch spends little on the features unless most columns are numbers.
        if sketch.privacy and 2 * len(numbers) <= len(names):
            use_density = False
        density = crowd_density(sketch, rng, share) if use_density else None
        if density:
            mixture = smoothed(density, np.eye(len(numbers)), np.zeros(len(numbers)))
            placements[schema.numbers] = Placement.of(mixture, numbers, pairs)
        if len(schema.dates) > 1 and (dates := sketch.profile.date_moments) and lone_weight(sketch):
            mixture = Gaussians(np.ones(1), dates.mean[None], dates.covariance[None])
            placements[schema.dates] = Placement.of(
                mixture, _continuous(sketch, schema.dates), pairs
            )
        narrow = density if len(numbers) <= NARROW else None
        pool = None
        if narrow and names == schema.numbers and sketch.n_rows >= POOLED_FROM and not conditional:
            rows = _unrounded(narrow, numbers, max(int(POOL_ROWS * share), POOLED_FROM), rng)
            pool = Pool.of(ranked_bins(rows, [c.missing > 0 for c in numbers], shares), shares)
        return cls(
            sketch, schema, pool or _products(shares, narrow, numbers, share, rng), placements
        )

    def given(self, bins: Bins) -> tuple["PairsSource", float]:
        """The source of the rows that lie in these bins, and their share of its rows."""
        names, products, share = self._names, self.bins, 1.0
        for name, place in bins.items():
            assert isinstance(products, Products)
            products, part = products.given(names.index(name), place)
            share *= part
        return replace(self, bins=products), share

    @property
    def _names(self) -> tuple[str, ...]:
        return self.schema.by_kind

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        """Rows in no random order."""
        bins = self.bins.draw(apportioned(np.cumsum(self.bins.weights), count, rng), rng)
        scores: dict[str, Array] = {}
        for names, placement in self.placements.items():
            own = bins[[self._names.index(name) for name in names]]
            scores |= dict(zip(names, placement.scores(own, rng), strict=True))
        return cells_in_bins(self.sketch, self.schema, bins, rng, scores)


def _continuous(sketch: Sketch, names: Sequence[str]) -> list[ContinuousProfile]:
    columns = (sketch.profile.columns[name] for name in names)
    return [column for column in columns if isinstance(column, ContinuousProfile)]


def _unrounded(
    density: Density, columns: Sequence[ContinuousProfile], count: int, rng: np.random.Generator
) -> Array:
    """Rows with their ties broken at random, so that they can be ranked."""
    rows = density.sample_with_gaps(count, rng)
    widths = [1 if column.whole else 1e-6 * column.deviation for column in columns]
    return rows + np.nan_to_num(widths) * (rng.random(rows.shape) - 0.5)


def _products(
    shares: PairShares,
    density: Density | None,
    numbers: Sequence[ContinuousProfile],
    share: float,
    rng: np.random.Generator,
) -> Products:
    count = PRODUCTS * share * min(1, PRODUCT_BINS / len(shares.matrix))
    count = max(int(count), FEWEST_PRODUCTS)
    if density is None:
        return fit_products(shares, rng, weights=np.full(count, 1 / count), steps=STEPS)
    # Far rows get more and lighter products, since a few of them carry much of every correlation.
    rows = _unrounded(density, numbers, 4 * count, rng)
    scores = (density.filled(rows) - density.means) ** 2 / np.maximum(
        density.moments.variance, 1e-300
    )
    odds = 1 + np.minimum(scores.mean(axis=1), FARTHEST)
    chosen = np.repeat(np.arange(len(rows)), apportioned(np.cumsum(odds), count, rng))
    start, weights = start_near(rows, numbers, shares)[:, chosen], 1 / odds[chosen]
    return fit_products(shares, rng, weights=weights / weights.sum(), steps=STEPS, start=start)


@dataclass(frozen=True, eq=False)
class GroupSource:
    """The paired columns from their tables, and any other numbers from a density or a network."""

    sketch: Sketch
    paired: PairsSource | None
    numbers: Density | NumberSource | None

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        batch = (
            self.paired.draw(count, rng) if self.paired else Batch.of_numbers(np.empty((count, 0)))
        )
        if self.numbers is None:
            return batch
        if not isinstance(self.numbers, Density):
            return replace(batch, numbers=self.numbers.sample(count, rng))
        rows = self.numbers.sample_with_gaps(count, rng)
        for cells, column in zip(
            rows.T, _continuous(self.sketch, self.sketch.columns), strict=True
        ):
            present = np.flatnonzero(~np.isnan(cells))
            sharp = not column.errors or column.errors.rank < BLURRED
            # Each column takes on its histogram, rank for rank.
            if column.histogram and len(column.histogram.counts) and len(present) and sharp:
                ranks = (np.arange(len(present)) + rng.random(len(present))) / len(present)
                cells[present[cells[present].argsort()]] = column.histogram.at(ranks, column.whole)
        return replace(batch, numbers=rows)
