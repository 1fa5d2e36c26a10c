"""Checks of the pair tables, and of drawn rows against the sketch's counts and moments."""

import numpy as np
import scipy  # its slow parts load only when used, so k-means does not wait for them

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import listing
from sketchlearn.models.verdict.fits import Fit, MixtureFit, RowsFit
from sketchlearn.models.verdict.remedies import DRIFT_REMEDY
from sketchlearn.models.verdict.verdict import Check
from sketchlearn.summaries.encoder import NARROW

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
    reason = f"the rows have drifted past the first sketch's bins in {names}, whose ties are lost"
    return Check("drift", fit.crowded_stake, limit, reason, DRIFT_REMEDY)


def missed_spread(fit: MixtureFit, limit: float) -> Check | None:
    """The share of its gain in log-likelihood that a mixture loses by understating the covariance.

    A few rows that break a tight relation between columns escape the features and the pair tables,
    and a mixture that has not seen them gives them next to no likelihood.
    """
    moments, scale, points = fit.space.moments, fit.space.coordinates.scale, fit.points
    noisy = fit.density and fit.density.shells[0].noise
    if not fit.full or noisy or len(scale) > NARROW or moments.directions is not None:
        return None
    exact = moments.covariance / np.outer(scale, scale)
    blur = np.diag(fit.floor + 1e-9 * exact.diagonal())
    ratios = scipy.linalg.eigvalsh(exact + blur, points.covariance + blur).clip(1)
    missed = float(np.sum(ratios - 1 - np.log(ratios)) / 2 / fit.at_stake)
    reason = (
        f"along one direction the rows have {ratios.max():.0f} times the model's variance, as when "
        "a few break a tight relation between columns"
    )
    return Check(
        "missed_spread", missed, limit, reason, "a larger --reg-covar would allow for them"
    )


def pair_error(fit: RowsFit, limit: float) -> Check:
    """The mean total variation between the pair tables and those decoded."""
    reason = f"the rows miss the pair tables by {fit.pair_error:.1%} (limit {limit:.0%})"
    return Check("pair_error", fit.pair_error, limit, reason, "fewer columns are easier to match")


def correlation_error(fit: RowsFit, limit: float) -> Check:
    """The root mean square error in the numbers' correlations, beyond their sampling noise."""
    error = 0.0
    if fit.numbers.shape[1] > 1 and not fit.subset.pair_noise:  # noisy ones are only rough
        moments = fit.subset.moments
        scores = np.nan_to_num((fit.numbers - moments.mean) / or_one(np.sqrt(moments.variance)))
        found, wanted = (_correlations(own) for own in (np.cov(scores.T), moments.covariance))
        gaps = np.abs(found - wanted)[np.triu_indices(len(found), 1)]
        beyond = np.maximum(gaps - NOISE_DEVIATIONS / moments.effective_rows**0.5, 0)
        error = float(np.sqrt(np.mean(beyond**2)))
    reason = f"correlations are off by {error:.2f} (limit {limit})"
    return Check("correlation_error", error, limit, reason)


def _correlations(covariance: Array) -> Array:
    spread = or_one(np.sqrt(np.maximum(covariance.diagonal(), 0)))
    return covariance / np.outer(spread, spread)
