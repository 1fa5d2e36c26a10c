"""Weighted k-means on a few thousand points, with enough search to find the best optimum."""

from collections.abc import Sequence

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import side_by_side, stop_if_abandoned
from sketchlearn.points.lloyd import add_centres, lloyd, nearest

Judged = tuple[float, Array]  # the cost of some centres, and the centres

# Beside one of each, the search has so many starts, leaders among those that are improved by
# swaps, and finalists that are polished. Past FULL_EFFORT clusters it has fewer, to bound its time.
STARTS, LEADERS, FINALISTS, FULL_EFFORT = 15, 3, 5, 24
SWAPS = 9  # for each leader
CENTRES_PER_SWAP = 20  # a larger model moves more centres at once, as it has more in poor places
POLISHING_STEPS, POLISHING_TOLERANCE = 200, 1e-5


class Cloud:
    """Weighted points."""

    def __init__(self, points: Array, weights: Array) -> None:
        self.columns, self.weights = np.ascontiguousarray(points.T), weights

    @staticmethod
    def join(clouds: "Sequence[Cloud]") -> "Cloud":
        columns = np.concatenate([cloud.columns for cloud in clouds], axis=1)
        return Cloud(columns.T, np.concatenate([cloud.weights for cloud in clouds]))

    def labels(self, centres: Array) -> Array:
        return nearest(self.columns, centres)[0]

    def cost(self, centres: Array) -> float:
        return float(self.weights @ nearest(self.columns, centres)[1])

    def settle(self, centres: Array, steps: int = 100, tolerance: float = 1e-4) -> Array:
        return lloyd(self.columns, self.weights, centres, steps, tolerance)

    def seeds(self, count: int, rng: np.random.Generator) -> Array:
        """Centres to start from, by greedy k-means++: `count`, or fewer if the points are."""
        totals = np.cumsum(self.weights)
        first = np.searchsorted(totals, (1 - rng.random(1)) * totals[-1])
        return self.extend(self.columns.T[first], count, rng)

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


def cluster(rough: Cloud, fine: Cloud, count: int, rng: np.random.Generator) -> Array:
    """The best centres found. The search runs on few points, and is judged on many."""
    effort = min(1.0, FULL_EFFORT / count)

    def started(own: np.random.Generator) -> Judged:
        return judged(rough.settle(rough.seeds(count, own)))

    def improved(centres: Array, own: np.random.Generator) -> list[Judged]:
        cost, trials = rough.cost(centres), []
        for turn in range(SWAPS):
            stop_if_abandoned()
            trial = rough.swap(centres, 1 + turn % 3 * (1 + count // CENTRES_PER_SWAP), own)
            trials.append(judged(trial))
            if (new := rough.cost(trial)) < cost:
                centres, cost = trial, new
        return trials

    def polished(centres: Array) -> Judged:
        return judged(fine.settle(centres, POLISHING_STEPS, POLISHING_TOLERANCE))

    def judged(centres: Array) -> Judged:
        return fine.cost(centres), centres

    found = side_by_side(started, rng.spawn(1 + int(STARTS * effort)))
    leaders = _best(found, 1 + int(LEADERS * effort))
    for trials in side_by_side(improved, leaders, rng.spawn(len(leaders))):
        found += trials
    return _best(side_by_side(polished, _best(found, 1 + int(FINALISTS * effort))), 1)[0]


def _best(found: list[Judged], most: int) -> list[Array]:
    """The cheapest centres. Those whose costs agree to five digits are taken for the same."""
    by_cost = {float(f"{cost:.4e}"): centres for cost, centres in found}
    return [by_cost[cost] for cost in sorted(by_cost)[:most]]
