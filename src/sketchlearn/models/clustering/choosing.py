"""Fit k-means or a mixture for each number of clusters to one source, and choose among them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Seed, generator
from sketchlearn.base.errors import InputError
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.cells import CellSource, has_cells
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.density.density import components_for
from sketchlearn.decoding.density.source import DensitySource
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.decoding.trees.source import TreeSource
from sketchlearn.models.clustering.cell_mixture import fit_cell_mixture
from sketchlearn.models.clustering.classical import classical_kmeans, classical_mixture
from sketchlearn.models.clustering.kmeans import KMeansModel, fit_kmeans
from sketchlearn.models.clustering.mixture import MixtureModel, check_covariances, fit_mixture

BIC_ROWS = 5_000  # a density is only as exact as a sample of about this size
MOST_CHOICES = 100  # values of K in one range, since each is a fit of its own
ClusterCounts: TypeAlias = int | Sequence[int]  # one K, or those to choose among
Advance: TypeAlias = Callable[[float, str], object]  # hears the share done, and what was
M = TypeVar("M", KMeansModel, MixtureModel)


@dataclass(frozen=True)
class Choices(Generic[M]):
    """A model for each K, in rising order."""

    source: RowSource
    counts: list[int]
    models: list[M]

    @property
    def best(self) -> int:
        """The place of the best good model: by the variance ratio, or for mixtures by BIC."""

        def merit(place: int) -> tuple[bool, bool, float]:
            model = self.models[place]
            if isinstance(model, KMeansModel):  # the ratio is not defined for one cluster
                return len(model.centers) > 1, model.verdict.good, model.variance_ratio
            return True, model.verdict.good, -self._scores(model)["bic_per_row"]

        return max(range(len(self.models)), key=merit)

    @property
    def model(self) -> M:
        return self.models[self.best]

    @property
    def count(self) -> int:
        return self.counts[self.best]

    @property
    def shortfall(self) -> str | None:
        """The message for a model that has fewer clusters than were asked for."""
        if (found := len(self.model.weights)) >= self.count:
            return None
        shown = f"the sketch shows only {found} distinct points"
        return f"{shown}, so the model has {found}, not {self.count}"

    def table(self) -> list[dict[str, float | str]]:
        """The figures that the models are compared by."""
        return [
            {"k": count, **self._scores(model), "verdict": model.verdict.word}
            for count, model in zip(self.counts, self.models, strict=True)
        ]

    def _scores(self, model: KMeansModel | MixtureModel) -> dict[str, float]:
        if isinstance(model, KMeansModel):
            return {name: getattr(model, name) for name in ("cost", "explained", "variance_ratio")}
        sketched = self.source.subset.effective_rows
        rows = min(max(sketched / 2, 2), BIC_ROWS)  # decoding adds about as much noise again
        bic = model.n_parameters * math.log(rows) / rows - 2 * model.log_likelihood
        return {"log_likelihood": model.log_likelihood, "bic_per_row": bic}


def check_counts(counts: ClusterCounts, name: str) -> list[int]:
    """The distinct values of K, in rising order."""
    several = isinstance(counts, range | list | tuple) or np.ndim(counts) == 1
    listed = list(counts[: MOST_CHOICES + 1]) if several else [counts]  # type: ignore[index]
    if not 0 < len(listed) <= MOST_CHOICES:
        raise InputError(f"a range of {name} can hold at most {MOST_CHOICES} values, and needs one")
    return sorted({limits.check_count(count, name, limits.COMPONENTS) for count in listed})


def fitting_rng(random_state: Seed) -> np.random.Generator:
    """The generator that an estimator with this seed learns with."""
    return np.random.default_rng(int(generator(random_state).integers(2**63)))


def choose_kmeans(
    subset: Subset,
    counts: ClusterCounts,
    rng: np.random.Generator,
    *,
    standardize: bool,
    decoder: str = "density",
    advance: Advance | None = None,
) -> Choices[KMeansModel]:
    def fit(source: RowSource, count: int, rng: np.random.Generator) -> KMeansModel:
        if decoder != "density":
            return classical_kmeans(source, decoder, count, rng)
        return fit_kmeans(source, count, rng)

    purpose = Purpose("kmeans", standardize=standardize)
    return _fit_each(subset, counts, purpose, decoder, fit, rng, advance)


def choose_mixture(
    subset: Subset,
    counts: ClusterCounts,
    rng: np.random.Generator,
    *,
    kind: str,
    reg_covar: float | None,
    decoder: str = "density",
    advance: Advance | None = None,
) -> Choices[MixtureModel]:
    def fit(source: RowSource, count: int, rng: np.random.Generator) -> MixtureModel:
        if decoder != "density":
            return classical_mixture(source, decoder, count, kind, reg_covar, rng)
        if isinstance(source, CellSource):
            return fit_cell_mixture(source, count, kind, reg_covar, rng)
        model = fit_mixture(source, count, kind, reg_covar, rng)
        if isinstance(source, TreeSource) and has_cells(subset, purpose.standardize):
            # Each summary blurs something, so the likelier model is the one that has lost less.
            # The cells also keep the rows' chance detail, which Akaike's penalty allows for.
            rival = fit(CellSource(subset, purpose, rng), count, rng)
            likelihood = rival.log_likelihood - rival.n_parameters / subset.effective_rows
            if (rival.verdict.good, likelihood) > (model.verdict.good, model.log_likelihood):
                return rival
        return model

    check_covariances(kind, reg_covar)
    subset.numbers_only("a Gaussian mixture")
    if kind in ("full", "tied"):
        needed = 32 * check_counts(counts, "K")[-1] * len(subset.schema) ** 2
        limits.check_bytes(needed, "the covariances", "use --covariance diag")
    purpose = Purpose("mixture", standardize=kind != "spherical")
    return _fit_each(subset, counts, purpose, decoder, fit, rng, advance)


def _fit_each(
    subset: Subset,
    counts: ClusterCounts,
    purpose: Purpose,
    decoder: str,
    fit: Callable[[RowSource, int, np.random.Generator], M],
    rng: np.random.Generator,
    advance: Advance | None,
) -> Choices[M]:
    """Decode once, in enough detail for the largest K."""
    listed, seed, models = check_counts(counts, "K"), int(rng.spawn(1)[0].integers(2**63)), []
    most = listed[-1]
    if decoder != "density":
        if any(sketch.columns != list(subset.schema.names) for sketch in subset.sketches):
            raise InputError(f"{decoder} decodes all of a sketch's numbers, and no other columns")
        small = replace(purpose, gaussians=max(3 * most // 2, 12), rounds=1)
        source: RowSource = DensitySource(subset, small, rng)
    else:
        purpose = replace(purpose, gaussians=components_for(most), clusters=most)
        source = choose_source(subset, purpose, rng)
    with serial_blas():
        for count in listed:
            # Each K has its own generator, so that its model does not depend on the others tried.
            models.append(fit(source, count, np.random.default_rng([seed, count])))
            if advance:
                advance(len(models) / len(listed), f"K = {count}")
    return Choices(source, listed, models)
