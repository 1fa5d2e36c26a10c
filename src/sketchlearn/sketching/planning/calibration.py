"""Draw a plan that suits some rows, so that nobody has to choose a bandwidth or a bin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, or_one, principal_axes, signed
from sketchlearn.base.errors import InputError
from sketchlearn.features import FeatureMap
from sketchlearn.sketching.plan import PARTS, Plan
from sketchlearn.sketching.planning.anchors import NO_CELLS, CellChoice, anchors_suit, draw_anchors
from sketchlearn.sketching.planning.bands import draw_features, local_bands, overall_band
from sketchlearn.sketching.planning.bins import calibrate_bins
from sketchlearn.sketching.planning.determinations import find_determinations
from sketchlearn.sketching.planning.formulas import find_formulas
from sketchlearn.sketching.planning.outliers import is_inlier, sentinel_cells
from sketchlearn.sketching.planning.trees import forest_suits, grow_forest
from sketchlearn.summaries.encoder import FROM_ROWS, GIVEN, LADDER, NARROW, SHELL, Encoder
from sketchlearn.summaries.pairs import PairCounter
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

AIMED, MOST_AIMED = 20, 64  # principal directions that a wide table's frequencies aim at
# Default sizes. The unknowns of a full covariance grow with the square of the dimension, so more
# dimensions need more features. The time of the pass grows with the size.
FEW_DIMENSIONS, SMALL_SIZE, MEDIUM_SIZE, LARGE_SIZE = 12, 2048, 8192, 16384
OVERFULL = 0.05  # of the rows, gathered in one bin, at which a plan no longer suits them
UNUSED_SIZE = 16  # the size of a sketch whose features will not be used
SAMPLE_VALUES = 1 << 22  # in the sample that a plan is drawn from, which bounds its memory
FEWEST_SAMPLED = 256  # rows, however wide the table is
MOST_SAMPLED = 20_000  # rows, which bounds the time that calibration takes
MOST_FOR_TREES, TREE_VALUES = 50_000, 750_000  # rows, and cells, that trees are grown on
# Of the frequencies, for the overall shape with correlations partly taken out.
WHITENED_SHARE = 0.45
LOCAL_SHARE = 0.35  # of the frequencies, for what is thin or tight in one region of the table
# Of the frequencies, for distances in the units of the table, as k-means takes them.
RAW_SHARE = 0.2
SCALE_RATIO = 2  # a plan no longer suits a column whose spread has changed by a larger factor
# Standard deviations that the centre of a column may move before the plan no longer suits it.
MOST_SHIFT = 1.5
MOST_MISFITS = 0.1  # the share of the columns of a wide table that its plan may fail to suit
# Of the variance that fresh directions would explain, for the planned ones to suit.
LEAST_EXPLAINED = 0.9
# A gap in the spectrum is a fall by this factor, from above this share of a column's variance.
GAP, GAP_HEIGHT = 2, 0.2
OVERSAMPLING = 16  # extra directions in the randomised PCA, which make the leading ones accurate
POWER_ITERATIONS = 4  # of the randomised PCA


def sample_capacity(width: int) -> int:
    """The rows that a plan is drawn from."""
    return min(max(SAMPLE_VALUES // width, FEWEST_SAMPLED), MOST_SAMPLED)


def pilot_capacity(width: int) -> int:
    """The rows that its trees are grown on, since they gain from more."""
    return max(min(TREE_VALUES // width, MOST_FOR_TREES), sample_capacity(width))


def _some_rows(sample: Batch) -> Batch:
    """As many of a pilot's rows as all but the trees need."""
    if len(sample) <= (capacity := sample_capacity(sample.width)):
        return sample
    return sample.take(np.sort(np.random.default_rng(0).permutation(len(sample))[:capacity]))


def default_size(dimension: int, grouped: bool = False) -> int:
    """Groups get more, since telling classes apart takes finer detail than placing centres."""
    if dimension <= FEW_DIMENSIONS:
        return SMALL_SIZE * (1 + grouped)
    return MEDIUM_SIZE if dimension <= NARROW else LARGE_SIZE


def given_plan(schema: Schema, features: FeatureMap) -> Plan:
    """It has no histograms or pair tables, so that sketches made apart with one map still add."""
    width = len(schema)
    if features.projection.width != width:
        raise InputError(
            f"the features take {features.projection.width} columns, and the table has {width}"
        )
    centre, scale = np.zeros(width), np.ones(width)
    return Plan(schema, {"encoder": Encoder(schema.numbers, centre, scale, None, features, GIVEN)})


