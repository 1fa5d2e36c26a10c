"""The columns that a model is fitted on, which are chosen after the pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, listing
from sketchlearn.sketching.profile import ContinuousProfile
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import total
from sketchlearn.tables.names import as_names, check_unique, find
from sketchlearn.tables.schema import Schema


@dataclass(frozen=True)
class Subset:
    """Some columns of the rows behind one or more sketches, which need not share a plan."""

    sketches: tuple[Sketch, ...]
    schema: Schema
    population: "Subset | None" = None  # of which these rows are one group

    @classmethod
    def of(
        cls,
        sketch: Sketch,
        columns: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] = (),
        numbers_only: bool = True,
    ) -> "Subset":
        """The named columns or else the numbers, or all of them, less those to exclude."""
        sketch.check_has_rows()
        usable = [n for n in sketch.profile.columns if n not in sketch.identifiers]
        default = sketch.columns if numbers_only else usable
        names = default if columns is None else find_columns(sketch, columns)
        gone = [name for name in as_names(exclude) if name not in sketch.left_out]
        excluded = set(find_columns(sketch, gone))
        if not (names := [name for name in names if name not in excluded]):
            raise InputError(
                "there is no number to fit; k-means can also use the categories and dates that "
                f"--columns names, from {listing(sketch.profile.columns, 20)}"
            )
        return cls((sketch,), sketch.plan.schema.select(names))

    def numbers_only(self, model: str) -> "Subset":
        if others := self.schema.categories + self.schema.dates:
            raise InputError(f"{model} takes only numbers, and {listing(others)} is not one")
        return self

    def select(self, names: Sequence[str]) -> "Subset":
        return Subset(self.sketches, self.sketches[0].plan.schema.select(names))

    def group(self, name: str) -> "Subset":
        own = tuple(sketch.group(name) for sketch in self.sketches if name in sketch.groups)
        return replace(self, sketches=own, population=self)

    def indices(self, sketch: Sketch) -> Array:
        """Where the chosen numbers stand among one of the sketches' own."""
        places = {name: place for place, name in enumerate(sketch.columns)}
        return np.array([places[name] for name in self.schema.numbers], int)

    @property
    def is_whole(self) -> bool:
        """Whether these are just the sketches' numbers."""
        return all(set(s.columns) == set(self.schema.names) for s in self.sketches)

    @property
    def rows(self) -> int:
        return sum(sketch.n_rows for sketch in self.sketches)

    @property
    def weight(self) -> float:
        return sum(sketch.weight for sketch in self.sketches)

    @cached_property
    def moments(self) -> Moments:
        """Of the chosen numbers."""
        return total(sketch.moments.select(self.indices(sketch)) for sketch in self.sketches)

    @cached_property
    def means(self) -> Array:
        """Where a missing cell stands: the mean of each number, and then of each date."""
        if self.population:
            return self.population.means
        numbers = self.moments.mean if self.schema.numbers else np.empty(0)
        return np.r_[numbers, [self._date_mean(name) for name in self.schema.dates]]

    def _date_mean(self, name: str) -> float:
        columns = [sketch.profile[name] for sketch in self.sketches]
        filled = [c for c in columns if isinstance(c, ContinuousProfile) and c.present]
        return sum(c.mean * c.present for c in filled) / (sum(c.present for c in filled) or 1)


def find_columns(sketch: Sketch, names: Sequence[str | int]) -> list[str]:
    """As the sketch spells them. The name of a list stands for all of its elements."""
    kept, wanted = sketch.profile.columns, []
    for name in as_names(names):
        if name in sketch.left_out:
            raise InputError(f"the sketch left out column {name} ({sketch.left_out[name]})")
        wanted += (
            [name] if name in kept else [n for n in kept if n.startswith(f"{name}[")] or [name]
        )
    check_unique(wanted, "the list of columns")
    return find(wanted, kept, "the sketch")


def empty_numbers(sketch: Sketch) -> list[str]:
    """The numeric columns that are missing in every row."""
    return [name for name in sketch.columns if not sketch.profile.columns[name].present]


def useless_numbers(sketch: Sketch) -> list[str]:
    """The numeric columns that a model leaves out by default: identifiers and empty columns."""
    return list(dict.fromkeys([*sketch.identifiers, *empty_numbers(sketch)]))
