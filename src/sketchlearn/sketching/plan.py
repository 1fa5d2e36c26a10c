"""The plan: everything that two sketches must share before they can be added."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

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
from sketchlearn.summaries.protocol import Summariser
from sketchlearn.summaries.row_count import RowCounter
from sketchlearn.summaries.rules import Rules
from sketchlearn.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Plan:
    """Which columns a sketch keeps, and the fixed functions of a row that it sums."""

    schema: Schema
    encoder: Encoder | None = None  # for the numbers, if there are any
    grid: Grid | None = None  # for the histograms of the numbers and then the dates
    binning: Binning | None = None  # for the pair tables
    rules: Rules | None = None
    domains: Domains | None = None  # the public bounds, if the plan came from them
    anchors: Mapping[CellKind, Anchors] = field(default_factory=dict)  # for the cells

    def summarisers(self, device: Device = "cpu") -> dict[str, Summariser]:
        """What makes each of the sketch's summaries, under the name that it has in a file."""
        made: dict[str, Summariser] = {"rows": RowCounter()}
        if self.encoder:
            made["geometry"] = GeometrySummariser(self.encoder, device)
        if self.schema.dates:
            made["dates"] = DateMoments(len(self.schema.dates))
        if self.grid:
            made["histograms"] = HistogramSummariser(self.grid)
        if self.schema.categories:
            made["levels"] = LevelCounter(len(self.schema.categories))
        if self.binning:
            made["pairs"] = PairCounter(self.binning, self.grid)
        if self.rules:
            made["breaks"] = self.rules
        made.update(self.anchors.items())
        return made

    @cached_property
    def group_bytes(self) -> int:
        return sum(summariser.summary_bytes for summariser in self.summarisers().values())

    def check_groups(self, count: int, by: str | None) -> None:
        """Refuse more groups, or more memory, than the stated limits."""
        if count > limits.GROUPS:
            raise InputError(
                f"column {by} has over {limits.GROUPS:,} different values, which is too many groups"
            )
        advice = "use fewer groups or columns, or a lower --size" + " or --cells" * bool(
            self.anchors
        )
        limits.check_bytes(count * self.group_bytes, "the sketch", advice)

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
        if self.encoder and other.encoder and (why := self.encoder.difference(other.encoder)):
            return why
        own, alien = self.domains or {}, other.domains or {}
        if unlike := [name for name in own if own[name] != alien.get(name, own[name])]:
            return f"they have different bounds for {listing(unlike)}"
        for ours, others in ((self.grid, other.grid), (self.rules, other.rules)):
            a, b = (ours.arrays(), others.arrays()) if ours and others else ({}, {})
            if not all(np.array_equal(a[name], b[name]) for name in a):
                return "their histograms were calibrated on different rows"
        if self.binning and other.binning and self.binning.fields() != other.binning.fields():
            return "their pair tables were calibrated on different rows"
        if not all(own.same_as(other.anchors.get(k, own)) for k, own in self.anchors.items()):
            return "their cells differ in number, or were calibrated on different rows"
        return None

    def shared_with(self, other: "Plan") -> "Plan":
        """The plan of the summaries that both plans have."""
        shared = (
            other.grid and self.grid,
            other.binning and self.binning,
            other.rules and self.rules,
        )
        anchors = {kind: own for kind, own in self.anchors.items() if kind in other.anchors}
        unchanged = shared == (self.grid, self.binning, self.rules) and anchors == self.anchors
        return (
            self if unchanged else Plan(self.schema, self.encoder, *shared, self.domains, anchors)
        )

    def fields(self) -> dict[str, Any]:
        """With `arrays`, all that a file holds."""
        return {
            "schema": self.schema.fields(),
            "encoder": self.encoder and self.encoder.fields(),
            "binning": self.binning and self.binning.fields(),
            "bounds": self.domains and domain_fields(self.domains),
        }

    def arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for name, part in (("encoder", self.encoder), ("grid", self.grid), ("rules", self.rules)):
            arrays |= prefixed(name, part.arrays()) if part else {}
        for kind, anchors in self.anchors.items():
            arrays |= prefixed(f"anchors.{kind}", anchors.arrays())
        return arrays

    @classmethod
    def restore(cls, fields: Any, arrays: Arrays) -> "Plan":
        schema, encoder, grid, binning = Schema.from_fields(fields["schema"]), None, None, None
        require(bool(schema.numbers) == (fields["encoder"] is not None))
        if schema.numbers:
            encoder = Encoder.restore(schema.numbers, fields["encoder"], under("encoder", arrays))
        if grid_arrays := under("grid", arrays):
            grid = Grid.restore(grid_arrays, len(schema.numbers + schema.dates))
        if fields["binning"] is not None:
            binning = Binning.from_fields(schema, fields["binning"])
            require(grid or not binning.edges)
        stored, width = under("rules", arrays), len(schema.numbers + schema.dates)
        rules, domains = Rules.from_arrays(stored, width) if stored else None, None
        if fields.get("bounds"):
            domains = restore_domains(schema, fields["bounds"])
        elif encoder and encoder.bounds is not None:  # format 1 kept them only in the encoder
            domains = dict(zip(schema.names, map(Range, *encoder.bounds.tolist()), strict=True))
        anchors = {
            kind: Anchors.from_arrays(own, len(schema.numbers))
            for kind in CELL_KINDS
            if (own := under(f"anchors.{kind}", arrays))
        }
        return cls(schema, encoder, grid, binning, rules, domains, anchors)