def calibrate(
    schema: Schema,
    pilot: Batch,
    size: int | None,
    rng: np.random.Generator,
    profiled: bool = True,
    *,
    cells: CellChoice = NO_CELLS,
) -> Plan:
    """Only a `profiled` plan has histograms, pair tables, trees, rules and cells."""
    sample = _some_rows(pilot)
    encoder = _draw_encoder(schema.numbers, sample, size, rng) if schema.numbers else None
    plan = Plan(schema).with_parts(encoder=encoder)
    if not profiled:
        return plan
    anchors = draw_anchors(encoder, sample, cells, rng) if encoder else {}
    grid, binning = calibrate_bins(schema, sample)
    others: dict[str, Any] = {
        name: kind.type.draw(schema, sample, rng) for name, kind in PARTS.items()
    }
    others |= {"encoder": encoder, "grid": grid, "binning": binning}
    if binning and len(binning.columns) == len(schema):
        others["forest"] = grow_forest(schema, pilot, grid, binning)
        others["formulas"] = find_formulas(schema, sample, others["rules"])
        others["determinations"] = find_determinations(schema, sample)
    return plan.with_parts(**others).with_anchors(anchors)


def _draw_encoder(
    columns: Sequence[str], sample: Batch, size: int | None, rng: np.random.Generator
) -> Encoder:
    inliers = _Inliers.of(sample)
    basis, others = (None, None) if len(columns) <= NARROW else _leading_directions(inliers, rng)
    points = inliers.points if basis is None else inliers.points @ basis
    covariance = (points.T * inliers.weights) @ points
    bands = [
        overall_band(WHITENED_SHARE, covariance, whitening=0.5),
        *local_bands(LOCAL_SHARE, points, inliers.weights, rng),
    ]
    raw_units = inliers.scale / inliers.unit if basis is None else None  # a basis has them in it
    bands.append(overall_band(RAW_SHARE, covariance, whitening=0.0, units=raw_units))
    grouped = sample.groups is not None
    features = draw_features(size or default_size(points.shape[1], grouped), bands, rng)
    extra = others if len(columns) > limits.COVARIANCE_WIDTH else None
    return Encoder(
        tuple(columns),
        inliers.centre,
        inliers.scale,
        basis,
        features,
        FROM_ROWS,
        extra_directions=extra,
    )


def suits(plan: Plan, sample: Batch) -> bool:
    """Whether a plan is about what these rows would have given."""
    sample = _some_rows(sample)
    fits_numbers = plan.encoder is None or _encoder_suits(plan.encoder, sample)
    fits_numbers = fits_numbers and anchors_suit(plan.anchors, sample)
    fits_levels = plan.forest is None or forest_suits(plan.forest, plan.schema, sample)
    return fits_numbers and fits_levels and (plan.binning is None or _bins_suit(plan, sample))


def _bins_suit(plan: Plan, sample: Batch) -> bool:
    """No column may have a bin that is much fuller than the fullest that the rows would give it."""
    grid, fresh = calibrate_bins(plan.schema, sample)
    if plan.binning is None or fresh is None:
        return True
    rows = replace(sample, weights=None)
    old = PairCounter(plan.binning, plan.grid).summarise(rows)
    new = PairCounter(fresh, grid).summarise(rows)
    for name in plan.binning.columns:
        before, after = old.margin(name)[:-1], new.margin(name)[:-1]
        if plan.schema[name].kind == "category":  # only the bin of other levels can be too full
            before, after = before[-1:], after[-1:]
        present = len(rows) - old.margin(name)[-1]
        if before.max() - after.max() > OVERFULL * present + 3 * np.sqrt(present):
            return False
    return True


def _encoder_suits(encoder: Encoder, sample: Batch) -> bool:
    inliers = _Inliers.of(sample)
    ratios = np.where(inliers.live, inliers.scale / encoder.scale, 1)
    shifts = np.abs(inliers.centre - encoder.centre) / encoder.scale
    misfits = (ratios > SCALE_RATIO) | (ratios < 1 / SCALE_RATIO) | (shifts > MOST_SHIFT)
    if encoder.basis is None:
        return not misfits.any()
    own = _leading_directions(inliers, np.random.default_rng(0))[0]
    theirs = encoder.basis * (inliers.scale / encoder.scale)[:, None]
    explains_enough = inliers.explained(theirs) > LEAST_EXPLAINED * inliers.explained(own)
    return misfits.mean() < MOST_MISFITS and explains_enough


