"""`sketchlearn.PCA`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed
from sketchlearn.decoding.subset import Subset
from sketchlearn.estimators.base import Kept, SketchEstimator
from sketchlearn.execution.growing import Needs
from sketchlearn.models.pca import PCAModel, fit_pca
from sketchlearn.sketching.planning.calibration import UNUSED_SIZE


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SketchEstimator):
    """Principal components, exact from a sketch's moments.

    Parameters
    ----------
    n_components
        How many to keep: a number, a share of the variance between 0 and 1, or None for all.
    standardize
        Find the components of the z-scores.
    columns, exclude
        The columns to use, or those to leave out. By default, the numbers.
    random_state, n_jobs
        As for `sketchlearn.sketch`.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, mean_, n_components_
        As in scikit-learn, signs included.

    Examples
    --------
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"x": [0, 3, 6], "y": [0, 4, 8]})
    >>> sl.PCA(1).fit_sketch(sketch).components_.round(2)
    array([[0.6, 0.8]])
    """

    size = None

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        columns: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] = (),
        standardize: bool = False,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.columns = columns
        self.exclude = exclude
        self.random_state = random_state
        self.n_jobs = n_jobs

    def transform(self, X: Any) -> Array:
        return self.model_.predict(self._vectors(X))

    def inverse_transform(self, X: Any) -> Array:
        return self.model_.restore(check_array(X, dtype=np.float64))

    @property
    def components_(self) -> Array:
        return self.model_.components

    @property
    def explained_variance_(self) -> Array:
        return self.model_.explained_variance

    @property
    def explained_variance_ratio_(self) -> Array:
        return self.explained_variance_ / (self.model_.total_variance or 1)

    @property
    def mean_(self) -> Array:
        return self.model_.mean

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    _n_features_out = n_components_

    def _check_parameters(self) -> None:
        wanted = self.n_components
        if wanted is not None and not (isinstance(wanted, float) and 0 < wanted < 1):
            limits.check_count(wanted, "n_components", limits.COLUMNS)

    def _adopt(self, model: PCAModel) -> None:
        self.n_components, self.standardize = len(model.components), bool((model.scale != 1).any())

    def _enough_to_go_on(self) -> Kept:
        return "moments"

    def _needs(self) -> Needs:
        return Needs(UNUSED_SIZE, profiled=False)

    def _learn(self, subset: Subset, rng: np.random.Generator) -> PCAModel:
        return fit_pca(subset, self.n_components, self.standardize, rng)
