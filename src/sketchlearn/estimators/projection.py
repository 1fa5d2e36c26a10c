"""`sketchlearn.RandomProjection`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from sketchlearn.base import portable
from sketchlearn.base.arrays import Array, Seed, check_positive, generator
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.decoding.subset import Subset
from sketchlearn.estimators.pickling import RowlessPickle, cannot_continue, without_rows
from sketchlearn.estimators.reading import Features, is_stream
from sketchlearn.execution.api import sketch
from sketchlearn.execution.loading import as_sketch
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model_file import save_model
from sketchlearn.models.pca import fit_pca
from sketchlearn.models.projection import ProjectionModel, dimension_for
from sketchlearn.models.verdict.verdict import Verdict
from sketchlearn.reduction.projections import RandomMap
from sketchlearn.sketching.planning.calibration import UNUSED_SIZE
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.names import default_names
from sketchlearn.tables.schema import Schema

_ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class RandomProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RowlessPickle):
    """Fewer columns, for dense or SciPy sparse rows.

    Parameters
    ----------
    n_components
        The number of columns out. By default, as many as `distortion` calls for.
    method
        "hadamard" (the fastest on dense rows), "sparse" (the fastest on sparse ones), "gaussian",
        or "pca".
    distortion
        The relative error in squared distances among the rows of the first fit, which a Gaussian
        map exceeds with probability 0.01 at most. For PCA, the share of the variance to lose.
    random_state, n_jobs
        The seed, and the number of threads.

    Attributes
    ----------
    n_components_, components_
        The number of columns out, and the map as a matrix.

    Examples
    --------
    >>> import numpy as np
    >>> import sketchlearn as sl
    >>> rows = np.random.default_rng(0).normal(size=(10, 1000))
    >>> sl.RandomProjection(50).fit_transform(rows).shape
    (10, 50)
    """

    n_features_in_: int
    _sketch: Sketch | None = None  # of the rows so far, for PCA

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "hadamard",
        distortion: float = 0.2,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.distortion = distortion
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the map. Only PCA looks at more than X's shape."""
        self.__dict__.pop("model_", None)
        self._sketch = None
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """A random map stays as it was first drawn. PCA takes in the new rows."""
        if is_stream(X):
            raise InputError("for a stream, call fit_sketch(sketchlearn.sketch(X))")
        first = not hasattr(self, "model_")
        X = validate_data(self, X, **_ACCEPTED) if first else self._checked(X)
        if self.method != "pca":
            return self._draw(X.shape[0]) if first else self
        if first:
            return self._learn(sketch(X, size=UNUSED_SIZE, n_jobs=self.n_jobs, progress=False))
        earlier = self._sketch
        if earlier and (earlier.by or len(earlier.plan.schema) > len(earlier.columns)):
            earlier = without_rows(Subset.of(earlier)) or earlier  # X has only the numbers
        if earlier is None:
            raise cannot_continue(self)
        new = sketch(X, like=earlier, n_jobs=self.n_jobs, progress=False)
        return self._learn(earlier.merge(new, allow_repeats=True))

    def fit_sketch(self, sketch: "Sketch | PathLike") -> Self:
        """Suit the map to the rows behind a sketch."""
        sketch = as_sketch(sketch)
        self._record_columns(sketch.encoder.columns)
        return self._learn(sketch) if self.method == "pca" else self._draw(sketch.n_rows)

    @classmethod
    def _from_model(cls, model: ProjectionModel) -> Self:
        estimator = cls(model.map.count, method=model.map.method)
        estimator._record_columns(model.columns)
        estimator.model_ = model
        return estimator

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._checked(X)
        if isinstance(self.model_, ProjectionModel):
            return self.model_.map.encode(X, self.n_jobs)
        if isinstance(X, np.ndarray):
            return self.model_.predict(X).astype(X.dtype)
        return (X @ self.components_.T - self.model_.mean @ self.components_.T).astype(X.dtype)

    def inverse_transform(self, X: Any, sparsity: int | None = None) -> Array:
        """The least-squares rows or, given their `sparsity`, those that sparse recovery finds."""
        check_is_fitted(self)
        codes = check_array(X, dtype=np.float64)
        if codes.shape[1] != self.n_components_:
            raise InputError(
                f"X has {codes.shape[1]} columns, and the codes have {self.n_components_}"
            )
        if isinstance(self.model_, ProjectionModel):
            return self.model_.map.decode(codes, sparsity)
        if sparsity is not None:
            raise InputError("sparse recovery needs a random map, not PCA")
        return self.model_.restore(codes)

    def save(self, path: PathLike) -> None:
        """Write the map, for `sketchlearn reduce --like` and `sketchlearn predict`."""
        check_is_fitted(self)
        save_model(self.model_, path)

    @property
    def components_(self) -> Any:
        return self.model_.components if self.model_.kind == "pca" else self.model_.map.matrix

    @property
    def n_components_(self) -> int:
        return len(self.model_.outputs)

    _n_features_out = n_components_

    @property
    def _columns(self) -> tuple[str, ...]:
        return tuple(getattr(self, "feature_names_in_", default_names(self.n_features_in_)))

    def _record_columns(self, names: tuple[str, ...]) -> None:
        named = list(names) != default_names(len(names))
        Features(Schema.of_numbers(names), names, named).record_on(self)

    def _pickled_attributes(self) -> dict[str, Any]:
        if self._sketch is None or self._sketch.privacy:
            return {}
        return {"_sketch": without_rows(Subset.of(self._sketch))}

    def _checked(self, X: Any) -> Any:
        named = hasattr(self, "feature_names_in_")
        frame = Features(self.model_.inputs.schema, self._columns, named).by_name(X)
        if frame is None:
            return validate_data(self, X, reset=False, **_ACCEPTED)
        return check_array(frame, estimator=self, **_ACCEPTED)

    def _draw(self, rows: int) -> Self:
        width, count = self.n_features_in_, self.n_components
        count = dimension_for(rows, width, self.distortion) if count is None else count
        drawn = RandomMap(self.method, width, count, portable.whole_seed(self.random_state))
        self.model_: Any = ProjectionModel(Inputs.of_numbers(self._columns), Verdict(), drawn)
        return self

    def _learn(self, rows: Sketch) -> Self:
        kept = 1 - check_positive(self.distortion, "the distortion", below=1)
        wanted = kept if self.n_components is None else self.n_components
        self.model_ = replace(
            fit_pca(Subset.of(rows), wanted, False, generator(self.random_state)),
            inputs=Inputs.of_numbers(self._columns),
        )
        self._sketch = rows
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = True, ["float64", "float32"]
        return tags
