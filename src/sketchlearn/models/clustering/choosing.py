"""Choose the number of clusters, among models that were fitted to one decoding."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Seed, generator
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.decoders import Decoding, M
from sketchlearn.models.clustering.kmeans import KMeansModel
from sketchlearn.models.clustering.mixture import MixtureModel

BIC_ROWS = 5_000  # a density is only as exact as a sample of about this size
MOST_CHOICES = 100  # values of K in one range, since each is a fit of its own
ClusterCounts: TypeAlias = int | Sequence[int]  # one K, or those to choose among


@dataclass(frozen=True)
class Choices(Generic[M]):
    """A model for each K, in rising order."""

    decoding: Decoding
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

    def table(self) -> list[dict[str, float | str]]:
        """The figures that the models are compared by."""
        return [
            {"k": count, **self._scores(model), "verdict": model.verdict.word}
            for count, model in zip(self.counts, self.models, strict=True)
        ]

    def _scores(self, model: KMeansModel | MixtureModel) -> dict[str, float]:
        if isinstance(model, KMeansModel):
            return {name: getattr(model, name) for name in ("cost", "explained", "variance_ratio")}
        sketched = sum(sketch.count.effective_rows for sketch in self.decoding.subset.sketches)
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


def choose_k(
    subset: Subset,
    counts: ClusterCounts,
    fit_one: Callable[[Decoding, int], M],
    rng: np.random.Generator,
    *,
    decoder: str = "density",
    advance: Callable[[float, str], object] = lambda share, text: None,
) -> Choices[M]:
    """Decode once, and fit a model for each K."""
    listed = check_counts(counts, "K")
    decoding, models = Decoding(subset, listed[-1], decoder, rng), []
    for count in listed:
        models.append(fit_one(decoding, count))
        advance(len(models) / len(listed), f"K = {count}")
    return Choices(decoding, listed, models)
