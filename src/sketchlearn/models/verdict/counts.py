"""Checks of the pair tables, and of drawn rows against the sketch's counts and moments."""

import itertools

import numpy as np
import scipy  # its slow parts load only when used, so k-means does not wait for them

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import listing
from sketchlearn.decoding.trees.source import TreeSource
from sketchlearn.models.verdict.fits import Fit, MixtureFit, RowsFit
from sketchlearn.models.verdict.remedies import DRIFT_REMEDY
from sketchlearn.models.verdict.verdict import Check
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.summaries.pairs import rank_correlation

NOISE_DEVIATIONS = 3  # standard errors of a correlation that are put down to sampling noise


def pair_noise(fit: Fit, limit: float) -> Check | None:
    """In total variation. Past the limit, little but the strongest ties survives."""
    if not fit.from_tables or not (noise := fit.subset.pair_noise):
        return None
    reason = f"privacy noise blurs the pair tables by {noise:.0%} (limit {limit:.0%})"
    helps = "more rows, fewer columns, a larger ε or a δ would help"
    return Check("pair_noise", noise, limit, reason, helps)


def crowded(fit: Fit, limit: float) -> Check | None:
    """What the fit has at stake in columns that have piled into one bin."""
    if not fit.from_tables:
        return None
    names = listing(fit.subset.crowded)
    reason = f"the rows have drifted past the plan's bins in {names}, which hides what goes with it"
    return Check("drift", fit.crowded_stake, limit, reason, DRIFT_REMEDY)


def missed_spread(fit: MixtureFit, limit: float) -> Check | None:
    """The share of its gain in log-likelihood that a mixture loses by understating the covariance.

    A few rows that break a tight relation between columns escape the features and the pair tables,
    and a mixture that has not seen them gives them next to no likelihood. A wide table's mixture
    allows for such rows, unless it is from the trees and tied, with no one component to widen.
    """
    moments, scale, points = fit.space.moments, fit.space.coordinates.scale, fit.points
    is_full = fit.kind in ("full", "tied")
    is_exposed = len(scale) <= NARROW or (fit.kind == "tied" and isinstance(fit.source, TreeSource))
    if not (is_full and is_exposed) or fit.is_noisy or moments.directions is not None:
        return None
    exact = moments.covariance / np.outer(scale, scale)
    blur = np.diag(fit.floor + 1e-9 * exact.diagonal())
    ratios = scipy.linalg.eigvalsh(exact + blur, points.covariance + blur).clip(1)
    missed = float(np.sum(ratios - 1 - np.log(ratios)) / 2 / fit.at_stake)
    reason = (
        f"along one direction the rows have {ratios.max():.0f} times the model's variance, as when "
        "a few break a tight relation between columns"
    )
    helps = "a larger --reg-covar would allow for them"
    return Check("missed_spread", missed, limit, reason, helps)


def _beyond_chance(fit: RowsFit, found: Array, wanted: Array) -> float:
    """The total variation between two tables, less what two samples of such sizes may have."""
    found, wanted = found / found.sum(), wanted / wanted.sum()
    variances = found * (1 / len(fit.rows) + 1 / fit.subset.effective_rows)
    chance = np.minimum(np.sqrt(2 / np.pi * variances), 2 * found)
    return float(np.sum(np.abs(found - wanted) - chance) / 2 - 0.3 / fit.subset.effective_rows**0.5)


def column_error(fit: RowsFit, limit: float) -> Check:
    """The total variation in the number or date that is furthest from its own counts.

    A category's lone levels are hidden on purpose, and nothing else can move its counts.
    """
    names = fit.subset.schema.continuous
    errors = [(_beyond_chance(fit, *map(np.diag, fit.tables(n, n))), n) for n in names]
    error, name = max(errors, default=(0.0, ""))
    reason = f"the rows miss the counts of {name} by {error:.0%} (limit {limit:.0%})"
    return Check("column_error", error, limit, reason)


def pair_error(fit: RowsFit, limit: float) -> Check:
    """The mean total variation between the rows' pair tables and the sketch's."""
    errors = [
        _beyond_chance(fit, *fit.tables(*pair)) for pair in itertools.combinations(fit.shown, 2)
    ]
    error = float(np.mean(errors or 0))
    reason = f"the rows miss the pair tables by {error:.1%} (limit {limit:.0%})"
    return Check("pair_error", error, limit, reason, "fewer columns are easier to match")


def correlation_error(fit: RowsFit, limit: float) -> Check:
    """The root mean square error in the rank correlations, beyond their sampling noise.

    Ranks are used because a few rows of a long tail decide an ordinary correlation.
    """
    errors = []
    for pair in itertools.combinations(fit.subset.schema.continuous, 2):
        found, wanted = (own[:-1, :-1] for own in fit.tables(*pair))
        present = wanted.sum() / fit.subset.weight
        if found.any() and present and not fit.subset.pair_noise:  # noisy ones are only rough
            noise = np.sqrt((1 / len(fit.rows) + 1 / fit.subset.effective_rows) / present)
            gap = abs(rank_correlation(found) - rank_correlation(wanted))
            errors.append(max(gap - NOISE_DEVIATIONS * noise, 0))
    error = float(np.sqrt(np.mean(np.square(errors or 0))))
    reason = f"correlations are off by {error:.2f} (limit {limit})"
    return Check("correlation_error", error, limit, reason)
