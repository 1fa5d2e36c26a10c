"""Estimate pair tables from noisy ones, which each run may have binned in its own way."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.points.raking import raked
from sketchlearn.privacy.binning import bin_of_bucket
from sketchlearn.sketching.domains import Domains
from sketchlearn.summaries.pairs import Binning, Pairs

# An entry's logarithmic ratio to its expected count has a Student prior, on this grid. Each table
# takes the width under which its noisy entries are likeliest.
LOG_RATIOS = np.linspace(-6, 5, 45)
WIDTHS = np.geomspace(0.04, 2.5, 9)[:, None]
FREEDOM = 4  # degrees of it; so few give tails that let a strong tie through
_PRIORS = (1 + ((LOG_RATIOS + WIDTHS**2 / 2) / WIDTHS) ** 2 / FREEDOM) ** (-(FREEDOM + 1) / 2)
_PRIORS *= np.exp(-np.maximum(LOG_RATIOS, 0) / 2)  # the margins leave room for few large ratios
_PRIORS /= _PRIORS.sum(axis=1, keepdims=True)
LINKS = 4  # third columns that are tried as the link between two others


@dataclass(frozen=True, eq=False)
class NoisyPairs:
    """All the tables as one symmetric matrix, bins × bins, and the variance of each entry."""

    binning: Binning
    counts: Array
    variances: Array

    @classmethod
    def of(cls, pairs: Pairs, variance: float) -> "NoisyPairs":
        upper = pairs.upper_matrix()
        return cls(pairs.binning, upper + upper.T, np.full(upper.shape, variance))

    @cached_property
    def spans(self) -> dict[str, slice]:
        ends = itertools.pairwise(np.cumsum([0, *self.binning.sizes]).tolist())
        return dict(zip(self.binning.columns, itertools.starmap(slice, ends), strict=True))

    def rebinned(
        self, binning: Binning, domains: Domains, buckets: Mapping[str, Array]
    ) -> "NoisyPairs":
        """Each bin is shared among the new ones, in proportion to the `buckets` they share."""
        shares, start = np.zeros((len(self.counts), binning.sizes.sum())), 0
        for name, size in zip(binning.columns, binning.sizes.tolist(), strict=True):
            old, new = (bin_of_bucket(own, name, domains[name]) for own in (self.binning, binning))
            overlap = shares[self.spans[name], start : start + size]
            np.add.at(overlap, (old, new), buckets[name] + 1e-9)
            overlap /= or_one(overlap.sum(axis=1, keepdims=True))
            start += size
        variances = shares.T**2 @ self.variances @ shares**2
        return NoisyPairs(binning, shares.T @ self.counts @ shares, variances)

    def __add__(self, other: "NoisyPairs") -> "NoisyPairs":
        return NoisyPairs(
            self.binning, self.counts + other.counts, self.variances + other.variances
        )

    def margin(self, name: str, used: Mapping[str, Array]) -> tuple[Array, Array]:
        """What its tables say of a column's bins: the precision, and that times the counts."""
        precision, weighted = np.zeros((2, len(used[name])))
        for other, span in self.spans.items():
            if other != name:
                block = self.spans[name], span
                weight = 1 / np.maximum(self.variances[block] @ used[other], 1e-12)
                precision += weight
                weighted += weight * (self.counts[block] @ used[other])
        return precision, weighted


class DenoisedPairs(Pairs):
    """Tables with these margins. They take a while, so they are worked out when first read."""

    _noisy: NoisyPairs
    _margins: Sequence[Array]

    def __init__(self, noisy: NoisyPairs, margins: Sequence[Array]) -> None:
        vars(self).update(binning=noisy.binning, _noisy=noisy, _margins=margins)

    @cached_property
    def counts(self) -> Array:
        """Each table is first pulled towards independence, and then towards its best link."""
        margins, pairs = self._margins, list(self.binning.starts)
        rows, spans = margins[0].sum(), list(self._noisy.spans.values())
        first, dependence = {}, np.zeros((len(margins),) * 2)
        for j, k in pairs:
            independent = np.outer(margins[j], margins[k]) / rows
            table = self._posterior(j, k, spans, [independent])
            first[j, k], first[k, j] = table, table.T
            dependence[j, k] = dependence[k, j] = np.abs(table - independent).sum()
        tables = []
        for j, k in pairs:
            strengths = dependence[j] * dependence[k]
            links = [m for m in np.argsort(-strengths)[:LINKS].tolist() if strengths[m] > 0]
            centres = [first[j, m] / or_one(margins[m]) @ first[m, k] for m in links]
            independent = np.outer(margins[j], margins[k]) / rows
            tables.append(self._posterior(j, k, spans, [independent, *centres]).ravel())
        return np.concatenate([*margins, *tables])

    def _posterior(self, j: int, k: int, spans: Sequence[slice], centres: Sequence[Array]) -> Array:
        """The posterior mean of one table, around whichever centre fits it best."""
        down, across, block = self._margins[j], self._margins[k], (spans[j], spans[k])
        live = np.outer(down, across) > 0
        noisy = self._noisy.counts[block][live]
        variances = np.maximum(self._noisy.variances[block][live], 1e-6)
        expected = np.array([centre[live] for centre in centres])[..., None]
        values = np.minimum(
            expected * np.exp(LOG_RATIOS), np.minimum.outer(down, across)[live, None]
        )
        # Each of these values stands for a stretch around it, which may be wider than the noise.
        spreads = variances[:, None] + (values * (LOG_RATIOS[1] - LOG_RATIOS[0])) ** 2 / 12
        likelihood = np.exp(-((noisy[:, None] - values) ** 2) / (2 * spreads)) / np.sqrt(spreads)
        evidence = np.log(likelihood @ _PRIORS.T + 1e-300).sum(axis=1)
        centre, width = np.unravel_index(evidence.argmax(), evidence.shape)
        weights = likelihood[centre] * _PRIORS[width] + 1e-300
        within = noisy[:, None] + (values - noisy[:, None])[centre] * (
            variances[:, None] / spreads[centre]
        )
        table = np.zeros(live.shape)
        table[live] = np.maximum((weights * within).sum(axis=1) / weights.sum(axis=1), 1e-9)
        return raked(table, down, across)
