"""Unite the pair tables with the Gaussian density, which sees what they cannot.

Pair tables miss what is finer than a bin, and what only three or more columns show. So rows from
the density are where the product mixture starts, and the density places each cell within its bin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.decoding.products.mixture import PairShares
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.sketching.profile import Profile

SHARPEST = 1e-6  # the variance, in z-scores, of a bin that holds one value
START_WIDTH = 0.005  # as a share of the rows: how far around its own row a component starts out
START_FLOOR = 0.0003  # its chance elsewhere, against that at its own row
CHUNK = 8192  # rows at a time, so that their odds stay in cache


def start_near(rows: Array, columns: Sequence[ContinuousProfile], shares: PairShares) -> Array:
    """A tilt for each bin of each component, towards one row's rank in each of the first columns.

    The rows are in a random order, which breaks their ties. A missing cell is NaN.
    """
    margins, tilt = shares.matrix.diagonal(), np.ones((len(shares.matrix), len(rows)), np.float32)
    for values, column, span in zip(rows.T, columns, shares.spans, strict=False):
        missing, gappy = np.isnan(values), int(column.missing > 0)
        own = margins[span][: span.stop - span.start - gappy]
        ends = np.cumsum(own)[:, None] / (own.sum() or 1)
        ranks = (values.argsort(kind="stable").argsort() + 0.5) / max((~missing).sum(), 1)
        starts = ends - own[:, None] / (own.sum() or 1)
        gaps = np.maximum(starts - ranks, ranks - ends).clip(0)
        near = np.exp(-0.5 * (gaps / START_WIDTH) ** 2) * ~missing
        tilt[span] = np.vstack([near, *[missing] * gappy]) + START_FLOOR
    return tilt


@dataclass(frozen=True, eq=False)
class Placement:
    """A mixture of some columns, and the mean and variance of each of their bins, in z-scores."""

    mixture: Gaussians
    bin_means: Sequence[Array]
    bin_variances: Sequence[Array]
    blur: Array  # for each column, the variance within a typical bin

    @classmethod
    def of(cls, mixture: Gaussians, profile: Profile, names: Sequence[str]) -> "Placement":
        """The mixture is in the table's units, with missing cells at their column's mean."""
        columns, pairs = [profile.continuous(name) for name in names], profile.pairs_of(*names)
        centre = np.nan_to_num([column.mean for column in columns])
        scale = or_one(np.nan_to_num([column.deviation for column in columns]))
        means, variances, blur = [], [], []
        for column, shift, unit in zip(columns, centre, scale, strict=True):
            moments = [histogram.moments() for histogram in column.bin_histograms(pairs)]
            own_means, own_variances = np.array([*moments, (shift, 0)]).T
            means.append((own_means - shift) / unit)
            variances.append(np.maximum(own_variances / unit**2, SHARPEST))
            blur.append(np.average(np.sqrt(variances[-1]), weights=pairs.margin(column.name)) ** 2)
        covariances = mixture.matrices / np.outer(scale, scale) + SHARPEST * np.eye(len(scale))
        scored = Gaussians(mixture.weights, (mixture.means - centre) / scale, covariances)
        return cls(scored, means, variances, np.array(blur))

    @cached_property
    def _odds(self) -> tuple[Array, Array]:
        """Each component's log-odds for a row's bin means x: linear in x and its products."""
        mixture, upper = self.mixture, np.triu_indices(len(self.blur))
        blurred = mixture.covariances + np.diag(self.blur + 1e-4)
        precisions = np.linalg.inv(blurred)
        linear = np.einsum("kij,kj->ki", precisions, mixture.means)
        constant = np.log(mixture.weights) - 0.5 * (
            np.linalg.slogdet(blurred)[1] + np.sum(linear * mixture.means, axis=1)
        )
        quadratic = precisions[:, *upper] * np.where(upper[0] == upper[1], -0.5, -1)
        return np.c_[linear, quadratic].T.astype(np.float32), constant.astype(np.float32)

    @cached_property
    def _precisions(self) -> Array:
        return np.linalg.inv(self.mixture.covariances)

    def scores(self, bins: Array, rng: np.random.Generator) -> Array:
        """For each cell, a value that the mixture finds likely beside the row's other bins."""
        chunks = np.split(bins, range(CHUNK, bins.shape[1], CHUNK), axis=1)
        return np.concatenate([self._scores(chunk, rng) for chunk in chunks]).T

    def _scores(self, bins: Array, rng: np.random.Generator) -> Array:
        from sketchlearn.decoding.products.loops import choose, draw_posteriors

        seen = np.array([means.take(own) for means, own in zip(self.bin_means, bins, strict=True)])
        variances = np.array([v.take(own) for v, own in zip(self.bin_variances, bins, strict=True)])
        (slopes, constant), x = self._odds, seen.astype(np.float32)
        odds = np.vstack([x, *(x[k] * x[k:] for k in range(len(x)))]).T @ slopes + constant
        odds -= odds.max(axis=1, keepdims=True)
        chosen = choose(np.exp(odds.clip(-30, 0, out=odds), out=odds), rng.random(len(odds)))
        normals = rng.standard_normal(seen.T.shape, np.float32)
        seen, sharpness = np.ascontiguousarray(seen.T), np.ascontiguousarray(1 / variances.T)
        return draw_posteriors(
            seen, sharpness, self.mixture.means, self._precisions, chosen, normals
        )
