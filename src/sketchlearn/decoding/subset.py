"""The columns that a model is fitted on, which are chosen after the pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, listing
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import total
from sketchlearn.tables.names import as_names, check_unique, find
from sketchlearn.tables.schema import IDENTIFIER, NOT_A_NUMBER, Schema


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
        """The named columns, or else those that a model uses by default, less those to exclude."""
        sketch.check_has_rows()
        unused = unused_columns(sketch, numbers_only)
        default = [name for name in sketch.profile.columns if name not in unused]
        names = default if columns is None else find_columns(sketch, columns)
        excluded = _to_exclude(sketch, exclude)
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
        population = self.population and self.population.select(names)
        return Subset(self.sketches, self.sketches[0].plan.schema.select(names), population)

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

    @cached_property
    def paired(self) -> list[str]:
        """The columns that have pair tables."""
        profiles = [sketch.profile for sketch in (self.population or self).sketches]
        return [name for name in self.schema.names if all(p.is_paired(name) for p in profiles)]

    @property
    def is_paired(self) -> bool:
        return len(self.paired) == len(self.schema)

    @cached_property
    def crowded(self) -> list[str]:
        """The columns whose later rows have piled into one bin, so that their ties are lost."""
        return [n for n in self.paired if any(s.profile.is_crowded(n) for s in self.sketches)]

    @property
    def pair_noise(self) -> float:
        return max(sketch.profile.pair_noise for sketch in self.sketches)

    @property
    def effective_rows(self) -> float:
        return sum(sketch.count.effective_rows for sketch in self.sketches)

    @cached_property
    def ordinary(self) -> Moments:
        """Of the heaviest shell alone, which no sentinel or far row inflates."""
        shells = [(sketch, part.moments) for sketch in self.sketches for part in sketch.parts]
        sketch, moments = max(shells, key=lambda shell: shell[1].weight)
        return moments.select(self.indices(sketch)).filled(self.means[: len(self.schema.numbers)])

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
        return np.r_[numbers, [self.date_moments(name)[0] for name in self.schema.dates]]

    def present(self, name: str) -> float:
        """The weight of the rows that have some column, which need not be a chosen one."""
        return sum(sketch.profile[name].present for sketch in self.sketches)

    def missing(self, name: str) -> float:
        """The weight of the rows that lack it."""
        return sum(sketch.profile[name].missing for sketch in self.sketches)

    def level_weights(self, name: str) -> Counter[str]:
        weights = Counter[str]()
        for sketch in self.sketches:
            weights.update(sketch.profile[name].counts())
        return weights

    def date_moments(self, name: str) -> tuple[float, float]:
        """The mean of a date, and its variance with each missing cell at that mean."""
        columns = [c for s in self.sketches if (c := s.profile.continuous(name)).present]
        mean = sum(c.mean * c.present for c in columns) / (sum(c.present for c in columns) or 1)
        squares = sum(c.present * (c.deviation**2 + (c.mean - mean) ** 2) for c in columns)
        return mean, squares / self.weight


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


def unused_columns(
    sketch: Sketch, numbers_only: bool, exclude: Sequence[str | int] = ()
) -> dict[str, str]:
    """Why a model that is told no columns leaves some out. A table's reader has the same rule."""
    schema, excluded = sketch.plan.schema, _to_exclude(sketch, exclude)
    others = [name for name in schema.names if numbers_only and schema[name].kind != "number"]
    reasons = dict.fromkeys(others, NOT_A_NUMBER) | dict.fromkeys(sketch.identifiers, IDENTIFIER)
    return {name: reason for name, reason in reasons.items() if name not in excluded}


def _to_exclude(sketch: Sketch, names: Sequence[str | int]) -> set[str]:
    return set(find_columns(sketch, [n for n in as_names(names) if n not in sketch.left_out]))
