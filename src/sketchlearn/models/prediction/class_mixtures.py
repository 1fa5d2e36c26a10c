"""A Bayes classifier: one density for each group of a sketch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sketchlearn.base.archive import names, require
from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.density.density import Density, pooled
from sketchlearn.decoding.density.projected import leading_directions, smoothed
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import ClassifierModel, mixture_fields, mixture_from, numbers
from sketchlearn.models.prediction.linear import solve
from sketchlearn.models.verdict.fits import ClassMixturesFit
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.points.gaussians import Gaussians, normalise
from sketchlearn.sketching.sketch import MISSING_GROUP
from sketchlearn.summaries.encoder import NARROW

VARIANCE_FLOOR = 1e-3  # of the variance within classes, added to every component
TRIAL_POINTS = 2000  # to compare two decodings on, which measures an accuracy to about 0.01


@dataclass(frozen=True, eq=False)
class ClassMixtures(ClassifierModel):
    """Each class has a mixture for `row @ directions`.

    It is one part of a blended classifier, and the whole of one in a version 1 file.
    """

    kind = "classifier"
    directions: Array
    mixtures: tuple[Gaussians, ...]

    def probabilities(self, rows: Array) -> Array:
        return _posterior(self.mixtures, self.priors, rows @ self.directions)

    def log_densities(self, rows: Array) -> Array:
        """Rows × classes."""
        return _log_densities(self.mixtures, rows @ self.directions).T

    def anomaly_score(self, rows: Array) -> Array:
        return -normalise((self.log_densities(rows) + np.log(self.priors)).T)[1]

    def fields(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "priors": self.priors,
            "directions": self.directions,
            "mixtures": [mixture_fields(mixture) for mixture in self.mixtures],
        }

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        classes = names(fields["classes"])
        directions = numbers(fields["directions"], inputs.width, None)
        mixtures = tuple(mixture_from(entry, directions.shape[1]) for entry in fields["mixtures"])
        priors = numbers(fields["priors"], len(classes))
        require(len(mixtures) == len(classes) and (priors > 0).all())
        return cls(inputs, verdict, classes, priors, directions, mixtures)


def group_classes(subset: Subset) -> list[str]:
    if not subset.sketches[0].by:
        raise InputError("say which column to predict with --target (in Python, target=)")
    groups = {name for sketch in subset.sketches for name in sketch.groups} - {MISSING_GROUP}
    if not groups:
        raise InputError(f"{subset.sketches[0].by} is missing in every row")
    return sorted(groups, key=natural_order)


def fit_class_mixtures(
    subset: Subset, densities: Sequence[Density], rng: np.random.Generator
) -> tuple[ClassMixtures, ClassMixturesFit]:
    """From the density of each of the subset's classes. The blend that it joins is judged."""
    everything = pooled(densities)
    priors = np.array([density.moments.weight for density in densities]) / everything.moments.weight
    directions = _directions(everything, densities, priors)
    floor = VARIANCE_FLOOR * _within_class_variance(densities, priors, directions)
    mixtures = tuple(smoothed(density, directions, floor) for density in densities)
    replicates = [
        [smoothed(density.replicates[turn], directions, floor) for density in densities]
        for turn in (0, 1)
    ]
    fit = ClassMixturesFit(
        subset=subset,
        density=everything,
        components=max(len(mixture.weights) for mixture in replicates[0]),
        disagreement=_disagreement(replicates, priors, rng),
    )
    inputs = Inputs.of_numbers(everything.columns, subset.means)
    classes = tuple(group_classes(subset))
    return ClassMixtures(inputs, Verdict(), classes, priors, directions, mixtures), fit


def _log_densities(mixtures: Sequence[Gaussians], points: Array) -> Array:
    return np.array([mixture.log_density(points) for mixture in mixtures])


def _posterior(mixtures: Sequence[Gaussians], priors: Array, points: Array) -> Array:
    return normalise(_log_densities(mixtures, points) + np.log(priors)[:, None])[0].T


def _disagreement(
    replicates: list[list[Gaussians]], priors: Array, rng: np.random.Generator
) -> float:
    """The accuracy that the second replicate's classifier loses on points from the first."""
    counts = rng.multinomial(TRIAL_POINTS, priors / priors.sum())
    points = np.concatenate(
        [m.sample(n, rng)[0] for m, n in zip(replicates[0], counts, strict=True)]
    )
    truth = np.repeat(np.arange(len(counts)), counts)
    own, other = (
        np.mean(_posterior(d, priors, points).argmax(axis=1) == truth) for d in replicates
    )
    return float(own - other) / 2  # the model is their average, and lies half as far from each


def natural_order(name: str) -> tuple[float, str]:
    """Numbers by their value, then words."""
    is_number = name.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(name) if is_number else np.inf, name


def _directions(everything: Density, densities: Sequence[Density], priors: Array) -> Array:
    """For a wide table, add Fisher's directions, since what tells classes apart may vary little."""
    spread, directions = everything.ordinary_spread, leading_directions(everything)
    if len(spread) <= NARROW:
        return directions
    mains = [density.shells[0].moments for density in densities]
    means = np.array([main.mean for main in mains])
    gaps = ((means - priors @ means) * np.sqrt(priors)[:, None]).T
    variance = or_one(priors @ np.array([main.variance for main in mains]))
    if everything.moments.directions is None:
        within = sum(prior * main.covariance for prior, main in zip(priors, mains, strict=True))
        shrinkage = len(spread) / (len(spread) + everything.moments.rows)
        fisher = solve((1 - shrinkage) * within + shrinkage * np.diag(variance), gaps)
    else:
        fisher = gaps / variance[:, None]
    best = np.linalg.eigh(gaps.T @ fisher)[1][:, ::-1][:, : min(len(priors) - 1, NARROW)]
    return np.c_[directions, fisher @ best]


def _within_class_variance(densities: Sequence[Density], priors: Array, directions: Array) -> Array:
    """The typical variance inside a class along each direction, or else a trace of that between."""
    variances, means = [], []
    for density in densities:
        main = density.shells[0].gaussians(directions)
        means.append(np.average(main.means, axis=0, weights=main.weights))
        squares = main.covariances.diagonal(axis1=1, axis2=2) + (main.means - means[-1]) ** 2
        variances.append(np.average(squares, axis=0, weights=main.weights))
    within = priors @ np.array(variances)
    return np.where(within > 0, within, or_one(np.var(means, axis=0)))
