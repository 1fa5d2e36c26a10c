"""PCA: exact from the moments or, where no covariance is kept, from what is."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, or_one, principal_axes, signed
from sketchlearn.base.errors import InputError
from sketchlearn.decoding.density.denoising import best_moments
from sketchlearn.decoding.subset import Subset
from sketchlearn.features import Quadratic
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model, numbers
from sketchlearn.models.prediction.linear import RANK
from sketchlearn.models.verdict.fits import Fit, LowRankFit, MomentsFit
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Quality, Verdict
from sketchlearn.summaries.moments import Moments

FEATURES_PER_UNKNOWN = 6  # quadratic features needed for each entry of the low-rank factor
LEAST_VARIANCE = 1e-20  # of the total; an axis with less holds only rounding error
STANDS_OUT = 1.15  # times what random axes explain; with less, the components explain nothing
NO_LEADING_AXES = (
    "These components explain little more than any others would. The covariance cannot show "
    "curves, or groups of rows that leave the columns uncorrelated."
)


@dataclass(frozen=True, eq=False)
class PCAModel(Model):
    """Scores are `(row − mean) / scale @ components.T`."""

    kind = "pca"
    mean: Array
    scale: Array
    components: Array
    explained_variance: Array
    total_variance: float

    @property
    def outputs(self) -> list[str]:
        return [f"pc{number}" for number in range(1, len(self.components) + 1)]

    def predict(self, rows: Array) -> Array:
        return (rows - self.mean) / self.scale @ self.components.T

    def anomaly_score(self, vectors: Array) -> Array:
        """The squared Mahalanobis distance, with the variance that is left spread evenly."""
        scores, least = self.predict(vectors), LEAST_VARIANCE * (self.total_variance or 1)
        distances = scores**2 @ (1 / np.maximum(self.explained_variance, least))
        if others := len(self.mean) - len(self.components):
            residuals = (vectors - self.mean) / self.scale - scores @ self.components
            left = (self.total_variance - self.explained_variance.sum()) / others
            distances += np.sum(residuals**2, axis=1) / max(left, least)
        return distances

    def restore(self, scores: Array) -> Array:
        return scores @ self.components * self.scale + self.mean

    def fields(self) -> dict[str, Any]:
        keys = ("mean", "scale", "components", "explained_variance", "total_variance")
        return {key: getattr(self, key) for key in keys}

    @classmethod
    def from_fields(cls, inputs: Inputs, verdict: Verdict, fields: Any) -> Self:
        mean, scale = (numbers(fields[key], inputs.width) for key in ("mean", "scale"))
        components = numbers(fields["components"], None, inputs.width)
        variances = numbers(fields["explained_variance"], len(components))
        return cls(
            inputs, verdict, mean, or_one(scale), components, variances, fields["total_variance"]
        )


def fit_pca(
    subset: Subset, wanted: float | None, standardize: bool, rng: np.random.Generator
) -> PCAModel:
    """`wanted` is a count, or a share of the variance."""
    model, fit = _fit_pca(subset, wanted, standardize, rng)
    count, width = model.components.shape
    explained = model.explained_variance.sum() / model.total_variance if model.total_variance else 1
    remarks = [NO_LEADING_AXES] if explained < STANDS_OUT * count / width < 1 else []
    quality = Quality(
        "explained variance", min(explained, 1), count / width, "as many random axes", remarks
    )
    return replace(model, verdict=judge(fit, quality=quality))


def _fit_pca(
    subset: Subset, wanted: float | None, standardize: bool, rng: np.random.Generator
) -> tuple[PCAModel, Fit]:
    columns, sketch = subset.numbers_only("PCA").schema.numbers, subset.sketches[-1]
    moments, replicates = best_moments(subset, rng)
    if moments.directions is None:
        model = _from_root(columns, moments, _exact_root(moments), wanted, standardize)
        if not replicates:
            return model, MomentsFit(subset=subset, figures={"exact": True})
        count = len(model.components)
        own, other = (
            _from_root(columns, d, _exact_root(d), count, standardize) for d in replicates
        )
        covariance = replicates[0].covariance / np.outer(own.scale, own.scale)
        kept = [np.sum(pca.components @ covariance * pca.components) for pca in (own, other)]
        blur = np.abs(own.explained_variance - other.explained_variance).sum() / own.total_variance
        return model, MomentsFit(subset=subset, disagreement=max(1 - kept[1] / kept[0], blur / 2))
    if columns != sketch.encoder.columns:
        raise InputError(
            "this sketch keeps no covariance, so PCA must use all its numbers in order"
        )
    if isinstance(sketch.encoder.features, Quadratic):
        if moments.missing_share.any():
            raise InputError('PCA from quadratic features needs complete rows: pass missing="drop"')
        root, fit = _recovered_root(
            subset, wanted if isinstance(wanted, int | np.integer) else 1, rng
        )
    elif moments.directions.size:
        root, fit = _nystrom_root(moments), MomentsFit(subset=subset, figures={"exact": False})
    else:
        raise InputError("PCA of a table this wide needs the default features, or Quadratic ones")
    return _from_root(columns, moments, root, wanted, standardize), fit


def _from_root(
    columns: tuple[str, ...], moments: Moments, root: Array, wanted: float | None, standardize: bool
) -> PCAModel:
    """From R, where RᵀR is the covariance. Variances are divided by n − 1.

    The SVD of a root keeps small components accurate beside columns that are 10⁸ times larger.
    """
    count = min(len(root), moments.rows)
    if wanted is not None and not isinstance(wanted, float):
        count = limits.check_count(wanted, "the number of components", len(root))
    scale = or_one(np.sqrt(moments.variance)) if standardize else np.ones(len(columns))
    _, singular, axes = np.linalg.svd(root / scale, full_matrices=False)
    rows = max(moments.weight, moments.rows)
    unbias = rows / (rows - 1) if rows > 1 else 1
    variances, total = singular**2 * unbias, float(np.sum(moments.variance / scale**2)) * unbias
    if isinstance(wanted, float):
        count = min(count, 1 + int(np.sum(np.cumsum(variances) <= wanted * total)))
    components = signed(axes[:count].T).T
    return PCAModel(
        Inputs.of_numbers(columns, moments.mean),
        Verdict(),
        moments.mean.copy(),
        scale,
        components,
        variances[:count],
        total,
    )


def _exact_root(moments: Moments) -> Array:
    spread = np.sqrt(moments.variance)
    variances, axes = principal_axes(moments.covariance / np.outer(or_one(spread), or_one(spread)))
    return (axes * np.sqrt(variances)).T * spread


def _nystrom_root(moments: Moments) -> Array:
    """From the covariance times a few directions. It is exact if the rank is no higher."""
    assert moments.directions is not None
    cross = moments.scatter / moments.weight
    variances, axes = principal_axes(moments.directions.T @ cross)
    return (cross @ (axes * (variances > RANK * variances[0])) / or_one(np.sqrt(variances))).T


def _recovered_root(subset: Subset, count: int, rng: np.random.Generator) -> tuple[Array, Fit]:
    """Fit UUᵀ + τI to the variances along each frequency, with as high a rank as they allow."""
    from sketchlearn.sensing.lowrank import fit_factor

    sketch = subset.sketches[-1]
    projection, moments = sketch.encoder.features.projection, sketch.moments
    width, lengths = projection.width, or_one(projection.lengths)
    rank = limits.check_count(count, "the number of components", max(sketch.size // (2 * width), 1))
    rank = max(rank, min(sketch.size // (FEATURES_PER_UNKNOWN * width), rank + 20))
    unit = float(moments.variance.mean()) or 1.0
    squares = sketch.values * np.sqrt(sketch.size)
    variances = (squares - projection(moments.mean[None])[0] ** 2) / lengths**2 / unit

    def misfit(factor: Array) -> tuple[Array, Array]:
        projected = projection(factor) / lengths
        residual = np.sum(projected**2, axis=0) - variances
        residual -= residual.mean()  # which is the best τ
        return residual, 2 * projection.adjoint(projected * residual / lengths)

    factor = fit_factor(misfit, (rank, width), rng).x
    spare = max(1 - rank * width / sketch.size, 1e-3)
    left = float(misfit(factor)[0].var() / (variances.var() or 1) / spare**2)
    _, singular, axes = np.linalg.svd(factor, full_matrices=False)
    floor = max(1 - np.sum(singular**2) / width, 0)
    fit = LowRankFit(subset=subset, components=rank, misfit=left, per_unknown=FEATURES_PER_UNKNOWN)
    return np.sqrt(unit * (singular**2 + floor))[:, None] * axes, fit
