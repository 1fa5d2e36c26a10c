"""What all the estimators share: three ways in, and a model that is never stale."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed, generator
from sketchlearn.base.display import by_reason
from sketchlearn.base.errors import InputError, InputWarning, need
from sketchlearn.base.files import PathLike
from sketchlearn.base.threads import at_most, serial_blas, side_by_side, thread_count
from sketchlearn.decoding.density.density import COMPONENTS
from sketchlearn.decoding.subset import Subset, unused_columns
from sketchlearn.estimators.labelling import as_html, figures
from sketchlearn.estimators.pickling import RowlessPickle, cannot_continue, without_rows
from sketchlearn.estimators.reading import Features, blocks_with
from sketchlearn.estimators.smooth_rows import SmoothRows
from sketchlearn.execution.growing import GrowingSketch, Needs
from sketchlearn.execution.loading import as_sketch
from sketchlearn.models.model import Model
from sketchlearn.models.model_file import save_model
from sketchlearn.models.verdict.verdict import warn_if_poor
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.names import default_names
from sketchlearn.tables.schema import Schema

# What an estimator has of its rows. It is less than their sketches only after a pickle.
Kept = Literal["sketches", "moments", "density", "model"]

BLOCK_ROWS = 8192  # that are predicted at once, which keeps the work in the cache


class SketchEstimator(RowlessPickle):
    """`fit` and `fit_sketch` learn at once. `partial_fit` only sketches, and the model is learned
    again when it is next used."""

    columns: Sequence[str | int] | None = None
    exclude: Sequence[str | int] = ()
    size: int | None
    random_state: Seed
    n_jobs: int | None
    _by: str | None = None
    _how_to_use = "columns= chooses what the model uses"  # a column that it left out
    _model: Any
    _kept: Kept = "sketches"
    _earlier: SmoothRows | None = None  # the rows before a pickle, until `partial_fit` needs them

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Sketch the rows of X, and learn from the sketch."""
        self._reset()
        try:
            self.partial_fit(X, y, sample_weight=sample_weight)
        except BaseException:  # a stream can fail after some of its rows
            self._reset()
            raise
        self._rows.close()
        return self._learned()

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add the rows of X to those seen so far."""
        if not self._can_go_on():
            raise cannot_continue(self)
        self._check_parameters()
        for block in blocks_with(X, y, sample_weight):
            self._add(*block)
        return self

    def _add(self, X: Any, y: Any, sample_weight: Any) -> None:
        if first := not self.__sklearn_is_fitted__():
            self._use(Features.of_first(self, X, self.columns, self.exclude, self._numbers_only()))
        batch = self._features.batch(self, X)
        batch, weights = self._with_targets(batch, y, first), _weights(sample_weight, len(batch))
        if first and not weights.any():
            raise InputError("every sample weight is zero")
        if first:
            self._start(self._sketched_schema(), self._by)
        batch = replace(batch, weights=weights)
        if self._earlier:
            for stand_ins in self._earlier.batches(np.random.default_rng(self._rows.seed)):
                self._rows.add(stand_ins)
            self._earlier = None
        self._rows.add(batch if weights.all() else batch.take(weights > 0))
        self._model = None

    def fit_sketch(self, sketch: "Sketch | PathLike") -> Self:
        """Learn from a sketch, or from its file."""
        return self._fit_sketch(as_sketch(sketch))

    def _fit_sketch(self, sketch: Sketch, target: str | None = None) -> Self:
        self._reset()
        self._check_parameters()
        columns, exclude, numbers_only = self.columns, self.exclude, self._numbers_only()
        chosen = Subset.of(sketch, columns, exclude, numbers_only).schema
        schema = chosen.select([name for name in chosen.names if name != target])
        named = sketch.columns != default_names(len(sketch.plan.schema))
        in_arrays = schema.names if named else [n for n in sketch.columns if n != target]
        unused = unused_columns(sketch, numbers_only, exclude) if columns is None else {}
        unused.pop(target or "", None)
        self._use(Features(schema, tuple(in_arrays), named, tuple(sketch.columns), unused))
        self._start(self._sketched_schema(), self._by and sketch.by)
        self._rows.closed = [sketch]
        return self._learned()

    @classmethod
    def _from_model(cls, model: Any) -> Self:
        """A fitted estimator that has a model and no rows."""
        estimator, schema = cls(), model.inputs.schema
        named = not all(re.fullmatch(r"x[0-9]+", name) for name in schema.names)
        in_arrays = schema.names if named else sorted(schema.names, key=lambda n: int(n[1:]))
        estimator._use(Features(schema, tuple(in_arrays), named, schema.names))
        estimator._start(schema, None)
        estimator._model, estimator._kept = model, "model"
        estimator._adopt(model)
        return estimator

    def _adopt(self, model: Any) -> None:
        """Set the parameters and attributes that a model from a file implies."""

    @property
    def model_(self) -> Any:
        """The fitted model, as the command line would write it."""
        check_is_fitted(self)
        if self._model is None:
            subset = Subset(tuple(self._rows.sketches()), self._rows.schema)
            with at_most(self.n_jobs):
                self._model = self._learn(subset, np.random.default_rng(self._rows.seed))
            warn_if_poor(self._model.verdict)
        return self._model

    @property
    def verdict_(self) -> str:
        """Either "good" or "poor"."""
        return self.model_.verdict.word

    @property
    def evidence_(self) -> dict[str, Any]:
        """The figures and the reasons behind the verdict."""
        verdict = self.model_.verdict
        return {**verdict.evidence, "reasons": list(verdict.reasons)}

    def to_frame(self) -> Any:
        """The centres, loadings or coefficients as a pandas frame, with their labels."""
        pd, (title, labels, columns) = need("pandas", "pandas", "to_frame"), figures(self.model_)
        return pd.DataFrame(columns, pd.Index(labels, name=title))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """scikit-learn's own display, and under it what has been learned."""
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and isinstance(getattr(self, "_model", None), Model):
            bundle["text/html"] += as_html(self._model)
        return bundle

    def save(self, path: PathLike) -> None:
        """Write a model file for `sketchlearn predict`."""
        save_model(self.model_, path)

    def __sklearn_is_fitted__(self) -> bool:
        return "_rows" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _pickled_attributes(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__() or self._kept == "model":
            return {}
        attributes = {"_model": self.model_, "_rows": self._rows.restarted([]), "_kept": "model"}
        subset = Subset(tuple(self._rows.sketches()), self._rows.schema)
        if all(sketch.privacy for sketch in subset.sketches):  # none, or none that shows rows
            return {}
        if (enough := self._enough_to_go_on()) == "moments" and (moments := without_rows(subset)):
            return attributes | {"_rows": self._rows.restarted([moments]), "_kept": enough}
        if enough == "density":
            rng = np.random.default_rng(self._rows.seed)
            with at_most(self.n_jobs):
                earlier = SmoothRows.of(subset, self._pickled_components(), bool(self._by), rng)
            if earlier:
                return attributes | {"_earlier": earlier, "_kept": enough}
        return attributes

    def _can_go_on(self) -> bool:
        """Whether what it has of its rows is enough for `partial_fit`, with today's parameters."""
        if self._kept == "sketches":
            return True
        return self._kept != "model" and self._kept == self._enough_to_go_on()

    def _enough_to_go_on(self) -> Kept:
        """What a pickle needs for `partial_fit`, or "model" if only the sketches would do."""
        return "density"

    def _pickled_components(self) -> int:
        return COMPONENTS

    def _learn(self, subset: Subset, rng: np.random.Generator) -> Any:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        if self.size is not None:
            limits.check_count(self.size, "size", limits.SIZE)

    def _numbers_only(self) -> bool:
        """Whether categories and dates are left out unless `columns` names them."""
        return True

    def _with_targets(self, batch: Batch, y: Any, first: bool) -> Batch:
        return batch

    def _sketched_schema(self) -> Schema:
        return self._features.schema

    def _needs(self) -> Needs:
        """What the model needs of the sketches that are made for it."""
        return Needs(self.size)

    def _use(self, features: Features) -> None:
        self._features = features
        features.record_on(self)
        for text in by_reason(features.unused):
            warnings.warn(f"left out {text}; {self._how_to_use}", InputWarning, stacklevel=5)

    def _start(self, schema: Schema, by: str | None) -> None:
        seed, threads = int(generator(self.random_state).integers(2**63)), thread_count(self.n_jobs)
        self._rows = GrowingSketch(schema, by, self._needs(), seed, threads)
        self._model = None

    def _reset(self) -> None:
        for name in ("_rows", "_model", "_features", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self._kept, self._earlier = "sketches", None

    def _learned(self) -> Self:
        try:
            self.model_  # noqa: B018
        except BaseException:
            self._reset()
            raise
        return self

    def _vectors(self, X: Any) -> Array:
        """The rows of X as the model takes them."""
        return self.model_.inputs.vectors(self._features.batch(self, X))

    def _of_each_row(self, function: Callable[[Array], Array], X: Any) -> Array:
        """In blocks, on every core. A mixture works out a figure for each component and row."""
        rows = self._vectors(X)
        blocks = np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
        with at_most(self.n_jobs), serial_blas():
            return np.concatenate(side_by_side(function, blocks))


def _weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(rows, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {rows:,} rows")
    if (weights < 0).any():
        raise InputError("a sample weight cannot be negative")
    return weights
