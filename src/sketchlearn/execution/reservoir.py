"""A uniform sample of a stream of rows, in bounded memory."""

from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.tables.batch import Batch, join

FEW_LEVELS = 256


class Reservoir:
    """Keeps the rows with the smallest random keys."""

    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self.capacity = capacity
        self.seen = 0
        self._rng, self._threshold = rng, 1.0
        self._batches: list[Batch] = []
        self._keys: list[Array] = []
        self._held = 0

    def add(self, batch: Batch) -> None:
        self.seen += len(batch)
        self._keep(batch, self._rng.random(len(batch)))

    def branch(self) -> "Reservoir":
        """An empty one for another thread to fill. What it need not keep is left out at once."""
        branch = Reservoir(self.capacity, self._rng.spawn(1)[0])
        branch._threshold = self._threshold
        return branch

    def absorb(self, other: "Reservoir") -> None:
        """Take in a sample of other rows, whose keys came from another generator."""
        self.seen += other.seen
        for batch, keys in zip(other._batches, other._keys, strict=True):
            self._keep(batch, keys)

    def _keep(self, batch: Batch, keys: Array) -> None:
        if np.count_nonzero(keys < self._threshold) > self.capacity:
            self._threshold = np.partition(keys, self.capacity)[self.capacity]
        if len(chosen := np.flatnonzero(keys < self._threshold)):
            some = batch.take(chosen)
            # Where there are many, the levels of the rows that were not chosen are let go.
            categories = tuple(
                c.used() if len(c.levels) > FEW_LEVELS else c for c in some.categories
            )
            self._batches.append(replace(some, categories=categories, before=0))
            self._keys.append(keys[chosen])
            self._held += len(chosen)
        if self._held > 1.5 * self.capacity:
            self.sample()

    def sample(self) -> Batch:
        batch, keys = join(self._batches), np.concatenate(self._keys)
        if len(keys) > self.capacity:
            self._threshold = min(np.partition(keys, self.capacity)[self.capacity], self._threshold)
            batch, keys = batch.take(keys < self._threshold), keys[keys < self._threshold]
        self._batches, self._keys, self._held = [batch], [keys], len(keys)
        return batch
