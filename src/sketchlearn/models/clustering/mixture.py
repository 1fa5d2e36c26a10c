"""Gaussian mixtures from the rows of a source."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from sketchlearn.base.archive import require
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.threads import side_by_side
from sketchlearn.decoding.density.density import Density
from sketchlearn.decoding.source import RowSource
from sketchlearn.decoding.trees.source import TreeSource
from sketchlearn.models.clustering.baselines import shows_no_groups, single_fit
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.kinds import COVARIANCE_TYPES, check_choice
from sketchlearn.models.model import Model, mixture_fields, mixture_from
from sketchlearn.models.space import FINE, ROUGH, Points, Space
from sketchlearn.models.verdict.fits import MixtureFit
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Quality, Verdict
from sketchlearn.points.gaussians import (
    Gaussians,
    constrained,
    expectation_maximisation,
    from_labels,
)
from sketchlearn.points.merging import merged
from sketchlearn.summaries.encoder import NARROW
from sketchlearn.summaries.moments import ordinary_spread

VARIANCE_FLOOR = 1e-6  # added to each variance, as a share of the column's own
STARTS = 6  # of EM from k-means, since one start often ends in a local optimum
MOST_MERGED = 400  # Gaussians; the work of merging grows as their square
LEAST_FLOOR = 1e-12  # in the same terms, so that a reg_covar of 0 leaves covariances invertible
GAPS_WIDTH = 64  # columns up to which full covariances are fitted to rows with their gaps
NO_GAIN = 0.02  # in log-likelihood for each column; a mixture that gains less explains nothing
MOST_VALUES = 1 << 22  # in the points that EM runs on, which bounds its time on a wide table
EM_STEPS = 60  # the most in one run of EM
ROUGH_TOLERANCE = 1e-3  # the gain in log-likelihood at which a trial run of EM stops
FINE_TOLERANCE = 2e-4  # the gain in log-likelihood at which the final run of EM stops
TOLERATED_WIDTH = 10  # columns up to which those two hold
# Log-likelihood for each column, added to the gain so that a small one is not divided by.
LEAST_STAKE = 0.1


@dataclass(frozen=True, eq=False)
class MixtureModel(Model):
    """Components in the table's units, heaviest first."""

    kind = "gmm"
    takes_gaps = True
    mixture: Gaussians
    covariance_type: str
    log_likelihood: float  # the mean over rows, estimated from the sketch

    def predict(self, rows: Array) -> Array:
        return self.mixture.labels(rows)

    @property
    def classes(self) -> range:
        return range(len(self.weights))

    def probabilities(self, rows: Array) -> Array:
        return self.mixture.posteriors(rows).T

    def anomaly_score(self, vectors: Array) -> Array:
        return self.mixture.surprise(vectors)

    @property
    def weights(self) -> Array:
        return self.mixture.weights

    @property
    def centers(self) -> Array:
        return self.mixture.means

    @property
    def n_parameters(self) -> int:
        count, width = self.mixture.means.shape
        triangle = width * (width + 1) // 2
        shapes = {
            "full": count * triangle,
            "tied": triangle,
            "diag": count * width,
            "spherical": count,
        }
        return count - 1 + count * width + shapes[self.covariance_type]

    def fields(self) -> dict[str, Any]:
        rest = {"covariance_type": self.covariance_type, "log_likelihood": self.log_likelihood}
        return mixture_fields(self.mixture) | rest

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        require(fields["covariance_type"] in COVARIANCE_TYPES)
        mixture = mixture_from(fields, inputs.width)
        inputs = Inputs.of_numbers(inputs.schema.numbers)  # with no means to fill the gaps
        return cls(inputs, verdict, mixture, fields["covariance_type"], fields["log_likelihood"])


def check_covariances(kind: str, reg_covar: float | None) -> None:
    if reg_covar is not None and not (isinstance(reg_covar, Real) and 0 <= reg_covar < np.inf):
        raise InputError(f"reg_covar must be a finite number from 0 up, not {reg_covar!r}")
    check_choice(kind, COVARIANCE_TYPES, "the covariance type")


def _density(source: RowSource) -> Density:
    assert source.density is not None  # only a density has axes
    return source.density


def mixture_space(source: RowSource, kind: str, reduce: bool) -> Space:
    """A sphere is round in the table's units. The other shapes do not care about units."""
    subset, density = source.subset, source.density
    main = density.shells[0].moments if density else subset.ordinary
    spread = ordinary_spread(main, source.moments)
    units = np.full(len(spread), np.sqrt(np.mean(spread**2))) if kind == "spherical" else spread
    return Space.of(source, Inputs(subset.schema, subset.means), units, reduce)


def variance_floor(space: Space, reg_covar: float | None) -> Array:
    """What is added to each column's variance, in the space's units."""
    scale = space.coordinates.scale
    if reg_covar is None:
        return np.full(len(scale), VARIANCE_FLOOR)
    return np.maximum(reg_covar / scale**2, LEAST_FLOOR)


