"""A request for a sketch: check what was asked for, have it done, and say what was left out."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

from sketchlearn.base import limits
from sketchlearn.base.arrays import Seed, on_gpu
from sketchlearn.base.display import by_reason, first_notes
from sketchlearn.base.errors import InputError, InputWarning, counted, listing, need
from sketchlearn.base.files import PathLike
from sketchlearn.base.threads import thread_count
from sketchlearn.execution.dask import connected
from sketchlearn.execution.driver import Tally
from sketchlearn.execution.loading import as_sketch
from sketchlearn.execution.periods import Every, Periods
from sketchlearn.execution.private import cautions_for, private_plan, schema_to_read
from sketchlearn.execution.scan import Scan
from sketchlearn.features import FeatureMap
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.planning.anchors import CellChoice
from sketchlearn.sketching.planning.bins import even_bins
from sketchlearn.sketching.planning.bounds import bounded_plan
from sketchlearn.sketching.planning.bounds_file import read_bounds
from sketchlearn.sketching.planning.calibration import given_plan
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.encoder import FROM_ROWS
from sketchlearn.summaries.fourier import Device
from sketchlearn.tables.names import EXCLUDED, NOT_CHOSEN, as_names
from sketchlearn.tables.schema import EMPTY, NEW, Schema
from sketchlearn.tables.table import Choice, ReadOptions, Table


@dataclass(frozen=True)
class Request:
    """The arguments of `sketchlearn.sketch`, which explains them, and a few that commands add."""

    data: Any
    like: "Sketch | PathLike | None" = None
    size: int | None = None
    cells: int | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    categories: Sequence[str] = ()
    by: Any = None
    sample_weight: Any = None
    missing: Literal["keep", "drop"] = "keep"
    features: FeatureMap | None = None
    bounds: "Mapping[Any, Any] | PathLike | None" = None
    epsilon: float | None = None
    delta: float = 0.0
    groups: Sequence[Any] | None = None
    unit: str | None = None
    max_rows: int | None = None
    random_state: Seed = 0
    n_jobs: int | None = None
    device: str | None = None
    scheduler: Any = None
    progress: bool = True
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    na: Sequence[str] = ()
    skip: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None
    skip_identifiers: bool = False
    cell_choice: CellChoice = CellChoice()  # noqa: RUF009  # what a fit knows of its needs
    on_open: Callable[[Table], None] | None = None  # sees the table before its rows are read

    def __post_init__(self) -> None:
        if self.missing not in ("keep", "drop"):
            raise InputError(f'missing must be "keep" or "drop", not {self.missing!r}')
        if self.size is not None:
            limits.check_count(self.size, "the size", limits.SIZE)
        if self.cells is not None:
            limits.check_count(self.cells, "the number of cells", limits.CELLS, least=0)
        if self.cells and not (self.epsilon is self.bounds is self.features is None):
            raise InputError(
                "cells are fitted to the rows and can reveal them, so --cells cannot go with "
                "--epsilon, --bounds or features"
            )
        if self.epsilon is not None:
            from sketchlearn.privacy.mechanism import check_budget

            check_budget(self.epsilon, self.delta)

    def sketch(self) -> Sketch:
        private = private_plan(self, self._plan, self._by)
        with self._scan() as scan:
            if private is None:
                return self._reported(scan.sketch(*self._tally(scan)))
            # Nothing about the rows, not even that there are none, stops this or is shown.
            made = private.release(scan.tally(private, groups=frozenset(private.groups)).summaries)
            _warn([*scan.table.notes, *cautions_for(made)])
            return made

    def by_period(self, on: str, every: Every) -> dict[str, PlainSketch]:
        private = self.epsilon is not None or self.delta or self.groups or self.unit
        if self.by is not None or private:
            raise InputError("sketches by period cannot also have groups, or be private")
        with self._scan() as scan:
            periods = Periods.of(scan.table.schema, on, every)
            scan = replace(scan, periods=periods)
            plan, tally = self._tally(scan)
            self._reported(scan.sketch(plan, tally))
        names = (
            periods.between(min(tally.summaries), max(tally.summaries)) if tally.summaries else []
        )
        return {name: self._named(scan.sketch(plan, tally, name)) for name in names}

    @cached_property
    def _first(self) -> Sketch | None:
        return None if self.like is None else as_sketch(self.like)

    @cached_property
    def _plan(self) -> Plan | None:
        size = self.size
        if self.epsilon is not None and size is None and self.like is None:
            from sketchlearn.privacy.mechanism import private_size

            size = private_size(self.epsilon, self.delta)
        return _known_plan(self._first, self.features, self.bounds, size, self.random_state)

    @property
    def _by(self) -> str | None:
        if self.by is None or isinstance(self.by, str):
            return self.by
        return str(getattr(self.by, "name", None) or "group")

    def _choice(self) -> Choice:
        choice = Choice(
            columns=self.columns,
            exclude=self.exclude,
            categories=self.categories,
            weights=self.sample_weight,
            by=self.by,
            numbers_only=self.features is not None,
            skip_identifiers=self.skip_identifiers,
            private=self.epsilon is not None,
            in_order=self.unit is not None,
        )
        if self._plan is None:
            return choice
        _check_choice(choice, self._plan.schema)
        allow_absent = self._first is not None and self.epsilon is None
        schema = schema_to_read(self, self._plan.schema) if choice.private else self._plan.schema
        return replace(
            choice, columns=None, categories=(), schema=schema, allow_absent=allow_absent
        )

    @contextmanager
    def _scan(self) -> Iterator[Scan]:
        threads, choice = thread_count(self.n_jobs), self._choice()
        device = _device(self.device, self.data, self.epsilon, self.scheduler)
        if self._plan:
            self._check_size(self._plan)
        options = ReadOptions(**{f.name: getattr(self, f.name) for f in fields(ReadOptions)})
        with self._place(device):
            table = Table(self.data, choice, options, remote=self.scheduler is not None)
            if self.on_open:
                self.on_open(table)
            by, drop = table.by or self._by, self.missing == "drop"
            yield Scan(table, by, drop, threads, device, self.progress, max_rows=self.max_rows)

    def _place(self, device: Device) -> AbstractContextManager[None]:
        """Make the cluster or the GPU that is to do the work the current one."""
        if self.scheduler is not None:
            return connected(self.scheduler)
        if device == "cuda" or on_gpu(self.data):
            return need("sketchlearn.features.cuda_kernel", "cuda", "a GPU").on_device_of(self.data)
        return nullcontext()

    def _check_size(self, plan: Plan) -> None:
        if plan.encoder and self.size not in (None, plan.encoder.features.size):
            raise InputError(f"the plan's size is {plan.encoder.features.size}, not {self.size}")

    def _tally(self, scan: Scan) -> tuple[Plan, Tally]:
        plan = given_plan(scan.table.schema, self.features) if self.features else self._plan
        if plan is None:
            cells = replace(self.cell_choice, count=self.cells)
            return scan.calibrating(self.size, self.random_state, cells=cells)
        self._check_size(plan)
        plan = _with_cells(plan, self.cells)
        return plan, scan.tally(plan)

    def _named(self, sketch: PlainSketch) -> PlainSketch:
        return sketch if self._first is None else _with_new_columns_named(sketch, self._first)

    def _reported(self, sketch: PlainSketch) -> PlainSketch:
        """Warn of whatever was left out or skipped."""
        if self._first is None and not sketch.n_rows:
            raise InputError("the input holds no rows to sketch")
        sketch = self._named(sketch)
        _warn([*_left_out(sketch, self._first), *_cautions(sketch)])
        return sketch


def _device(device: str | None, data: Any, epsilon: float | None, scheduler: Any) -> Device:
    device = device or ("cuda" if on_gpu(data) and epsilon is None else "cpu")
    if device not in ("cpu", "cuda"):
        raise InputError(f'the device must be "cpu" or "cuda", not {device!r}')
    if device == "cuda" and epsilon is not None:
        raise InputError("a private sketch is summed in integers, on the CPU; leave out --device")
    if device == "cuda" and scheduler is None:
        need("sketchlearn.features.cuda_kernel", "cuda", "--device cuda").check_device()
    return "cuda" if device == "cuda" else "cpu"


def _known_plan(
    first: Sketch | None, features: Any, bounds: Any, size: int | None, seed: Seed
) -> Plan | None:
    """The plan, if it can be had without looking at the table."""
    if features is not None and (first is not None or bounds is not None):
        raise InputError("features decide the plan, so like and bounds cannot")
    if features is not None and not isinstance(features, FeatureMap):
        raise InputError("features must be a feature map, such as sketchlearn.features.Fourier(W)")
    drawn = None if bounds is None else bounded_plan(*read_bounds(bounds), size, seed)
    if first is None:
        return drawn
    if drawn and drawn.domains != first.plan.domains:
        raise InputError(
            "the plan of --like was drawn from data or other bounds; give only --bounds"
        )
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


def _check_choice(choice: Choice, schema: Schema) -> None:
    """The options of the first sketch may be repeated, but not changed."""
    own = set(schema.names)
    lists = {name.rpartition("[")[0] or name for name in own}
    same = choice.columns is None or set(as_names(choice.columns)) in (own, lists)
    if not same or own & set(as_names(choice.exclude)):
        raise InputError(f"the plan fixes the columns: {listing(schema.names, 20)}")
    if others := set(as_names(choice.categories)) & own - set(schema.categories):
        raise InputError(f"the plan fixes the kinds, and {listing(sorted(others))} is no category")


def _with_new_columns_named(shard: PlainSketch, first: Sketch) -> PlainSketch:
    """A column that the first sketch left out keeps its reason, and any other has appeared."""
    if first.plan.domains or (first.plan.encoder and first.plan.encoder.source != FROM_ROWS):
        return shard
    known = {name: why for name, why in first.left_out.items() if why != EMPTY}
    known |= {first.by or "": NOT_CHOSEN}
    left_out = {
        name: known.get(name, NEW) if why == NOT_CHOSEN else why
        for name, why in shard.reading.left_out.items()
    }
    return replace(shard, reading=replace(shard.reading, left_out=left_out))


def _left_out(result: PlainSketch, first: Sketch | None) -> Iterator[str]:
    """The columns that were left out, other than by the user's own choice."""
    known = {} if first is None else first.left_out
    news = {
        name: reason
        for name, reason in result.left_out.items()
        if reason not in (EXCLUDED, NOT_CHOSEN) and (reason == NEW or known.get(name) != reason)
    }
    return (f"left out {text}" for text in by_reason(news))


def _cautions(result: PlainSketch) -> Iterator[str]:
    reading = result.reading
    if reading.identifiers:
        yield (
            f"{listing(reading.identifiers)} looks like an identifier, which would distort "
            "clusters; leave it out with exclude="
        )
    if reading.dropped_rows:
        yield f"{counted(reading.dropped_rows, 'row')} dropped for missing or non-finite values"
    yield from first_notes(reading.notes)


def _warn(messages: Sequence[str]) -> None:
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=5)
