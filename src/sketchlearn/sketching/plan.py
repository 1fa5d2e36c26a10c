"""The plan: everything that two sketches must share before they can be added."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, prefixed, require, under
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError, listing
from sketchlearn.sketching.domains import Domains, Range, domain_fields, restore_domains
from sketchlearn.summaries.cells import CELL_KINDS, Anchors, CellKind
from sketchlearn.summaries.encoder import Encoder
from sketchlearn.summaries.fourier import Device, GeometrySummariser
from sketchlearn.summaries.grid import Grid
from sketchlearn.summaries.histograms import HistogramSummariser
from sketchlearn.summaries.levels import LevelCounter
from sketchlearn.summaries.moments import DateMoments
from sketchlearn.summaries.pairs import Binning, PairCounter
from sketchlearn.summaries.protocol import PlanPart, Summariser
from sketchlearn.summaries.row_count import RowCounter
from sketchlearn.summaries.rules.determinations import Determinations
from sketchlearn.summaries.rules.formulas import Formulas
from sketchlearn.summaries.rules.steps import Rules
from sketchlearn.summaries.subtotals import Subtotaller
from sketchlearn.summaries.trees.forest import Forest
from sketchlearn.summaries.trees.tables import TreeCounter
from sketchlearn.tables.schema import Schema


class PartKind(NamedTuple):
    """A kind of plan part, and the summary that it is for."""

    type: type[PlanPart]
    summary: str  # its name in a file
    # Makes the summariser from the plan and the device. Without it, the part is its own.
    summariser: Callable[[Any, Device], Summariser] | None = None


# Every part that a plan can have, under its name in a file. A new summary needs only a line here.
PARTS = {
    "encoder": PartKind(Encoder, "geometry", lambda p, on: GeometrySummariser(p.encoder, on)),
    "grid": PartKind(Grid, "histograms", lambda p, on: HistogramSummariser(p.grid)),
    "binning": PartKind(Binning, "pairs", lambda p, on: PairCounter(p.binning, p.grid)),
    "rules": PartKind(Rules, "breaks"),
    "subtotaller": PartKind(Subtotaller, "subtotals"),
    "formulas": PartKind(Formulas, "formula_breaks"),
    "determinations": PartKind(Determinations, "value_pairs"),
    "forest": PartKind(Forest, "trees", lambda p, on: TreeCounter(p.forest, p.schema, p.grid)),
    "anchors.cells": PartKind(Anchors, "cells"),
    "anchors.standard_cells": PartKind(Anchors, "standard_cells"),
}


@dataclass(frozen=True, eq=False)
class Plan:
    """Which columns a sketch keeps, and the fixed functions of a row that it sums."""

    schema: Schema
    parts: Mapping[str, Any] = field(default_factory=dict)  # by their names in PARTS
    domains: Domains | None = None  # the public bounds, if the plan came from them

    def with_parts(self, **parts: PlanPart | None) -> "Plan":
        """The plan with these parts in place of its own. None leaves one out."""
        kept = {name: part for name, part in {**self.parts, **parts}.items() if part is not None}
        return Plan(self.schema, kept, self.domains)

    def with_anchors(self, anchors: Mapping[CellKind, Anchors]) -> "Plan":
        return self.with_parts(**{f"anchors.{kind}": anchors.get(kind) for kind in CELL_KINDS})

    @property
    def encoder(self) -> Encoder | None:
        """For the numbers, if there are any."""
        return self.parts.get("encoder")

    @property
    def grid(self) -> Grid | None:
        """For the histograms of the numbers and then the dates."""
        return self.parts.get("grid")

    @property
    def binning(self) -> Binning | None:
        """For the pair tables."""
        return self.parts.get("binning")

    @property
    def rules(self) -> Rules | None:
        return self.parts.get("rules")

    @property
    def forest(self) -> Forest | None:
        """For the tree tables."""
        return self.parts.get("forest")

    @property
    def anchors(self) -> dict[CellKind, Anchors]:
        """For the cells."""
        return {kind: own for kind in CELL_KINDS if (own := self.parts.get(f"anchors.{kind}"))}

    def summarisers(self, device: Device = "cpu") -> dict[str, Summariser]:
        """What makes each of the sketch's summaries, under the name that it has in a file."""
        made: dict[str, Summariser] = {"rows": RowCounter()}
        if self.schema.dates:
            made["dates"] = DateMoments(len(self.schema.dates))
        if self.schema.categories:
            made["levels"] = LevelCounter(len(self.schema.categories))
        for name, part in self.parts.items():
            kind = PARTS[name]
            made[kind.summary] = kind.summariser(self, device) if kind.summariser else part
        return made

    @cached_property
    def group_bytes(self) -> int:
        return sum(summariser.summary_bytes for summariser in self.summarisers().values())

    def check_groups(self, count: int, by: str | None, periods: float = 1) -> None:
        """Refuse more groups, or more memory, than the stated limits."""
        if count > limits.GROUPS:
            raise InputError(
                f"column {by} has over {limits.GROUPS:,} different values, which is too many groups"
            )
        advice = "use fewer groups, periods or columns, or a lower --size" + " or --cells" * bool(
            self.anchors
        )
        limits.check_bytes(count * periods * self.group_bytes, "the sketch", advice)

    def difference(self, other: "Plan") -> str | None:
        """Why two plans' summaries cannot be combined, in a user's terms; None if they can.

        A summary that only one plan has is no obstacle: a combination goes without it.
        """
        if self is other:
            return None
        mine, theirs = self.schema, other.schema
        shared = set(mine.names) & set(theirs.names)
        if unshared := [name for name in mine.names + theirs.names if name not in shared]:
            return f"only one has column {listing(unshared)}"
        if retyped := [column.name for column in mine if column != theirs[column.name]]:
            return f"they have different kinds of column {listing(retyped)}"
        if mine != theirs:
            return "they were calibrated apart, on columns in another order"
        own, alien = self.domains or {}, other.domains or {}
        if unlike := [name for name in own if own[name] != alien.get(name, own[name])]:
            return f"they have different bounds for {listing(unlike)}"
        whys = (own.difference(other.parts[n]) for n, own in self.parts.items() if n in other.parts)
        return next(filter(None, whys), None)

    def shared_with(self, other: "Plan") -> "Plan":
        """The plan of the summaries that both plans have."""
        unshared = self.parts.keys() - other.parts.keys()
        return self.with_parts(**dict.fromkeys(unshared)) if unshared else self

    def fields(self) -> dict[str, Any]:
        """With `arrays`, all that a file holds."""
        parts = {name: self.parts.get(name) for name, kind in PARTS.items() if kind.type.in_header}
        return {
            "schema": self.schema.fields(),
            **{name: part and part.fields() for name, part in parts.items()},
            "bounds": self.domains and domain_fields(self.domains),
        }

    def arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for name, part in self.parts.items():
            arrays |= prefixed(name, part.arrays())
        return arrays

    @classmethod
    def restore(cls, fields: Any, arrays: Arrays) -> "Plan":
        schema, parts = Schema.from_fields(fields["schema"]), {}
        for name, kind in PARTS.items():
            if (own := under(name, arrays)) or fields.get(name) is not None:
                parts[name] = kind.type.from_file(schema, fields.get(name), own)
        plan = cls(schema, parts)
        encoder, binned = plan.encoder, plan.binning.bins if plan.binning else {}
        require(bool(schema.numbers) == bool(encoder))
        require(plan.grid or all(bins.is_category for bins in binned.values()))
        require(not plan.forest or (plan.binning and (plan.grid or not schema.continuous)))
        if fields.get("bounds"):
            return cls(schema, parts, restore_domains(schema, fields["bounds"]))
        if encoder and encoder.bounds is not None:  # format 1 kept them only in the encoder
            ranges = map(Range, *encoder.bounds.tolist())
            return cls(schema, parts, dict(zip(schema.names, ranges, strict=True)))
        return plan
