"""Estimate pair tables from noisy ones, which each run may have binned in its own way."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.points.raking import raked
from sketchlearn.sketching.pair_counts import PairCounts
from sketchlearn.summaries.pairs import Pairs

# An entry's logarithmic ratio to its expected count has a Student prior, on this grid. Each table
# takes the width under which its noisy entries are likeliest.
LOG_RATIOS = np.linspace(-6, 5, 45)
WIDTHS = np.geomspace(0.04, 2.5, 9)[:, None]
FREEDOM = 4  # degrees of it; so few give tails that let a strong tie through
_PRIORS = (1 + ((LOG_RATIOS + WIDTHS**2 / 2) / WIDTHS) ** 2 / FREEDOM) ** (-(FREEDOM + 1) / 2)
_PRIORS *= np.exp(-np.maximum(LOG_RATIOS, 0) / 2)  # the margins leave room for few large ratios
_PRIORS /= _PRIORS.sum(axis=1, keepdims=True)
LINKS = 4  # third columns that are tried as the link between two others


def measured_margin(pairs: PairCounts, name: str, used: Mapping[str, Array]) -> tuple[Array, Array]:
    """What its tables say of a column's bins: the precision, and that times the counts."""
    precision, weighted = np.zeros((2, len(used[name])))
    for other in pairs.binning.columns:
        if other != name:
            table = pairs.table(name, other)
            weight = 1 / np.maximum(table.variance @ used[other], 1e-12)
            precision += weight
            weighted += weight * (table.values @ used[other])
    return precision, weighted


class DenoisedPairs(Pairs):
    """Tables with these margins. They take a while, so they are worked out when first read."""

    _noisy: PairCounts
    _margins: Sequence[Array]

    def __init__(self, noisy: PairCounts, margins: Sequence[Array]) -> None:
        vars(self).update(binning=noisy.binning, _noisy=noisy, _margins=margins)

    @cached_property
    def counts(self) -> Array:
        """Each table is first pulled towards independence, and then towards its best link."""
        margins, pairs = self._margins, list(self.binning.starts)
        rows, spans = margins[0].sum(), list(self.binning.spans.values())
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
        noisy = self._noisy.counts.values[block][live]
        variances = np.maximum(self._noisy.counts.variance[block][live], 1e-6)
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
