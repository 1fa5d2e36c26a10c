"""Synthetic rows from a sketch. The command and `sketchlearn.sample` both draw them here."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Seed, generator
from sketchlearn.base.errors import InputError, InputWarning, listing, need
from sketchlearn.base.threads import ordered_map, serial_blas, thread_count
from sketchlearn.decoding.conditions import Conditions, Where, as_number
from sketchlearn.decoding.corrections import apportioned
from sketchlearn.decoding.groups import coded_groups, group_column, read_where
from sketchlearn.decoding.source import RowSource
from sketchlearn.models.verdict.verdict import Verdict, warn_if_poor
from sketchlearn.sketching.column_profiles import CategoryProfile, ColumnProfile, ContinuousProfile
from sketchlearn.sketching.lone import lone_level_weight, lone_weight
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.synthesis.conforming import Conformer
from sketchlearn.synthesis.sources import Decoding, Model
from sketchlearn.tables.batch import Batch, join
from sketchlearn.tables.schema import Column, Schema
from sketchlearn.tables.stored_types import can_hold

BATCH_CELLS, BATCH_ROWS = 1 << 22, 1 << 17  # large, since each batch is dealt exact margins
ROUND_BATCHES = 64  # that are drawn before the share of sound rows is looked at again
LEAST_SOUND = 0.01  # of the rows drawn that meet the conditions, below which drawing gives up


@dataclass(frozen=True)
class Synthesiser:
    """A source for each group of a sketch, and what is done to the rows that they draw."""

    schema: Schema  # of what is drawn, without the groups
    group_column: Column | None
    sources: Mapping[str, RowSource]
    shares: np.ndarray
    conditions: Conditions
    conformer: Conformer | None
    verdict: Verdict

    @classmethod
    def of(
        cls,
        sketch: Sketch,
        rng: np.random.Generator,
        *,
        where: Where = None,
        model: Model = "density",
    ) -> "Synthesiser":
        sketch.check_has_rows()
        conditions, groups = read_where(sketch, where)
        if conditions:
            sketch.profile.pairs_of(*conditions.names)
        if conditions and model == "network":
            raise InputError("a network cannot draw rows on a condition")
        _check_common(sketch, conditions)
        schema = drawn_schema(sketch, model)
        with serial_blas():
            decoding = Decoding.of(sketch, schema, model, bool(conditions))
            sources = {
                name: own.given(conditions, rng) if conditions else own
                for name, own in decoding.sources.items()
                if groups is None or name in groups
            }
        weights = np.array([own.subset.weight * own.share for own in sources.values()])
        if where and weights.sum() <= lone_weight(sketch.count):
            raise InputError("too few rows meet all these conditions to draw others like them")
        hidden = decoding.conformer.censor.hidden if decoding.conformer else {}
        if mostly := [name for name, share in hidden.items() if share > 0.5]:
            message = f"most levels of {listing(mostly)} belong to a row or two, and are not shown"
            warnings.warn(message, InputWarning, stacklevel=3)
        has_column = "" not in sources and sketch.by not in schema.names
        column = group_column(sketch) if has_column else None
        shares = weights / weights.sum()
        return cls(
            schema, column, sources, shares, conditions, decoding.conformer, decoding.verdict
        )

    @property
    def output_schema(self) -> Schema:
        return Schema((*self.schema, self.group_column)) if self.group_column else self.schema

    def batches(self, count: int, rng: np.random.Generator) -> Iterator[Batch]:
        """`count` rows of `output_schema`, in a random order."""
        size, sound_share, drawn = min(BATCH_CELLS // len(self.schema) + 1, BATCH_ROWS), 1.0, 0
        while count:
            # The first batch shows what share of the rows is sound. Threads then draw the rest.
            wanted = min(int(count / sound_share), ROUND_BATCHES * size if drawn else size)
            sizes = [min(size, wanted - start) for start in range(0, wanted, size)]
            jobs, drawn = zip(sizes, rng.spawn(len(sizes)), strict=True), drawn + wanted
            draw, before = partial(self._sound_rows, renewed=drawn > size), count
            with serial_blas():
                for batch in ordered_map(draw, jobs, min(thread_count(None), len(sizes))):
                    if rows := min(len(batch), count):
                        count -= rows
                        yield batch.take(slice(rows))
            sound_share = (before - count) / wanted or sound_share / 10

    def _sound_rows(self, job: tuple[int, np.random.Generator], renewed: bool) -> Batch:
        batch, sound = self._draw(*job, renewed)
        if len(batch) >= 1 / LEAST_SOUND**2 and sound.mean() < LEAST_SOUND:
            raise InputError("no rows meet these conditions and keep the table's rules")
        return batch.take(job[1].permutation(np.flatnonzero(sound)))

    def _draw(
        self, count: int, rng: np.random.Generator, renewed: bool
    ) -> tuple[Batch, np.ndarray]:
        counts = apportioned(self.shares, count, rng)
        batch = join(
            [
                (source.renewed(number, rng) if renewed else source).sample(number, rng)
                for source, number in zip(self.sources.values(), counts.tolist(), strict=True)
                if number
            ]
        )
        sound = np.ones(count, bool)
        if self.conformer:
            batch, sound = self.conformer(batch, self.conditions.fixed, rng)
        sound &= self.conditions.holds(batch, self.schema)
        if self.group_column:
            groups = coded_groups(list(self.sources))[np.repeat(np.arange(len(counts)), counts)]
            batch = replace(batch, categories=(*batch.categories, groups))
        return batch, sound


def _check_common(sketch: Sketch, conditions: Conditions) -> None:
    """Rows that meet a condition which only one or two real ones do would stand for those."""
    narrowed, count = conditions.narrowed(sketch.profile), sketch.count
    for name in conditions.names:
        column, whole, levels = narrowed[name], sketch.profile[name], []
        if isinstance(column, ContinuousProfile):
            weight, lone = float(column.known_histogram().counts.sum()), lone_weight(count)
        else:
            assert isinstance(column, CategoryProfile) and isinstance(whole, CategoryProfile)
            weight, lone = sum(column.levels.values()), lone_level_weight(count)
            levels = [level for level, own in whole.counts().items() if own > lone]
        if weight + column.missing <= lone:
            asked = " and ".join(str(own) for own in conditions.each if own.column.name == name)
            raise InputError(
                f"too few rows have {asked} to draw others like them"
                + f"; it has {listing(levels)}" * bool(levels)
            )


def drawn_schema(sketch: Sketch, model: str = "density") -> Schema:
    schema = sketch.plan.schema
    if model == "network":
        return Schema(tuple(replace(schema[n], stored=None) for n in sketch.encoder.columns))
    kept = schema.select(sketch.profile.columns)
    return Schema(tuple(_as_counted(sketch.profile.columns[name]) for name in kept.names))


def _as_counted(profile: ColumnProfile) -> Column:
    """A column's type was judged from its first rows, and the sums over them all know better."""
    column = profile.column
    if isinstance(profile, ContinuousProfile):
        low, high, whole = profile.low, profile.high, profile.whole
        column = replace(column, form="float") if column.kind == "number" and not whole else column
    else:
        assert isinstance(profile, CategoryProfile)
        values = np.array([*map(as_number, profile.levels)])
        low, high, whole = values.min(initial=0), values.max(initial=0), not (values % 1 > 0).any()
    if not can_hold(column, low, high, whole):
        return replace(column, stored=None)
    needs_gaps = profile.missing and (column.stored or "").startswith(("int", "uint", "bool"))
    return replace(column, stored=f"{column.stored}?".replace("??", "?")) if needs_gaps else column


