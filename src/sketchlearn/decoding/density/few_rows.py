"""The exact rows of a sketch that holds only a few different ones.

Every row must be made of values that the histograms hold, in combinations that the pair tables
hold. Where few candidates pass that test, the features are a linear system for their weights.
"""

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.fourier import KERNEL_ERROR, Part

MOST_CANDIDATES = 256  # rows to solve for, which keeps the linear system small
MOST_PARTIAL = 1 << 16  # candidates on the way, which later columns may still rule out
LEAST_SINGULAR = 1e-2  # of the system, per feature; below it, two candidates look the same
COUNT_TOLERANCE = 0.1  # solved weights this close to whole numbers are taken to be counts


def candidate_rows(sketch: Sketch) -> Array | None:
    """A few rows of numbers, with NaN for missing cells, that include every row of the sketch."""
    profile, names = sketch.profile, sketch.columns
    if profile.pair_noise or profile.pairs is None or not all(map(profile.is_paired, names)):
        return None
    rows, bins = np.empty((1, 0)), np.empty((1, 0), int)
    for name in names:
        column = profile.continuous(name)
        histogram = column.known_histogram()
        values = np.r_[histogram.lows, [np.nan] * (column.missing > 0)]
        too_many = len(values) > MOST_CANDIDATES or len(rows) * len(values) > MOST_PARTIAL
        if too_many or (histogram.lows < histogram.highs).any():
            return None
        own = profile.pairs.binning[name](values)
        possible = np.ones((len(rows), len(values)), bool)
        for earlier, their_bins in zip(names, bins.T, strict=False):
            possible &= profile.pairs.table(earlier, name)[np.ix_(their_bins, own)] > 0
        row, value = np.nonzero(possible)
        rows, bins = np.c_[rows[row], values[value]], np.c_[bins[row], own[value]]
    return rows if len(rows) <= MOST_CANDIDATES else None


def exact_rows(part: Part, encoder: Encoder, candidates: Array) -> tuple[Array, Array] | None:
    """The rows of one part as they were encoded, and their weights, if the features settle them."""
    rows = np.where(np.isnan(candidates), encoder.centre, candidates)
    rows = np.unique(rows, axis=0)
    rows = rows[
        encoder.shells(np.abs((rows - encoder.centre) / encoder.scale).max(1)) == part.shell
    ]
    features, weight = encoder.features_in(part.shell), part.moments.weight
    if not 0 < len(rows) <= features.size:
        return None
    waves = features(encoder.latent(rows))
    system = np.c_[waves.real, waves.imag].T
    target = np.r_[part.sums.real, part.sums.imag] / np.sqrt(features.size)
    weights, _, _, singular = np.linalg.lstsq(system, target)
    if singular[-1] < LEAST_SINGULAR:
        return None
    if np.linalg.norm(system @ weights - target) > KERNEL_ERROR * weight:
        return None
    # Whole weights that add up exactly are the counts themselves, without the kernel's error.
    counts = np.rint(weights)
    if counts.sum() == weight and np.abs(counts - weights).max() < COUNT_TOLERANCE:
        return rows[counts > 0], counts[counts > 0]
    kept = weights > KERNEL_ERROR * weight / 10
    return rows[kept], weights[kept]
