"""Gaussian mixtures of a wide table, from its cells. The features follow too few directions."""

from functools import partial

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.threads import side_by_side
from sketchlearn.decoding.cells import CellSource
from sketchlearn.models.clustering.mixture import (
    EM_STEPS,
    ROUGH_TOLERANCE,
    STARTS,
    MixtureModel,
    in_table_units,
    least_gain,
    likelihood_quality,
    mixture_space,
    single_gaussian,
    variance_floor,
)
from sketchlearn.models.space import Space
from sketchlearn.models.verdict.fits import CellMixtureFit
from sketchlearn.models.verdict.table import judge
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.points.kmeans import Cloud
from sketchlearn.points.lumps import Lumps

MOST_WORK = 1 << 31  # components × cells × entries of a covariance, over all the starts


def fit_cell_mixture(
    source: CellSource, count: int, kind: str, reg_covar: float | None, rng: np.random.Generator
) -> MixtureModel:
    space = mixture_space(source, kind, reduce=False)
    floor, scale = variance_floor(space, reg_covar), space.coordinates.scale
    lumps = source.lumps(space.coordinates, full=kind in ("full", "tied"))
    gain = least_gain(ROUGH_TOLERANCE, len(floor), kind)
    fit = partial(lumps.fitted, kind=kind, floor=floor, steps=EM_STEPS, gain=gain)
    shares, score = max(side_by_side(fit, _starts(lumps, count, rng)), key=lambda own: own[1])
    mixture, score, shaped = _finished(lumps, shares, score, kind, floor)
    in_units = score - np.log(scale).sum() + _for_gaps(space, mixture)
    if (found := len(mixture.weights)) == 1:
        return single_gaussian(space, kind, floor, in_units)
    single = _finished(lumps, *fit(np.ones((1, len(lumps.weights)))), kind, floor)[1]
    quality = likelihood_quality(space, in_units, score - single)
    measured = CellMixtureFit(
        subset=source.subset,
        source=source,
        components=found,
        figures={"cells": len(lumps.weights)},
        shaped=shaped,
    )
    return in_table_units(space, mixture, kind, in_units, judge(measured, quality=quality))


def _finished(
    lumps: Lumps, shares: Array, score: float, kind: str, floor: Array
) -> tuple[Gaussians, float, float]:
    """The mixture, its log-likelihood, and how far the cells' means have shaped it."""
    alike = lumps.mixture(shares, kind, floor)
    if lumps.within is None:
        return alike, score, 0.0
    mixture, shaped = lumps.shaped(shares, kind, floor)
    # A Gaussian's score for its own rows: a variance that is all floor adds nothing to the squares.
    before, after = (
        np.linalg.slogdet(own.covariances)[1] - own.precisions.diagonal(axis1=1, axis2=2) @ floor
        for own in (alike, mixture)
    )
    return mixture, score + float(mixture.weights @ (before - after)) / 2, shaped


def _for_gaps(space: Space, mixture: Gaussians) -> float:
    """What leaving the missing cells out adds to the log-likelihood: about their entropy."""
    full = mixture.covariances.ndim == 3
    precisions = mixture.precisions.diagonal(axis1=1, axis2=2) if full else 1 / mixture.covariances
    entropies = np.log(2 * np.pi * np.e * space.coordinates.scale**2 / precisions) / 2
    return float(mixture.weights @ entropies @ space.moments.missing_share)


def _starts(lumps: Lumps, count: int, rng: np.random.Generator) -> list[Array]:
    """Each component's share of each cell, by k-means of the cells' means."""
    cloud, starts = Cloud(lumps.means, lumps.weights), []
    work = count * lumps.means.size * (1 if lumps.within is None else len(lumps.within))
    for _ in range(1 if count == 1 else int(np.clip(MOST_WORK // work, 1, STARTS))):
        labels = cloud.labels(cloud.settle(cloud.seeds(min(count, len(lumps.weights)), rng)))
        starts.append((labels == np.unique(labels)[:, None]).astype(float))
    return starts
