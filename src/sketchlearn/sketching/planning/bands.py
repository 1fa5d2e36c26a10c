"""Where the frequencies go: bands of random directions with log-spaced radii."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, principal_axes
from sketchlearn.features import Fourier

LOWEST = 0.4  # radians to a standard deviation; below it, features only repeat the moments
REGIONS = 10  # components of the rough mixture, each of which gets a band of frequencies
# A sheet is a set of rows that obey an exact linear relation. It is sought in this share of the
# rows, with this many steps of the minimum covariance determinant.
SHEET_SHARE, CONCENTRATION_STEPS = 0.3, 25
SHEET = 1e-7  # rows with less variance in some direction obey an exact linear relation
THINNEST_SHEET = 1e-5  # the variance that such a direction is resolved to
THINNEST = 1.5e-4  # the least variance that a region is resolved to; finer needs float64 phases
REGION_ROWS = 4000  # of the sample, which are enough for a rough mixture
ROWS_PER_COLUMN = 10  # that each region needs, to estimate its covariance
REPEATED_SHARE = 0.02  # a row that makes up more of the sample gets a band of its own
REPEATED_WEIGHT = 0.25  # of that band, where the weights of the regions add up to about 1
# The largest radius of an overall band would tell so many parts of the table apart, at this radius
# for each, if they lay on a grid in its effective dimensions.
RESOLVED_PARTS, OVERALL_TOP = 256, 4
FLATTEST = 1e-3  # the least variance, against the largest, that whitening allows for
LOCAL_TOP = 4.5  # the largest radius in the band of a region, in radians to its standard deviation
STEPS = 256  # to one radian, that frequencies are rounded to; it keeps a file small


@dataclass(frozen=True)
class Band:
    """Frequencies whose directions are drawn in the same way."""

    share: float  # of all the frequencies
    shape: Array  # takes a unit vector to a frequency that sees a variance of 1, on average
    top: float  # the largest radius


def octaves_for(size: int) -> int:
    """Octaves are nearly free, but a small sketch needs all the distinct directions it can get."""
    return math.gcd(size, 4 if size >= 1024 else 2 if size >= 256 else 1)


def draw_features(size: int, bands: Sequence[Band], rng: np.random.Generator) -> Fourier:
    octaves = octaves_for(size)
    count, width = size // octaves, len(bands[0].shape)
    limits.check_bytes(8 * count * width, "the frequencies", "lower --size")
    ends = np.cumsum([0, *(band.share for band in bands)])
    drawn = []
    for band, number in zip(bands, np.diff(np.round(ends / ends[-1] * count)), strict=True):
        directions = rng.normal(size=(int(number), width))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        radii = np.geomspace(LOWEST, band.top / 2 ** (octaves - 1), int(number))
        drawn.append(radii[:, None] * directions @ band.shape)
    frequencies = rng.permutation(np.concatenate(drawn))
    return Fourier(np.rint(frequencies * STEPS) / STEPS + 0.0, octaves)


def overall_band(
    share: float, covariance: Array, whitening: float, units: Array | None = None
) -> Band:
    """Directions that are uniform in the given units, once partly whitened.

    Fewer effective dimensions leave room for more detail in each, so they get a higher top.
    """
    units = np.ones(len(covariance)) if units is None else units
    varies = covariance.diagonal() > 0
    covariance = covariance + np.diag(np.where(varies, 0, FLATTEST if varies.any() else 1))
    variances, axes = principal_axes(covariance * np.outer(units, units))
    stretch = np.maximum(variances, FLATTEST * variances[0]) ** (-whitening / 2)
    left = variances * stretch**2
    dimension = max(left.sum() ** 2 / (left**2).sum(), 2)
    shape = (axes * stretch) @ axes.T * units / np.sqrt(left.mean())
    return Band(share, shape, OVERALL_TOP * RESOLVED_PARTS ** (1 / dimension))


def local_bands(
    share: float, points: Array, weights: Array, rng: np.random.Generator
) -> list[Band]:
    """One band for each region of a rough mixture, whitened by that region's own covariance.

    These resolve what is thin or tight in one part of the table, which likelihoods depend on.
    """
    from sketchlearn.points.gaussians import expectation_maximisation, from_labels
    from sketchlearn.points.kmeans import Cloud

    chosen = rng.permutation(len(points))[:REGION_ROWS]
    points, weights, width = points[chosen], weights[chosen], points.shape[1]
    count = min(REGIONS, len(points) // (ROWS_PER_COLUMN * width))
    if count < 2:
        return []
    cloud, floor = Cloud(points, weights), np.full(width, THINNEST / 50)
    labels = cloud.labels(cloud.settle(cloud.seeds(count, rng), 10))
    labels[_rows_on_sheet(points)] = count
    start = from_labels(points, weights, labels, "full", floor)
    mixture, _ = expectation_maximisation(points, weights, start, "full", floor, 15, 1e-2)
    regions = list(zip(mixture.weights, mixture.covariances - np.diag(floor), strict=True))
    _, repeats = np.unique(points @ rng.normal(size=width), return_counts=True)
    if repeats.max() > REPEATED_SHARE * len(points):  # such as a row of zeros
        regions.append((REPEATED_WEIGHT, np.zeros((width, width))))
    total, bands = sum(weight for weight, _ in regions), []
    for weight, covariance in regions:
        variances, axes = principal_axes(covariance)
        tight = variances[0] > 1e-12  # small in every direction is structure; a point is not
        least = np.clip(0.1 * variances[0], floor[0], THINNEST) if tight else THINNEST
        if variances[0] > THINNEST:
            least = np.where(variances < SHEET, THINNEST_SHEET, least)
        bands.append(
            Band(share * weight / total, (axes / np.sqrt(variances + least)) @ axes.T, LOCAL_TOP)
        )
    return bands


def _rows_on_sheet(points: Array) -> Array:
    """The rows on a sheet that holds many of them, if there is one and it is not the whole table.

    K-means cuts across a sheet, such as the rows where one column is the sum of two others. These
    are the concentration steps of the minimum covariance determinant, which close in on it.
    """
    core, flat = np.arange(len(points)), []
    for _ in range(CONCENTRATION_STEPS):
        offsets = points - points[core].mean(axis=0)
        variances, axes = principal_axes(offsets[core].T @ offsets[core] / len(core))
        flat.append(np.sum(variances < SHEET))
        distances = (offsets @ axes) ** 2 @ (1 / (variances + SHEET))
        core = np.argsort(distances)[: max(int(SHEET_SHARE * len(points)), 3 * len(core) // 4)]
    return core if flat[-1] > flat[0] else core[:0]
