"""Which clusters of rows grew or shrank, from two sketches' cells.

There are two tests. One joins the cells into clusters and compares their counts. The other looks
for a small new group, whose rows have no anchors and scatter over many cells: it still shows as one
direction along which both the variance and the mean have moved.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.drift import counts
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.cells import CellKind, Cells

TESTS = 2
MOST_CLUSTERS, ROWS_PER_CLUSTER = 128, 80  # by the rows of the smaller sketch
LISTED_LEVEL = 0.2  # the chance that noise alone puts some cluster on the list beside the first
DOUBT = 0.5  # of the correction that makes a count fair, by which it may still be off
RIDGE = 0.02  # added to the correlations' diagonal, so that flat directions are not magnified
FEWEST_NEW = 20  # rows in a new group; fewer may be the outliers that any sample has
LARGEST_NEW = 0.25  # of the rows; the counts show a larger group well enough
NAMED_COLUMNS = 3


@dataclass(frozen=True)
class ClusterChange:
    """A cluster whose share of the rows has changed.

    Attributes
    ----------
    before, after : float
        Its shares.
    centre : list of float
        In the order of the sketch's `columns`. The rows nearest to it show what the cluster is.
    columns : list of str
        Those in which it stands out most.
    """

    before: float
    after: float
    centre: list[float]
    columns: list[str]


@dataclass(frozen=True)
class ClusterTest:
    size: float  # a Hellinger distance
    p_value: float
    changes: tuple[ClusterChange, ...]  # the clearest first


def cluster_tests(first: Sketch, second: Sketch) -> list[ClusterTest]:
    """There are none unless both sketches have cells."""
    if not (isinstance(first, PlainSketch) and isinstance(second, PlainSketch)):
        return []
    # Standardised cells come last, and are preferred, since no column dominates them.
    kinds = [kind for kind in first.plan.anchors if kind in second.plan.anchors]
    if not kinds:
        return []
    pair = _CellPair((first, second), kinds[-1])
    return [test for test in (pair.by_counts(), pair.new_group()) if test]


@dataclass(frozen=True)
class _CellPair:
    sketches: tuple[PlainSketch, PlainSketch]
    kind: CellKind

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The mean and the standard deviation of both sketches' rows."""
        pooled = self.sketches[0].moments + self.sketches[1].moments
        return pooled.mean, or_one(np.sqrt(pooled.variance))

    @cached_property
    def _both(self) -> Cells:
        return self.sketches[0].pooled[self.kind] + self.sketches[1].pooled[self.kind]

    def _rows(self, fair: bool) -> Array:
        """The effective rows, as sketches × cells."""
        rows = np.zeros((2, len(self._both.places)))
        for out, sketch in zip(rows, self.sketches, strict=True):
            cells = sketch.pooled[self.kind]
            per_weight = sketch.count.effective_rows / sketch.weight
            weights = cells.fair_weights if fair else cells.weights
            out[np.searchsorted(self._both.places, cells.places)] = weights * per_weight
        return rows

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array]:
        """Each cell's mean and weight over both sketches, and its effective rows in each."""
        anchors = self.sketches[0].plan.anchors[self.kind]
        both, rows = self._both, self._rows(fair=True)
        means = anchors.means(both, self._moments[0])
        empty = both.weights == 0
        means[empty] = anchors.centre + anchors.points[both.places[empty]] * anchors.scale
        return means, np.where(empty, both.fair_weights, both.weights), rows

    def _change(self, members: Array, centre: Array | None = None) -> ClusterChange:
        (means, weights, rows), (mean, deviation) = self._cells, self._moments
        if centre is None:
            centre = np.average(means[members], axis=0, weights=weights[members])
        before, after = (rows[:, members].sum(axis=1) / rows.sum(axis=1)).tolist()
        furthest = np.argsort(-np.abs(centre - mean) / deviation)[:NAMED_COLUMNS]
        names = self.sketches[0].columns
        return ClusterChange(before, after, centre.tolist(), [names[k] for k in furthest])

    def by_counts(self) -> ClusterTest:
        """The clusters depend only on the pooled rows, so they favour neither sketch."""
        from sketchlearn.points.agglomeration import WardTree

        (means, weights, rows), anchors = self._cells, self.sketches[0].plan.anchors[self.kind]
        count = int(np.clip(rows.sum(axis=1).min() / ROWS_PER_CLUSTER, 2, MOST_CLUSTERS))
        labels = WardTree((means - anchors.centre) / anchors.scale, weights).labels(count)
        fair, plain = (
            np.array([np.bincount(labels, own) for own in side])
            for side in (rows, self._rows(fair=False))
        )
        # The fair counts undo the anchors' pull only roughly, so they get the benefit of the doubt.
        doubt = DOUBT * np.abs(fair - plain)
        others = fair[::-1] * (fair.sum(axis=1) / fair.sum(axis=1)[::-1])[:, None]
        a, b = fair + np.clip(others - fair, -doubt, doubt) / (doubt > 0).sum(axis=0).clip(1)
        clear = counts.entry_p_values(a, b) * len(a) < LISTED_LEVEL
        parts = (np.sqrt(a / a.sum()) - np.sqrt(b / b.sum())) ** 2
        listed = np.lexsort((-parts, ~clear))[: max(clear.sum(), 1)]
        changes = tuple(self._change(labels == k) for k in listed)
        return ClusterTest(counts.distance(a, b), counts.p_value(a, b), changes)

    def new_group(self) -> ClusterTest | None:
        """A share ε of rows at distance D moves the mean by εD, and adds εD² to the variance.

        The direction comes from the covariances alone, so the shift along it is a fair test. In
        skewed columns the two go together, which is allowed for as one test for each column.
        """
        # Missing cells stand at one value in both. A mean over only the cells present would be
        # noisier than the covariance says.
        first, second = (sketch.moments.filled(self._moments[0]) for sketch in self.sketches)
        if first.directions is not None:
            return None
        deviation, pooled = self._moments[1], first + second
        variances, axes = principal_axes(pooled.covariance / np.outer(deviation, deviation))
        whiten = axes / np.sqrt(variances + RIDGE) / deviation[:, None]
        gains, turns = np.linalg.eigh(whiten.T @ (second.covariance - first.covariance) @ whiten)
        found = []
        for end, usual, mixed in ((-1, first, second), (0, second, first)):  # it came, or it went
            direction = whiten @ turns[:, end]
            shift = float((mixed.mean - usual.mean) @ direction)
            share = shift**2 / (abs(gains[end]) + 2 * shift**2 or 1)
            if share * mixed.effective_rows < FEWEST_NEW or share > LARGEST_NEW:
                continue
            spread = math.sqrt(direction @ pooled.covariance @ direction)
            noise = spread * math.sqrt(1 / first.effective_rows + 1 / second.effective_rows)
            p_value = min(1.0, 2 * len(deviation) * counts.normal_tail(shift / noise))
            slopes = mixed.covariance @ direction  # how each column goes with the direction
            centre = usual.mean + slopes / (slopes @ direction) * shift / share
            members = self._furthest(direction * np.sign(shift), grew=mixed is second)
            size = _mixture_distance(share, abs(shift) / share / spread)
            found.append(ClusterTest(size, p_value, (self._change(members, centre),)))
        return min(found, key=lambda test: test.p_value, default=None)

    def _furthest(self, direction: Array, grew: bool) -> Array:
        """The cells furthest along a direction: as many as make their change clearest."""
        means, _, rows = self._cells
        order = np.argsort(-(means - self._moments[0]) @ direction)
        before, after = np.cumsum(rows[:, order], axis=1) / rows.sum(axis=1)[:, None]
        gaps = np.sqrt(after) - np.sqrt(before)
        return order[: 1 + int(np.argmax(gaps if grew else -gaps))]


def _mixture_distance(share: float, distance: float) -> float:
    """Hellinger's, between a Gaussian and the same with a share of it moved so many deviations."""
    x = np.linspace(-8, 8, 401)
    usual, moved = np.exp(-(x**2) / 2), np.exp(-((x - distance) ** 2) / 2)
    overlap = np.sqrt(usual * ((1 - share) * usual + share * moved)).sum() / usual.sum()
    return math.sqrt(max(1 - overlap, 0))
