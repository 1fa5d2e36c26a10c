"""Synthetic rows from a sketch. The command and `sketchlearn.sample` both draw them here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Seed, generator
from sketchlearn.base.errors import InputError, listing, need
from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.corrections import apportioned
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.verdict.verdict import Verdict, overall, warn_if_poor
from sketchlearn.sketching.sketch import MISSING_GROUP, Sketch
from sketchlearn.synthesis.censoring import Censor, lone_weight
from sketchlearn.synthesis.conditions import Conditions
from sketchlearn.synthesis.conforming import Conformer
from sketchlearn.synthesis.sources import GroupRows
from sketchlearn.tables.batch import Batch, Coded, join
from sketchlearn.tables.schema import Column, Schema, form_of_levels

BATCH_CELLS, BATCH_ROWS = 1 << 22, 1 << 17  # large, since each batch is dealt exact margins
LEAST_SOUND = 0.01  # of the rows drawn that keep every rule, below which drawing gives up


@dataclass(frozen=True)
class Synthesiser:
    """A source for each group of a sketch, and what is done to the rows that they draw."""

    schema: Schema  # of what is drawn, without the groups
    group_column: Column | None
    sources: Mapping[str, GroupRows]
    shares: np.ndarray
    conditions: Conditions
    censor: Censor | None
    conformer: Conformer | None
    verdict: Verdict

    @classmethod
    def of(
        cls,
        sketch: Sketch,
        rng: np.random.Generator,
        *,
        where: Mapping[str, object] | None = None,
        model: Literal["density", "network"] = "density",
    ) -> "Synthesiser":
        sketch.check_has_rows()
        where, groups = dict(where or {}), _groups(sketch)
        for name in [name for name in where if name.casefold() == (sketch.by or "").casefold()]:
            chosen = sketch.group_name(None if (value := where.pop(name)) == "" else value)
            groups = {chosen: groups[chosen]} if chosen in groups else {}
        if where and model == "network":
            raise InputError("a network cannot draw rows on a condition")
        conditions, schema = Conditions.of(sketch, where), _drawn_schema(sketch, model)
        whole, sources, shares = sum(own.weight for own in groups.values()), {}, []
        with serial_blas():
            for name, own in groups.items():
                subset = Subset((own,), schema)
                if model == "network":
                    sources[name] = GroupRows.of_network(subset, rng)
                else:
                    sources[name] = GroupRows.of(
                        subset, own.weight / whole, conditions.bins(own), rng
                    )
                shares.append(own.weight * conditions.share_of_bins(own) * sources[name].share)
        if sum(shares) <= max(lone_weight(sketch), 1e-6 * sketch.weight):
            raise InputError("too few rows meet all these conditions to draw others like them")
        weights, plain = np.array(shares) / sum(shares), model == "density"
        return cls(
            schema,
            _group_column(sketch, schema),
            sources,
            weights,
            conditions,
            Censor.of(sketch) if plain else None,
            Conformer.of(sketch) if plain else None,
            overall([source.verdict for source in sources.values()], weights),
        )

    @property
    def output_schema(self) -> Schema:
        return Schema((*self.schema, self.group_column)) if self.group_column else self.schema

    def batches(self, count: int, rng: np.random.Generator) -> Iterator[Batch]:
        """`count` rows of `output_schema`, in a random order."""
        size, sound_share = min(BATCH_CELLS // len(self.schema) + 1, BATCH_ROWS), 1.0
        while count:
            with serial_blas():
                batch, sound = self._draw(min(int(count / sound_share), size), rng)
            if len(batch) >= 1 / LEAST_SOUND**2 and sound.mean() < LEAST_SOUND:
                raise InputError("no rows meet these conditions and keep the order of the columns")
            sound_share = float(sound.mean()) or sound_share / 10
            if len(rows := rng.permutation(np.flatnonzero(sound))[:count]):
                count -= len(rows)
                yield batch.take(rows)

    def _draw(self, count: int, rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
        counts = apportioned(self.shares, count, rng)
        drawn = zip(self.sources.values(), counts.tolist(), strict=True)
        batch = join([source.sample(number, rng) for source, number in drawn if number])
        batch, sound = self.conditions.imposed(batch, self.schema), np.ones(count, bool)
        if self.censor and self.conformer:
            continuous = self.schema.continuous
            fixed = [k for k, name in enumerate(continuous) if name in self.conditions.values]
            batch, sound = self.conformer(self.censor(batch, rng), fixed, rng)
        if self.group_column:
            groups = Coded.of(None if name == MISSING_GROUP else name for name in self.sources)
            batch = replace(
                batch,
                categories=(*batch.categories, groups[np.repeat(np.arange(len(counts)), counts)]),
            )
        return batch, sound


def _groups(sketch: Sketch) -> dict[str, Sketch]:
    """A group of a lone row or two is a level that would point at them."""
    groups = {name: sketch.group(name) for name in sketch.groups}
    return {n: own for n, own in groups.items() if own.weight > lone_weight(sketch)} or {"": sketch}


def _drawn_schema(sketch: Sketch, model: str) -> Schema:
    schema = sketch.plan.schema
    if model == "network":
        return schema.select(sketch.encoder.columns)
    kept = schema.select(sketch.profile.columns)
    if unpaired := [n for n in kept.dates + kept.categories if not sketch.profile.is_paired(n)]:
        raise InputError(
            f"{listing(unpaired)} cannot be drawn without pair tables; use fewer groups"
        )
    # A number's form was judged from a sample, and the moments know better.
    fractional = {n for n, whole in zip(kept.numbers, _whole(sketch), strict=True) if not whole}
    return Schema(tuple(replace(c, form="float") if c.name in fractional else c for c in kept))


def _whole(sketch: Sketch) -> list[bool]:
    return sketch.moments.whole.tolist() if sketch.columns else []


def _group_column(sketch: Sketch, schema: Schema) -> Column | None:
    if not sketch.by or sketch.by in schema.names or "" in _groups(sketch):
        return None
    return Column(sketch.by, "category", form_of_levels(set(sketch.groups) - {MISSING_GROUP}))


def sample(
    sketch: Sketch,
    n_rows: int,
    *,
    where: Mapping[str, object] | None = None,
    as_frame: bool = False,
    random_state: Seed = 0,
) -> Any:
    """Synthetic rows that resemble the sketched ones.

    Parameters
    ----------
    sketch : Sketch
    n_rows : int
    where : mapping, optional
        The value that each of some columns must have, such as `{"sex": "F"}`.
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
