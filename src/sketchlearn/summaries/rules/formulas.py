"""Columns that are a sum, difference, product or ratio of others."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.protocol import PlanPart, restored_counts
from sketchlearn.summaries.rules.steps import Breaks
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.dates import DAY
from sketchlearn.tables.schema import Schema

UNITS = {"day": DAY, "hour": 3600, "minute": 60}  # in seconds


@dataclass(frozen=True)
class Formula:
    """target = constant + Σ coefficient · input or, for a product, constant · Π input^coefficient.

    Columns are numbered through the numbers and then the dates.
    """

    target: int
    inputs: tuple[int, ...]
    coefficients: tuple[float, ...]
    constant: float
    is_product: bool
    step: float  # that the target is rounded to, or 0
    precision: float  # of the arithmetic, relative to the terms
    allowed: float = 0.0  # the share of exceptions up to which it holds

    def __call__(self, columns: Array | Sequence[Array]) -> Array:
        """NaN where a cell is missing, or is a divisor of zero."""
        values = np.full(len(columns[self.target]), self.constant)
        with np.errstate(all="ignore"):
            for k, coefficient in zip(self.inputs, self.coefficients, strict=True):
                if not self.is_product:
                    values += coefficient * columns[k]
                elif coefficient > 0:
                    values *= columns[k] ** coefficient
                else:
                    values /= columns[k] ** -coefficient
        return np.where(np.isinf(values), np.nan, values)

    def count(self, columns: Array) -> tuple[int, int]:
        """The rows that break it, and those that it applies to."""
        gaps = np.abs(self(columns) - columns[self.target]) - self.step / 2
        rows = np.flatnonzero(gaps > 0)
        sizes = np.abs(columns[self.target, rows])
        if not self.is_product:
            sizes += np.abs(self.coefficients) @ np.abs(
                columns[np.array(self.inputs)[:, None], rows]
            )
        gaps[rows] -= self.precision * sizes
        return int(np.count_nonzero(gaps > 0)), int(np.count_nonzero(gaps == gaps))

    def text(self, schema: Schema) -> str:
        names = schema.continuous
        terms = sorted(zip(self.coefficients, self.inputs, strict=True), key=lambda own: own[0] < 0)
        if self.is_product:
            parts = [f"{self.constant:.10g}"] * (self.constant != 1 or terms[0][0] < 0)
            parts += [
                f"{'×' if power > 0 else '/'} {names[k]}{'²' * (abs(power) == 2)}"
                for power, k in terms
            ]
        else:
            parts = [("+ " if c > 0 else "− ") + self._term(abs(c), k, schema) for c, k in terms]
            size, is_date = abs(self.constant), names[self.target] in schema.dates
            constant = _duration(size) if is_date else f"{size:.10g}"
            parts += [f"{'+' if self.constant > 0 else '−'} {constant}"] * bool(size)
        return f"{names[self.target]} = {' '.join(parts).removeprefix('+ ').removeprefix('× ')}"

    def _term(self, factor: float, place: int, schema: Schema) -> str:
        """Dates are held in seconds, so a factor between one and a number is a length of time."""
        name = schema.continuous[place]
        to_date, of_date = (k >= len(schema.numbers) for k in (self.target, place))
        if to_date == of_date:
            return f"{factor:.6g} × " * (factor != 1) + name
        return f"{name} × {_duration(factor)}" if to_date else f"{name} / {_duration(1 / factor)}"


def _duration(seconds: float) -> str:
    """In the largest unit of which it is a whole number."""
    seconds = round(seconds, 6)
    unit, size = next((u for u in UNITS.items() if seconds % u[1] == 0), ("second", 1))
    return f"{seconds / size:.10g} {unit}{'s' * (seconds != size)}"


class CountedFormula(NamedTuple):
    formula: Formula
    exceptions: float
    rows: float  # that it applies to

    @property
    def holds(self) -> bool:
        return self.exceptions <= self.formula.allowed * self.rows


@dataclass(frozen=True, eq=False)
class Formulas(PlanPart):
    """Its `Breaks` hold, for each in turn, the rows that break it and those that keep it.

    No formula's target is an input of an earlier one.
    """

    in_header = True
    unlike = "their rules were found in different rows"

    each: tuple[Formula, ...]

    @property
    def summary_bytes(self) -> int:
        return 16 * len(self.each)

    def summarise(self, batch: Batch) -> Breaks:
        counts = []
        for formula in self.each:
            broken, applies = formula.count(batch.continuous)
            counts += [broken, applies - broken]
        return Breaks(np.array(counts, np.float64))

    def restore(self, arrays: Arrays) -> Breaks:
        return Breaks(restored_counts(arrays["counts"], 2 * len(self.each)))

    def counted(self, breaks: Breaks) -> list[CountedFormula]:
        own = zip(self.each, breaks.counts.reshape(-1, 2).tolist(), strict=True)
        return [CountedFormula(formula, broken, broken + kept) for formula, (broken, kept) in own]

    def fields(self) -> list[dict[str, Any]]:
        return [asdict(formula) for formula in self.each]

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Formulas":
        each = tuple(
            Formula(**own | {name: tuple(own[name]) for name in ("inputs", "coefficients")})
            for own in fields
        )
        for own in each:
            places = shaped([own.target, *own.inputs], 1 + len(own.coefficients), kinds="i")
            require(own.inputs and ((places >= 0) & (places < len(schema.continuous))).all())
            shaped([*own.coefficients, own.constant, own.step, own.precision, own.allowed], None)
        return cls(each)