def sample(
    sketch: Sketch,
    n_rows: int,
    *,
    where: Where = None,
    as_frame: bool = False,
    random_state: Seed = 0,
) -> Any:
    """Synthetic rows that resemble the sketched ones.

    Parameters
    ----------
    sketch : Sketch
    n_rows : int
    where : list of str, or mapping, optional
        Conditions that every row must meet, such as `["sex = F", "age >= 65"]`. A mapping gives the
        value that each of some columns must have.
    as_frame : bool
        Return every column as a pandas frame, in place of an array of the numbers.
    random_state
        The same seed gives the same rows as `sketchlearn sample --seed`.

    Returns
    -------
    ndarray or DataFrame
        The array has the columns `sketch.columns`, with NaN for a missing cell.

    Examples
    --------
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch({"term": [36, 60, 36] * 50, "grade": ["A", "B", "A"] * 50})
    >>> sl.sample(sketch, 2, where={"grade": "B"}, as_frame=True)
       term grade
    0    60     B
    1    60     B
    """
    count, rng = limits.check_count(n_rows, "the number of rows", 10**15), generator(random_state)
    if not as_frame and not sketch.columns:
        raise InputError("the sketch has no numbers, so pass as_frame=True")
    source = Synthesiser.of(sketch, rng, where=where)
    warn_if_poor(source.verdict)
    if not as_frame:
        return np.concatenate([batch.numbers for batch in source.batches(count, rng)])
    from sketchlearn.tables.writer import record_batch

    need("pandas", "pandas", "as_frame")
    rows = record_batch(source.output_schema, join(list(source.batches(count, rng))))
    return rows.to_pandas(date_as_object=False)
