"""The part of a request that asks for privacy: what is refused, what is read, and what is said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError, listing
from sketchlearn.privacy.sketch import PrivateSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.tables.beside import level_names
from sketchlearn.tables.names import as_names, matching
from sketchlearn.tables.pieces import ReadOptions
from sketchlearn.tables.schema import Column, Schema

if TYPE_CHECKING:
    from sketchlearn.privacy.plan import PrivatePlan

ALL_NOISE = (
    "the count of rows is no more than its noise, so this release says nothing: either the rows "
    "are too few for this ε, or they could not be read; check the input with an ordinary sketch"
)


@dataclass(frozen=True)
class PrivacyOptions:
    """The budget, the public list of groups, and whom the budget protects."""

    epsilon: float | None = None
    delta: float = 0.0
    groups: Sequence[Any] | None = None
    unit: str | None = None
    max_rows: int | None = None

    def __post_init__(self) -> None:
        if self.epsilon is not None:
            from sketchlearn.privacy.mechanism import check_budget

            check_budget(self.epsilon, self.delta)
        elif self.delta or self.groups is not None:
            raise InputError("--delta and --groups are for a private sketch, which needs --epsilon")
        elif self.unit is not None or self.max_rows is not None:
            raise InputError("--unit and --max-rows need --epsilon")

    @property
    def asked(self) -> bool:
        return self.epsilon is not None

    @property
    def default_size(self) -> int | None:
        if self.epsilon is None:
            return None
        from sketchlearn.privacy.mechanism import private_size

        return private_size(self.epsilon, self.delta)

    def plan(
        self, plan: Plan | None, by: str | None, weighted: bool, on_cluster: bool
    ) -> "PrivatePlan | None":
        """If privacy was asked for, and can be given. It refuses before any data is opened."""
        if self.epsilon is None:
            return None
        from sketchlearn.privacy.plan import PrivatePlan

        if plan is None:
            raise InputError(
                "a private sketch needs public bounds for its columns; pass --bounds FILE"
            )
        if weighted:
            raise InputError(
                "a private sketch takes no weights: they would let one row count for many"
            )
        names = [] if self.groups is None else level_names(self.groups)
        if bool(by) != bool(names):
            raise InputError(
                "in a private sketch, --by and --groups A,B go together: which values occur is "
                "itself private, so their list must be public"
            )
        groups, budget = tuple(sorted(names)) or ("",), (float(self.epsilon), float(self.delta))
        return PrivatePlan(plan, by, groups, *budget, *self._unit(plan.schema, by, on_cluster))

    def _unit(self, schema: Schema, by: str | None, on_cluster: bool) -> tuple[str | None, int]:
        if (self.unit is None) != (self.max_rows is None):
            raise InputError("--unit COLUMN and --max-rows N go together")
        if self.unit is None:
            return None, 1
        if not isinstance(self.unit, str | int) or self.unit == "":
            raise InputError("the unit must be the name of the column that identifies a person")
        (unit,) = as_names([self.unit])
        if matching([unit], [*schema.names, *filter(None, [by])]):
            raise InputError(
                f"{unit} identifies a person, so it cannot be in the bounds or in --by"
            )
        if on_cluster:
            raise InputError(
                "--unit cannot run on a cluster, whose workers would each keep a person's rows; "
                "read the files on one machine"
            )
        return unit, limits.check_count(self.max_rows, "--max-rows", limits.ROWS_PER_PERSON)

    def schema_to_read(self, schema: Schema, text: ReadOptions) -> Schema:
        """The dates have the stated order, and a person's id comes last. 7 and 7.0 are one id."""
        day_first = {"dmy": True, "mdy": False}.get(text.date_order or "")
        stated = partial(replace, day_first=day_first, first_year=text.first_year)
        columns = [stated(c) if c.kind == "date" else c for c in schema]
        unit = [] if self.unit is None else as_names([self.unit])
        return Schema((*columns, *(Column(name, "category", "integer") for name in unit)))


def cautions_for(sketch: PrivateSketch) -> Iterator[str]:
    """These go by the noisy counts alone, so they cost no privacy."""
    if sketch.is_noise:
        yield ALL_NOISE
    elif shares := sketch.mostly_missing:
        columns = listing([f"{name} (about {share:.0%})" for name, share in shares.items()], 20)
        yield (
            f"many cells are missing, unreadable or not among the levels in {columns}; if that is "
            'a surprise, check the bounds: a category needs {"levels": [...]}, spelled as in the '
            "table, and dates such as 01/02/2026 need --date-order"
        )
