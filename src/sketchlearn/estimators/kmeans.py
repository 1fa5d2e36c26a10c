"""`sketchlearn.KMeans`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from sketchlearn.base.arrays import Array, Seed
from sketchlearn.decoding.subset import Subset
from sketchlearn.estimators.clustering import ClusterEstimator
from sketchlearn.estimators.reading import is_stream
from sketchlearn.execution.growing import Needs
from sketchlearn.models.clustering.choosing import ClusterCounts, check_counts, choose_kmeans
from sketchlearn.models.clustering.kmeans import KMeansModel
from sketchlearn.sketching.planning.anchors import CellChoice
from sketchlearn.tables.dates import as_datetimes


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, ClusterEstimator):
    """K-means from a sketch.

    Parameters
    ----------
    n_clusters
        The number of centres. There are fewer, with a warning, if the data has fewer distinct rows.
        Given several, such as `range(2, 21)`, it chooses among them by the variance ratio.
    standardize
        Measure distances in z-scores. The centres stay in the table's units.
    decoder
        "density", or one of the classical ones: "clomp", "clompr" or "descent".
    columns, exclude
        The columns to use, or those to leave out. By default, the numbers.
        Categories that are named count one-hot, and dates in days unless standardised.
    size, random_state, n_jobs
        As for `sketchlearn.sketch`. The seed also drives the decoder.

    Attributes
    ----------
    cluster_centers_, weights_
        The centres of the numbers, largest cluster first, and each one's share of the rows.
    level_shares_, date_centers_
        The rest of the centres, with one entry for each cluster: `level_shares_[column][level]`,
        in which None is for missing cells, and `date_centers_[column]`.
    inertia_
        The sum of squared distances: exact after `fit`, and otherwise estimated from the sketch.
    labels_
        The cluster of each row, after `fit` only.
    choices_
        For each K that was tried, a dict of its figures and its verdict.
    verdict_, evidence_
        Whether the sketch supports the model, and why.

    References
    ----------
    Keriven, Tremblay, Traonmilin and Gribonval, "Compressive K-means", arXiv:1610.08738.

    Examples
    --------
    >>> import numpy as np
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch(np.array([[9], [10], [11], [49], [51]] * 20), size=64)
    >>> model = sl.KMeans(2).fit_sketch(sketch)
    >>> model.cluster_centers_.ravel().round()
    array([10., 50.])
    >>> model.predict([[45], [12]]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        n_clusters: ClusterCounts = 8,
        *,
        columns: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] = (),
        standardize: bool = False,
        decoder: str = "density",
        size: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.standardize = standardize
        self.decoder = decoder
        self.size = size
        self.columns = columns
        self.exclude = exclude
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Sketch the rows of X, learn from the sketch, and label the rows unless X is a stream."""
        super().fit(X, y, sample_weight)
        if not is_stream(X):
            self.labels_, self._inertia = self._assigned(X, sample_weight)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        self.fit(X, y, sample_weight)
        return self.predict(X) if is_stream(X) else self.labels_

    def predict(self, X: Any) -> Array:
        return self.model_.predict(self._vectors(X))

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        rows, model = self._vectors(X), self.model_
        return np.column_stack(
            [np.linalg.norm((rows - c) / model.scale, axis=1) for c in model.centers]
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres."""
        return -self._assigned(X, sample_weight)[1]

    def _assigned(self, X: Any, weights: Any) -> tuple[Array, float]:
        """Each row's nearest centre, and the weighted sum of squared distances to them."""
        labels, squares = self.model_.nearest(self._vectors(X))
        return labels, float(np.sum(squares if weights is None else squares * np.asarray(weights)))

    @property
    def cluster_centers_(self) -> Array:
        return self.model_.centers[:, : len(self.model_.columns)]

    @property
    def level_shares_(self) -> dict[str, dict[str | None, Array]]:
        inputs, centres = self.model_.inputs, self.model_.centers
        return {
            name: dict(zip(levels, centres[:, inputs.spans()[name]].T, strict=True))
            for name, levels in inputs.levels.items()
        }

    @property
    def date_centers_(self) -> dict[str, Array]:
        inputs, centres = self.model_.inputs, self.model_.centers
        return {
            name: as_datetimes(centres[:, inputs.spans()[name].start], inputs.schema[name].form)
            for name in inputs.schema.dates
        }

    @property
    def weights_(self) -> Array:
        return self.model_.weights

    @property
    def inertia_(self) -> float:
        self.model_  # noqa: B018  # learning sets it
        return self._inertia

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _counts(self) -> list[int]:
        return check_counts(self.n_clusters, "n_clusters")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self.__dict__.pop("labels_", None)  # they are about to be out of date

    def _needs(self) -> Needs:
        schema, most = self._features.schema, self._counts()[-1]
        if self.decoder != "density" or not schema.is_numeric:
            return Needs(self.size)
        return Needs(self.size, cells=CellChoice(clusters=most, standardize=bool(self.standardize)))

    def _adopt(self, model: KMeansModel) -> None:
        self.n_clusters, self._choices = len(model.centers), []
        self.standardize = bool((model.scale[: len(model.columns)] != 1).any())
        self._inertia = float("nan")  # a model file does not count the rows

    def _learn(self, subset: Subset, rng: np.random.Generator) -> KMeansModel:
        found = choose_kmeans(
            subset, self.n_clusters, rng, standardize=self.standardize, decoder=self.decoder
        )
        model = self._chosen(found)
        self._inertia = model.cost * subset.weight
        return model
