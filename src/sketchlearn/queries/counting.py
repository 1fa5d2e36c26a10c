"""The rows in each group of a question, and the standard error of that.

The error has four parts. The real rows of a mixed stratum fall in or out by chance. So do the
pool's. The pool may be wrong, by a share of what it was trusted with. And privacy adds noise.
benchmarks/queries.py shows that these shares give intervals that cover the truth.
"""

from typing import NamedTuple

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.queries.facets import OUT
from sketchlearn.queries.strata import Strata
from sketchlearn.synthesis.stand_ins import stand_in_count

# The relative error of the pool's count within mixed strata, by its source. The products know less
# than the trees, and a density still less.
MISFITS = {"trees": 0.08, "placed": 0.2}
OTHER_MISFIT = 0.3
LOST_MISFIT = 3.0  # of columns that have piled into one bin, whose ties to the others are not known
# Events come in bursts and share their moments, so about so many rows fall in a period together.
BURST = 4
# Of a count that was made on drawn rows, which had been raked to others like it.
REBUILT_MISFIT = 0.01
# How far a pair table typically lies from what a private sketch falls back on, relative to the
# smallest of the four counts that a question cuts it into.
DEPENDENCE = 0.45
NOISE_MARGIN = 1.25  # on the noise, for the bias that taking it out leaves behind
UNSEEN_ROWS = 1.5  # that a group may have in truth, for none in the pool
Z = 1.96  # standard errors in half of a 95% interval


class ByGroup(NamedTuple):
    """A figure of each group, and its standard error."""

    values: Array
    errors: Array


def misfit(strata: Strata, *more: str) -> float:
    """For a question about the strata's columns, and any others that are named."""
    profile, names = strata.sketch.profile, {*(own.column.name for own in strata.facets), *more}
    if len(names) > 1 and profile.crowded & names:
        return LOST_MISFIT
    seen = max((strata.pool.error(name) for name in names if profile.is_paired(name)), default=0)
    return MISFITS.get(strata.pool.source, OTHER_MISFIT) + profile.pair_noise + LOST_MISFIT * seen


def counts(strata: Strata) -> ByGroup:
    sketch, values = strata.sketch, strata.summed(strata.counts)
    variances = np.zeros(len(values))
    if strata.is_mixed.any():
        hits, row = strata.hits, sketch.weight / sketch.count.effective_rows
        mixed = strata.is_mixed[hits.strata]
        entries, weights = (
            hits.groups[mixed] * len(strata.counts) + hits.strata[mixed],
            hits.weights[mixed],
        )
        entries, places = np.unique(entries, return_inverse=True)
        groups, own = np.divmod(entries, len(strata.counts))
        found = np.bincount(places, weights)
        # A stratum is most in doubt when half of it counts.
        doubt = np.bincount(groups, found * (1 - found / strata.counts[own]).clip(0.1), len(values))
        is_timed = any(own.column.kind == "date" and not own.is_by_value for own in strata.facets)
        each = row * (BURST if is_timed else 1) + sketch.weight / strata.pool.count
        values = values + np.bincount(groups, found, len(values))
        variances = (doubt + UNSEEN_ROWS * each) * each + (misfit(strata) * doubt) ** 2
        variances += strata.unpooled**2 / 4 / len(values)
        variances = np.minimum(variances, (strata.counts @ strata.is_mixed / Z) ** 2)
    if share := strata.rebuilt_share:
        doubt = share * np.minimum(values, sketch.weight - values).clip(0)
        row = sketch.weight / min(sketch.count.effective_rows, stand_in_count(sketch, strata.share))
        variances += (doubt + UNSEEN_ROWS * row) * row + (REBUILT_MISFIT * doubt) ** 2
    if sketch.privacy:
        variances += NOISE_MARGIN**2 * _privacy_variances(strata, values)
    return ByGroup(values, np.sqrt(variances))


def _privacy_variances(strata: Strata, values: Array) -> Array:
    sketch, columns = strata.sketch, [strata.sketch.profile[name] for name in strata.names]
    overall = sketch.rows_variance * (values / sketch.weight) ** 2
    if not columns:
        return overall
    # What a group has of each stratum is taken to be the same share of all that count.
    used = np.count_nonzero(strata.labels != OUT)
    covered = np.maximum(
        strata.summed(np.ones(len(strata.counts))), used * values / or_one(values.sum())
    )
    covered = np.minimum(covered, np.count_nonzero(strata.counts) - covered).clip(1)
    if len(columns) == 1:
        return overall + covered * columns[0].count_variance
    assert sketch.pair_counts is not None
    noise = covered * sketch.pair_counts.table(*strata.names).variance.mean()
    facets = [own for own in strata.facets if own.column.name in strata.names]
    down, across = (sketch.weight * own.share for own in facets)
    corners = np.array(
        [values, down - values, across - values, sketch.weight - down - across + values]
    )
    expected = down * across / sketch.weight
    prior = (
        DEPENDENCE
        * np.maximum(
            np.abs(corners).min(axis=0), expected * (1 - max(down, across) / sketch.weight)
        )
    ) ** 2
    margins = sum(
        own.column.count_variance
        * min(np.count_nonzero(own.of_pieces != OUT) / len(own.names), len(own.weights) / 2)
        * (values / max(sketch.weight * own.share, 1)).clip(0, 1) ** 2
        for own in facets
    )
    return overall + margins + noise * prior / or_one(noise + prior)
