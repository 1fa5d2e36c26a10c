"""Put a sketch's columns in another order, for sites whose bounds files list them differently."""

import itertools
from dataclasses import replace

import numpy as np

from sketchlearn.base.arrays import Array
from sketchlearn.features import Fourier
from sketchlearn.sketching.plan import Plan
from sketchlearn.summaries.encoder import FROM_BOUNDS
from sketchlearn.summaries.grid import Grid
from sketchlearn.summaries.histograms import Histograms
from sketchlearn.summaries.levels import Levels
from sketchlearn.summaries.pairs import Pairs
from sketchlearn.summaries.protocol import Summaries
from sketchlearn.tables.schema import Schema


def differs_only_in_order(plan: Plan, other: Plan) -> bool:
    """Whether a plan from bounds has the other's columns, and would need reordering to match it."""
    mine, theirs = plan.schema.names, other.schema.names
    from_bounds = plan.encoder is None or plan.encoder.source == FROM_BOUNDS
    return from_bounds and mine != theirs and set(mine) == set(theirs)


def places(old: tuple[str, ...], new: tuple[str, ...]) -> Array:
    """Where each of the new names stood among the old."""
    known = {name: place for place, name in enumerate(old)}
    return np.array([known[name] for name in new], int)


def _continuous_places(old: Schema, new: Schema) -> list[int]:
    return places(old.continuous, new.continuous).tolist()


def reordered_plan(plan: Plan, names: tuple[str, ...]) -> Plan:
    schema = plan.schema.select(names)
    encoder = plan.encoder
    grid = plan.grid
    binning = plan.binning
    if encoder and encoder.bounds is not None:
        order, features = places(encoder.columns, schema.numbers), encoder.features
        encoder = replace(
            encoder,
            columns=schema.numbers,
            centre=encoder.centre[order],
            scale=encoder.scale[order],
            bounds=encoder.bounds[:, order],
            features=Fourier(features.projection.matrix[:, order], features.octaves),
        )
    if grid:
        grid = Grid(
            [grid.scales[k] for k in _continuous_places(plan.schema, schema)], grid.tail_step
        )
    binning = binning and replace(binning, schema=schema)
    return Plan(schema, domains=plan.domains).with_parts(
        encoder=encoder, grid=grid, binning=binning
    )


def reordered_summaries(summaries: Summaries, old: Plan, new: Plan) -> Summaries:
    made = dict(summaries)
    if geometry := made.get("geometry"):
        order = places(old.schema.numbers, new.schema.numbers)
        parts = (replace(part, moments=part.moments.select(order)) for part in geometry.parts)
        made["geometry"] = replace(geometry, parts=tuple(parts))
    if "dates" in made:
        made["dates"] = made["dates"].select(places(old.schema.dates, new.schema.dates))
    if levels := made.get("levels"):
        order = places(old.schema.categories, new.schema.categories)
        named = tuple(levels.named[k] for k in order)
        made["levels"] = Levels(named, levels.missing[order], levels.flooded[order])
    if old.grid and new.grid:
        own, columns = made["histograms"], _continuous_places(old.schema, new.schema)
        counts = np.concatenate([own.counts[old.grid.span(k)] for k in columns])
        strays = {now: own.strays[k] for now, k in enumerate(columns) if k in own.strays}
        made["histograms"] = Histograms(new.grid, counts, own.exact[columns], strays)
    if new.binning:
        pairs, names = made["pairs"], new.binning.columns
        tables = (pairs.table(*pair).ravel() for pair in itertools.combinations(names, 2))
        made["pairs"] = Pairs(new.binning, np.concatenate([*map(pairs.margin, names), *tables]))
    return Summaries(made)
