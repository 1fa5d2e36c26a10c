"""K-means and mixtures from sketches, by whichever decoder was asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.density.atoms import Atoms, refine
from sketchlearn.decoding.density.centred_sketch import in_z_scores
from sketchlearn.decoding.density.decoder import ENTROPY
from sketchlearn.decoding.density.density import Density, components_for, decode_density
from sketchlearn.decoding.exact_counts import ExactCounts
from sketchlearn.decoding.space import Space, rough_size
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.cell_kmeans import CellDecoding, naming_cells
from sketchlearn.models.clustering.kmeans import KMeansModel, fit_kmeans, kmeans_model
from sketchlearn.models.clustering.mixed_kmeans import MixedDecoding, can_decode_pairs
from sketchlearn.models.clustering.mixture import (
    MixtureModel,
    check_covariances,
    fit_mixture,
    mixture_model,
    mixture_space,
    variance_floor,
)
from sketchlearn.models.verdict import Verdict
from sketchlearn.points.gaussians import Gaussians, constrained, expectation_maximisation, normalise

DECODERS = ("density", "clomp", "clompr", "descent")
REGRET = 0.15  # of the k-means cost; or, for a mixture, in log-likelihood for each column
M = TypeVar("M", KMeansModel, MixtureModel)


def check_decoder(decoder: str) -> None:
    if decoder not in DECODERS:
        raise InputError(f"the decoder must be one of {listing(DECODERS)}, not {decoder!r}")


class Decoding:
    """One decoding, which serves every K up to `most`.

    The classical decoders read only the heaviest shell. For them, a smaller density gives the
    verdict and the estimated cost.
    """

    def __init__(self, subset: Subset, most: int, decoder: str, rng: np.random.Generator) -> None:
        if decoder != "density" and not all(
            s.columns == list(subset.schema.names) for s in subset.sketches
        ):
            raise InputError(f"{decoder} decodes all of a sketch's numbers, and no other columns")
        self.subset, self.most, self.decoder, self.rng = subset, most, decoder, rng
        self.seed = int(rng.spawn(1)[0].integers(2**63))
        self._cells: dict[bool, CellDecoding | None] = {}  # by whether they are standardised

    def _rng_for(self, count: int) -> np.random.Generator:
        """Each K has its own, so that its model does not depend on which others were tried."""
        return np.random.default_rng([self.seed, count])

    @cached_property
    def _counts(self) -> ExactCounts | None:
        return ExactCounts.of(self.subset)

    @cached_property
    def density(self) -> Density:
        if self.decoder == "density":
            return decode_density(self.subset, components_for(self.most), self.rng)
        return decode_density(self.subset, max(3 * self.most // 2, 12), self.rng, rounds=1)

    @cached_property
    def _mixed(self) -> MixedDecoding | None:
        """The pair tables serve k-means wherever they know the columns better than the features."""
        subset = self.subset
        numbers_only = len(subset.schema) == len(subset.schema.numbers)
        if numbers_only and (subset.is_whole or not can_decode_pairs(subset)):
            return None
        return MixedDecoding.of(subset, self.rng)

    @cached_property
    def _second_opinion(self) -> MixedDecoding | None:
        if can_decode_pairs(self.subset):
            return MixedDecoding.of(self.subset, self._rng_for(0))
        return None

    def kmeans(self, count: int, standardize: bool) -> KMeansModel:
        """From the cells, if the sketches have some and they give the better model."""
        without_cells = partial(self._kmeans_without_cells, count, standardize)
        if self.decoder != "density" or count == 1:
            return without_cells()
        if standardize not in self._cells:
            self._cells[standardize] = CellDecoding.of(self.subset, standardize, self.seed)
        cells = self._cells[standardize]
        model = cells.best(count, self._rng_for(count), without_cells) if cells else without_cells()
        return naming_cells(model, self.subset, count)

    def _kmeans_without_cells(self, count: int, standardize: bool) -> KMeansModel:
        if self._mixed:
            return self._mixed.kmeans(count, standardize, self._rng_for(count))
        if self.decoder == "density":
            model = fit_kmeans(self.density, count, standardize, self._rng_for(count), self._counts)
            if model.verdict.good or not self._second_opinion:
                return model
            return self._second_opinion.rejudged(model, standardize, self._rng_for(count))
        space = Space.of(
            self.density,
            np.sqrt(self.density.moments.variance) if standardize else None,
            reduce=False,
        )
        with serial_blas():
            points = space.draw(rough_size(count), self.rng)
            centres = space.coordinates.from_rows(self._classical(count, None).means)
            better = points.swap(points.settle(centres), 1 + count // 5, self.rng)
            model = kmeans_model(space, points, centres, self.rng, keep_empty=True)
        return self._checked(
            model, 1 - points.cost(better) / (points.cost(centres) or 1) if model.cost else 0
        )

    def mixture(self, count: int, kind: str, reg_covar: float | None = None) -> MixtureModel:
        check_covariances(kind, reg_covar)
        self.subset.numbers_only("a Gaussian mixture")
        if self.decoder == "density":
            return fit_mixture(
                self.density,
                count,
                kind,
                self._rng_for(count),
                reg_covar=reg_covar,
                counts=self._counts,
            )
        space = mixture_space(self.density, kind, reduce=False)
        floor = variance_floor(space, reg_covar)
        with serial_blas():
            points = space.draw(rough_size(count), self.rng)
            found = self._classical(count, kind)
            covariances = found.covariances / np.outer(
                space.coordinates.scale, space.coordinates.scale
            )
            if kind in ("diag", "spherical"):
                covariances = covariances.diagonal(axis1=1, axis2=2)
            mixture = Gaussians(
                found.weights,
                space.coordinates.from_rows(found.means),
                constrained(covariances, found.weights, kind, floor),
            )
            rows = points.with_gaps
            better = expectation_maximisation(rows, points.weights, mixture, kind, floor, 20, 1e-3)[
                1
            ]
            regret = (better - points.weights @ normalise(mixture.log_joint(rows))[1]) / len(floor)
            return self._checked(mixture_model(space, points, mixture, kind, floor), regret)

    def _classical(self, count: int, kind: str | None) -> Atoms:
        """Atoms in the table's units: Diracs, or Gaussians with covariances of some `kind`."""
        from sketchlearn.decoding.classical import Pursuit, clomp, descent

        shells = [
            (p.as_encoded(s.encoder), s.encoder) for s in self.subset.sketches for p in s.parts
        ]
        part, encoder = max(shells, key=lambda pair: pair[0].moments.weight)
        moments, centred = part.moments, in_z_scores(part, encoder)
        box = centred.coordinates.from_rows(np.array([moments.low, moments.high]))
        problem = Pursuit(centred, box, kind is not None, self.rng)
        decoders: dict[str, Callable[..., Atoms]] = {
            "clomp": clomp,
            "clompr": partial(clomp, replacing=True),
            "descent": descent,
        }
        atoms = decoders[self.decoder](problem, min(count, moments.rows))
        atoms = replace(atoms, weights=(atoms.weights + 1e-12) / (atoms.weights + 1e-12).sum())
        if kind in ("full", "tied"):
            atoms = refine(problem.misfit, atoms.full(), 150, entropy=ENTROPY)
        means = centred.coordinates.to_rows(atoms.means)
        return Atoms(atoms.weights, means, centred.coordinates.matrix @ atoms.full().roots)

    def _checked(self, model: M, regret: float) -> M:
        fault = f"{self.decoder} falls {regret:.0%} short of the default decoder's density"
        faults = (fault,) if regret > REGRET else ()
        evidence = model.verdict.evidence | {"regret": float(regret)}
        return replace(model, verdict=Verdict(faults + model.verdict.reasons, evidence))
