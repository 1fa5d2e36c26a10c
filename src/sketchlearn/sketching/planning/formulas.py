"""Find the columns that are a sum, difference, product or ratio of others in a sample.

Least squares proposes: a sum is a linear relation, and a product is one between logarithms. Its
coefficients are rounded to simple numbers, and it is kept only if the rows then obey it exactly.
"""

import graphlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.summaries.rules.exceptions import LEAST_EVIDENCE, MOST_SHARE, allowed_share
from sketchlearn.summaries.rules.formulas import Formula, Formulas
from sketchlearn.summaries.rules.steps import Rules
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import Schema

# Rows in each search. One exception spoils a search, so the later ones are small, and each takes
# the columns that another row has. The first is large enough to show a term that is seldom there.
SEARCHES = (4096, 128, 128, 128)
GLIMPSE = 256  # rows, which rule out most candidates cheaply
MOST_FORMULAS, MOST_INPUTS = 32, 24
# Of a column's variance, which its rounding may leave. With more it is no formula.
UNEXPLAINED = 0.02
SIGNIFICANT = 4  # standard errors, for a coefficient to be more than rounding
# Of the largest term's spread. A small difference of large terms would be lost in their errors.
SMALLEST_TARGET = 0.25
PRECISIONS = (1e-13, 3e-7, 1e-5)  # of float64, of float32, and of numbers printed to six digits


