"""Convert a plain sketch: carry over what is exact, and count the rest on rows drawn from it."""

from dataclasses import replace

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError
from sketchlearn.conversion.carried import carried
from sketchlearn.conversion.columns import ColumnMap
from sketchlearn.conversion.geometry import geometry, is_faithful, source_of_numbers
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.reading import Reading, why_unplanned
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.summaries.protocol import Summaries
from sketchlearn.synthesis.stand_ins import stand_in_count, stand_ins
from sketchlearn.synthesis.synthesiser import drawn_schema
from sketchlearn.tables.batch import Batch
from sketchlearn.tables.schema import RETYPED

FROM_PAIRS = ("binning", "forest", "rules", "formulas", "determinations")  # parts of a plan
QUICK = 0.1  # of the usual effort in drawing rows, for a caller that wants only coarse tables


def converted_plain(
    sketch: PlainSketch, plan: Plan, like: Sketch, with_features: bool
) -> tuple[PlainSketch, bool]:
    """The sketch under the plan of `like`, and whether its features can be trusted."""
    for encoder in filter(None, (sketch.plan.encoder, plan.encoder)):
        if encoder.scatter_directions is not None:
            raise InputError(
                "cannot convert without the full covariance, which a sketch does not keep past "
                f"{limits.COVARIANCE_WIDTH:,} columns, or beside quadratic features"
            )
    columns = ColumnMap(sketch.plan.schema, plan.schema)
    plan = _within_reach(plan, sketch, columns)
    plan.check_groups(len(sketch.summaries), sketch.by)
    summaries, faithful = {}, 0.0
    for name in sketch.summaries:
        group = sketch.group(name) if sketch.by else sketch
        share = group.weight / sketch.weight
        summaries[name], trusted = _of_group(group, plan, columns, share, with_features)
        faithful += share * trusted
    reading = _reading(sketch, like, columns)
    return replace(sketch, plan=plan, summaries=summaries, reading=reading), faithful > 0.5


def _within_reach(plan: Plan, sketch: PlainSketch, columns: ColumnMap) -> Plan:
    """The plan without the parts that the sketch knows nothing to fill in with."""
    old, lacking = sketch.plan, list[str]()
    paired = {columns.sources.get(name) for name in (plan.binning.bins if plan.binning else ())}
    if not old.binning or not (paired - {None}).issubset(old.binning.bins):
        lacking += FROM_PAIRS
    if not old.grid and old.schema.continuous:
        lacking += ["grid", *FROM_PAIRS]
    if "subtotaller" not in old.parts and old.schema.numbers:
        lacking.append("subtotaller")
    return plan.with_parts(**dict.fromkeys(lacking))


def _of_group(
    sketch: PlainSketch, plan: Plan, columns: ColumnMap, share: float, with_features: bool
) -> tuple[Summaries, bool]:
    made, summarisers = carried(sketch, plan, columns), plan.summarisers()
    numbers, trusted = Batch.of_numbers(np.empty((0, len(sketch.columns)))), with_features
    if with_features and plan.encoder and sketch.columns:
        rng = np.random.default_rng(0)
        source = source_of_numbers(sketch, share, rng)
        numbers = source.draw(stand_in_count(sketch, share), rng, 0)
        trusted = is_faithful(source, rng)
        moved = columns.moved(numbers, source.subset.schema)
        made |= {kind: anchors.summarise(moved) for kind, anchors in plan.anchors.items()}
    if plan.encoder:
        made["geometry"] = geometry(sketch, numbers, plan.encoder, columns)
    if rest := [name for name in summarisers if name not in made]:
        rows = columns.moved(
            stand_ins(sketch, share * (1 if with_features else QUICK))[0], drawn_schema(sketch)
        )
        rows = replace(rows, weights=np.full(len(rows), sketch.weight / len(rows)))
        made |= {name: summarisers[name].summarise(rows) for name in rest}
    return Summaries(made), trusted


def _reading(sketch: PlainSketch, like: Sketch, columns: ColumnMap) -> Reading:
    """As if the rows had been sketched `like` the other sketch."""
    old, renamed = sketch.reading, {o: n for n, o in columns.sources.items()}
    removed = {n: why_unplanned(n, like.left_out) for n in columns.removed if n not in old.absent}
    return replace(
        old,
        left_out={**old.left_out, **removed, **dict.fromkeys(columns.retyped, RETYPED)},
        identifiers=like.identifiers,
        absent=(*columns.added, *(renamed[name] for name in old.absent if name in renamed)),
        conventions=like.conventions + old.conventions,
    )
