"""K-means and mixtures by the classical decoders, which fit K atoms straight to the features.

They read only the heaviest shell. A small density gives the verdict and the estimated cost.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sketchlearn.decoding.classical import Pursuit, clomp, descent
from sketchlearn.decoding.density.atoms import Atoms, refine
from sketchlearn.decoding.density.centred_sketch import in_z_scores
from sketchlearn.decoding.density.decoder import ENTROPY
from sketchlearn.decoding.source import RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.kmeans import KMeansModel, kmeans_model, kmeans_space
from sketchlearn.models.clustering.mixture import (
    MixtureModel,
    mixture_model,
    mixture_space,
    variance_floor,
)
from sketchlearn.models.space import ROUGH
from sketchlearn.points.gaussians import Gaussians, constrained, expectation_maximisation

_DECODERS: dict[str, Callable[..., Atoms]] = {
    "clomp": clomp,
    "clompr": partial(clomp, replacing=True),
    "descent": descent,
}


def classical_kmeans(
    source: RowSource, decoder: str, count: int, rng: np.random.Generator
) -> KMeansModel:
    space = kmeans_space(source, reduce=False)
    points = space.draw(max(ROUGH, 20 * count), rng)
    centres = space.coordinates.from_rows(_atoms(source.subset, decoder, count, None, rng).means)
    better, cost = points.swap(points.settle(centres), 1 + count // 5, rng), points.cost(centres)
    regret = 1 - points.cost(better) / cost if cost else 0
    return kmeans_model(space, points, centres, rng, regret)


def classical_mixture(
    source: RowSource,
    decoder: str,
    count: int,
    kind: str,
    reg_covar: float | None,
    rng: np.random.Generator,
) -> MixtureModel:
    space = mixture_space(source, kind, reduce=False)
    floor, points = variance_floor(space, reg_covar), space.draw(max(ROUGH, 20 * count), rng)
    found, scale = _atoms(source.subset, decoder, count, kind, rng), space.coordinates.scale
    covariances = found.covariances / np.outer(scale, scale)
    if kind in ("diag", "spherical"):
        covariances = covariances.diagonal(axis1=1, axis2=2)
    covariances = constrained(covariances, found.weights, kind, floor)
    mixture = Gaussians(found.weights, space.coordinates.from_rows(found.means), covariances)
    rows, weights = points.with_gaps, points.weights
    better = expectation_maximisation(rows, weights, mixture, kind, floor, 20, 1e-3)[1]
    regret = (better - weights @ mixture.log_density(rows)) / len(floor)
    return mixture_model(space, points, mixture, kind, floor, regret)


def _atoms(
    subset: Subset, decoder: str, count: int, kind: str | None, rng: np.random.Generator
) -> Atoms:
    """In the table's units: Diracs, or Gaussians with covariances of some `kind`."""
    shells = [(part.as_encoded(s.encoder), s.encoder) for s in subset.sketches for part in s.parts]
    part, encoder = max(shells, key=lambda pair: pair[0].moments.weight)
    moments, centred = part.moments, in_z_scores(part, encoder)
    box = centred.coordinates.from_rows(np.array([moments.low, moments.high]))
    pursuit = Pursuit(centred, box, kind is not None, rng)
    atoms = _DECODERS[decoder](pursuit, min(count, moments.rows))
    atoms = replace(atoms, weights=(atoms.weights + 1e-12) / (atoms.weights + 1e-12).sum())
    if kind in ("full", "tied"):
        atoms = refine(pursuit.misfit, atoms.full(), 150, entropy=ENTROPY)
    means = centred.coordinates.to_rows(atoms.means)
    return Atoms(atoms.weights, means, centred.coordinates.matrix @ atoms.full().roots)
