"""A request for a sketch: check what was asked for, have it done, and say what was left out."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

from sketchlearn.base import limits
from sketchlearn.base.display import by_reason, first_notes
from sketchlearn.base.errors import InputError, InputWarning, counted, listing
from sketchlearn.base.threads import thread_count
from sketchlearn.execution.periods import Every, Periods, by_period, key_of
from sketchlearn.execution.plan_options import PlanOptions
from sketchlearn.execution.private import PrivacyOptions, cautions_for
from sketchlearn.execution.run_options import RunOptions
from sketchlearn.execution.scan import Scan
from sketchlearn.privacy.sketch import PrivateSketch
from sketchlearn.sketching.domains import Range
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.reading import Conventions, why_unplanned
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.encoder import FROM_ROWS
from sketchlearn.tables.formats.partitions import is_dask
from sketchlearn.tables.formats.spark import is_spark
from sketchlearn.tables.names import NOT_CHOSEN, as_names, unasked
from sketchlearn.tables.pieces import LateColumns
from sketchlearn.tables.schema import NEW, Schema
from sketchlearn.tables.table import Choice, ReadOptions, Table

if TYPE_CHECKING:
    from sketchlearn.privacy.plan import PrivatePlan

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """The arguments of `sketchlearn.sketch`, which explains them, in a record for each concern."""

    data: Any
    choice: Choice
    text: ReadOptions
    planning: PlanOptions
    privacy: PrivacyOptions
    running: RunOptions
    missing: str | None = None
    on_open: Callable[[Table], None] | None = None  # sees the table before its rows are read

    @classmethod
    def of(cls, data: Any, sample_weight: Any = None, **options: Any) -> "Request":
        """Each option goes to the record that has a field of its name."""

        def record(kind: Any, **given: Any) -> Any:
            own = [field.name for field in fields(kind) if field.name in options]
            return kind(**{name: options.pop(name) for name in own}, **given)

        privacy, planning = record(PrivacyOptions), record(PlanOptions)
        if planning.size is None and planning.like is None:
            planning = replace(planning, size=privacy.default_size)
        choice, text = record(Choice, weights=sample_weight), record(ReadOptions)
        running = record(RunOptions)
        return cls(data, choice, text, planning, privacy, running, **options)._like_the_first()

    def _like_the_first(self) -> "Request":
        """With the conventions of the sketch that `like` names, where no others were given."""
        if (first := self.planning.first) is None:
            return self
        usual, text = first.conventions, self.text.checked()
        return replace(
            self,
            choice=replace(
                self.choice, usual_weights=None if self.privacy.asked else usual.weights
            ),
            text=replace(
                text,
                na=text.na or usual.na,
                decimal=text.decimal or usual.decimal,
                keep_na=text.keep_na or usual.keep_na,
            ),
            missing=self.missing or usual.missing,
        )

    def __post_init__(self) -> None:
        if self.missing not in (None, "keep", "drop"):
            raise InputError(f'missing must be "keep" or "drop", not {self.missing!r}')
        planning = self.planning
        if planning.cells and not (
            self.privacy.epsilon is planning.bounds is planning.features is None
        ):
            raise InputError(
                "cells are fitted to the rows and can reveal them, so --cells cannot go with "
                "--epsilon, --bounds or features"
            )

    def sketch(self) -> Sketch:
        if private := self._private_plan():
            return self._scanned(lambda scan: _released(scan, private))
        return self._scanned(lambda scan: self._reported(scan.sketch(*self.planning.tally(scan))))

    def by_period(self, on: str, every: Every) -> dict[str, Sketch]:
        if private := self._private_plan():
            return self._private_periods(private, Periods.of(private.public.schema, on, every))

        def made(scan: Scan) -> dict[str, Sketch]:
            periods = Periods.of(scan.table.schema, on, every)
            scan = replace(scan, periods=periods)
            plan, tally = self.planning.tally(scan)
            self._reported(scan.sketch(plan, tally))
            keys = by_period(tally.summaries)
            names, gaps = periods.series(list(keys))
            doubt = "{} has nothing between {} and {}; check those dates"
            _warn([doubt.format(periods.column, *gap) for gap in gaps[:3]])
            return {n: self._named(scan.sketch(plan, tally, keys.get(n, {}))) for n in names}

        return self._scanned(made)

    def _private_plan(self) -> "PrivatePlan | None":
        weighted = self.choice.weights is not None
        on_cluster = self.running.scheduler is not None or is_dask(self.data) or is_spark(self.data)
        return self.privacy.plan(self.planning.known, self._by, weighted, on_cluster)

    def _private_periods(self, private: "PrivatePlan", periods: Periods) -> dict[str, Sketch]:
        """Which periods hold rows is private too, so all those within the bounds are released."""
        bounds = (private.public.domains or {})[periods.column]
        assert isinstance(bounds, Range)
        names = periods.between(bounds.low, bounds.high)
        what = f"the number of periods within the bounds of {periods.column}, times the groups,"
        limits.check_count(len(names) * len(private.groups), what, limits.GROUPS)
        keys = tuple(key_of(name, group) for name in names for group in private.groups)
        whole = self._scanned(
            lambda scan: _released(replace(scan, periods=periods), replace(private, groups=keys))
        )
        parts = by_period(keys).items()
        return {name: replace(whole, release=whole.release.part(name, own)) for name, own in parts}

    @property
    def _by(self) -> str | None:
        by = self.choice.by
        if by is None or isinstance(by, str):
            return by
        return str(getattr(by, "name", None) or "group")

    def _columns_to_read(self) -> Choice:
        """The user's choice, and what the plan and privacy add to it."""
        plan, private = self.planning.known, self.privacy.asked
        choice = replace(
            self.choice,
            numbers_only=self.planning.features is not None,
            private=private,
            in_order=self.privacy.unit is not None,
        )
        if plan is None:
            return choice
        _check_choice(choice, plan.schema)
        schema = plan.schema
        if private:
            schema = self.privacy.schema_to_read(schema, self.text)
        allow_absent = self.planning.first is not None and not private
        return replace(
            choice, columns=None, categories=(), schema=schema, allow_absent=allow_absent
        )

    def _scanned(self, work: Callable[[Scan], T]) -> T:
        running = self.running
        threads, choice = thread_count(running.n_jobs), self._columns_to_read()
        device = running.device_for(self.data, self.privacy.asked)
        with running.place(self.data, device):
            remote = running.scheduler is not None
            table = Table(self.data, choice, self.text, remote=remote, glance=True)
            if self.on_open:
                self.on_open(table)
            by, most = table.by or self._by, self.privacy.max_rows
            if choice.usual_weights and not table.is_weighted:
                table.remarks.append(
                    f"there is no column {choice.usual_weights}, so every row has weight 1"
                )
            text = self.text.checked()
            conventions = Conventions(
                table.weights,
                tuple(text.na),
                text.decimal,
                self.missing or "keep",
                bool(text.keep_na),
            )
            scan = Scan(
                table, by, threads, device, running.progress, max_rows=most, conventions=conventions
            )
            try:
                return work(scan)
            except LateColumns:
                table.look_further()
                return work(scan)

    def _named(self, sketch: PlainSketch) -> PlainSketch:
        first = self.planning.first
        return sketch if first is None else _with_new_columns_named(sketch, first)

    def _reported(self, sketch: PlainSketch) -> PlainSketch:
        """Warn of whatever was left out or skipped."""
        if self.planning.first is None and not sketch.n_rows:
            raise InputError("the input holds no rows to sketch")
        sketch = self._named(sketch)
        _warn([*_left_out(sketch, self.planning.first), *_cautions(sketch)])
        return sketch


