"""Rows of numbers from the Fourier features."""

import itertools

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.corrections import (
    into_buckets,
    match_histogram,
    out_of_gaps,
    pair_margin,
    rake,
)
from sketchlearn.decoding.density.density import Density, decode_densities, pooled
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.sketching.profile import Profile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.batch import Batch, join

LEAST_SHARE = 0.05  # of the drawn rows, for each of several sketches
RAKING_ROUNDS, DAMPING = 3, 0.5  # full steps would let the weights collapse onto a few rows
MOST_PAIRS = 500  # to rake to, which bounds the time
NEGLIGIBLE = 0.01  # of the largest variance; k-means gains nothing from raking such a column
BLURRED = 0.03  # an error in rank from which a noisy histogram is worse than the density


class DensitySource(RowSource):
    """Draws from a mixture of Gaussians for each shell.

    The features blur a pile of equal values, and misjudge the weight of a region by a little. So
    rows that are to be clustered are moved to the exact histograms and raked to the exact pair
    tables. Far rows are only moved out of the histograms' gaps, since the density knows them
    better than the outermost bins do.
    """

    name = "density"
    density: Density

    def __init__(self, subset: Subset, purpose: Purpose, rng: np.random.Generator) -> None:
        super().__init__(subset, purpose, rng)
        decoded = decode_densities(subset, purpose.gaussians, rng, purpose.rounds)
        self._by_sketch = [own.without_lone_shells(purpose.lone_rows) for own in decoded]
        self.density = pooled(self._by_sketch)

    def draw(self, count: int, rng: np.random.Generator, replicate: int) -> Batch:
        batches = []
        for sketch, density in zip(self.subset.sketches, self._by_sketch, strict=True):
            own = int(count * max(sketch.weight / self.subset.weight, LEAST_SHARE))
            batches.append(self._draw(sketch, density.replicates[replicate], own, rng))
        return join(batches)

    def _draw(
        self, sketch: Sketch, density: Density, count: int, rng: np.random.Generator
    ) -> Batch:
        drawn = [shell.draw(size, rng) for shell, size in density.allotted(count)]
        rows, weights = (np.concatenate(arrays) for arrays in zip(*drawn, strict=True))
        main, inner = density.shells[0], slice(len(drawn[0][1]))
        has_exact_counts = sketch.profile.has_histograms and not sketch.count_noise
        if self.purpose.use in ("kmeans", "mixture") and has_exact_counts and not main.exact:
            moved = self._moved(sketch.profile, rows, weights, inner, rng)
            ends = np.cumsum([len(own) for _, own in drawn])
            for shell, own in zip(density.shells, np.split(moved, ends[:-1]), strict=True):
                low, high = shell.observed.low, shell.observed.high
                own.clip(np.fmin(low, high), np.fmax(low, high), out=own)
            rows, raked = moved, self._raked(sketch, moved, weights)[inner]
            weights[inner] = raked * main.moments.weight / or_one(raked.sum())
        return Batch.of_numbers(rows, weights)

    def _moved(
        self, profile: Profile, rows: Array, weights: Array, inner: slice, rng: np.random.Generator
    ) -> Array:
        """Moving a column blurs its tight ties to others, which a mixture lives on. So for a
        mixture, only the columns that have piles are moved."""
        moved = rows.copy()
        for values, name in zip(moved.T, self.density.columns, strict=True):
            column = profile.continuous(name)
            histogram = column.known_histogram()
            if self.purpose.use == "kmeans" or histogram.has_pile:
                values[inner] = into_buckets(values, weights, column, rng)[inner]
                values[:] = out_of_gaps(values, histogram)
        return moved

    def _raked(self, sketch: Sketch, rows: Array, weights: Array) -> Array:
        profile, columns = sketch.profile, dict(zip(self.density.columns, rows.T, strict=True))
        if not all(map(profile.is_paired, columns)):
            return weights
        names, variances = list(columns), self.moments.variance
        if self.purpose.use == "kmeans" and not self.purpose.standardize:
            names = list(itertools.compress(names, variances >= NEGLIGIBLE * variances.max()))
        pairs = profile.pairs_of(*names)
        bins = {name: profile.nearest_bins(name)(columns[name]) for name in names}
        tables = [
            pair_margin(bins[a], bins[b], pairs.table(a, b))
            for a, b in itertools.islice(itertools.combinations(names, 2), MOST_PAIRS)
        ]
        # Sparse entries lose more weight than they gain, so the columns' own counts come last.
        margins = [(bins[name], pairs.margin(name)) for name in names]
        steps = tables * RAKING_ROUNDS + margins * 2 * RAKING_ROUNDS
        return rake(weights, steps, DAMPING, prior=1 / min(len(rows), sketch.count.effective_rows))

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        """Each column takes on its histogram, rank for rank."""
        rows, (sketch,) = self.density.sample(count, rng), self.subset.sketches
        for values, name in zip(rows.T, self.density.columns, strict=True):
            column = sketch.profile.continuous(name)
            if column.histogram and (not column.errors or column.errors.rank < BLURRED):
                values[:] = match_histogram(values, np.ones(count), column, rng)
        return Batch.of_numbers(rows)
