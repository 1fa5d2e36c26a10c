"""Make synthetic rows keep the rules by which one column, the key, determines others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.sketching.lone import lone_level_weight, lone_weight
from sketchlearn.sketching.planning.trees import MOST_VALUES
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.rules.determinations import CountedDetermination
from sketchlearn.summaries.rules.value_pairs import Value, cells_of
from sketchlearn.tables.batch import Coded
from sketchlearn.tables.schema import Schema

NEAR = 1 / 128  # of the rows on each side, among whose keys one is chosen; about a tree's bin
# Of the rows, that must have keys which may be shown: for those to be of any use, and for a number
# that is none of them to count as a false key.
LEAST_COMMON, NEARLY_ALL = 0.5, 0.9


@dataclass(frozen=True)
class Key:
    """The values of a key that may be shown, and for each the values that it determines."""

    name: str
    part: str
    values: Sequence[Value]  # numbers in their order, and levels by their counts
    weights: Array
    dependents: Mapping[str, Sequence[Value | None]]  # those with the fewest values first
    is_complete: bool

    @classmethod
    def all_of(cls, sketch: Sketch, schema: Schema) -> list["Key"]:
        """In an order in which no key is a dependent of a later one."""
        rules = defaultdict[tuple[str, str], list[CountedDetermination]](list)
        for own in sketch.profile.determinations:
            if own.holds and {own.rule.key, own.rule.dependent} <= set(schema.names):
                rules[own.rule.key, own.rule.part].append(own)
        keys = (cls._of(sketch, *key, own) for key, own in rules.items())
        return [key for key in keys if key]

    @classmethod
    def _of(
        cls, sketch: Sketch, name: str, part: str, rules: list[CountedDetermination]
    ) -> "Key | None":
        is_levels = name in sketch.plan.schema.categories
        lone = lone_level_weight(sketch.count) if is_levels else lone_weight(sketch.count)
        weights: dict[Value, float] = {}
        for own in rules:
            weights |= {k: max(w, weights.get(k, 0)) for k, (_, w) in own.usual.items()}
        values = sorted(key for key, weight in weights.items() if weight > lone)
        if is_levels:  # those that the trees cannot tell apart come together
            variables = sketch.plan.forest.variables if sketch.plan.forest else ()
            binned = {k for own in variables if own.column.name == name for k in own.bins.levels}
            values.sort(key=lambda key: (key in binned, weights[key]))
        dependents = [
            (
                own.rule.dependent,
                [
                    dep if w > lone else None
                    for dep, w in (own.usual.get(k, (None, 0)) for k in values)
                ],
            )
            for own in rules
        ]
        dependents.sort(key=lambda own: len(set(own[1])))
        shown = np.array([weights[key] for key in values])
        share = float(shown.sum() / sum(weights.values()))
        if not share or (not part and share < LEAST_COMMON):
            return None
        return cls(name, part, values, shown, dict(dependents), share >= NEARLY_ALL)

    def covers(self, names: Iterable[str]) -> bool:
        """Whether it leaves these columns no freedom, so that a formula between them is idle."""
        return (
            self.is_complete and not self.part and {self.name, *self.dependents}.issuperset(names)
        )

    def _places(self, columns: Mapping[str, Any], schema: Schema) -> Array:
        """Each row's place among the values, or −1."""
        cells = cells_of(columns, schema, self.name, self.part)
        if isinstance(cells, Coded):
            return cells.places({str(value): k for k, value in enumerate(self.values)}, -1, -1)
        values = np.array(self.values)
        places = np.searchsorted(values[:-1], cells)
        return np.where(values[places] == cells, places, -1)

    def _numbered(self, name: str, cells: Array | Coded) -> tuple[Array, Array]:
        """A dependent for each value and in each row, as floats with NaN for none."""
        own = self.dependents[name]
        if not isinstance(cells, Coded):
            return np.array(own, np.float64), cells
        codes: dict[Any, int] = {level: code for code, level in enumerate(cells.levels)}
        wanted = np.array([codes.get(level) for level in own], np.float64)
        return wanted, np.where(cells.codes < 0, np.nan, cells.codes)

    def broken(self, columns: Mapping[str, Any], schema: Schema, names: Iterable[str]) -> Array:
        """The rows whose key does not go with their cells of these dependents."""
        places = self._places(columns, schema)
        pairs = (self._numbered(name, columns[name]) for name in names)
        return (places >= 0) & np.any([np.abs(own[places] - cells) > 0 for own, cells in pairs], 0)

    def set_dependents(self, columns: MutableMapping[str, Any], schema: Schema) -> None:
        places = self._places(columns, schema)
        for name in self.dependents:
            wanted, cells = self._numbered(name, old := columns[name])
            wanted = wanted[places]
            cells = np.where((places < 0) | np.isnan(wanted + cells), cells, wanted)
            is_levels = isinstance(old, Coded)
            codes = np.nan_to_num(cells, nan=-1).astype(np.int32) if is_levels else None
            columns[name] = cells if codes is None else Coded(codes, old.levels)

    def redraw(
        self, columns: MutableMapping[str, Any], schema: Schema, rng: np.random.Generator
    ) -> None:
        """Give each row with a false key one near it that has as many of its dependents as any.

        The trees tie a dependent with few values to the other columns better than the key, whose
        bins hold many. So it is the key that gives way.
        """
        leading = [name for name, own in self.dependents.items() if len(set(own)) <= MOST_VALUES]
        cells, wrong = columns[self.name], self.broken(columns, schema, leading)
        places = self._places(columns, schema)
        if isinstance(cells, Coded):
            codes: dict[Any, int] = {level: code for code, level in enumerate(cells.levels)}
            values, found = (
                np.array([codes.get(key, -1) for key in self.values]),
                cells.codes.copy(),
            )
        else:
            # The rule knows only the keys that have a dependent, so it says nothing of other rows.
            absent = [np.isnan(self._numbered(n, columns[n])[1]) for n in self.dependents]
            wrong |= self.is_complete & (places < 0) & ~np.isnan(cells) & ~np.all(absent, axis=0)
            values, found = np.array(self.values), cells.copy()
            places[wrong] = np.searchsorted(values[:-1], cells[wrong])
        rows = np.flatnonzero(wrong)
        # Sort keys and rows into classes by more and more dependents. The finest with a key serves.
        classes = np.zeros(len(values) + len(rows), np.intp)
        found[rows] = values[self._near(classes, places[rows], rng)]
        for name in leading:
            wanted, own = self._numbered(name, columns[name])
            _, more = np.unique(np.r_[wanted, own[rows]], return_inverse=True)
            _, classes = np.unique(classes * len(classes) + more, return_inverse=True)
            chosen = self._near(classes, places[rows], rng)
            found[rows[chosen >= 0]] = values[chosen[chosen >= 0]]
        columns[self.name] = Coded(found, cells.levels) if isinstance(cells, Coded) else found

    def _near(self, classes: Array, places: Array, rng: np.random.Generator) -> Array:
        """For each row, a value of its class near its place, by their counts; −1 if there is none.

        `classes` has those of the values, and then those of the rows.
        """
        count = len(self.values)
        ranks = (np.cumsum(self.weights) - self.weights / 2) / self.weights.sum()
        order = np.argsort(classes[:count], kind="stable")
        marks, own = (4 * classes[:count] + ranks)[order], 4 * classes[count:]
        first, last = np.searchsorted(marks, own), np.searchsorted(marks, own + 2)
        # The nearest value on each side counts as near, however far it is.
        start = np.maximum(np.searchsorted(marks, own + ranks[places] - NEAR) - 1, first)
        end = np.minimum(np.searchsorted(marks, own + ranks[places] + NEAR) + 1, last)
        ends = np.r_[0, np.cumsum(self.weights[order])]
        drawn = ends[start] + rng.random(len(own)) * (ends[end] - ends[start])
        return np.where(last > first, order[np.searchsorted(ends[1:-1], drawn, "right")], -1)
