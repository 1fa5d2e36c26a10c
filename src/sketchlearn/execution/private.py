"""The part of a request that asks for privacy: what is refused, what is read, and what is said."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError, listing
from sketchlearn.privacy.sketch import PrivateSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.tables.beside import level_names
from sketchlearn.tables.formats.partitions import is_dask
from sketchlearn.tables.names import as_names, matching
from sketchlearn.tables.schema import Column, Schema

if TYPE_CHECKING:
    from sketchlearn.execution.request import Request
    from sketchlearn.privacy.plan import PrivatePlan

ALL_NOISE = (
    "the count of rows is no more than its noise, so this release says nothing: either the rows "
    "are too few for this ε, or they could not be read; check the input with an ordinary sketch"
)


def private_plan(request: "Request", plan: Plan | None, by: str | None) -> "PrivatePlan | None":
    """If privacy was asked for, and can be given. It refuses before any data is opened."""
    if request.epsilon is None:
        if request.delta or request.groups is not None:
            raise InputError("--delta and --groups are for a private sketch, which needs --epsilon")
        if request.unit is not None or request.max_rows is not None:
            raise InputError("--unit and --max-rows need --epsilon")
        return None
    from sketchlearn.privacy.plan import PrivatePlan

    if plan is None:
        raise InputError("a private sketch needs public bounds for its columns; pass --bounds FILE")
    if request.sample_weight is not None:
        raise InputError("a private sketch takes no weights: they would let one row count for many")
    names = [] if request.groups is None else level_names(request.groups)
    if bool(by) != bool(names):
        raise InputError(
            "in a private sketch, --by and --groups A,B go together: which values occur is itself "
            "private, so their list must be public"
        )
    groups, budget = tuple(sorted(names)) or ("",), (float(request.epsilon), float(request.delta))
    return PrivatePlan(plan, by, groups, *budget, *_unit(request, plan.schema, by))


def _unit(request: "Request", schema: Schema, by: str | None) -> tuple[str | None, int]:
    if (request.unit is None) != (request.max_rows is None):
        raise InputError("--unit COLUMN and --max-rows N go together")
    if request.unit is None:
        return None, 1
    if not isinstance(request.unit, str | int) or request.unit == "":
        raise InputError("the unit must be the name of the column that identifies a person")
    (unit,) = as_names([request.unit])
    if matching([unit], [*schema.names, *filter(None, [by])]):
        raise InputError(f"{unit} identifies a person, so it cannot be in the bounds or in --by")
    if request.scheduler is not None or is_dask(request.data):
        raise InputError(
            "--unit cannot run on a cluster, whose workers would each keep a person's rows; "
            "read the files on one machine"
        )
    return unit, limits.check_count(request.max_rows, "--max-rows", limits.ROWS_PER_PERSON)


def schema_to_read(request: "Request", schema: Schema) -> Schema:
    """The dates have the stated order, and a person's id comes last. 7 and 7.0 are one id."""
    day_first = {"dmy": True, "mdy": False}.get(request.date_order or "")
    columns = [replace(c, day_first=day_first) if c.kind == "date" else c for c in schema]
    unit = [] if request.unit is None else as_names([request.unit])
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
