"""A smooth density that stands for the rows in a pickle, so that `partial_fit` can go on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.corrections import match_moments
from sketchlearn.decoding.density.density import decode_density
from sketchlearn.decoding.subset import Subset
from sketchlearn.estimators.pickling import FEWEST_ROWS
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.sketching.planning.calibration import sample_capacity
from sketchlearn.tables.batch import Batch, Coded

WIDEST = 128  # columns; the pickle holds a full covariance for each Gaussian
MOST_FORGOTTEN = 0.01  # of a group's weight, in shells that have too few rows to be kept


@dataclass(frozen=True)
class SmoothRows:
    """For each group, mixtures whose weights add up to that of its rows."""

    mixtures: Mapping[str | None, list[Gaussians]]
    rows: Mapping[str | None, int]

    @classmethod
    def of(
        cls, subset: Subset, components: int, grouped: bool, rng: np.random.Generator
    ) -> "SmoothRows | None":
        """There is none if a density would show rows, or would not do them justice."""
        width = len(subset.schema)
        if width > WIDEST or not subset.schema.is_numeric:
            return None
        groups: dict[str | None, Subset] = {None: subset}
        if grouped:
            groups = {name: subset.group(name) for s in subset.sketches for name in s.groups}
        mixtures: dict[str | None, list[Gaussians]] = {}
        for name, own in groups.items():
            mixtures[name] = []
            for shell in decode_density(own, components, rng).shells:
                least = FEWEST_ROWS * shell.moments.weight / shell.moments.rows
                mixture = shell.gaussians(np.eye(width))
                if shell.exact and mixture.weights.max() >= least:
                    return None  # a repeated or heavy row would be a component of its own
                if shell.moments.rows >= FEWEST_ROWS:
                    mixtures[name].append(_coarsened(mixture, least, shell.moments.variance))
            if sum(m.weights.sum() for m in mixtures[name]) < (1 - MOST_FORGOTTEN) * own.weight:
                return None
        return cls(mixtures, {name: own.rows for name, own in groups.items()})

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Made-up rows with just each Gaussian's moments, so that pickling again cannot drift."""
        for name, mixtures in self.mixtures.items():
            count = min(self.rows[name], sample_capacity(mixtures[0].means.shape[1]))
            total = sum(mixture.weights.sum() for mixture in mixtures)
            points, weights = [], []
            for m in mixtures:
                for weight, mean, covariance in zip(m.weights, m.means, m.covariances, strict=True):
                    size = max(round(count * weight / total), 2 * len(mean) + 1)
                    weights.append(np.full(size, weight / size))
                    noise = rng.multivariate_normal(
                        0 * mean, covariance, size, "ignore", method="eigh"
                    )
                    points.append(match_moments(noise, weights[-1], mean, covariance, rng))
            batch = Batch.of_numbers(np.concatenate(points))
            groups = None if name is None else Coded(np.zeros(len(batch), np.int64), [name])
            yield replace(batch, weights=np.concatenate(weights), groups=groups)


def _coarsened(mixture: Gaussians, least: float, variance: Array) -> Gaussians:
    """Merge each Gaussian that weighs under `least` with its nearest, keeping their moments."""
    arrays = mixture.weights, mixture.means, mixture.covariances
    weights, means, covariances = (array[mixture.weights > 0] for array in arrays)
    while len(weights) > 1 and weights.min() < least:
        light = weights.argmin()
        distances = np.sum((means - means[light]) ** 2 / or_one(variance), axis=1)
        distances[light] = np.inf
        near = distances.argmin()
        weights[near] += weights[light]
        share, gap = weights[light] / weights[near], means[light] - means[near]
        means[near] += share * gap
        covariances[near] += share * (covariances[light] - covariances[near])
        covariances[near] += share * (1 - share) * np.outer(gap, gap)
        weights, means, covariances = (
            np.delete(array, light, axis=0) for array in (weights, means, covariances)
        )
    return Gaussians(weights, means, covariances)
