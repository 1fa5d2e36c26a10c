"""The options of a request that settle its plan."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sketchlearn.base import limits
from sketchlearn.base.arrays import Seed
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.execution.driver import Tally
from sketchlearn.execution.loading import as_sketch
from sketchlearn.execution.scan import Scan
from sketchlearn.features import FeatureMap
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.planning.anchors import CellChoice
from sketchlearn.sketching.planning.bins import even_bins
from sketchlearn.sketching.planning.bounds import bounded_plan
from sketchlearn.sketching.planning.bounds_file import read_bounds
from sketchlearn.sketching.planning.calibration import given_plan
from sketchlearn.sketching.sketch import Sketch


@dataclass(frozen=True)
class PlanOptions:
    """A plan comes from an earlier sketch, from bounds, from given features, or else from rows."""

    like: "Sketch | PathLike | None" = None
    bounds: "Mapping[Any, Any] | PathLike | None" = None
    features: FeatureMap | None = None
    size: int | None = None
    cells: int | None = None
    random_state: Seed = 0
    cell_choice: CellChoice = CellChoice()  # noqa: RUF009  # what a fit knows of its needs

    def __post_init__(self) -> None:
        if self.size is not None:
            limits.check_count(self.size, "the size", limits.SIZE)
        if self.cells is not None:
            limits.check_count(self.cells, "the number of cells", limits.CELLS, least=0)
        if self.features is not None and (self.like is not None or self.bounds is not None):
            raise InputError("features decide the plan, so like and bounds cannot")
        if self.features is not None and not isinstance(self.features, FeatureMap):
            raise InputError(
                "features must be a feature map, such as sketchlearn.features.Fourier(W)"
            )

    @cached_property
    def first(self) -> Sketch | None:
        """The sketch that `like` names."""
        return None if self.like is None else as_sketch(self.like)

    @cached_property
    def known(self) -> Plan | None:
        """The plan, if it can be had without looking at the table."""
        first, drawn = self.first, None
        if self.bounds is not None:
            drawn = bounded_plan(*read_bounds(self.bounds), self.size, self.random_state)
        if first is None:
            return drawn
        if drawn and drawn.domains != first.plan.domains:
            raise InputError(
                "the plan of --like was drawn from data or other bounds; give only --bounds"
            )
        self._check_size(first.plan)
        return plan_to_follow(first)

    def tally(self, scan: Scan) -> tuple[Plan, Tally]:
        """Settle the plan, and sum the rows by it."""
        plan = given_plan(scan.table.schema, self.features) if self.features else self.known
        if plan is None:
            cells = replace(self.cell_choice, count=self.cells)
            return scan.calibrating(self.size, self.random_state, cells=cells)
        self._check_size(plan)
        plan = _with_cells(plan, self.cells)
        return plan, scan.tally(plan)

    def _check_size(self, plan: Plan) -> None:
        if plan.encoder and self.size not in (None, plan.encoder.features.size):
            raise InputError(f"the plan's size is {plan.encoder.features.size}, not {self.size}")


def plan_to_follow(first: Sketch) -> Plan:
    """The plan for a sketch that is made like this one."""
    if first.privacy and first.plan.domains:  # its own bins came from its noisy counts
        grid, binning = even_bins(first.plan.schema, first.plan.domains)
        return first.plan.with_parts(grid=grid, binning=binning)
    return first.plan


def _with_cells(plan: Plan, cells: int | None) -> Plan:
    """A known plan fixes its cells. They may be asked for again, or left out."""
    found = max((len(anchors.points) for anchors in plan.anchors.values()), default=0)
    if cells and not 0 < found <= cells:
        raise InputError(
            f"the plan has {found:,} cells, not {cells:,}; leave out --cells or --like"
        )
    return plan.with_anchors({}) if cells == 0 else plan
