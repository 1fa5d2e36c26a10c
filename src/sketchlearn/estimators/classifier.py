"""`sketchlearn.Classifier`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.decoding.subset import Subset, find_columns
from sketchlearn.estimators.base import Kept, SketchEstimator
from sketchlearn.execution.loading import as_sketch
from sketchlearn.models.kinds import CLASSIFIERS, check_choice
from sketchlearn.models.model import Model
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.synthesis.boosting import fit_classifier_of_kind
from sketchlearn.tables.batch import Batch, Coded
from sketchlearn.tables.schema import form_of_levels


class Classifier(ClassifierMixin, SketchEstimator):
    """A blend of a linear model, an additive one and a mixture for each class.

    It takes numbers, categories, dates and missing cells. `fit_sketch` needs a `target`, or a
    sketch made with `by=`. The classes then become integers or booleans if they all read as such,
    and stay text otherwise.

    Parameters
    ----------
    kind : {"auto", "blend", "trees"}
        "trees" is boosted trees, which see columns act together. "auto" is the blend, unless an
        input has many levels that only the trees can tell apart.
    n_components
        Gaussians for each class. By default, as many as the class's rows support, up to 24.
    columns, exclude
        The columns to use, or those to leave out. By default, every column.
    size, random_state, n_jobs
        As for `sketchlearn.sketch`. The seed also drives the decoder.

    Attributes
    ----------
    classes_, class_prior_
        The classes in order, and each one's share of the rows.
    verdict_, evidence_
        Whether the sketch supports the model, and why.

    Examples
    --------
    >>> import pandas as pd
    >>> import sketchlearn as sl
    >>> table = {"sky": ["clear", "grey"] * 50, "day": ["dry", "wet"] * 50}
    >>> model = sl.Classifier().fit_sketch(sl.sketch(table, by="day"))
    >>> model.predict(pd.DataFrame({"sky": ["grey", "clear"]})).tolist()
    ['wet', 'dry']
    """

    _by = "class"
    _target: str | None = None  # the column of a sketch that holds the classes, if groups do not

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kind: str = "auto",
        columns: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] = (),
        size: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kind = kind
        self.size = size
        self.columns = columns
        self.exclude = exclude
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Sketch the rows of each class, and learn from the sketch."""
        self._target = None
        return super().fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Add rows. `classes` is optional: a class may first appear in any batch."""
        if self._target:
            raise InputError(
                "a classifier of a sketch's column cannot take more rows; add them to the sketch "
                "with like=, and call fit_sketch again"
            )
        super().partial_fit(X, y, sample_weight)
        if classes is not None:
            self._names(np.asarray(classes))
        return self

    def fit_sketch(self, sketch: "Sketch | PathLike", target: str | int | None = None) -> Self:
        """Learn to predict the column `target` of a sketch, or else its groups."""
        sketch = as_sketch(sketch)
        self._target = None if target in (None, sketch.by) else find_columns(sketch, [target])[0]
        self._fit_sketch(sketch, self._target)
        self._adopt(self.model_)
        return self

    def _adopt(self, model: Any) -> None:
        names = model.classes
        values: list[Any] = list(names)
        form = form_of_levels(names)
        if form == "integer":
            values = [int(name.partition(".")[0]) for name in values]
        elif form == "boolean":
            values = [name.lower() == "true" for name in values]
        distinct = len(set(values)) == len(names)  # such labels as "1" and "1.0" stay text
        self._groups = dict(zip(values if distinct else names, names, strict=True))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        return self._in_class_order(self._of_each_row(self.model_.probabilities, X))

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def classes_(self) -> Array:
        check_is_fitted(self)
        return np.array(sorted(self._groups))

    @property
    def class_prior_(self) -> Array:
        return self._in_class_order(self.model_.priors)

    def _in_class_order(self, values: Array) -> Array:
        """From the model's classes to ours, with zeros for any that have had no rows."""
        place = {self._groups[label]: index for index, label in enumerate(sorted(self._groups))}
        ordered = np.zeros((*values.shape[:-1], len(place)))
        ordered[..., [place[name] for name in self.model_.classes]] = values
        return ordered

    def _names(self, y: Array) -> Coded:
        """The group of each label."""
        labels, codes = np.unique(y, return_inverse=True)
        groups = {
            label: str(label).removesuffix(".0") if isinstance(label, float) else str(label)
            for label in labels.tolist()
        }
        groups |= self._groups
        if len({isinstance(label, str) for label in groups}) > 1:
            raise InputError("the labels mix text and numbers")
        limits.check_count(len(groups), "the number of classes", limits.GROUPS)
        self._groups = groups
        return Coded(codes, [groups[label] for label in labels.tolist()])

    def _with_targets(self, batch: Batch, y: Any, first: bool) -> Batch:
        # A fitted estimator would warn that the X which is not given here has no names.
        y = validate_data(clone(self), y=y, reset=False)
        check_consistent_length(batch.numbers, y)
        check_classification_targets(y)
        if first:
            self._groups = {}
        return replace(batch, groups=self._names(y))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self.kind, CLASSIFIERS, "the kind")
        if self.n_components is not None:
            limits.check_count(self.n_components, "n_components", limits.COMPONENTS)

    def _numbers_only(self) -> bool:
        return False

    def _enough_to_go_on(self) -> Kept:
        return "model" if self._target or self.kind == "trees" else "density"

    def _learn(self, subset: Subset, rng: np.random.Generator) -> Model:
        return fit_classifier_of_kind(subset, self._target, self.kind, self.n_components, rng)
