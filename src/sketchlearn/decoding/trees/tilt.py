"""Weights that bring rows from the trees to the exact pair tables and histograms.

Each tree looks at only some columns, and may have been thinned, or grown on unlike rows.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.corrections import pair_margin, rake_with_factors
from sketchlearn.sketching.profile import Profile
from sketchlearn.summaries.trees.variables import Variable

ROUNDS, DAMPING = 2, 0.7  # full steps would let the weights collapse onto a few rows
MOST_WORK = 15_000_000  # rows times tables in one round; the tables that are furthest off are taken
FEW_ROWS = 3000  # well under which a table's chance pattern is that of particular rows
LEAST_MISFIT = 1e-3  # in a table, as a squared relative error, for raking to it to be worthwhile


@dataclass(frozen=True, eq=False)
class Tilt:
    """A row's weight is the product of a factor for each of its bins, and for some pairs."""

    coarse: dict[int, Array]  # by the place of each variable that is a column: its bins' pair bins
    pairs: dict[tuple[int, int], Array]  # tables over the pair bins
    singles: dict[int, Array]
    most: float  # the largest weight among the rows that it was fitted to

    @classmethod
    def fitted(
        cls, variables: Sequence[Variable], bins: Array, profile: Profile, rows: float
    ) -> tuple["Tilt", Array]:
        """With the weights of the rows in `bins`. The tables were counted over so many `rows`."""
        columns = {k: own for k, own in enumerate(variables) if not own.part}
        binning = profile.pairs_of().binning
        coarse = {
            k: own.bins.within(binning[own.column.name]).astype(np.uint16)
            for k, own in columns.items()
        }
        pair_bins = {k: own.take(bins[k]) for k, own in coarse.items()}
        names = {k: own.column.name for k, own in columns.items()}
        wanted = _tables_to_meet(names, pair_bins, profile, rows)
        turns = [*wanted.items()] * ROUNDS
        margins = (pair_margin(pair_bins[j], pair_bins[k], table) for (j, k), table in turns)
        count = bins.shape[1]
        weights, steps = rake_with_factors(np.ones(count), margins, DAMPING, 0.5 / count)
        pairs = {
            pair: np.prod(steps[turn :: len(wanted)], axis=0).reshape(table.shape)
            for turn, (pair, table) in enumerate(wanted.items())
        }
        weights, singles = to_histograms(variables, bins, profile, weights)
        return cls(coarse, pairs, singles, float(weights.max())), weights

    def __call__(self, bins: Array) -> Array:
        """The weights of other rows from the same trees.

        The factors also fit the chance pattern of the first rows, and cancel only there. In a new
        row they can pile up until it outweighs all the others, so the weights are trimmed.
        """
        pair_bins = {k: own.take(bins[k]) for k, own in self.coarse.items()}
        weights = np.ones(bins.shape[1])
        for (j, k), table in self.pairs.items():
            entries, factors = pair_margin(pair_bins[j], pair_bins[k], table)
            weights *= factors.take(entries)
        for k, factors in self.singles.items():
            weights *= factors.take(bins[k])
        return np.minimum(weights, self.most)


def to_histograms(
    variables: Sequence[Variable], bins: Array, profile: Profile, weights: Array
) -> tuple[Array, dict[int, Array]]:
    """Weights that give each column its exact counts, and the factors of each variable's bins."""
    # A category that has turned into free text has no counts.
    counted = {
        k: profile.columns[own.column.name].by_bin(own.bins)
        for k, own in reversed(list(enumerate(variables)))
        if not own.part and own.column.name in profile.columns
    }
    margins = ((bins[k].astype(np.intp), counts) for k, counts in counted.items())
    weights, steps = rake_with_factors(weights, margins)
    return weights, dict(zip(counted, steps, strict=True))


def _tables_to_meet(
    names: dict[int, str], pair_bins: dict[int, Array], profile: Profile, rows: float
) -> dict[tuple[int, int], Array]:
    """The tables that the rows miss, with those that they miss most last.

    A table is trusted over the trees only as far as its counts allow, or its sampling noise would
    lead back to the real rows. Each entry's ratio to the trees' count has a gamma prior, whose
    variance is the table's misfit.
    """
    pairs, places = profile.pairs_of(), {name: k for k, name in names.items()}
    drawn = pairs.binning.count(np.array([pair_bins[places[n]] for n in pairs.binning.columns]))
    count, found = len(next(iter(pair_bins.values()))), []
    for (j, first), (k, second) in itertools.combinations(names.items(), 2):
        counts = pairs.table(first, second)
        counts, expected = counts * rows / counts.sum(), drawn.table(first, second) * rows / count
        # The squared gaps over the squared counts. With few rows, what chance gives is taken off.
        weights = 1 / (expected + 1)
        excess = (counts - expected) ** 2 - expected * FEW_ROWS / (FEW_ROWS + rows)
        misfit = float(np.vdot(weights, excess) / np.vdot(weights, expected**2))
        if misfit > LEAST_MISFIT:
            prior = expected + 1e-3
            found.append((misfit, (j, k), prior * (counts + 1 / misfit) / (prior + 1 / misfit)))
    found.sort(key=lambda own: own[0])
    return {pair: table for _, pair, table in found[-max(MOST_WORK // count, 1) :]}