def find_formulas(schema: Schema, sample: Batch, rules: Rules | None) -> Formulas | None:
    order = np.random.default_rng(0).permutation(len(sample))
    columns = sample.continuous.take(order, axis=1)
    steps = np.where(((columns % 1 == 0) | np.isnan(columns)).all(axis=1), 1.0, 0.0)
    for place, (size, power) in rules.step_sizes().items() if rules else ():
        steps[place] = size / 10**power
    finder = _Finder(columns, steps, len(schema.numbers))
    for turn, count in enumerate(SEARCHES if len(order) > SEARCHES[1] else SEARCHES[:1]):
        own = np.roll(columns, -turn * len(order) // len(SEARCHES), axis=1)[:, : SEARCHES[0]]
        finder.search(own, count, is_product=False)
        numbers = np.abs(own[: len(schema.numbers)])
        finder.search(np.log(np.where(numbers > 0, numbers, np.nan)), count, is_product=True)
    each = tuple(finder.found[k] for k in _in_order(finder.found) if k in finder.found)
    return Formulas(each) if each else None


def _in_order(formulas: dict[int, Formula]) -> list[int]:
    graph = {target: own.inputs for target, own in formulas.items()}
    return list(graphlib.TopologicalSorter(graph).static_order())


@dataclass
class _Finder:
    columns: Array  # the numbers and then the dates × rows
    steps: Array  # that each is rounded to, or 0
    numbers: int
    found: dict[int, Formula] = field(default_factory=dict)  # by their targets

    def search(self, values: Array, count: int, is_product: bool) -> None:
        """Each column in turn is a formula of the free ones before it, or is free itself."""
        places, values = _complete(values, count)
        deviations = values - values.mean(axis=1, keepdims=True) if len(places) else values
        spread = np.sqrt((deviations**2).sum(axis=1))
        scores = deviations / or_one(spread)[:, None]
        gram, free = scores @ scores.T, list[int]()
        for j in np.flatnonzero(spread > 1e-12 * np.abs(values).max(axis=1, initial=0)).tolist():
            if len(self.found) == MOST_FORMULAS or len(free) + LEAST_EVIDENCE > values.shape[1]:
                return
            if self._is_implied(places[j], is_product):
                continue
            inputs, slopes, left = _regression(gram, j, free, values.shape[1])
            if left < UNEXPLAINED and 0 < len(inputs) <= MOST_INPUTS:
                own = [j, *inputs]
                relation = np.r_[-1, slopes] / spread[own]
                if self._adopt(places[own], relation, values[own], is_product):
                    continue
            free += [j] * bool(left > 1e-9)

    def _is_implied(self, place: int, is_product: bool) -> bool:
        """Whether a formula already ties this column to earlier ones."""
        own = (f for f in self.found.values() if f.is_product == is_product or len(f.inputs) == 1)
        return any(max(f.target, *f.inputs) == place for f in own)

    def _adopt(self, places: Array, relation: Array, values: Array, is_product: bool) -> bool:
        """Solve Σ relation · value = constant for one of its columns, if the rows bear that out.

        The column that is rounded least comes first, since the others then agree with it too.
        Among equals it is the largest term, such as a total, which errors in the rest harm least.
        """
        steps = self.steps[places] * (np.exp(-np.median(values, axis=1)) if is_product else 1)
        roughness = np.rint(np.log(steps * np.abs(relation / relation[0]) + 1e-300))
        sizes = np.abs(relation) * values.std(axis=1)
        order = np.lexsort((-sizes, roughness))
        for k in order[sizes[order] > SMALLEST_TARGET * sizes.max()][:3].tolist():
            others = np.arange(len(places)) != k
            slopes = -relation[others] / relation[k]
            proposed = self._proposed(
                places[k], places[others], slopes, values[k], values[others], is_product
            )
            for formula in proposed if places[k] not in self.found else ():
                if (confirmed := self._confirmed(formula)) and self._add(confirmed):
                    return True
        return False

    def _proposed(
        self,
        target: int,
        inputs: Array,
        slopes: Array,
        wanted: Array,
        given: Array,
        is_product: bool,
    ) -> Iterator[Formula]:
        """From the simplest numbers to those with most digits, and the finest precision first."""
        is_date = max(target, *inputs) >= self.numbers
        for own in _simple(slopes, is_product):
            offset = float(np.median(wanted - own @ given))
            constants = _roundings(np.exp(offset)) if is_product else [0.0, *_roundings(offset)]
            if (step := float(self.steps[target])) and not is_product:
                # Rounding must not hide a wrong constant. Whole steps, such as days, come first.
                constants.insert(1, float(f"{step * round(offset / step):.15g}"))
                constants = [c for c in constants if abs(c - offset) <= step / 4 or not c]
            for constant in dict.fromkeys(constants):
                for precision in PRECISIONS[:1] if is_date else PRECISIONS:
                    terms = tuple(inputs.tolist()), tuple(own.tolist()), constant
                    yield Formula(
                        int(target), *terms, is_product, float(self.steps[target]), precision
                    )

    def _confirmed(self, formula: Formula) -> Formula | None:
        broken, applies = formula.count(self.columns[:, :GLIMPSE])
        if broken > MOST_SHARE * applies + 4:
            return None
        own = self.columns[[formula.target, *formula.inputs]]
        alone = replace(formula, target=0, inputs=tuple(range(1, len(own))))
        broken, applies = alone.count(own)
        by_chance = applies
        for cells in own:  # each column must matter, so the rule must fail if its cells are moved
            cells[:] = np.roll(cells, 1)
            by_chance = min(by_chance, alone.count(own)[0])
            cells[:] = np.roll(cells, -1)
        allowed = allowed_share(by_chance / max(applies, 1))
        is_rule = by_chance >= LEAST_EVIDENCE and broken <= allowed * applies
        return replace(formula, allowed=float(allowed)) if is_rule else None

    def _add(self, formula: Formula) -> bool:
        try:
            _in_order(self.found | {formula.target: formula})
        except graphlib.CycleError:
            return False
        self.found[formula.target] = formula
        return True


def _complete(values: Array, count: int) -> tuple[Array, Array]:
    """Most of the columns that the first row has, and up to `count` rows that have all of those."""
    present = ~np.isnan(values)
    places = np.flatnonzero(present[:, 0])
    places = places[np.argsort(-present[places].sum(axis=1), kind="stable")]
    shared = np.logical_and.accumulate(present[places])
    needed = np.minimum(2 * np.arange(len(places)), len(places)) + LEAST_EVIDENCE
    if not (kept := np.count_nonzero(shared.sum(axis=1) >= needed)):
        return places[:0], values[:0]
    rows, places = np.flatnonzero(shared[kept - 1])[: max(count, 3 * kept)], np.sort(places[:kept])
    return places, values[np.ix_(places, rows)]


def _regression(
    gram: Array, target: int, inputs: list[int], rows: int
) -> tuple[list[int], Array, float]:
    """The inputs that matter, their slopes, and the share of the variance that they leave."""
    while inputs:
        inverse = np.linalg.inv(gram[np.ix_(inputs, inputs)] + 1e-14 * np.eye(len(inputs)))
        slopes = inverse @ gram[inputs, target]
        left = max(1 - slopes @ gram[inputs, target], 1e-13)
        strengths = slopes**2 / (left * np.abs(inverse.diagonal()) / (rows - len(inputs)))
        if left > UNEXPLAINED or strengths.min() > SIGNIFICANT**2:
            return inputs, slopes, left
        # Of two inputs that are alike, each may seem idle only because the other is there.
        idle = strengths <= max(strengths.min(), min(np.median(strengths), 1))
        inputs = [k for k, is_idle in zip(inputs, idle, strict=True) if not is_idle]
    return [], np.empty(0), 1.0


def _roundings(value: float, most: int = 6) -> list[float]:
    """To more and more digits, each as it stands and as a divisor such as 60."""
    if not 1e-30 < abs(value) < 1e30:
        return []
    return [
        own
        for digits in range(1, most + 1)
        for own in (float(f"{value:.{digits}g}"), 1 / float(f"{1 / value:.{digits}g}"))
        if abs(own / value - 1) < 0.05 and (abs(value) < 1 or own == float(f"{own:.6g}"))
    ]


def _simple(slopes: Array, is_product: bool) -> Iterator[Array]:
    """Powers are ±1 or ±2. Factors are the simplest numbers within each of a few tolerances."""
    if is_product:
        powers = np.rint(slopes)
        if np.isin(np.abs(powers), (1, 2)).all() and np.abs(powers - slopes).max() < 0.1:
            yield powers
        return
    tried = set()
    digits = 6 if len(slopes) == 1 else 4
    for tolerance in (1e-3, 1e-5, 0.02):
        near = (
            [own for own in _roundings(s, digits) if abs(own / s - 1) < tolerance] for s in slopes
        )
        if (factors := tuple(own[0] if own else 0.0 for own in near)) not in tried and all(factors):
            tried.add(factors)
            yield np.array(factors)
