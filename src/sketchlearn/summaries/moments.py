"""Exact moments of some rows, which add and subtract without losing precision to an offset."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array, compilable, or_one
from sketchlearn.base.errors import InputError
from sketchlearn.summaries.protocol import impossible, remaining
from sketchlearn.summaries.row_count import RowCount
from sketchlearn.tables.batch import Batch

_VECTORS = ("present", "mean", "squares", "low", "high", "fractions")


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean, spread and range of each column over the cells present, in the table's units.

    Let w be a row's weight, p be 1 for each cell that is present and 0 for each that is missing,
    and y = p·(x − mean). A missing cell thus stands at its column's mean. `pattern` holds the two
    further sums that it takes to move that mean exactly when more rows arrive.

    A column with no cell present has mean 0, and a range from +∞ to −∞.
    """

    count: RowCount
    present: Array  # Σ w p
    mean: Array
    squares: Array  # Σ w y²
    low: Array
    high: Array
    fractions: Array  # for each column, how many values are not whole numbers
    scatter: Array  # Σ w y yᵀ, times `directions` if there are any
    directions: Array | None = None  # for a table too wide to keep the whole scatter matrix
    pattern: Array | None = None  # Σ w y pᵀ and Σ w p pᵀ; None if no cell is missing

    def __post_init__(self) -> None:
        for name in (*_VECTORS, "scatter"):
            getattr(self, name).flags.writeable = False

    @classmethod
    def of(
        cls, columns: Array, weights: Array | None, directions: Array | None = None
    ) -> "Moments":
        """From an array of columns × rows, with NaN for a missing cell."""
        from sketchlearn.summaries.row_loops import centred

        count, columns = RowCount.of(columns.shape[1], weights), compilable(columns)
        each = np.empty(0) if weights is None else compilable(weights)
        deviations, (missing, present, mean, low, high, fractions) = centred(columns, each)
        present = np.where(missing > 0, present, count.weight)
        roots = 1.0 if weights is None else np.sqrt(weights)
        if weights is not None:
            deviations *= roots
        pattern = None
        if directions is None:
            scatter = np.dot(deviations, deviations.T)  # unlike @, this always lets go of the GIL
            squares = scatter.diagonal().copy()
            if len(gappy := np.flatnonzero(missing)):
                pattern = _pattern(deviations, ~np.isnan(columns[gappy]) * roots, gappy, present)
        else:
            scatter = deviations @ (deviations.T @ directions)
            squares = np.einsum("ij,ij->i", deviations, deviations)
        vectors = present, mean, squares, low, high, fractions
        return cls(count, *vectors, scatter, directions, pattern)

    @classmethod
    def complete(
        cls, count: RowCount, mean: Array, scatter: Array, *, ranges: Array, fractions: Array
    ) -> "Moments":
        """From the sums of rows that have no missing cell. `ranges` is the lows and the highs."""
        present = np.full(len(mean), count.weight)
        return cls(
            count, present, mean, scatter.diagonal(), ranges[0], ranges[1], fractions, scatter
        )

    @property
    def rows(self) -> int:
        return self.count.rows

    @property
    def weight(self) -> float:
        return self.count.weight

    @property
    def effective_rows(self) -> float:
        return self.count.effective_rows

    @property
    def missing_share(self) -> Array:
        share = 1 - self.present / self.weight
        return np.where(share > 1e-13, share, 0)

    @property
    def variance(self) -> Array:
        """With each missing cell at its column's mean, as in `covariance`."""
        return np.maximum(self.squares, 0) / self.weight

    @property
    def covariance(self) -> Array:
        if self.directions is not None:
            raise InputError(
                f"this needs the full covariance, which a sketch does not keep past "
                f"{limits.COVARIANCE_WIDTH:,} columns, or beside quadratic features"
            )
        return self.scatter / self.weight

    @property
    def whole(self) -> Array:
        """Which columns hold only whole numbers."""
        return self.fractions == 0

    def select(self, indices: Array) -> "Moments":
        """The moments of some of the columns."""
        if np.array_equal(indices, np.arange(len(self.mean))):
            return self
        square, squares = np.ix_(indices, indices), self.squares[indices]
        vectors = {name: getattr(self, name)[indices] for name in _VECTORS}
        if self.directions is not None:  # only the variances are known
            nothing = np.empty((len(squares), 0))
            return replace(self, **vectors, scatter=nothing, directions=nothing)
        pattern = None if self.pattern is None else self.pattern[:, indices][:, :, indices]
        return replace(self, **vectors, scatter=self.scatter[square], pattern=pattern)

    def arranged(self, places: Array) -> "Moments":
        """The columns at these places. −1 stands for a new one, which is missing in every row."""
        if (places >= 0).all():
            return self.select(places)
        square, empty = np.ix_(places, places), {"low": np.inf, "high": -np.inf}
        vectors: dict[str, Any] = {
            n: np.append(getattr(self, n), empty.get(n, 0))[places] for n in _VECTORS
        }
        scatter, *pattern = (
            np.pad(m, (0, 1))[square] for m in (self.scatter, *self.pattern_or_complete())
        )
        return replace(self, **vectors, scatter=scatter, pattern=np.array(pattern))

    def filled(self, values: Array) -> "Moments":
        """The moments of the same rows, with each missing cell at its column's entry in `values`.

        `fractions` still counts the cells that were present.
        """
        share = self.missing_share
        if not share.any():
            return self
        offsets = np.where((share > 0) & (self.present > 0), self.mean - values, 0)
        scatter = self.scatter
        if self.pattern is not None:
            tilt, overlap = self.pattern
            centred_overlap = overlap - np.outer(self.present, self.present) / self.weight
            scatter = _moved(scatter, tilt, centred_overlap, offsets)
        return replace(
            self,
            present=np.full(len(share), self.weight),
            mean=np.where(self.present > 0, self.mean - share * offsets, values),
            squares=self.squares + self.present * share * offsets**2,
            low=np.where(share > 0, np.minimum(self.low, values), self.low),
            high=np.where(share > 0, np.maximum(self.high, values), self.high),
            scatter=scatter,
            pattern=None,
        )

    def __add__(self, other: "Moments") -> "Moments":
        return self._combined(other, 1, self.count + other.count, self.present + other.present)

    def __sub__(self, other: "Moments") -> "Moments":
        """What is left. Its range stays that of the whole, which still contains it."""
        if (other.low < self.low).any() or (other.high > self.high).any():
            raise impossible("values taken from outside the first sketch's range")
        count, present = self.count - other.count, remaining(self.present, other.present)
        if (present > count.weight + 1e-9 * self.weight).any():
            raise impossible("a negative number of missing cells")
        # Rounding: of the sums of squares, and of a mean that is large beside the spread.
        low, high = (np.where(self.present > 0, end, 0) for end in (self.low, self.high))
        slack = 1e-9 * (high - low) + 1e-13 * np.maximum(np.abs(low), np.abs(high))
        if ((present == 0) & (np.abs(self.mean - other.mean) > slack)).any():
            raise impossible("sums without any rows")
        if count.rows == 0:
            return replace(self, count=count)
        rest = self._combined(other, -1, count, np.minimum(present, count.weight))
        self._check_rest(rest, slack)
        return self._without_rounding(rest)

    def _combined(self, other: "Moments", sign: int, count: RowCount, present: Array) -> "Moments":
        """Move both sides' sums to the new mean, and add or subtract them there."""
        step, share = other.mean - self.mean, sign * other.present / or_one(present)
        # Step from the heavier side, so that a light and distant one cannot round it away.
        from_other = other.mean - self.present / or_one(present) * step
        mean = np.where(share <= 0.5, self.mean + share * step, from_other) * (present > 0)
        with_pattern = self.pattern is not None or other.pattern is not None
        mine, theirs = (side._about(mean, with_pattern) for side in (self, other))
        squares, scatter, *pattern = (a + sign * b for a, b in zip(mine, theirs, strict=True))
        return Moments(
            count,
            present,
            mean,
            squares,
            np.where(present > 0, np.minimum(self.low, other.low), np.inf),
            np.where(present > 0, np.maximum(self.high, other.high), -np.inf),
            self.fractions + sign * other.fractions,
            scatter,
            self.directions,
            np.array(pattern) if with_pattern else None,
        )

    def _about(self, centre: Array, with_pattern: bool) -> list[Array]:
        """The squares, the scatter and perhaps the pattern, about a centre other than the mean."""
        offsets = np.where(self.present > 0, self.mean - centre, 0)
        squares = self.squares + self.present * offsets**2
        if not with_pattern:  # exact for complete rows; very wide ones take gaps as independent
            sums = self.present * offsets
            along = sums if self.directions is None else sums @ self.directions
            return [squares, self.scatter + np.outer(sums / self.weight, along)]
        tilt, overlap = self.pattern_or_complete()
        scatter = _moved(self.scatter, tilt, overlap, offsets)
        return [squares, scatter, tilt + offsets[:, None] * overlap, overlap]

    def pattern_or_complete(self) -> Array:
        if self.pattern is not None:
            return self.pattern
        return np.array([np.zeros_like(self.scatter), np.full_like(self.scatter, self.weight)])

    def _check_rest(self, rest: "Moments", slack: Array) -> None:
        gain = self.present / or_one(rest.present)
        slack = slack * gain
        outside = (rest.mean < rest.low - slack) | (rest.mean > rest.high + slack)
        if (outside & (rest.present > 0)).any():
            raise impossible("a mean outside the range of the values")
        spread = np.sqrt(np.maximum(self.squares, 0) / rest.weight)
        noise = np.sqrt(1e-9 * spread**2 + 4 * slack * spread) + slack + 1e-150
        noise = np.where(rest.present > 0, noise, np.inf)
        lowest = (rest.squares / rest.weight / noise**2).min()
        if rest.directions is None:
            lowest = np.linalg.eigvalsh(rest.covariance / np.outer(noise, noise))[0] / len(noise)
        if lowest < -1 or (rest.fractions < 0).any() or (rest.fractions > rest.rows).any():
            raise impossible("a negative variance or count")

    def _without_rounding(self, rest: "Moments") -> "Moments":
        """A spread that is all rounding is none."""
        live = (rest.squares > 1e-13 * self.squares) & (rest.present > 0)
        return replace(
            rest,
            mean=np.where(rest.present > 0, np.clip(rest.mean, rest.low, rest.high), 0),
            squares=rest.squares * live,
            scatter=rest.scatter * live[:, None] * (live if rest.directions is None else 1),
            pattern=rest.pattern if rest.missing_share.any() else None,
        )

    def within(self, low: Array, high: Array) -> "Moments":
        """The same moments, given that every value is also known to lie in these ranges."""
        low, high = np.maximum(self.low, low), np.minimum(self.high, high)
        mean = np.where(low <= high, np.clip(self.mean, low, high), self.mean)
        return replace(self, low=low, high=high, mean=mean)

    def arrays(self) -> dict[str, Array]:
        width = len(self.mean)
        scatter = self.scatter[np.triu_indices(width)] if self.directions is None else self.scatter
        pattern = np.empty((0, 2, width, width)) if self.pattern is None else self.pattern[None]
        vectors = {name: getattr(self, name)[None] for name in _VECTORS}
        return self.count.arrays() | vectors | {"scatter": scatter[None], "pattern": pattern}

    @classmethod
    def restore(cls, arrays: Arrays, width: int, directions: Array | None) -> "Moments":
        present = shaped(arrays["present"], 1, width)[0]
        vectors = {name: arrays[name][0] for name in _VECTORS}
        for vector in vectors.values():
            shaped(np.where(present > 0, vector, 0.0), width)
        require(((vectors["low"] <= vectors["high"]) == (present > 0)).all())
        if directions is None:
            scatter = symmetric(shaped(arrays["scatter"], 1, width * (width + 1) // 2)[0], width)
        else:
            scatter = shaped(arrays["scatter"], 1, *directions.shape)[0]
        pattern = next(iter(shaped(arrays["pattern"], None, 2, width, width)), None)
        count = RowCount.restore(arrays)
        return cls(count, **vectors, scatter=scatter, directions=directions, pattern=pattern)


def ordinary_spread(main: Moments, everything: Moments) -> Array:
    """Each number's standard deviation in the main rows, or in all if it is constant in those."""
    return or_one(np.sqrt(np.where(main.variance > 0, main.variance, everything.variance)))


def symmetric(upper_triangle: Array, width: int) -> Array:
    matrix, upper = np.empty((width, width)), np.triu_indices(width)
    matrix[upper] = matrix.T[upper] = upper_triangle
    return matrix


def _pattern(deviations: Array, marks: Array, gappy: Array, present: Array) -> Array:
    """`marks` is √w·p for the `gappy` columns. Those with no missing cell need no products."""
    tilt, overlap = np.zeros((len(present),) * 2), np.minimum.outer(present, present)
    tilt[:, gappy] = deviations @ marks.T
    overlap[np.ix_(gappy, gappy)] = marks.astype(float) @ marks.T
    return np.array([tilt, overlap])


def _moved(scatter: Array, tilt: Array, overlap: Array, offsets: Array) -> Array:
    """The scatter matrix once `offsets` are added to the cells that are present."""
    cross = tilt * offsets
    return scatter + cross + cross.T + overlap * np.outer(offsets, offsets)


@dataclass(frozen=True)
class DateMoments:
    """The summariser for the `Moments` of the dates, which the Fourier features leave out."""

    width: int

    @property
    def summary_bytes(self) -> int:
        return 24 * self.width * (self.width + 2)

    def summarise(self, batch: Batch) -> Moments:
        return Moments.of(batch.dates.T, batch.weights)

    def restore(self, arrays: Arrays) -> Moments:
        return Moments.restore(arrays, self.width, None)
