"""`sketchlearn.GaussianMixture`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import DensityMixin

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed, generator
from sketchlearn.decoding.subset import Subset
from sketchlearn.estimators.clustering import ClusterEstimator
from sketchlearn.execution.growing import Needs
from sketchlearn.models.clustering.choosing import ClusterCounts, check_counts, choose_mixture
from sketchlearn.models.clustering.mixture import MixtureModel, check_covariances
from sketchlearn.sketching.planning.anchors import CellChoice


class GaussianMixture(DensityMixin, ClusterEstimator):
    """A mixture of Gaussians from a sketch. Missing cells are left out of the likelihood.

    Parameters
    ----------
    n_components
        The number of Gaussians. Given several, such as `range(1, 11)`, it chooses by BIC.
    covariance_type
        "full", "tied", "diag" or "spherical".
    reg_covar
        Added to every variance, in the table's units. By default, a millionth of each column's own.
    decoder
        "density", or one of the classical ones: "clomp", "clompr" or "descent".
    columns, exclude
        The columns to use, or those to leave out. By default, the numbers.
    size, random_state, n_jobs
        As for `sketchlearn.sketch`. The seed also drives the decoder and `sample`.

    Attributes
    ----------
    weights_, means_, covariances_
        Heaviest first, in the shapes that scikit-learn uses for each covariance type.
    choices_
        For each K that was tried, a dict of its figures and its verdict.
    verdict_, evidence_
        Whether the sketch supports the model, and why.

    References
    ----------
    Keriven, Bourrier, Gribonval and Pérez, "Sketching for Large-Scale Learning of Mixture
    Models", arXiv:1606.02838.

    Examples
    --------
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"minutes": [9, 10, 11, 49, 51] * 20}, size=64)
    >>> model = sl.GaussianMixture(2).fit_sketch(sketch)
    >>> model.weights_.round(1), model.means_.ravel().round()
    (array([0.6, 0.4]), array([10., 50.]))
    """

    def __init__(
        self,
        n_components: ClusterCounts = 1,
        *,
        columns: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] = (),
        covariance_type: str = "full",
        reg_covar: float | None = None,
        decoder: str = "density",
        size: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar
        self.decoder = decoder
        self.size = size
        self.columns = columns
        self.exclude = exclude
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> Array:
        return self._of_each_row(self.model_.predict, X)

    def predict_proba(self, X: Any) -> Array:
        return self._of_each_row(self.model_.probabilities, X)

    def score_samples(self, X: Any) -> Array:
        """The log of the density at each row."""
        return self._of_each_row(self.model_.mixture.log_density, X)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on X; lower is better."""
        scores = self.score_samples(X)
        return float(-2 * scores.sum() + self.model_.n_parameters * np.log(len(scores)))

    def aic(self, X: Any) -> float:
        """Akaike's information criterion on X; lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self.model_.n_parameters)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Rows drawn from the mixture, and the component of each."""
        count = limits.check_count(n_samples, "n_samples", 10**15)
        return self.model_.mixture.sample(count, generator(self.random_state))

    @property
    def weights_(self) -> Array:
        return self.model_.mixture.weights

    @property
    def means_(self) -> Array:
        return self.model_.mixture.means

    @property
    def covariances_(self) -> Array:
        covariances, kind = self.model_.mixture.covariances, self.model_.covariance_type
        if kind in ("diag", "spherical") and covariances.ndim == 3:  # as a model file holds them
            covariances = covariances.diagonal(axis1=1, axis2=2)
        return {"tied": covariances[0], "spherical": covariances[:, 0]}.get(kind, covariances)

    def _counts(self) -> list[int]:
        return check_counts(self.n_components, "n_components")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_covariances(self.covariance_type, self.reg_covar)

    def _needs(self) -> Needs:
        return Needs(
            self.size, cells=CellChoice.for_mixture(self._counts()[-1], self.covariance_type)
        )

    def _adopt(self, model: MixtureModel) -> None:
        self.n_components, self.covariance_type = len(model.weights), model.covariance_type
        self._choices = []

    def _learn(self, subset: Subset, rng: np.random.Generator) -> MixtureModel:
        found = choose_mixture(
            subset,
            self.n_components,
            rng,
            kind=self.covariance_type,
            reg_covar=self.reg_covar,
            decoder=self.decoder,
        )
        return self._chosen(found)
