"""Weighted k-means on a few thousand points, with enough search to find the best optimum."""

from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import side_by_side, stop_if_abandoned
from sketchlearn.points.agglomeration import WardTree, hartigan
from sketchlearn.points.lloyd import add_centres, lloyd, nearest
from sketchlearn.points.nearest import NearestAnchor, lloyd_step, seeded_anchors, squared_distances

Judged = tuple[float, Array]  # the cost of some centres, and the centres

# Beside one of each, the search has so many starts, leaders among those that are improved by
# swaps, and finalists that are polished. Past FULL_EFFORT clusters it has fewer, to bound its time.
STARTS, LEADERS, FINALISTS, FULL_EFFORT = 15, 3, 5, 24
SWAPS = 9  # for each leader
CENTRES_PER_SWAP = 20  # a larger model moves more centres at once, as it has more in poor places
POLISHING_STEPS, POLISHING_TOLERANCE = 200, 1e-5
# A large problem is polished for fewer steps, within this many products of two coordinates.
POLISHING_WORK, FEWEST_STEPS = 2e9, 4
MATRIX_FROM = 4096  # coordinates of all the centres, from which a matrix product is the faster
STARTED_CENTRES, MOST_STARTS = 240, 12  # random starts, beside Ward's, get fewer as K grows


class Cloud:
    """Weighted points."""

    def __init__(self, points: Array, weights: Array) -> None:
        self.points, self.weights = points, weights

    @cached_property
    def columns(self) -> Array:
        return np.ascontiguousarray(self.points.T)

    @cached_property
    def scaled(self) -> tuple[Array, float]:
        """The points as rows, in a unit that suits a float32 matrix product; and that unit."""
        mean_square = np.einsum("ij,ij->", self.points, self.points) / len(self.points)
        unit = float(np.sqrt(mean_square)) or 1
        return np.divide(self.points, unit, order="C"), unit

    @property
    def covariance(self) -> Array:
        offsets = self.points - self.weights @ self.points / self.weights.sum()
        return (offsets.T * self.weights) @ offsets / self.weights.sum()

    def nearest(self, centres: Array) -> tuple[Array, Array]:
        """Each point's nearest centre, and its squared distance to it."""
        if centres.size < MATRIX_FROM:
            return nearest(self.columns, centres)[:2]
        rows, unit = self.scaled
        anchors = np.divide(centres, unit, order="C")
        labels = NearestAnchor(anchors)(rows)
        return labels, squared_distances(rows, anchors, labels) * unit**2

    def labels(self, centres: Array) -> Array:
        return self.nearest(centres)[0]

    def cost(self, centres: Array) -> float:
        return float(self.weights @ self.nearest(centres)[1])

    def cheapest_merge(self) -> float:
        """About the least that the cost rises by when two of these centres become one."""
        if len(self.points) < 2:
            return 0.0
        apart = nearest(self.columns, self.points)[2]  # each is its own first
        return float(np.min(self.weights * apart / 2))

    def settle(self, centres: Array, steps: int = 100, tolerance: float = 1e-4) -> Array:
        """Lloyd's steps, until no cluster gains `tolerance` of its cost."""
        if centres.size < MATRIX_FROM:
            return lloyd(self.columns, self.weights, centres, steps, tolerance)
        (rows, unit), before = self.scaled, None
        centres = centres / unit
        for _ in range(steps):
            centres, labels = lloyd_step(rows, self.weights, centres)
            if np.array_equal(labels, before):  # type: ignore[arg-type]
                break
            before = labels
        return centres * unit

    def seeds(self, count: int, rng: np.random.Generator) -> Array:
        """Centres to start from, by greedy k-means++: `count`, or fewer if the points are."""
        totals = np.cumsum(self.weights)
        first = np.searchsorted(totals, (1 - rng.random(1)) * totals[-1])
        return self.extend(self.points[first], count, rng)

    def quick_seeds(self, count: int, rng: np.random.Generator) -> Array:
        """The same, but many centres are drawn several at a time."""
        if count * self.points.shape[1] < MATRIX_FROM:
            return self.seeds(count, rng)
        rows, unit = self.scaled
        return seeded_anchors(rows, self.weights, count, rng) * unit

    def extend(self, centres: Array, count: int, rng: np.random.Generator) -> Array:
        """Add centres by greedy k-means++, up to `count` or until every point has its own."""
        uniforms = rng.random((max(count - len(centres), 0), 2 + int(np.log(count))))
        return add_centres(self.columns, self.weights, np.ascontiguousarray(centres), uniforms)

    def swap(self, centres: Array, moved: int, rng: np.random.Generator) -> Array:
        """Add centres where the cost is, then take away those that are missed least."""
        wider = self.settle(self.extend(centres, len(centres) + moved, rng), 5)
        while len(wider) > len(centres):
            labels, best, second = nearest(self.columns, wider)
            losses = np.bincount(labels, self.weights * (second - best), len(wider))
            wider = np.delete(wider, losses.argmin(), axis=0)
        return self.settle(wider)