@dataclass(frozen=True)
class _Inliers:
    """A sample without its outliers, as z-scores with weights that sum to 1.

    A missing cell stands at its column's centre, and so does a sentinel.
    """

    centre: Array
    scale: Array
    live: Array  # columns that vary
    points: Array
    weights: Array

    @classmethod
    def of(cls, sample: Batch) -> "_Inliers":
        everything, sample = sample, sample.take(is_inlier(sample.numbers))
        sentinels, ranges = sentinel_cells(sample.numbers), _ranges(sample.numbers)
        sample = replace(sample, numbers=np.where(sentinels, np.nan, sample.numbers))
        values, missing, centre = sample.numbers, np.isnan(sample.numbers), _means(sample)
        weights = sample.weights_or_ones / sample.weights_or_ones.sum()
        if (gappy := np.isnan(everything.numbers).any(axis=0)).any():
            # Missing cells are encoded at the centre, so that had better be the true mean.
            means = _means(everything)
            near = (means - centre) ** 2 < weights @ np.where(missing, 0, values - centre) ** 2
            centre = np.where(gappy & near, means, centre)
        deviations = np.where(missing, 0, values - centre)
        spread = np.sqrt(weights @ deviations**2)
        # A sentinel's rows must stay near enough for the features to see their other columns.
        spread = np.maximum(spread, sentinels.any(axis=0) * ranges / SHELL ** (LADDER + 0.5))
        live = spread > 1 / limits.MAGNITUDE
        # A constant column may move later. The best guess of how far is what its neighbours do.
        scale = np.where(live, spread, np.median(spread[live]) if live.any() else 1.0)
        return cls(centre, scale, live, deviations / scale, weights)

    @cached_property
    def scores(self) -> Array:
        """The points, weighted so that scoresᵀscores is their correlation."""
        return self.points * np.sqrt(self.weights)[:, None]

    @property
    def unit(self) -> float:
        """The root mean square of the scales."""
        return float(np.sqrt(np.mean(self.scale**2)))

    @property
    def emphasis(self) -> Array:
        """Column weights under which standardised and raw variance count equally."""
        return np.sqrt((1 + (self.scale / self.unit) ** 2) / 2)

    def explained(self, basis: Array) -> float:
        """The variance that a regression on `scores @ basis` accounts for."""
        latent = np.linalg.qr(self.scores @ basis)[0]
        return float(np.sum((latent.T @ self.scores * self.emphasis) ** 2)) + 1e-12


def _ranges(values: Array) -> Array:
    return np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))


def _means(sample: Batch) -> Array:
    """Over the cells present, or 0 if there are none. A constant column's is exact."""
    values, present = sample.numbers, ~np.isnan(sample.numbers)
    weights = sample.weights_or_ones
    means = weights @ np.where(present, values, 0) / or_one(weights @ present)
    return np.nan_to_num(np.clip(means, np.fmin.reduce(values), np.fmax.reduce(values)))


def _leading_directions(inliers: _Inliers, rng: np.random.Generator) -> tuple[Array, Array]:
    """The principal directions to aim at, with a mean variance of 1, and the next ones."""
    scores = inliers.scores * inliers.emphasis
    axes = rng.normal(size=(scores.shape[1], min(MOST_AIMED + OVERSAMPLING, scores.shape[1])))
    for _ in range(POWER_ITERATIONS):
        axes = np.linalg.qr(scores.T @ (scores @ axes) + 1e-9 * axes)[0]
    latent = scores @ axes
    variances, turn = principal_axes(latent.T @ latent)
    # Many distinct clusters show as a gap in the spectrum; everything above it is needed.
    lowest = GAP_HEIGHT * np.mean(scores**2) * len(scores)
    gaps = variances[:-1] > np.maximum(GAP * variances[1:], lowest)
    count = max([AIMED, *(np.flatnonzero(gaps[:MOST_AIMED]) + 1)])
    axes = signed(axes @ turn) * inliers.emphasis[:, None] / np.sqrt(variances[:count].mean() or 1)
    return axes[:, :count].copy(), axes[:, count:].copy()
