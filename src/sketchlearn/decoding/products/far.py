"""The far rows of a mixed table, from the features.

The pair tables put a far row in the outermost bins, among thousands of ordinary ones, so they lose
which far values go together. The outer shells keep that, and k-means' cost can rest on it.
"""

from dataclasses import dataclass, replace

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.corrections import into_buckets
from sketchlearn.decoding.density.density import (
    COMPONENTS,
    LIGHT_SHELL,
    Density,
    decode_densities,
)
from sketchlearn.decoding.subset import Subset
from sketchlearn.points.kmeans import Cloud
from sketchlearn.sketching.profile import Profile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.protocol import total
from sketchlearn.tables.batch import Batch, join

MOST_DONORS = 500  # rows whose dates and levels the far rows choose among
FAR_SHARE = 0.5  # of the drawn rows


@dataclass(frozen=True)
class FarRows:
    """A row is far if one of its numbers is outside `low` to `high`, the heavy shells' range."""

    density: Density  # of the light shells
    low: Array
    high: Array
    profile: Profile

    @classmethod
    def of(cls, sketch: Sketch, subset: Subset, rng: np.random.Generator) -> "FarRows | None":
        """Of one of the subset's sketches. None if it has no light shell, or no heavy one."""
        numbers, most = subset.select(subset.schema.numbers), LIGHT_SHELL * sketch.weight
        shells = [part.moments for part in sketch.parts] if subset.schema.numbers else []
        heavy = [moments for moments in shells if moments.weight > most]
        if len(heavy) in (0, len(shells)):
            return None
        own = replace(numbers, sketches=(sketch,), population=numbers)
        (density,) = decode_densities(own, COMPONENTS, rng, most_weight=most)
        ordinary = total(heavy).select(numbers.indices(sketch))
        return cls(density, ordinary.low, ordinary.high, sketch.profile)

    def put_in(self, rows: Batch, rng: np.random.Generator, replicate: int) -> Batch:
        """The rows, with their far ones replaced. The total weight stays the same."""
        allotted = self.density.replicates[replicate].allotted(int(FAR_SHARE * len(rows)))
        drawn = join([Batch.of_numbers(*shell.draw(size, rng)) for shell, size in allotted])
        if self.density.basis is not None:
            drawn = self._on_histograms(drawn, rows, rng)
        far, is_far = drawn.take(self._are_far(drawn)), self._are_far(rows)
        if not len(far) or is_far.all():
            return rows
        # Each far row takes its dates and levels from the most alike of those that it replaces.
        donors = rows.take(is_far) if is_far.any() else rows
        donors = donors.take(rng.permutation(len(donors))[:MOST_DONORS])
        nearest = Cloud(self._placed(far), far.weights_or_empty).labels(self._placed(donors))
        far = replace(donors.take(nearest), numbers=far.numbers, weights=far.weights)
        ordinary = rows.take(~is_far)
        weights = ordinary.weights_or_empty
        left = rows.weights_or_empty.sum() - far.weights_or_empty.sum()
        return join([replace(ordinary, weights=weights * left / weights.sum()), far])

    def _on_histograms(self, drawn: Batch, rows: Batch, rng: np.random.Generator) -> Batch:
        """A wide table's features blur whatever lies off their directions, such as one column's
        spikes. The ordinary rows stand beside the drawn ones, so that those get their ranks."""
        ordinary = rows.take(~self._are_far(rows))
        left = rows.weights_or_empty.sum() - drawn.weights_or_empty.sum()
        own = ordinary.weights_or_empty
        weights = np.r_[drawn.weights_or_empty, own * left / or_one(own.sum())]
        columns = zip(np.r_[drawn.numbers, ordinary.numbers].T, self.density.columns, strict=True)
        moved = [into_buckets(x, weights, self.profile.continuous(n), rng) for x, n in columns]
        return replace(drawn, numbers=np.transpose(moved)[: len(drawn)])

    def _are_far(self, rows: Batch) -> Array:
        return np.any((rows.numbers < self.low) | (rows.numbers > self.high), axis=1)

    def _placed(self, rows: Batch) -> Array:
        """Each number's place in the ordinary range, from 0 to 1."""
        places = (self.density.filled(rows.numbers) - self.low) / or_one(self.high - self.low)
        return np.nan_to_num(places).clip(0, 1)
