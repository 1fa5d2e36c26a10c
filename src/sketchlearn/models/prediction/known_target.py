"""The moments of just those rows that have a target, from a sketch of all the rows.

Their means, and every column's covariance with the target, are exact. The sketch keeps the inputs'
covariance only over all the rows, so it is corrected by what is known of those with a target.
"""

from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.subset import Subset
from sketchlearn.summaries.moments import Moments

ROUNDS = 3  # of matching each input's variance in turn


def moments_with_target(subset: Subset, moments: Moments, target: str) -> Moments:
    """`moments` are those of the subset's numbers. A missing input stands at its mean."""
    names = subset.schema.numbers
    place = names.index(target)
    if not (missing := moments.missing_share[place]):
        return moments
    if not (weight := moments.present[place]):
        raise InputError(f"{target} is missing in every row")
    covariance, shift = moments.covariance, np.zeros(len(names))
    if moments.pattern is not None:
        shift = moments.pattern[0][:, place] / weight
    # What lies between the rows with a target and those without is no part of either's spread.
    covariance = covariance - np.outer(shift, shift) * (1 - missing) / missing
    if subset.is_paired:
        variances = {
            k: _variance(subset, name, target, moments.mean[k])
            for k, name in enumerate(names)
            if k != place
        }
        covariance = _with_variances(covariance, variances, moments.variance)
    scatter = covariance * weight
    scatter[place] = scatter[:, place] = moments.scatter[place]
    count = replace(
        moments.count,
        rows=max(round(moments.rows * (1 - missing)), 1),
        weight=weight,
        square_weight=moments.count.square_weight * (1 - missing),
    )
    ranges = np.array([moments.low, moments.high])
    return Moments.complete(
        count, moments.mean + shift, scatter, ranges=ranges, fractions=moments.fractions
    )


def _variance(subset: Subset, name: str, target: str, mean: float) -> float:
    """Of one input, among the rows that have a target, from the pair table of the two."""
    bins = []
    for sketch in subset.sketches:
        pairs = sketch.profile.pairs_of(name, target)
        within = [own.moments() for own in sketch.profile.bin_histograms(name)]
        bins.append(np.c_[pairs.table(name, target)[:, :-1].sum(axis=1), [*within, (mean, 0)]])
    weights, means, variances = np.concatenate(bins).T
    offsets = means - np.average(means, weights=weights)
    return float(np.average(variances + offsets**2, weights=weights))


def _with_variances(covariance: Array, wanted: dict[int, float], overall: Array) -> Array:
    """Pearson's selection formula: when rows are chosen by one column, its variance changes, and
    the others keep their regression on it."""
    for _ in range(ROUNDS):
        for k, variance in wanted.items():
            if (own := covariance[k, k]) > 1e-9 * overall[k]:
                slopes = covariance[k] / own
                covariance = covariance + (variance - own) * np.outer(slopes, slopes)
    return covariance
