"""`sketchlearn.Regressor`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_consistent_length, validate_data

from sketchlearn.base.arrays import Array, Seed
from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.files import PathLike
from sketchlearn.decoding.subset import Subset, find_columns
from sketchlearn.estimators.base import Kept, SketchEstimator
from sketchlearn.estimators.reading import finite_or_missing
from sketchlearn.execution.growing import Needs
from sketchlearn.execution.loading import as_sketch
from sketchlearn.models.kinds import OF_EVERY_COLUMN
from sketchlearn.models.model import Model
from sketchlearn.models.prediction.regression import check_kind
from sketchlearn.sketching.planning.calibration import UNUSED_SIZE
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.synthesis.boosting import fit_regression_of_kind
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Column, Schema


class Regressor(RegressorMixin, SketchEstimator):
    """Regression from a sketch of the features and the target together.

    Parameters
    ----------
    kind
        "linear" is least squares, exact from the sums, and takes any categories that `columns`
        names. "trees" is boosted trees, which see columns act together. "additive" gives each
        column an effect by range or level. Those two also take dates. "mixture" is the conditional
        mean under the decoded density, and follows curves.
    alpha
        The ridge penalty of the linear kind, as in scikit-learn's `Ridge`.
    columns, exclude
        The columns to use, or those to leave out. By default, the numbers, or every column for the
        trees and the additive kind.
    size, random_state, n_jobs
        As for `sketchlearn.sketch`. The seed also drives the decoder.

    Attributes
    ----------
    coef_, intercept_
        For the linear kind. `to_frame()` has them with their names and standard errors.
    verdict_, evidence_
        Whether the sketch supports the model, and why.

    Examples
    --------
    >>> import pandas as pd
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"km": [1, 2, 3, 4], "fare": [5, 7, 9, 11]})
    >>> model = sl.Regressor().fit_sketch(sketch, target="fare")
    >>> model.coef_.round(2), model.predict(pd.DataFrame({"km": [10]})).round(2)
    (array([2.]), array([23.]))
    """

    _how_to_use = 'columns= can name categories, and kind="trees" uses every column'

    def __init__(
        self,
        kind: str = "linear",
        *,
        columns: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] = (),
        alpha: float = 0.0,
        size: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.kind = kind
        self.alpha = alpha
        self.size = size
        self.columns = columns
        self.exclude = exclude
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Sketch the rows with their targets, and learn from the sketch."""
        return super().fit(X, y, sample_weight)

    def fit_sketch(self, sketch: "Sketch | PathLike", target: str | int | None = None) -> Self:
        """Learn to predict the column `target` from a sketch's other columns."""
        sketch = as_sketch(sketch)
        if target is None:
            raise InputError(f"say which column to predict with target=: {listing(sketch.columns)}")
        self._target = find_columns(sketch, [target])[0]
        if self._target not in sketch.columns:
            raise InputError(f"regression predicts a number, and {self._target} is not one")
        return self._fit_sketch(sketch, self._target)

    def predict(self, X: Any) -> Array:
        return self._of_each_row(self.model_.predict, X)

    @property
    def coef_(self) -> Array:
        return self.model_.coefficients

    @property
    def intercept_(self) -> float:
        return self.model_.intercept

    def _adopt(self, model: Any) -> None:
        self.kind, self._target = model.kind.split()[0], model.target

    def _with_targets(self, batch: Batch, y: Any, first: bool) -> Batch:
        # A fitted estimator would warn that the X which is not given here has no names.
        y = validate_data(clone(self), y=y, reset=False, y_numeric=True)
        check_consistent_length(batch.numbers, y)
        if first:
            self._target = "target"
            while self._target in self._features.schema.names:
                self._target += "_"
        return replace(batch, numbers=np.c_[batch.numbers, finite_or_missing(y.astype(np.float64))])

    def _sketched_schema(self) -> Schema:
        return Schema((*self._features.schema, Column(self._target)))

    def _needs(self) -> Needs:
        if self.kind in ("mixture", "trees"):
            return Needs(self.size)
        return Needs(self.size or UNUSED_SIZE, profiled=self.kind == "additive")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_kind(self.kind, self.alpha)

    def _enough_to_go_on(self) -> Kept:
        if self.kind in OF_EVERY_COLUMN or not self._features.schema.is_numeric:
            return "model"
        return "moments" if self.kind == "linear" else "density"

    def _numbers_only(self) -> bool:
        return self.kind not in OF_EVERY_COLUMN

    def _learn(self, subset: Subset, rng: np.random.Generator) -> Model:
        return fit_regression_of_kind(subset, self._target, self.kind, self.alpha, rng)
