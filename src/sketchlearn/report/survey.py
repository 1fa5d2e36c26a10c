"""Everything that the pictures show, worked out once from the sketch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed, or_one
from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.progress import progress_bar
from sketchlearn.decoding.density.density import COMPONENTS, Density, decode_density
from sketchlearn.decoding.subset import Subset, empty_numbers
from sketchlearn.drift.comparison import Comparison, compare, under_one_plan
from sketchlearn.models.clustering.choosing import choose_kmeans, fitting_rng
from sketchlearn.models.clustering.kmeans import KMeansModel
from sketchlearn.models.clustering.mixture import MixtureModel
from sketchlearn.models.clustering.segments import DistinctiveLevel, distinctive_levels
from sketchlearn.models.model import Model
from sketchlearn.models.pca import PCAModel, fit_pca
from sketchlearn.sketching.column_profiles import ContinuousProfile
from sketchlearn.sketching.lone import FEWEST_ROWS
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.histograms import Histogram

MOST_CLUSTERS = 10
DRAWN_VALUES = 1 << 22  # in the rows that are drawn from a density


class Estimator(Protocol):
    @property
    def model_(self) -> Model: ...


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """A sketch, a model of it, and how a second sketch differs. Make one with `Survey.of`.

    Attributes
    ----------
    sketch, other : Sketch
    model : Model or None
        The one to show. A table with no numbers has none, unless one was given.
    models : list of KMeansModel
        For rising K. It is empty if the model was given.
    comparison : Comparison or None

    Examples
    --------
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"minutes": [9, 10, 11, 49, 51] * 20}, size=64)
    >>> sl.report.Survey.of(sketch, n_clusters=2).clusters.weights.round(1)
    array([0.6, 0.4])
    """

    sketch: Sketch
    other: Sketch | None
    comparison: Comparison | None
    model: Model | None
    models: list[KMeansModel]
    distinctive_levels: list[list[DistinctiveLevel]]
    _rng: np.random.Generator
    _density: Density | None  # of all the numbers, if the clusters needed it

    @classmethod
    def of(
        cls,
        sketch: Sketch,
        other: Sketch | None = None,
        *,
        n_clusters: int | None = None,
        model: Model | Estimator | None = None,
        random_state: Seed = 0,
    ) -> "Survey":
        """Survey a sketch, and compare `other` with it.

        Parameters
        ----------
        sketch, other : Sketch
        n_clusters : int, optional
            For k-means in z-scores. The default is the best of 2 to 10, or fewer for a tiny table.
        model : estimator, optional
            A fitted one, such as `sketchlearn.load` gives, to show in place of those clusters.
        random_state
            The clusters are those that `fit kmeans --standardize` gives with this seed.
        """
        sketch.check_has_rows()
        rng, comparison, density = fitting_rng(random_state), None, None
        if other is not None:
            sketch, other = under_one_plan(sketch, other)
            comparison = compare(sketch, other, random_state=random_state)
        if n_clusters is not None:
            limits.check_count(n_clusters, "n_clusters", limits.COMPONENTS)
        useless, models = [*sketch.identifiers, *empty_numbers(sketch)], []
        if model is not None:
            model = _checked_model(model, sketch, n_clusters)
        elif n_clusters or len(useless) < len(sketch.columns):
            subset = Subset.of(sketch, exclude=useless)
            most = int(np.clip(subset.rows // FEWEST_ROWS, 2, MOST_CLUSTERS))
            counts = sorted({*range(1, most + 1), n_clusters or 1})
            with progress_bar("Surveying") as advance:
                found = choose_kmeans(subset, counts, rng, standardize=True, advance=advance)
            models, density = found.models, found.source.density if subset.is_whole else None
            model = models[counts.index(n_clusters)] if n_clusters else found.model
        levels = []
        if isinstance(model, KMeansModel | MixtureModel):
            levels = distinctive_levels(sketch, model, len(model.weights), rng)
        return cls(sketch, other, comparison, model, models, levels, rng, density)

    @property
    def sketches(self) -> list[Sketch]:
        return [sketch for sketch in (self.sketch, self.other) if sketch is not None]

    @cached_property
    def rows(self) -> Array:
        """The numbers, drawn from the decoded density."""
        return self._drawn(self.sketch, self._density)

    @cached_property
    def other_rows(self) -> Array | None:
        return self._drawn(self.other, None) if self.other else None

    def _drawn(self, sketch: Sketch, density: Density | None) -> Array:
        density = density or decode_density(Subset.of(sketch), COMPONENTS, self._rng)
        size = int(np.clip(DRAWN_VALUES // len(sketch.columns), 1000, 200_000))
        return density.filled(density.sample(size, self._rng))

    def histograms(self, name: str) -> list[Histogram]:
        """A number or date in each sketch. Without a histogram, it comes from the density."""
        found = []
        for turn, sketch in enumerate(self.sketches):
            column = sketch.profile[name]
            assert isinstance(column, ContinuousProfile)
            if column.histogram is not None:
                found.append(column.histogram)
            elif name in sketch.columns:
                rows = self.other_rows if turn else self.rows
                assert rows is not None
                values, counts = np.unique(rows[:, sketch.columns.index(name)], return_counts=True)
                found.append(Histogram(values, values, counts.astype(float), 0.0))
            else:
                found.append(Histogram(np.empty(0), np.empty(0), np.empty(0), 0.0))
        return found

    @property
    def has_clusters(self) -> bool:
        return isinstance(self.model, KMeansModel | MixtureModel)

    @property
    def clusters(self) -> KMeansModel | MixtureModel:
        if not isinstance(self.model, KMeansModel | MixtureModel):
            raise InputError("this needs clusters, and the survey has none")
        return self.model

    @cached_property
    def is_tiny(self) -> Array:
        """Which clusters have so few rows that their centres would be those rows."""
        return self.clusters.weights * self.sketch.n_rows < FEWEST_ROWS - 0.5

    @cached_property
    def centre_columns(self) -> list[ContinuousProfile]:
        """The numbers and dates that each centre begins with."""
        return [self.sketch.profile.continuous(n) for n in self.clusters.inputs.schema.continuous]

    @cached_property
    def centre_scores(self) -> Array:
        """The centres in those columns, as z-scores. A tiny cluster's are hidden, as zeros."""
        figures = np.array([(c.mean, c.deviation) for c in self.centre_columns]).reshape(-1, 2)
        centres = self.clusters.centers[:, : len(figures)]
        scores = np.nan_to_num((centres - figures[:, 0]) / or_one(figures[:, 1]))
        return np.where(self.is_tiny[:, None], 0, scores)

    @property
    def has_plane(self) -> bool:
        """Whether the clusters lie among two or more numbers, and nothing else."""
        return 1 < len(self.clusters.columns) == self.clusters.inputs.width

    @cached_property
    def plane(self) -> PCAModel:
        """The first two principal components of the clusters' numbers, in z-scores."""
        subset = Subset.of(self.sketch, self.clusters.columns)
        return fit_pca(subset, min(2, len(subset.schema)), True, self._rng)

    def __repr__(self) -> str:
        clusters = f", with {len(self.clusters.weights)} clusters" if self.has_clusters else ""
        return f"<Survey of {self.sketch!r}{clusters}>"


def _checked_model(given: Model | Estimator, sketch: Sketch, n_clusters: int | None) -> Model:
    if n_clusters is not None:
        raise InputError("give a model or a number of clusters, not both")
    model = getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise InputError(f"the model must be a fitted estimator, not a {type(model).__name__}")
    kinds = {name: column.kind for name, column in sketch.profile.columns.items()}
    if lacking := [c.name for c in model.inputs.schema if kinds.get(c.name) != c.kind]:
        raise InputError(
            f"the model uses {listing(lacking)}, which the sketch lacks or holds as another kind "
            f"of column; it has {listing(kinds, 20)}"
        )
    return model
