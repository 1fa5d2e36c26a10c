"""The moments of just those rows that have a target, from a sketch of all the rows.

Their means, and every column's covariance with the target, are exact. The sketch has the inputs'
scatter only over all the rows, so decoded rows say how that is divided between those with a target
and those without.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy  # its slow parts load only when used

from sketchlearn.base.arrays import Array, or_one, principal_axes
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.source import REPLICATES, Purpose
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.prediction.design import LinearDesign, complete_moments
from sketchlearn.summaries.moments import Moments
from sketchlearn.tables.batch import Batch

ROWS = 60_000  # that are decoded
# The least ratio of the variance in the rows with a target to that in all, along any direction. The
# rival's is lower, so that the two disagree wherever a model rests on this guess.
LEAST_RATIO, RIVAL_LEAST_RATIO = 0.1, 0.01
RIDGE = 1e-10  # on a correlation matrix, so that one with exact relations can be factored


class MomentsWithTarget(NamedTuple):
    moments: Moments
    # The same with another division of the scatter. Where the two give different models, the sketch
    # has not settled the matter. It is None if every row has the target.
    rival: Moments | None = None


class Draw(NamedTuple):
    """What some decoded rows say of those that have the target, and those that lack it."""

    having: Array  # a scatter
    lacking: Array
    gap: Array  # between the two means


@dataclass(frozen=True)
class Separation:
    """Some columns that are worked out from a subset's rows, with the target at its mean where it
    is missing."""

    subset: Subset
    name: str  # of the target
    place: int  # of the target, among the columns
    moments: Moments  # over all the rows
    shifts: Array | None  # of their means in the rows with a target, if those are known
    matrix: Callable[[Batch], Any]  # the columns of some rows, as a sparse array
    # Of the first columns: the sums of their squared deviations in the rows with a target.
    squares: Array | None = None

    def known(self, rng: np.random.Generator) -> MomentsWithTarget:
        moments, subset = self.moments, self.subset
        weight = subset.present(self.name)
        if not weight:
            raise InputError(f"{self.name} is missing in every row")
        if (missing := 1 - weight / subset.weight) < 1e-13:
            return MomentsWithTarget(moments)
        draws, shifts = self._draws(rng) if subset.is_paired else [], self.shifts
        if shifts is None:
            shifts = sum((own.gap * missing / len(draws) for own in draws), 0 * moments.mean)
            shifts[self.place] = 0
        # The units are those of all the rows, since a column may be constant within each set.
        unit = or_one(np.sqrt(moments.scatter.diagonal().clip(0)))
        units = np.outer(unit, unit)
        # What lies between the rows with a target and those without is no part of either's spread.
        within = (moments.scatter - np.outer(shifts, shifts) * weight / missing) / units
        scatters = self._divided(within, draws, units, missing)
        if self.squares is not None:
            width = len(self.squares)
            exact = (self.squares - weight * shifts[:width] ** 2) / unit[:width] ** 2
            scatters = [_with_diagonal(own, within, exact) for own in scatters]
        self._raise_to_floors(scatters, (1 - missing) * moments.scatter / units)
        count = replace(
            moments.count,
            rows=max(round(moments.rows * (1 - missing)), 1),
            weight=weight,
            square_weight=moments.count.square_weight * (1 - missing),
        )
        mean = moments.mean + shifts
        return MomentsWithTarget(*(complete_moments(count, mean, own * units) for own in scatters))

    def _divided(
        self, within: Array, draws: list[Draw], units: Array, missing: float
    ) -> list[Array]:
        """The part of `within` that the rows with a target have, and a rival estimate of it."""
        if not draws:  # the other rows may have the same spread, or none
            even = within * (1 - missing)
            even[self.place] = even[:, self.place] = within[self.place]
            return [even, within]
        first, second = (
            _share_of(within, draw.having / units, draw.lacking / units, self.place)
            for draw in draws
        )
        return [(first + second) / 2, second]

    def _raise_to_floors(self, scatters: list[Array], overall: Array) -> None:
        """In place, for an estimate and its rival. `overall` is all the rows', at their weight."""
        inputs = np.ix_(*[np.arange(len(overall)) != self.place] * 2)
        axes = principal_axes(overall[inputs])
        for own, least in zip(scatters, (LEAST_RATIO, RIVAL_LEAST_RATIO), strict=True):
            own[inputs] = with_least_spread(own[inputs], axes, least)

    def _draws(self, rng: np.random.Generator) -> list[Draw]:
        """One from each replicate."""
        purpose, found = Purpose("separation", target=self.name, pool=2 * ROWS), []
        source = choose_source(self.subset, purpose, rng)
        for replicate in REPLICATES:
            rows = source.draw(ROWS // 2, rng, replicate)
            lacks = np.isnan(rows.columns(self.subset.schema)[self.name])
            matrix, scatters, means = self.matrix(rows), [], []
            for weights in (rows.weights_or_empty * ~lacks, rows.weights_or_empty * lacks):
                means.append(weights @ matrix / (weights.sum() or 1))
                products = (matrix.T @ (matrix * weights[:, None])).toarray()
                scatters.append(products - weights.sum() * np.outer(means[-1], means[-1]))
            found.append(Draw(scatters[0], scatters[1], means[0] - means[1]))
        return found


def moments_with_target(
    design: LinearDesign, target: int, rng: np.random.Generator
) -> MomentsWithTarget:
    subset = design.subset
    if not design.numbers.missing_share[target]:
        return MomentsWithTarget(design.moments)
    shifts = design.shifts(target) if design.numbers.present[target] else None
    name = subset.schema.numbers[target]
    squares, (sketch, *others) = None, subset.sketches
    if shifts is not None and not others and (shared := sketch.shared_squares) is not None:
        places = subset.indices(sketch)
        squares = shared[places, places[target]]
    separation = Separation(subset, name, target, design.moments, shifts, design.matrix, squares)
    return separation.known(rng)


def with_least_spread(estimate: Array, overall: tuple[Array, Array], least_ratio: float) -> Array:
    """The inputs' scatter in the rows with a target, raised to vary wherever all the rows do.

    Those rows may hardly vary in some direction, as when a whole level lacks the target. The
    estimate there is then mostly error, and dividing by it would give effects of any size.
    `overall` holds the principal variances and axes of all the rows.
    """
    variances, axes = overall
    live = variances > RIDGE * variances.max(initial=0)
    axes, spreads = axes[:, live], np.sqrt(variances[live])
    ratios, turned = np.linalg.eigh((axes / spreads).T @ estimate @ (axes / spreads))
    back = axes * spreads @ turned
    return estimate + back * (least_ratio - ratios).clip(0) @ back.T


def _with_diagonal(having: Array, within: Array, exact: Array) -> Array:
    """Rescale the other rows' columns, so that the scatter's diagonal begins with `exact`.

    Between near copies that can do harm, so it is not done if it would halve or double the variance
    in some direction.
    """
    lacking, width = within - having, len(exact)
    found, wanted = lacking.diagonal()[:width], (within.diagonal()[:width] - exact).clip(0)
    usable, scales = found > 100 * RIDGE, np.ones(len(within))
    scales[:width] = np.sqrt(np.where(usable, wanted / np.where(usable, found, 1), 1))
    moved = within - lacking * np.outer(scales, scales)
    margins = (np.linalg.eigvalsh(own)[0] for own in (2 * moved - having, 2 * having - moved))
    return moved if min(margins) > -10 * RIDGE else having


def _share_of(within: Array, having: Array, lacking: Array, target: int) -> Array:
    """The scatter of the decoded rows with a target, once all of them are mapped to the exact one.

    The map is triangular, and takes first the columns that the others have least of. So a column
    that they lack altogether, as they do the target, stays exact.
    """
    decoded = having + lacking
    shares = lacking.diagonal() / or_one(decoded.diagonal())
    shares[target] = -1
    order = np.argsort(shares, kind="stable")
    square = np.ix_(order, order)
    exact, found = _factor(within[square]), _factor(decoded[square])
    moved = scipy.linalg.solve_triangular(found.T, exact.T).T
    scatter = np.empty_like(within)
    scatter[square] = moved @ (having[square] + RIDGE * np.eye(len(order))) @ moved.T
    return scatter


def _factor(matrix: Array) -> Array:
    lowest = min(np.linalg.eigvalsh(matrix)[0], 0)
    return np.linalg.cholesky(matrix + (RIDGE - 2 * lowest) * np.eye(len(matrix)))
