"""A row source: the one way from a sketch to the rows that a model is fitted to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from sketchlearn.decoding.conditions import Conditions
from sketchlearn.decoding.corrections import apportioned
from sketchlearn.decoding.density.decoder import ROUNDS
from sketchlearn.decoding.density.density import COMPONENTS, Density
from sketchlearn.decoding.subset import Subset
from sketchlearn.sketching.profile import unpaired
from sketchlearn.summaries.moments import Moments
from sketchlearn.tables.batch import Batch

PRODUCTS = 512  # components that the pair tables are decoded to by default
REPLICATES = (0, 1)


@dataclass(frozen=True)
class Purpose:
    """What the rows are wanted for, and how much detail that takes."""

    use: Literal["kmeans", "mixture", "description", "prediction", "separation", "synthesis"]
    gaussians: int = COMPONENTS  # in a density
    rounds: int = ROUNDS  # of refining those
    products: int = PRODUCTS  # in a mixture for the pair tables
    clusters: int = 0  # the most that k-means will look for
    standardize: bool = False  # whether it will measure distances in z-scores
    target: str | None = None  # the column to predict, whose rare bins need rows of their own
    conditional: bool = False  # whether the source will be `given` conditions
    pool: int = 20_000  # rows that are drawn from the trees, to be raked and chosen among
    lone_rows: int = 0  # far rows that are no more than these must not be drawn


class RowSource(ABC):
    """Draws rows of a subset's columns, which are missing where the table's would be.

    A source decodes the sketch twice, from different random starts. Where the sketch settles a
    question, these two *replicates* give the same answer, and a verdict asks whether they do.
    tests/decoding/test_sources.py holds every source against the sketch's exact counts.
    """

    name: ClassVar[str]  # as the evidence of a verdict records it
    density: Density | None = None  # if the numbers are drawn from one
    share = 1.0  # of the subset's rows, that meet the conditions that it was `given`

    def __init__(self, subset: Subset, purpose: Purpose, rng: np.random.Generator) -> None:
        self.subset, self.purpose = subset, purpose

    @property
    def moments(self) -> Moments:
        """Of the numbers. A density has sharpened them, if they were noisy."""
        return self.density.moments if self.density else self.subset.moments

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator, replicate: int) -> Batch:
        """About `count` rows of one replicate, whose weights add up to the subset's.

        Rare and far rows come more often than their share, each with less weight.
        """

    def given(self, conditions: Conditions, rng: np.random.Generator) -> "RowSource":
        """A source of the rows that meet some conditions. A few of its rows may still miss them."""
        raise unpaired(conditions.names)

    def renewed(self, count: int, rng: np.random.Generator) -> "RowSource":
        """A source for `count` more rows, which owe nothing to those that this one has given."""
        return self

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        """Just `count` rows without weights, in no random order."""
        rows = self.draw(count, rng, 0)
        chosen = np.repeat(np.arange(len(rows)), apportioned(rows.weights_or_empty, count, rng))
        return replace(rows.take(chosen), weights=None)

    def _evenly_weighted(self, count: int, rng: np.random.Generator) -> Batch:
        """What `draw` gives in a source that has a `sample` of its own."""
        return replace(self.sample(count, rng), weights=np.full(count, self.subset.weight / count))
