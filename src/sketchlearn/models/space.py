"""The coordinates that clusters are fitted in, and a source's rows as weighted points there."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.coordinates import Coordinates
from sketchlearn.decoding.corrections import pair_margin
from sketchlearn.decoding.source import REPLICATES, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.inputs import Inputs
from sketchlearn.points.kmeans import Cloud
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.summaries.moments import Moments
from sketchlearn.tables.batch import Batch, join

ROUGH, FINE = 6_000, 30_000  # points to search for a model on, and to refine the best one on


class Points(Cloud):
    """The points of both replicates, one after the other. Their weights add up to 1.

    A missing cell stands at its column's mean. `misfit` is their distance from the pair tables,
    where they come from a density and there are exact tables to hold it against.
    """

    def __init__(
        self, points: Array, weights: Array, middle: int, missing: Array | None = None
    ) -> None:
        super().__init__(points, weights / weights.sum())
        self.halves = slice(middle), slice(middle, None)
        self.missing = np.zeros(points.shape, bool) if missing is None else missing
        self.misfit: float | None = None

    @cached_property
    def with_gaps(self) -> Array:
        """With NaN for a missing cell."""
        return np.where(self.missing, np.nan, self.points)

    def by_replicate(self) -> list[Cloud]:
        return [Cloud(self.points[half], self.weights[half]) for half in self.halves]


@dataclass(frozen=True)
class Space:
    """The entries of a model's vectors, centred and scaled.

    For a wide density, it has instead a few orthonormal axes, which span all that the density
    knows beyond a covariance.
    """

    source: RowSource
    inputs: Inputs
    coordinates: Coordinates

    @classmethod
    def of(cls, source: RowSource, inputs: Inputs, scale: Array, reduce: bool = True) -> "Space":
        """Without `reduce`, a wide density keeps all its columns."""
        subset, density, scale = source.subset, source.density, or_one(scale)
        centre, axes = np.r_[subset.means, np.zeros(len(scale) - len(subset.means))], None
        if numbers := len(subset.schema.numbers):
            # A sentinel would pull the mean so far that the other rows' offsets were rounded away.
            main = subset.ordinary
            centre[:numbers] = np.where(main.whole, np.rint(main.mean), main.mean)
        if density and reduce and numbers > NARROW:
            spans = [
                np.vstack([s.coordinates.matrix, s.moments.mean - centre]) for s in density.shells
            ]
            axes = np.linalg.qr((np.concatenate(spans) / scale).T)[0].T
        return cls(source, inputs, Coordinates(centre, scale, axes))

    @property
    def moments(self) -> Moments:
        return self.source.moments

    def cloud(self, rows: Batch) -> Cloud:
        weights = rows.weights_or_empty
        return Cloud(self.coordinates.from_rows(self.inputs.vectors(rows)), weights / weights.sum())

    def draw(self, count: int, rng: np.random.Generator, checked: bool = False) -> Points:
        """About `count` points. If they are `checked`, they know their misfit."""
        density = self.source.density
        if density and self.coordinates.axes is not None:
            drawn = [
                shell.draw_in(self.coordinates, size, rng)
                for replicate in density.replicates
                for shell, size in replicate.allotted(count // 2)
            ]
            middle = sum(len(weights) for _, weights in drawn[: len(density.shells)])
            latent, weights = (np.concatenate(arrays) for arrays in zip(*drawn, strict=True))
            return Points(latent, weights, middle)
        halves = [self.source.draw(count // 2, rng, replicate) for replicate in REPLICATES]
        middle, rows = len(halves[0]), join(halves)
        del halves  # a wide table's are large
        cloud, missing = self.cloud(rows), np.isnan(rows.numbers)
        points = Points(cloud.points, cloud.weights, middle, missing)
        if checked and density:
            points.misfit = table_misfit(rows, self.source.subset)
        return points

    @cached_property
    def unseen(self) -> float:
        """The mean squared length of what the axes leave out of a row."""
        density = self.source.density
        if not density or self.coordinates.axes is None:
            return 0.0
        squares = sum(shell.moments.weight * shell.remainder.variance for shell in density.shells)
        return float(np.sum(squares / self.coordinates.scale**2) / density.moments.weight)


def table_misfit(rows: Batch, subset: Subset) -> float | None:
    """How far rows of a few numbers are from exact pair tables, beyond what chance would give.

    It is the mean squared Hellinger distance, from 0 to 1, or None if there are no such tables.
    """
    names, profile = subset.schema.numbers, subset.sketches[0].profile
    if len(subset.sketches) > 1 or len(names) > NARROW or not subset.is_paired or subset.pair_noise:
        return None
    bins = {n: profile.nearest_bins(n)(own) for n, own in rows.columns(subset.schema).items()}
    shares, distances = rows.weights_or_empty / rows.weights_or_empty.sum(), []
    chance = (shares @ shares + 1 / subset.effective_rows) / 8  # for each entry that is in use
    for a, b in itertools.combinations(names, 2):
        entries, wanted = pair_margin(bins[a], bins[b], profile.pairs_of(a, b).table(a, b))
        found = np.bincount(entries, shares, len(wanted))
        overlap = np.sqrt(found) @ np.sqrt(wanted / wanted.sum())
        distances.append(1 - overlap - chance * np.count_nonzero(wanted))
    return max(float(np.mean(distances)), 0) if distances else 0.0