def fit_mixture(
    source: RowSource, count: int, kind: str, reg_covar: float | None, rng: np.random.Generator
) -> MixtureModel:
    width, full = len(source.subset.schema), kind in ("full", "tied")
    has_gaps = source.subset.moments.missing_share.any()
    space = mixture_space(source, kind, reduce=full and not (has_gaps and width <= GAPS_WIDTH))
    most = max(MOST_VALUES // space.coordinates.dimension, 500)
    floor, count = variance_floor(space, reg_covar), min(count, source.subset.rows)
    fine = space.draw(min(FINE, most), rng, checked=True)
    rough = space.draw(min(max(ROUGH, 10 * count), most // 2), rng)
    starts = _merged_starts(space, count, floor) if kind == "full" else []
    mixture = best_mixture(rough, fine, count, kind, _along_axes(space, floor), starts, rng)
    if isinstance(source, TreeSource) and kind != "tied":
        mixture = _covering_rare_rows(space, mixture, kind, floor)
    return mixture_model(space, fine, mixture, kind, floor)


def _covering_rare_rows(space: Space, mixture: Gaussians, kind: str, floor: Array) -> Gaussians:
    """Widen the lightest component, if it has fewer rows than columns.

    The trees keep each rare value, but not which of them share a row. EM gives their rare rows a
    thin component, under which the real ones have next to no likelihood. So the rows that it lacks
    are made up by the whole table's spread about that component's mean.
    """
    moments, coordinates, k = space.moments, space.coordinates, mixture.weights.argmin()
    rows = mixture.weights[k] * space.source.subset.effective_rows
    lacking = max(1 - rows / coordinates.dimension, 0)
    offset = moments.mean - coordinates.to_rows(mixture.means)[k]
    if kind == "full":
        units = np.outer(coordinates.scale, coordinates.scale)
        spread = (moments.covariance + np.outer(offset, offset)) / units
    else:
        spread = (moments.variance + offset**2) / coordinates.scale**2
    covariances = mixture.covariances.copy()
    (spread,) = constrained(spread[None], np.ones(1), kind, floor)
    covariances[k] += lacking * (spread - covariances[k])
    return replace(mixture, covariances=covariances)


def _merged_starts(space: Space, count: int, floor: Array) -> list[Gaussians]:
    """The Gaussians of each replicate, merged down to `count`.

    K-means cuts across thin sheets of rows, and EM seldom finds them again from there.
    """
    density, scale, starts = space.source.density, space.coordinates.scale, []
    if not density or count == 1 or len(scale) > NARROW:
        return []
    for replicate in density.replicates:
        own = [shell.gaussians(np.diag(1 / scale)) for shell in replicate.shells]
        weights = np.concatenate([some.weights for some in own]) / density.moments.weight
        means = np.concatenate([some.means for some in own]) - space.coordinates.centre / scale
        covariances = np.concatenate([some.covariances for some in own])
        if count <= len(weights) <= MOST_MERGED:
            covariances = constrained(covariances, weights, "full", floor)
            starts.append(merged(Gaussians(np.maximum(weights, 1e-12), means, covariances), count))
    return starts


def _along_axes(space: Space, floor: Array) -> Array:
    """A wide table's columns get their floor last, so along its axes the default serves."""
    if space.coordinates.axes is None:
        return floor
    return np.full(space.coordinates.dimension, min(VARIANCE_FLOOR, floor.min()))


def least_gain(tolerance: float, width: int, kind: str) -> float:
    """A step's gain is a sum over the parameters, as is the noise from the drawn points."""
    return tolerance * max(width / TOLERATED_WIDTH, 1) ** (2 if kind in ("full", "tied") else 1)


def best_mixture(
    rough: Points,
    fine: Points,
    count: int,
    kind: str,
    floor: Array,
    starts: list[Gaussians],
    rng: np.random.Generator,
) -> Gaussians:
    """EM on few points from these starts and from k-means, and from the best of those on many."""
    points, weights = rough.points, rough.weights
    most = STARTS * (3 if len(floor) <= 4 else 1)  # few columns: cheap starts, and sharper optima
    for _ in range(1 if count == 1 else int(np.clip(most * 16 / count, 1, most))):
        labels = rough.labels(rough.settle(rough.seeds(count, rng)))
        starts = [*starts, from_labels(points, weights, labels, kind, floor)]
    improved = partial(expectation_maximisation, rough.with_gaps, weights)
    roughly, finely = (least_gain(x, len(floor), kind) for x in (ROUGH_TOLERANCE, FINE_TOLERANCE))
    trials = side_by_side(lambda own: improved(own, kind, floor, EM_STEPS, roughly), starts)
    # A merged start can spend a component where there are no points, and it then dies.
    best, _ = max(trials, key=lambda trial: (len(trial[0].weights), trial[1]))
    # The rough points stay among the rest, since a component may rest on a few rare ones.
    rows = np.concatenate([fine.with_gaps, rough.with_gaps])
    masses = np.concatenate([own.weights * len(own.weights) for own in (fine, rough)]) / len(rows)
    return expectation_maximisation(rows, masses, best, kind, floor, EM_STEPS, finely)[0]


def mixture_model(
    space: Space,
    points: Points,
    mixture: Gaussians,
    kind: str,
    floor: Array,
    regret: float | None = None,
) -> MixtureModel:
    """Judge a mixture that was fitted in a space, and carry it back to the table's units."""
    source, scale, own_floor = space.source, space.coordinates.scale, _along_axes(space, floor)
    logs, units = mixture.log_density(points.with_gaps), np.log(scale)
    gain = points.weights @ logs - _single_score(points, kind, own_floor)
    score = points.weights @ logs - units.sum()
    if points.missing.any():  # a missing cell has no units
        score += points.weights @ points.missing @ units
    covariances = mixture.covariances
    if space.coordinates.axes is not None:
        covariances, lost = _with_remainder(space, space.coordinates.axes, mixture, floor)
        score += lost
    if len(mixture.weights) == 1 and not points.missing.any():
        return single_gaussian(space, kind, floor, score)
    at_stake = max(gain, 0) + LEAST_STAKE * len(own_floor)
    fit = MixtureFit(
        subset=source.subset,
        source=source,
        density=source.density,
        components=len(mixture.weights),
        disagreement=_disagreement(points, mixture, logs, kind, own_floor) / at_stake,
        figures={"misfit": points.misfit or 0.0},
        space=space,
        points=points,
        assign=mixture.labels,
        regret=regret,
        mixture=mixture,
        kind=kind,
        floor=own_floor,
        at_stake=at_stake,
    )
    quality = likelihood_quality(space, score, gain) if fit.components > 1 else None
    widened = replace(mixture, covariances=covariances)
    return in_table_units(space, widened, kind, score, judge(fit, quality=quality))


def single_gaussian(space: Space, kind: str, floor: Array, score: float) -> MixtureModel:
    """The moments give it exactly."""
    moments, source = space.moments, space.source
    exact = moments.covariance if kind in ("full", "tied") else moments.variance
    covariances = constrained(exact[None], np.ones(1), kind, floor * space.coordinates.scale**2)
    fitted = Gaussians(np.ones(1), moments.mean[None].copy(), covariances)
    verdict = judge(single_fit(source))
    return MixtureModel(Inputs(source.subset.schema), verdict, fitted, kind, float(score))


def likelihood_quality(space: Space, score: float, gain: float) -> Quality:
    """`gain` is over one Gaussian."""
    remarks = (
        [shows_no_groups(space.source)] if gain < NO_GAIN * space.coordinates.dimension else []
    )
    return Quality("log-likelihood", score, score - gain, "one Gaussian", remarks)


def in_table_units(
    space: Space, mixture: Gaussians, kind: str, score: float, verdict: Verdict
) -> MixtureModel:
    """The means are points of the space, and the covariances are of its scaled columns."""
    scale, order = space.coordinates.scale, np.argsort(-mixture.weights.round(12), kind="stable")
    units = np.outer(scale, scale) if mixture.covariances.ndim == 3 else scale**2
    means, covariances = space.coordinates.to_rows(mixture.means), mixture.covariances * units
    fitted = Gaussians(mixture.weights[order], means[order], covariances[order])
    return MixtureModel(Inputs(space.source.subset.schema), verdict, fitted, kind, float(score))


def _single_score(points: Points, kind: str, floor: Array) -> float:
    """The mean log-likelihood under the best single Gaussian."""
    rows, weights = points.with_gaps, points.weights
    filled = from_labels(points.points, weights, np.zeros(len(weights)), kind, floor)
    return expectation_maximisation(rows, weights, filled, kind, floor, 30, 1e-3)[1]


def _disagreement(
    points: Points, mixture: Gaussians, logs: Array, kind: str, floor: Array
) -> float:
    """The log-likelihood that each replicate's fit loses on the other. `logs` is the mixture's."""
    rows, weights, lost = points.with_gaps, points.weights, 0.0
    for half, other in (points.halves, points.halves[::-1]):
        own = expectation_maximisation(rows[half], weights[half], mixture, kind, floor, 5, 1e-3)[0]
        # A few points that one replicate does not cover at all must not decide the matter, so
        # its fit is mixed in equal parts with the mixture.
        scores = weights * np.logaddexp(own.log_density(rows), logs)
        lost += scores[half].sum() - scores[other].sum()
    return lost


def _with_remainder(
    space: Space, axes: Array, mixture: Gaussians, floor: Array
) -> tuple[Array, float]:
    """Covariances for a wide table, and what its extra dimensions add to the log-likelihood."""
    remainder, scale = _density(space.source).shells[0].remainder, space.coordinates.scale
    factors = remainder.factors / scale
    rest = factors.T @ factors + np.diag((remainder.deviations / scale) ** 2)
    covariances = axes.T @ mixture.covariances @ axes + rest
    covariances = constrained(covariances, mixture.weights, "full", floor)
    grown = np.linalg.slogdet(covariances)[1] - np.linalg.slogdet(mixture.covariances)[1]
    extra = len(scale) - len(axes)
    return covariances, -0.5 * float(mixture.weights @ grown + extra * np.log(2 * np.pi * np.e))
