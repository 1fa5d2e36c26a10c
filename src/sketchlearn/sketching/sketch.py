"""What every sketch offers, whether it is plain or private."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from sketchlearn.base.arrays import Array, or_one
from sketchlearn.base.display import html_table
from sketchlearn.base.errors import InputError, counted, listing, need
from sketchlearn.base.files import PathLike
from sketchlearn.sketching import labelled
from sketchlearn.sketching.column_profiles import ColumnProfile
from sketchlearn.sketching.pair_counts import PairCounts
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.profile import Profile
from sketchlearn.sketching.reading import Conventions
from sketchlearn.sketching.rebuilt import Rebuilt
from sketchlearn.sketching.reordering import differs_only_in_order, reordered_plan
from sketchlearn.summaries.counts import Counts
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.fourier import Part
from sketchlearn.summaries.moments import Moments
from sketchlearn.summaries.protocol import total
from sketchlearn.summaries.row_count import RowCount

MISSING_GROUP = "(missing)"  # the group of the rows whose `by` cell is missing
S = TypeVar("S", bound="Sketch")
SHOWN_COLUMNS = 60  # in a notebook


class Guarantee(Protocol):
    @property
    def epsilon(self) -> float: ...

    @property
    def delta(self) -> float: ...


@dataclass(frozen=True, eq=False, repr=False)
class Sketch(ABC):
    """An immutable summary of a table. Make one with `sketchlearn.sketch`.

    Sketches that share a plan add (`a + b`, `sum(sketches)`) and subtract.

    Attributes
    ----------
    schema : list of dict
        Each column's name, kind and missing count, with its quantiles or its counts by level.
    columns : list of str
        The numbers among the columns. `mean`, `variance` and `covariance` are in this order.
    n_rows, weight
        The number of rows, and the sum of their weights.
    by, groups
        The column that names the groups, if there is one, and its values.
    privacy
        The guarantee, with `epsilon` and `delta`. None means that the sketch is not private.

    Examples
    --------
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"age": [30, 40, None, 50], "sex": ["F", "M", "F", "F"]})
    >>> sketch.counts("sex")
    {'F': 3, 'M': 1}
    >>> sketch.quantile("age", [0.5, 1])
    array([40., 50.])
    """

    plan: Plan
    by: str | None
    rebuilt: Rebuilt = field(default_factory=Rebuilt, kw_only=True)

    @property
    @abstractmethod
    def privacy(self) -> Guarantee | None: ...

    @property
    @abstractmethod
    def privacy_statement(self) -> str:
        """What publishing the sketch would reveal, in a sentence or two."""

    @property
    @abstractmethod
    def count(self) -> RowCount: ...

    @property
    @abstractmethod
    def group_rows(self) -> Mapping[str, int]:
        """The rows in each group. A sketch without groups has one, named ""."""

    @property
    @abstractmethod
    def parts(self) -> tuple[Part, ...]:
        """For each shell, the estimates and their noise that a decoder works from."""

    @property
    @abstractmethod
    def profile(self) -> Profile:
        """What the sketch knows of each column and each pair."""

    @property
    @abstractmethod
    def conventions(self) -> Conventions:
        """The options that said what the cells mean."""

    @abstractmethod
    def _group(self, name: str) -> Self: ...

    @abstractmethod
    def _reordered(self, plan: Plan) -> Self: ...

    @abstractmethod
    def merge(
        self, other: "Sketch", *, allow_repeats: bool = False, disjoint: bool = False
    ) -> "Sketch":
        """The sketch of both sets of rows. The same rows on both sides are refused by default.

        The budgets of private sketches add up, unless they are `disjoint`: no row is in both.
        """

    @abstractmethod
    def pooled_with(self, others: Sequence[Self]) -> Self:
        """The sum of matching sketches, to measure against. Repeats are not looked for."""

    @abstractmethod
    def subtract(self, other: "Sketch", *, partial: bool = False) -> "Sketch":
        """The sketch of the rows that are not in `other`.

        Each of the other sketch's inputs must be one that this sketch holds. With `partial`, they
        may also be some of the rows of one, which cannot be checked.
        """

    @abstractmethod
    def save(self, path: PathLike) -> None:
        """Write the sketch atomically."""

    @property
    def dropped_rows(self) -> int:
        """The rows that were left out for a missing value. A private sketch does not say."""
        return 0

    @property
    def left_out(self) -> Mapping[str, str]:
        """The reason for each column that was not kept. A private sketch does not say."""
        return {}

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped or assumed in reading the rows. A private sketch does not say."""
        return ()

    @property
    def absent(self) -> tuple[str, ...]:
        """The columns of the plan that the input did not have."""
        return ()

    @property
    def rebuilt_share(self) -> float:
        """The share of the rows that were converted from another plan."""
        return min(self.rebuilt.rows / (self.n_rows or 1), 1.0)

    @property
    def count_noise(self) -> float:
        """The variance that privacy adds to one group's count of rows."""
        return 0.0

    @property
    def rows_variance(self) -> float:
        """The same for the best estimate of all its rows."""
        return 0.0

    def jittered(self, amount: float, seed: int) -> "Sketch":
        """The same rows with made-up noise, `amount` times the real. An exact sketch has none."""
        return self

    @abstractmethod
    def bucket_counts(self, name: str) -> tuple[Counts, Array]:
        """A column in the buckets of its public bounds: as measured, and as best estimated."""

    @property
    @abstractmethod
    def pair_counts(self) -> PairCounts | None:
        """The pair tables as they were measured. `profile.pairs` has the best estimate of them."""

    @property
    def identifiers(self) -> tuple[str, ...]:
        """The numbers that were kept although they only name the rows."""
        return ()

    @property
    def encoder(self) -> Encoder:
        if self.plan.encoder is None:
            raise InputError(
                f"this needs numbers, and the sketch has only {listing(self.plan.schema.names)}"
            )
        return self.plan.encoder

    @property
    def columns(self) -> list[str]:
        return list(self.plan.schema.numbers)

    @property
    def size(self) -> int:
        """The number of features, m."""
        return self.encoder.features.size if self.columns else 0

    @property
    def n_rows(self) -> int:
        return self.count.rows

    @property
    def weight(self) -> float:
        return self.count.weight

    @cached_property
    def decoded(self) -> dict[Any, Any]:
        """Where the layers above keep what they have decoded, so as not to do it twice."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "decoded"}

    def check_has_rows(self) -> None:
        if not self.n_rows:
            raise InputError("the sketch holds no rows")

    @cached_property
    def moments(self) -> Moments:
        self.check_has_rows()
        self.encoder  # noqa: B018  # refuses a sketch without numbers
        return total(part.moments for part in self.parts)

    @property
    def mean(self) -> Array:
        """Each number's mean over the cells present; NaN if there are none."""
        return np.where(self.moments.present > 0, self.moments.mean, np.nan)

    @property
    def variance(self) -> Array:
        """Each number's variance over the cells present: divided by n, not n − 1."""
        squares, present = np.maximum(self.moments.squares, 0), self.moments.present
        return np.where(present > 0, squares / or_one(present), np.nan)

    @property
    def covariance(self) -> Array:
        """The covariance, divided by n, with each missing cell at its column's mean."""
        return self.moments.covariance

    @property
    def shared_squares(self) -> Array | None:
        """Entry (j, k) is Σ weight · (number j − its mean)² over the rows that have k too."""
        return None

    @property
    def correlation(self) -> Array:
        """Of each two numbers, over the rows that have both, as in pandas."""
        return labelled.correlation(self.moments, self.shared_squares)

    def describe(self) -> Any:
        """A pandas frame like that of `DataFrame.describe(include="all")`."""
        return labelled.description(self.profile)

    def to_frame(self, what: str = "mean", *columns: str | int) -> Any:
        """Some figures as a pandas frame, with their labels.

        Parameters
        ----------
        what : {"mean", "covariance", "correlation", "counts"}
            The mean comes with the variance. The covariance and the correlation are over the rows
            that have both numbers.
        *columns
            For the counts: one column, or two for a cross-table.

        Examples
        --------
        >>> import sketchlearn as sl
        >>> sl.sketch({"a": [1, 2, 3, None], "b": [2, 4, 6, 0]}).to_frame("correlation").round(6)
             a    b
        a  1.0  1.0
        b  1.0  1.0
        """
        pd, names = need("pandas", "pandas", "to_frame"), self.columns
        if what == "counts" and len(columns) == 1:
            return pd.Series(self.counts(*columns)).rename_axis(columns[0]).to_frame("count")
        if what == "counts" and len(columns) == 2:
            table = pd.DataFrame.from_dict(self.counts(*columns), orient="index")
            return table.rename_axis(index=columns[0], columns=columns[1])
        if what == "mean" and not columns:
            return pd.DataFrame({"mean": self.mean, "variance": self.variance}, names)
        if what in ("covariance", "correlation") and not columns:
            figures = (
                labelled.covariance(self.moments) if what == "covariance" else self.correlation
            )
            return pd.DataFrame(figures, names, names)
        raise InputError(
            'to_frame takes "mean", "covariance", "correlation", or "counts" and one or two columns'
        )

    @property
    def typical_spread(self) -> Array:
        """Each number's standard deviation without the far rows, such as sentinels."""
        return np.sqrt(max(self.parts, key=lambda part: part.moments.weight).moments.variance)

    @property
    def values(self) -> Array:
        """The mean of the features over the rows."""
        weight = self.moments.weight
        return np.sum([part.sums for part in self.parts], axis=0) / (weight * np.sqrt(self.size))

    @property
    def schema(self) -> list[dict[str, Any]]:
        return [column.fields() for column in self.profile.columns.values()]

    def quantile(self, column: str | int, q: Any) -> Array:
        """Quantiles of a number or date, over the cells present.

        They are exact while the column has few values, and otherwise within about 0.0025 in rank.

        Parameters
        ----------
        column : str or int
            A name, or the place of an array's column.
        q : float or array-like of float
            Shares from 0 to 1.

        Returns
        -------
        ndarray
            Shaped like `q`: float64 for a number, datetime64 for a date, and timedelta64 for a time
            of day.
        """
        return self.profile[column].typed_quantiles(q)

    def counts(self, column: str | int, other: str | int | None = None) -> dict[Any, Any]:
        """The rows by level, commonest first, or the cross-table of two columns.

        Parameters
        ----------
        column, other : str or int
            Categories, or numbers or dates with few values. In a cross-table, a number with many
            values is given by ranges, and levels without a bin of their own are under "(other)".

        Returns
        -------
        dict
            `counts[level]`, or `counts[level][other_level]`. Missing cells are not counted, and
            weighted rows count by their weight.
        """
        if other is None:
            return self.profile[column].counts()
        return self.profile.cross_table(column, other)

    @property
    def groups(self) -> list[str]:
        """The values of the `by` column, as text."""
        return list(self.group_rows) if self.by else []

    def group(self, value: Any) -> Self:
        """The sketch of the rows whose `by` column holds `value`."""
        return self._group(self.group_name(value))

    def group_name(self, value: Any) -> str:
        """A value of the `by` column as `groups` spells it. None is for a missing cell."""
        if not self.by:
            raise InputError("the sketch has no groups; make it with --by COLUMN")
        name = MISSING_GROUP if value is None else str(value)
        if name not in self.groups and name.endswith(".0"):
            name = name[:-2]
        if name not in self.groups:
            raise InputError(f"{self.by} has no group {name}; it has {listing(self.groups, 20)}")
        return name

    def __add__(self, other: "Sketch") -> "Sketch":
        return self.merge(other) if isinstance(other, Sketch) else NotImplemented

    def __radd__(self, other: int) -> "Sketch":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __sub__(self, other: "Sketch") -> "Sketch":
        return self.subtract(other) if isinstance(other, Sketch) else NotImplemented

    def in_my_order(self, other: S) -> S:
        """The other sketch, in this one's order of columns if nothing else sets them apart."""
        if differs_only_in_order(other.plan, self.plan):
            return other._reordered(reordered_plan(other.plan, self.plan.schema.names))
        return other

    def aligned(self, other: S, action: str) -> S:
        """The other sketch with its columns in this one's order. They must share a plan."""
        other = self.in_my_order(other)
        if why := self.plan.difference(other.plan):
            raise InputError(
                f"cannot {action} sketches with different plans: {why}; make the second with "
                "--like FIRST (in Python, like=first), or convert it to the first's plan"
            )
        return other

    def of_my_kind(self, other: "Sketch", action: str) -> Self:
        """The other sketch, once it is known to be as private as this one, and grouped alike."""
        if not isinstance(other, type(self)):
            raise InputError(f"cannot {action} a private sketch and one that is not private")
        if (self.by or "").casefold() != (other.by or "").casefold():
            first, second = (f"grouped by {s.by}" if s.by else "not grouped" for s in (self, other))
            raise InputError(f"cannot {action}: one sketch is {first}, and the other is {second}")
        return other

    def matching(self, other: "Sketch", action: str) -> Self:
        """The other sketch, once it is known to be of the same type, plan and grouping."""
        return self.aligned(self.of_my_kind(other, action), action)

    def __repr__(self) -> str:
        names = list(self.profile.columns)
        groups = f", {counted(len(self.groups), 'group')} by {self.by}" if self.by else ""
        budget = (
            f", ε = {self.privacy.epsilon:g}, δ = {self.privacy.delta:g}" if self.privacy else ""
        )
        return (
            f"<Sketch of {counted(self.n_rows, 'row')}, size {self.size}{groups}{budget}; "
            f"{counted(len(names), 'column')}: {listing(names)}>"
        )

    def _repr_html_(self) -> str:
        columns: list[ColumnProfile] = list(self.profile.columns.values())
        rows = [[c.name, c.kind, c.missing_text(), c.overview()] for c in columns[:SHOWN_COLUMNS]]
        sizes = f"{counted(self.n_rows, 'row')} × {counted(len(columns), 'column')}"
        table = html_table(["column", "kind", "missing", "values"], rows)
        return f"<p><b>Sketch</b> of {sizes}, size {self.size}. {self.privacy_statement}</p>{table}"
