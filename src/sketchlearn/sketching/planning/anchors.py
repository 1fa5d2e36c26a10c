"""Decide how many cells a plan gets, and fit their anchors to a sample of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, compilable
from sketchlearn.summaries.cells import CELL_KINDS, Anchors, CellKind, overlap, row_marks
from sketchlearn.summaries.encoder import NARROW, Encoder
from sketchlearn.tables.batch import Batch

DEFAULT_CELLS = 1_024  # for a wide table, over both kinds of distance
PER_COLUMN = 4  # the most default cells of each kind, where there are two
FEWEST_CELLS = 64  # fewer would say less than the Fourier features do
MANY_CLUSTERS = 64  # past this, k-means on a narrow table needs cells
NARROW_PER_CLUSTER, WIDE_PER_CLUSTER = 8, 4  # cells; wide rows gain little from more
GROUP_VALUES, ALL_GROUPS_VALUES = 1 << 21, 1 << 23  # in the default cells' sums: 16 and 64 MiB
ALIKE = 0.75  # the overlap from which raw and standardised distances can share their cells
LLOYD_STEPS = 4  # which even out the cells; the anchors need not be the best clusters
OVERCROWDED = 2.0  # times the sample's crowding, at which anchors no longer suit some rows


def cells_for(clusters: int, width: int) -> int:
    """Enough cells for k-means with so many clusters."""
    each = NARROW_PER_CLUSTER if width <= NARROW else WIDE_PER_CLUSTER
    return min(max(each * clusters, DEFAULT_CELLS), limits.CELLS)


def cells_for_gaussians(count: int, width: int) -> int:
    """Enough cells for a mixture with so many full covariances."""
    return min(max(2 * count * width, DEFAULT_CELLS), limits.CELLS)


@dataclass(frozen=True)
class CellChoice:
    """What is known, before the pass, of the cells that will be wanted."""

    count: int | None = None  # as the user gave it
    clusters: int = 0  # the largest K that will be fitted, if that is known
    gaussians: int = 0  # the same, for a mixture with full covariances
    standardize: bool | None = None  # whether that fit will be; None if there may be others
    periods: int = 1  # that the rows will be split into, each with cells of its own

    @classmethod
    def for_mixture(cls, count: int, kind: str) -> "CellChoice":
        """A covariance of another kind takes about an eighth of the cells."""
        return cls(
            gaussians=count if kind == "full" else count // 8, standardize=kind != "spherical"
        )

    def resolved(self, width: int, rows: int, groups: int, kinds: int) -> int:
        """The cells of each kind. Only a number that the user gave may make the sketch large."""
        if self.count is not None:
            return self.count
        affordable = min(GROUP_VALUES, ALL_GROUPS_VALUES // groups) // (width * kinds)
        if self.clusters > MANY_CLUSTERS:
            wanted = max(min(cells_for(self.clusters, width), affordable), 3 * self.clusters)
            return min(wanted, limits.ARRAY_BYTES // (32 * width * kinds * groups))
        if self.gaussians:
            wanted = cells_for_gaussians(self.gaussians, width)
        elif kinds > 1:  # columns of unlike scales are no embedding, so the pass should stay cheap
            wanted = min(DEFAULT_CELLS // kinds, PER_COLUMN * width)
        else:
            wanted = DEFAULT_CELLS
        count = min(wanted, rows // 2, affordable)
        return count if width > NARROW and count >= FEWEST_CELLS else 0


NO_CELLS = CellChoice(0)


def draw_anchors(
    encoder: Encoder, sample: Batch, choice: CellChoice, rng: np.random.Generator
) -> dict[CellKind, Anchors]:
    """One set for each kind of distance that may be wanted, where the columns' scales differ."""
    groups = max(sample.group_count, choice.periods)
    width, variances = len(encoder.columns), encoder.scale**2
    scales: dict[CellKind, Array] = {"cells": np.full(width, np.sqrt(variances.mean()))}
    if overlap(variances, np.ones(width)) < ALIKE:
        scales["standard_cells"] = encoder.scale
    if not (count := choice.resolved(width, len(sample), groups, len(scales))):
        return {}
    if len(scales) > 1 and choice.standardize is not None:
        del scales["cells" if choice.standardize else "standard_cells"]
    needed = 8 * min(count, len(sample)) * width * len(scales) * groups
    limits.check_bytes(needed, "the cells", "use fewer --cells or groups")
    streams = dict(zip(CELL_KINDS, rng.spawn(len(CELL_KINDS)), strict=True))
    return {
        kind: _fitted(sample, encoder.centre.copy(), scale.copy(), count, streams[kind])
        for kind, scale in scales.items()
    }


def _fitted(
    sample: Batch, centre: Array, scale: Array, count: int, rng: np.random.Generator
) -> Anchors:
    from sketchlearn.points.nearest import FARTHEST_SINGLE, lloyd_step, offsets, seeded_anchors

    rows = offsets(compilable(sample.numbers.T), centre, scale)
    np.clip(rows, -FARTHEST_SINGLE, FARTHEST_SINGLE, out=rows)
    weights = sample.weights_or_ones / sample.weights_or_ones.mean()
    points = seeded_anchors(rows, weights, count, rng)
    for _ in range(LLOYD_STEPS):
        points, labels = lloyd_step(rows, weights, points)
    used, labels = np.unique(labels, return_inverse=True)
    nearest, fair = _left_out(rows, weights, points[used], labels)
    moved = np.flatnonzero(nearest != fair)
    marks, firsts = np.unique(row_marks(sample)[moved], return_index=True)
    crowding = _crowding(np.bincount(fair, weights))
    return Anchors(
        centre, scale, points[used].astype(np.float32), marks, fair[moved[firsts]], crowding
    )


def _left_out(rows: Array, weights: Array, points: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's nearest anchor; and the nearest with the row left out of its anchor's mean."""
    from sketchlearn.points.nearest import rows_at_once, squared_distances

    masses = np.bincount(labels, weights)[labels]
    with np.errstate(divide="ignore", invalid="ignore"):
        stretch = (masses / (masses - weights)) ** 2
        apart = np.where(
            masses > weights, squared_distances(rows, points, labels) * stretch, np.inf
        )
    matrix, step = points.T.astype(np.float32), rows_at_once(len(points))
    halves, others = np.sum(matrix**2, axis=0) / 2, np.empty(len(rows), np.int64)
    for start in range(0, len(rows), step):
        span = slice(start, start + step)
        scores = rows[span].astype(np.float32) @ matrix
        scores -= halves
        scores[np.arange(len(scores)), labels[span]] = -np.inf
        others[span] = scores.argmax(axis=1)
    own, other = (squared_distances(rows, points, which) for which in (labels, others))
    return np.where(other < own, others, labels), np.where(other < apart, others, labels)


def _crowding(weights: Array) -> float:
    return float(weights @ weights / weights.sum() ** 2)


def anchors_suit(anchors: Mapping[CellKind, Anchors], sample: Batch) -> bool:
    """Rows that are unlike those which the anchors were fitted to crowd into a few cells."""
    return all(
        _crowding(own.summarise(sample).fair_weights) <= OVERCROWDED * own.crowding
        for own in anchors.values()
    )
