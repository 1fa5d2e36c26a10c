"""What each kind of fit tells the checks about itself. A fit measures, and never judges."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.decoding.density.density import Density
from sketchlearn.decoding.source import RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.space import Points, Space
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.points.kmeans import Cloud
from sketchlearn.summaries.bins import equal_runs
from sketchlearn.summaries.pairs import Pairs
from sketchlearn.tables.batch import Batch

RUN_ROWS = 15  # real ones in each range of a column, by which synthetic rows are judged


@dataclass(frozen=True, kw_only=True)
class Fit:
    subset: Subset
    source: RowSource | None = None  # of the rows that it was fitted to or judged on
    density: Density | None = None  # if it rests on the features
    from_tables: bool = False  # whether it rests on the pair tables
    components: int = 1  # its clusters or Gaussians
    # The share of its own measure of cost that it loses on another replicate, if there is one.
    disagreement: float | None = None
    crowded_stake: float = 0.0  # the share that it may lose in columns that outgrew their bins
    figures: Mapping[str, Any] = field(default_factory=dict)  # evidence that no check limits

    @property
    def is_noisy(self) -> bool:
        """Whether it rests on features that have privacy noise."""
        return bool(self.density and self.density.shells[0].noise)

    @property
    def load(self) -> float:
        """The coordinates of its components' means, for each feature of the sketch."""
        density = self.density
        return self.components * density.encoded_width / density.sketch_size if density else 0.0


@dataclass(frozen=True, kw_only=True)
class MomentsFit(Fit):
    """A model that follows from the moments. It disagrees with itself only if they are noisy."""


@dataclass(frozen=True, kw_only=True)
class ClustersFit(Fit):
    space: Space
    points: Points
    assign: Callable[[Array], Array]  # from points of the space to their clusters
    regret: float | None = None  # for a classical decoder: what the density would improve on it


@dataclass(frozen=True, kw_only=True)
class KMeansFit(ClustersFit):
    cost: float
    centres: Cloud  # with their clusters' shares as weights


@dataclass(frozen=True, kw_only=True)
class MixtureFit(ClustersFit):
    mixture: Gaussians  # in the space
    kind: str  # of its covariances
    floor: Array  # that is added to each variance
    at_stake: float  # the log-likelihood that its losses are shares of


@dataclass(frozen=True, kw_only=True)
class CellMixtureFit(Fit):
    """A mixture whose components are made of whole cells."""

    shaped: float  # the share of the covariance within its cells that follows their means


@dataclass(frozen=True, kw_only=True)
class PredictorFit(Fit):
    explained: float  # the share of the target's variance, or of the log-loss


@dataclass(frozen=True, kw_only=True)
class ClassifierFit(PredictorFit):
    misplaced: float  # the share of the rows that it puts in other entries than the exact tables


@dataclass(frozen=True, kw_only=True)
class ClassMixturesFit(Fit):
    """A density for each class, where the classifier leans on them."""

    decisive: bool = True  # whether they have a large part in it


@dataclass(frozen=True, kw_only=True)
class ConditionalFit(PredictorFit):
    target: str
    linear: float  # the R² of the exact linear model


@dataclass(frozen=True, kw_only=True)
class InexactLinearFit(PredictorFit):
    """A linear model whose covariances are partly estimated, as when some rows lack the target."""

    target: str
    r2: float  # on the sketched rows, as the estimated covariance has it
    doubt: float  # the share of the target's variance by which another estimate moves it


@dataclass(frozen=True, kw_only=True)
class LowRankFit(Fit):
    """PCA from quadratic features."""

    misfit: float
    per_unknown: int  # features that each entry of the factor needs


@dataclass(frozen=True, kw_only=True)
class NetworkFit(Fit):
    misfit: float


@dataclass(frozen=True, kw_only=True)
class RowsFit(Fit):
    """Synthetic rows, of a table whose columns all have pair tables."""

    rows: Batch
    shown: Sequence[str]  # the columns that have had little or nothing hidden

    @cached_property
    def _pairs(self) -> tuple[Pairs, Pairs]:
        counted = self.subset.sketches[0].profile.pairs_of()
        columns, binning = self.rows.columns(self.subset.schema), counted.binning
        nothing = np.zeros(len(self.rows))
        bins = [binning[n](columns[n]) if n in columns else nothing for n in binning.columns]
        return binning.count(np.array(bins, np.uint16)), counted

    @cached_property
    def _joining(self) -> dict[str, Array]:
        """For each column, runs × bins. A small table's bins hold a row or two, which are blurred
        on purpose, so they are joined until each has enough to judge by."""
        count, found = max(self.subset.rows // RUN_ROWS, 1), {}
        for name in self.subset.schema.names:
            margin = self._pairs[1].margin(name)
            runs = np.arange(len(margin))
            if name in self.subset.schema.continuous and margin[:-1].any():
                runs[:-1] = equal_runs(margin[:-1] / margin[:-1].sum(), count, runs[:-1] < 0)
            found[name] = (np.unique(runs)[:, None] == runs).astype(float)
        return found

    def tables(self, first: str, second: str) -> list[Array]:
        """The rows' table of two columns, and the sketch's. Missing cells come last."""
        down, across = self._joining[first], self._joining[second]
        return [down @ own.table(first, second) @ across.T for own in self._pairs]