def cluster(
    rough: Cloud, fine: Cloud, count: int, rng: np.random.Generator, *, exact: bool = False
) -> Array:
    """The best centres found. The search runs on few points, and is judged on many.

    If the few are `exact` means of the many, there are too few to a cluster for Lloyd's steps.
    """
    effort = min(1.0, FULL_EFFORT / count)
    steps = POLISHING_WORK / (fine.points.size * count)
    steps = int(np.clip(steps, FEWEST_STEPS, POLISHING_STEPS))

    def polished(centres: Array) -> Judged:
        centres = fine.settle(centres, steps, POLISHING_TOLERANCE)
        return fine.cost(centres), centres

    if exact:
        finalists = _best(_by_moves(rough, count, rng), 1)
    else:
        finalists = _best(_by_swaps(rough, fine, count, effort, rng), 1 + int(FINALISTS * effort))
    return _best(side_by_side(polished, finalists), 1)[0]


def _by_swaps(
    rough: Cloud, fine: Cloud, count: int, effort: float, rng: np.random.Generator
) -> list[Judged]:
    """Lloyd's steps from many starts, and then trials that move a few centres elsewhere."""

    def started(own: np.random.Generator) -> Judged:
        centres = rough.settle(rough.seeds(count, own))
        return fine.cost(centres), centres

    def improved(centres: Array, own: np.random.Generator) -> list[Judged]:
        cost, trials = rough.cost(centres), []
        for turn in range(SWAPS):
            stop_if_abandoned()
            trial = rough.swap(centres, 1 + turn % 3 * (1 + count // CENTRES_PER_SWAP), own)
            trials.append((fine.cost(trial), trial))
            if (new := rough.cost(trial)) < cost:
                centres, cost = trial, new
        return trials

    found = side_by_side(started, rng.spawn(1 + int(STARTS * effort)))
    leaders = _best(found, 1 + int(LEADERS * effort))
    for trials in side_by_side(improved, leaders, rng.spawn(len(leaders))):
        found += trials
    return found


def _by_moves(means: Cloud, count: int, rng: np.random.Generator) -> list[Judged]:
    """Hartigan's moves, from Ward's merges and from a few random starts."""
    (rows, unit), weights = means.scaled, means.weights
    starts = [WardTree(rows, weights).labels(count)]
    for _ in range(min(STARTED_CENTRES // count, MOST_STARTS)):
        starts.append(NearestAnchor(seeded_anchors(rows, weights, count, rng))(rows))
    found = [hartigan(rows, weights, labels) * unit for labels in starts]
    return [(means.cost(centres), centres) for centres in found]


def _best(found: list[Judged], most: int) -> list[Array]:
    """The cheapest centres. Those whose costs agree to five digits are taken for the same."""
    by_cost = {float(f"{cost:.4e}"): centres for cost, centres in found}
    return [by_cost[cost] for cost in sorted(by_cost)[:most]]
