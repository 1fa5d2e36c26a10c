"""The counts of a private sketch, from all its runs' histograms and pair tables together."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.privacy.histograms import HistogramEstimates
from sketchlearn.privacy.pairs import DenoisedPairs, measured_margin
from sketchlearn.privacy.release import NoisyTables, Release, as_one_measure
from sketchlearn.sketching.domains import Domains
from sketchlearn.sketching.pair_counts import PairCounts
from sketchlearn.sketching.planning.noisy_bins import bucket_runs, choose_binning
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.pairs import Binning, Pairs
from sketchlearn.summaries.protocol import total
from sketchlearn.tables.schema import Schema

REFERENCE_ENTRIES = 25  # of the table by which the noise in all the pair tables is stated
# Of the count of a bin in its histogram, so that noisy pair tables cannot empty it.
LEAST_KEPT = 0.05


@dataclass(frozen=True, eq=False)
class Estimates:
    """Estimates from a release whose groups are pooled. None of this costs any privacy."""

    schema: Schema
    domains: Domains
    release: Release

    @cached_property
    def histograms(self) -> dict[str, Counts]:
        """Runs share their buckets, so their histograms add."""
        runs = self.release.tables
        return {
            name: Counts.of(
                sum((run.histograms[name][0] for run in runs), np.zeros(self.domains[name].size)),
                sum(run.variances[name] for run in runs),
                any(run.laplace for run in runs),
            )
            for name in self.schema.names
        }

    @cached_property
    def rows(self) -> tuple[float, float]:
        """The number of rows, and its variance. The total of each table is one more measure."""
        counted = float(self.release.sums[0, 0]), float(self.release.variances[0, 0])
        if not self.release.is_tabulated:
            return counted
        totals = np.sum([run.rows for run in self.release.tables], axis=0)
        return as_one_measure([counted, (totals[0], totals[1])])

    @cached_property
    def _rough(self) -> HistogramEstimates:
        return HistogramEstimates(self.histograms, self.domains, *self.rows)

    @property
    def draws(self) -> Mapping[str, Array]:
        """For error bars, other `counts` that each column's histogram allows as well."""
        return self._rough.draws

    @cached_property
    def noisy_pairs(self) -> PairCounts | None:
        """The runs' tables, added up in one set of bins."""
        runs = self.release.tables
        if not self.release.is_tabulated or not all(run.binning for run in runs):
            return None
        if len(runs) == 1:
            return _noisy_pairs(runs[0])
        binnings = [run.binning for run in runs if run.binning]
        if len({frozenset(own.columns) for own in binnings}) > 1:
            return None
        binning = self.common_binning(sum(run.pair_variance for run in runs) ** 0.5, binnings[0])
        return total(
            _noisy_pairs(run).rebinned(binning, self.domains, run.estimated) for run in runs
        )

    def common_binning(self, deviation: float, like: Binning) -> Binning:
        runs = bucket_runs(self.schema.select(like.columns), self.domains, 1)
        return choose_binning(self.schema, self.domains, runs, self._rough.counts, deviation)

    @cached_property
    def bins(self) -> dict[str, Array]:
        """For each paired column, the bin of each bucket."""
        bins = self.noisy_pairs.binning.bins if self.noisy_pairs else {}
        return {n: bins[n](self.domains[n].examples) for n in self.schema.by_kind if n in bins}

    @cached_property
    def counts(self) -> Mapping[str, Array]:
        """Each column's buckets, scaled within each bin to what all the tables say of that bin."""
        found, pairs = dict(self._rough.counts), self.noisy_pairs
        if pairs is None:
            return found
        margins = {name: np.bincount(bins, found[name]) for name, bins in self.bins.items()}
        used = {name: own > 0 for name, own in margins.items()}
        for name, bins in self.bins.items():
            rough, margin, rows = found[name], margins[name], max(self.rows[0], 1.0)
            own = 1 / (self.histograms[name].deviation ** 2 * or_one(np.bincount(bins, rough > 0)))
            precision, weighted = measured_margin(pairs, name, used)
            blend = np.maximum((own * margin + weighted) / (own + precision), LEAST_KEPT * margin)
            counts = rough * (blend / or_one(margin))[bins]
            found[name] = counts * rows / counts.sum()
        return found

    @property
    def pairs(self) -> Pairs | None:
        if self.noisy_pairs is None:
            return None
        margins = [np.bincount(bins, self.counts[n]) for n, bins in self.bins.items()]
        return DenoisedPairs(self.noisy_pairs, margins)

    @property
    def pair_noise(self) -> float:
        """The total variation that the noise would add to a small pair table."""
        deviation = sum(run.pair_variance for run in self.release.tables) ** 0.5
        return min(REFERENCE_ENTRIES * deviation / np.sqrt(2 * np.pi) / max(self.rows[0], 1.0), 1.0)


def _noisy_pairs(run: NoisyTables) -> PairCounts:
    assert run.binning is not None
    counts = np.r_[np.zeros(run.binning.sizes.sum()), run.pairs[0]]
    return PairCounts.of(Pairs(run.binning, counts), run.pair_variance, run.laplace)
