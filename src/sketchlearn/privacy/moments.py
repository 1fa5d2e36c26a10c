"""The moments of a private sketch's numbers: its noisy sums, sharpened by its tables.

The sums are the better where the rows fill their bounds, and the tables where they do not, so each
figure is a mean of the two, weighted by their precisions. All is in z-scores, from −1 to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.privacy.estimates import Estimates
from sketchlearn.privacy.histograms import clearly_missing
from sketchlearn.privacy.release import lengths
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.sketching.domains import Range
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.fourier import Noise, Part
from sketchlearn.summaries.moments import Moments, symmetric
from sketchlearn.summaries.row_count import RowCount

UNKNOWN_CORRELATION = 0.5  # the size that one is taken to have, before any is measured


@dataclass(frozen=True, eq=False)
class Measured:
    """Some figures, and the variance of the error in each."""

    values: Array
    variances: Array

    def blended(self, other: "Measured") -> "Measured":
        share = self.variances / (self.variances + other.variances + 1e-300)
        return Measured(self.values + share * (other.values - self.values), other.variances * share)


@dataclass(frozen=True, eq=False)
class NoisyMoments:
    part: Part
    mean_errors: Array  # in the table's units
    deviation_errors: Array


def estimate_moments(
    encoder: Encoder, estimates: Estimates, count: RowCount, columns: Sequence[ContinuousProfile]
) -> NoisyMoments:
    """`columns` has what the histograms say, and is empty if the sketch has none."""
    release, rows, scale = estimates.release, count.weight, encoder.scale
    _, first, second, waves = np.split(release.sums[0], np.cumsum(lengths(encoder))[:-1])
    _, by_first, by_second, by_wave = release.variances[0] / rows**2
    by_count, second = estimates.rows[1] / rows**2, symmetric(second / rows, len(first))
    # A missing cell added nothing to the sums. Rows in format 1 had no such cell.
    histograms = [estimates.histograms[name] for name in encoder.columns]
    missing = [own.missing for own in columns] or list(map(clearly_missing, histograms))
    present = np.clip(1 - np.array(missing) / rows, 1 / rows, 1)
    by_present = (
        by_count + np.array([own.deviation**2 for own in histograms]) / rows**2 * (present < 1)
    ) / present**2

    direct = np.clip(first / rows / present, -1, 1)
    summed_mean = Measured(direct, by_first / present**2 + by_present * direct**2)
    prior = _from_histograms(encoder, columns)
    mean = summed_mean.blended(prior[0])
    squares = second.diagonal() / present
    error_variance = (
        by_second / present**2 + by_present * squares**2 + 4 * mean.values**2 * mean.variances
    )
    summed_variance = Measured(squares - mean.values**2, error_variance.copy())
    if columns:  # sums that cannot resolve so small a spread would only add their noise
        error_variance *= 1 + 4 * error_variance / np.maximum(prior[1].values, 1e-30) ** 2
    variance = Measured(squares - mean.values**2, error_variance).blended(prior[1])
    # No spread is known to be less than its own error, unless a histogram shows that.
    least = np.minimum(0.5 * np.sqrt(variance.variances), prior[1].values) + 1e-18
    spread = np.sqrt(np.clip(variance.values, least, 1))

    overlap, both = _overlap(estimates, encoder, present), np.outer(mean.values, mean.values)
    # Rows that lack one column may be unusual in another, which the sums cannot tell from this.
    lean = np.outer(mean.variances + ((1 - present) * mean.values) ** 2, spread**2)
    error_variance = by_second + np.outer(mean.variances, mean.values**2) + lean
    covariance = Measured(
        second - both * overlap, error_variance + error_variance.T - by_second + by_count * both**2
    )
    spread_of_all = spread * np.sqrt(present)
    unit = np.outer(spread_of_all, spread_of_all)
    if tabulated := _from_pairs(estimates, encoder, spread_of_all):
        covariance = covariance.blended(tabulated)
    covariance = covariance.blended(Measured(0 * unit, (UNKNOWN_CORRELATION * unit) ** 2))
    off_diagonal = 1 - np.eye(len(spread))
    errors = covariance.variances * off_diagonal + np.diag(variance.variances)
    correlation = _nearest_correlation(
        covariance.values / unit * off_diagonal + np.eye(len(spread)),
        np.sqrt(np.mean(errors / unit**2)),
    )

    assert encoder.bounds is not None
    scatter = rows * correlation * unit * np.outer(scale, scale)
    whole = np.array([estimates.schema[name].form == "integer" for name in encoder.columns])
    moments = Moments(
        count,
        rows * present,
        np.clip(encoder.centre + scale * mean.values, *encoder.bounds),
        scatter.diagonal(),
        encoder.bounds[0],
        encoder.bounds[1],
        np.where(whole, 0, rows),
        scatter,
        pattern=np.array([0 * overlap, rows * overlap]) if (present < 1).any() else None,
    )
    real, imag = waves.reshape(2, -1)
    noise = Noise(by_count, float(mean.variances.mean()), float(errors.mean()), by_wave)
    hidden = np.reshape([own.errors.hidden for own in columns if own.errors] or [(0, 0)], (-1, 2)).T
    mean_errors = _with_bias(mean, summed_mean, prior[0], hidden[0] / scale)
    of_variances = _with_bias(variance, summed_variance, prior[1], hidden[1] / scale**2)
    # Twice this reaches as far as twice the variance's error does, on whichever side is further.
    ends = np.sqrt(np.maximum(spread**2 + np.outer([-2, 2], of_variances), 0))
    spread_errors = np.abs(ends - spread).max(axis=0) / 2
    part = Part(0, moments, real + 1j * imag, noise)
    return NoisyMoments(part, scale * mean_errors, scale * spread_errors)


def _with_bias(found: Measured, summed: Measured, tabulated: Measured, hidden: Array) -> Array:
    """Standard errors that allow for what the histograms may have missed, as far as they count.

    The sums have no bias, so no error need be much more than the way to them, and theirs.
    """
    bias = hidden * found.variances / tabulated.variances
    by_sums = np.abs(found.values - summed.values) / 2 + np.sqrt(summed.variances)
    return np.sqrt(np.clip(by_sums**2, found.variances, found.variances + bias**2))


def _from_histograms(
    encoder: Encoder, columns: Sequence[ContinuousProfile]
) -> tuple[Measured, Measured]:
    """The means and the variances. Without a histogram, they may be anything within the bounds."""
    width = len(encoder.columns)
    means = Measured(np.zeros(width), np.full(width, 1 / 3))
    variances = Measured(np.full(width, 1 / 3), np.ones(width))
    for k, column in enumerate(columns):
        if column.errors and not np.isnan(column.mean):
            unit = encoder.scale[k]
            spread, error = column.deviation / unit, column.errors.deviation / unit
            means.values[k] = (column.mean - encoder.centre[k]) / unit
            means.variances[k] = (column.errors.mean / unit) ** 2 + 1e-24
            variances.values[k] = spread**2
            variances.variances[k] = (2 * spread * error + error**2) ** 2 + 1e-48
    return means, variances


def _overlap(estimates: Estimates, encoder: Encoder, present: Array) -> Array:
    """The share of the rows that have both of two columns."""
    absent, pairs = 1 - present, estimates.noisy_pairs
    neither = np.outer(absent, absent)
    if pairs and set(encoder.columns) <= set(pairs.binning.spans):
        last = [pairs.binning.spans[name].stop - 1 for name in encoder.columns]
        neither = pairs.counts.values[np.ix_(last, last)] / max(estimates.rows[0], 1)
    least = np.maximum(absent[:, None] + absent - 1, 0)
    neither = np.clip(neither, least, np.minimum.outer(absent, absent))
    np.fill_diagonal(neither, absent)
    return 1 - absent[:, None] - absent + neither


def _from_pairs(estimates: Estimates, encoder: Encoder, spread: Array) -> Measured | None:
    """The covariance of the bins' means. It misses whatever lies within the bins."""
    pairs, rows = estimates.noisy_pairs, max(estimates.rows[0], 1)
    if pairs is None or not set(encoder.columns) <= set(pairs.binning.spans):
        return None
    scores, between = np.zeros((len(pairs.counts.values), len(spread))), np.zeros(len(spread))
    for k, name in enumerate(encoder.columns):
        domain = estimates.domains[name]
        cells = estimates.counts[name][:-1]
        bins = estimates.bins[name][:-1]
        assert isinstance(domain, Range)
        middles = (domain.lows + domain.highs) / 2 / encoder.scale[k]
        middles -= cells @ middles / (cells.sum() or 1)
        margin = np.bincount(bins, cells)
        means = np.bincount(bins, cells * middles) / or_one(margin)
        scores[pairs.binning.spans[name], k][: len(means)] = means
        between[k] = margin @ means**2 / rows
    within = np.sqrt(np.maximum(spread**2 - between, 0))
    found = scores.T @ pairs.counts.values @ scores / rows
    kept = np.sqrt(np.minimum(between / spread**2, 1))
    missed = np.abs(found) * (1 - np.outer(kept, kept)) + UNKNOWN_CORRELATION * np.outer(
        within, within
    )
    return Measured(found, scores.T**2 @ pairs.counts.variance @ scores**2 / rows**2 + missed**2)


def _nearest_correlation(matrix: Array, error: float) -> Array:
    """With no axis thinner than the noise could tell."""
    spectrum, axes = principal_axes(matrix)
    matrix = (axes * np.maximum(spectrum, np.clip(0.5 * error, 1e-8, 0.5))) @ axes.T
    return matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
