"""Rows of a table that is too wide, or has too many groups, for all its columns to be paired."""

from copy import copy
from typing import Any

import numpy as np

from sketchlearn.decoding.conditions import Conditions
from sketchlearn.decoding.corrections import apportioned
from sketchlearn.decoding.density.source import DensitySource
from sketchlearn.decoding.filling import rows_in_bins
from sketchlearn.decoding.products.placed import PlacedSource
from sketchlearn.decoding.products.source import ProductSource
from sketchlearn.decoding.source import Purpose, RowSource
from sketchlearn.decoding.subset import Subset
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.tables.batch import Batch


class JoinedSource(RowSource):
    """The numbers, the other paired columns, and each column that is left, are drawn apart."""

    name = "joined"

    def __init__(self, subset: Subset, purpose: Purpose, rng: np.random.Generator) -> None:
        super().__init__(subset, purpose, rng)
        schema = subset.schema
        self.numbers: DensitySource | None = None
        self._paired: RowSource | None = None
        if schema.numbers:
            self.numbers = DensitySource(subset.select(schema.numbers), purpose, rng)
            self.density = self.numbers.density
        others = schema.dates + schema.categories
        if paired := [name for name in others if name in subset.paired]:
            kind = PlacedSource if purpose.use == "synthesis" else ProductSource
            self._paired = kind(subset.select(paired), purpose, rng)
        self._alone = schema.select(name for name in others if name not in paired)

    def given(self, conditions: Conditions, rng: np.random.Generator) -> RowSource:
        assert self._paired is not None  # a condition is on a paired column
        source = copy(self)
        source._paired = self._paired.given(conditions, rng)
        source.share = source._paired.share
        return source

    def draw(self, count: int, rng: np.random.Generator, replicate: int) -> Batch:
        if self.numbers is None:
            return self._evenly_weighted(count, rng)
        return self._with_others(self.numbers.draw(count, rng, replicate), rng)

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        nothing = Batch.of_numbers(np.empty((count, 0)))
        return self._with_others(self.numbers.sample(count, rng) if self.numbers else nothing, rng)

    def _with_others(self, rows: Batch, rng: np.random.Generator) -> Batch:
        schema, count = self.subset.schema, len(rows)
        columns: dict[str, Any] = dict(zip(schema.numbers, rows.numbers.T, strict=True))
        if self._paired:
            paired = self._paired.sample(count, rng).take(rng.permutation(count))
            columns |= paired.columns(self._paired.subset.schema)
        if len(self._alone):
            columns |= self._by_own_counts(count, rng).columns(self._alone)
        return Batch.of_columns(schema, columns, rows.weights)

    def _by_own_counts(self, count: int, rng: np.random.Generator) -> Batch:
        """Each column has one bin for its values, and one for its missing cells."""
        profile = self.subset.sketches[0].profile
        binning = {own.name: ColumnBins(is_category=own.kind == "category") for own in self._alone}
        counts = {
            n: apportioned(profile.columns[n].by_bin(b), count, rng) for n, b in binning.items()
        }
        bins = {name: rng.permutation(np.repeat([0, 1], own)) for name, own in counts.items()}
        return rows_in_bins(profile, self._alone, binning, bins, np.ones(count), rng)