def _released(scan: Scan, private: "PrivatePlan") -> PrivateSketch:
    """Nothing about the rows, not even that there are none, stops this or is shown."""
    tally = scan.tally(private, groups=frozenset(private.groups))
    released = replace(private.release(tally.summaries), options=scan.conventions)
    _warn([*scan.table.notes, *cautions_for(released)])
    return released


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
    known = {**first.left_out, first.by or "": NOT_CHOSEN}
    left_out = {
        name: why_unplanned(name, known) if why == NOT_CHOSEN else why
        for name, why in shard.reading.left_out.items()
    }
    return replace(shard, reading=replace(shard.reading, left_out=left_out))


def _left_out(result: PlainSketch, first: Sketch | None) -> Iterator[str]:
    """The columns that were left out, other than by the user's own choice."""
    known = {} if first is None else first.left_out
    news = {
        name: reason
        for name, reason in unasked(result.left_out).items()
        if reason == NEW or known.get(name) != reason
    }
    return (f"left out {text}" for text in by_reason(news))


def _cautions(result: PlainSketch) -> Iterator[str]:
    reading = result.reading
    if reading.identifiers:
        yield (
            f"{listing(reading.identifiers)} looks like an identifier, which models will leave "
            "out; exclude= leaves it out of the sketch too"
        )
    if reading.dropped_rows:
        yield f"{counted(reading.dropped_rows, 'row')} dropped for missing or non-finite values"
    yield from first_notes(reading.notes)


def _warn(messages: Sequence[str]) -> None:
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=7)
