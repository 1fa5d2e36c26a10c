"""All the pair tables of a sketch as they were measured, with the variance of each entry."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.sketching.domains import Domains
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.pairs import Binning, Pairs


@dataclass(frozen=True, eq=False)
class PairCounts:
    """The tables are the blocks of one symmetric matrix, bins × bins, at `binning.spans`."""

    binning: Binning
    counts: Counts

    @classmethod
    def of(cls, pairs: Pairs, variance: float = 0.0, laplace: bool = False) -> "PairCounts":
        upper = pairs.upper_matrix()
        return cls(pairs.binning, Counts.of(upper + upper.T, variance, laplace))

    def __add__(self, other: "PairCounts") -> "PairCounts":
        return PairCounts(self.binning, self.counts + other.counts)

    def table(self, first: str, second: str) -> Counts:
        return self.counts[self.binning.spans[first], self.binning.spans[second]]

    def rebinned(
        self, binning: Binning, domains: Domains, buckets: Mapping[str, Array]
    ) -> "PairCounts":
        """Each bin is shared among the new ones, in proportion to the `buckets` they share."""
        shares = np.zeros((self.binning.sizes.sum(), binning.sizes.sum()))
        for name, span in binning.spans.items():
            old, new = (own[name](domains[name].examples) for own in (self.binning, binning))
            overlap = shares[self.binning.spans[name], span]
            np.add.at(overlap, (old, new), buckets[name] + 1e-9)
            overlap /= or_one(overlap.sum(axis=1, keepdims=True))
        values = shares.T @ self.counts.values @ shares
        variance = shares.T**2 @ np.ascontiguousarray(self.counts.variance) @ shares**2
        return PairCounts(binning, Counts(values, variance, self.counts.laplace))
