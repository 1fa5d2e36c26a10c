"""A uniform sample of a stream of rows, in bounded memory."""

from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.planning.calibration import sample_capacity
from sketchlearn.tables.batch import Batch, join


class Reservoir:
    """Keeps the rows with the smallest random keys."""

    def __init__(self, width: int, rng: np.random.Generator, capacity: int | None = None) -> None:
        self.capacity = capacity or sample_capacity(width)
        self.seen = 0
        self._rng, self._threshold = rng, 1.0
        self._batches: list[Batch] = []
        self._keys: list[Array] = []
        self._held = 0

    def add(self, batch: Batch) -> None:
        keys = self._rng.random(len(batch))
        chosen = np.flatnonzero(keys < self._threshold)
        self.seen += len(batch)
        if len(chosen):
            some = batch.take(chosen)
            # The levels of the rows that were not chosen are let go.
            categories = tuple(column.used() for column in some.categories)
            self._batches.append(replace(some, categories=categories))
            self._keys.append(keys[chosen])
            self._held += len(chosen)
        if self._held > 1.5 * self.capacity:
            self.sample()

    def absorb(self, other: "Reservoir") -> None:
        """Take in a sample of other rows, whose keys came from another generator."""
        self._batches, self._keys = self._batches + other._batches, self._keys + other._keys
        self.seen += other.seen
        if self.seen:
            self.sample()

    def sample(self) -> Batch:
        batch, keys = join(self._batches), np.concatenate(self._keys)
        if len(keys) > self.capacity:
            self._threshold = np.partition(keys, self.capacity)[self.capacity]
            batch, keys = batch.take(keys < self._threshold), keys[keys < self._threshold]
        self._batches, self._keys, self._held = [batch], [keys], len(keys)
        return batch
