"""Convert a private sketch. Only its release is read, so this spends no budget."""

from dataclasses import replace
from typing import Any

import numpy as np

from sketchlearn.base.errors import InputError
from sketchlearn.conversion.columns import ColumnMap
from sketchlearn.privacy.mechanism import SUMS, Mechanism, mechanisms
from sketchlearn.privacy.plan import PrivatePlan
from sketchlearn.privacy.release import emptied
from sketchlearn.privacy.sketch import PrivateSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.summaries.protocol import Summaries
from sketchlearn.synthesis.stand_ins import stand_ins
from sketchlearn.synthesis.synthesiser import drawn_schema


def converted_private(sketch: PrivateSketch, plan: Plan) -> PrivateSketch:
    """Rows that are drawn from it are summed as a private pass would sum them.

    They carry the old noise already. So no more is added, and the new sums state as much as the
    same budgets would have put in them.
    """
    if plan.domains is None:
        raise InputError(
            "a private sketch can only be converted to a plan from public bounds, as one drawn "
            "from data would reveal that data; convert the other sketch to this one's plan"
        )
    columns, privacy = ColumnMap(sketch.plan.schema, plan.schema), sketch.privacy
    spends, groups = privacy.releases, sketch.release.groups
    private = PrivatePlan(plan, sketch.by, groups, spends[0].epsilon, spends[0].delta)
    summaries = {}
    for name in groups:
        group = sketch.group(name) if sketch.by else sketch
        drawn, _ = stand_ins(group, min(group.weight / sketch.weight, 1))
        rows, weight = columns.moved(drawn, drawn_schema(group)), group.weight / len(drawn)
        sums: dict[str, Any] = {
            n: weight * maker.summarise(rows) for n, maker in private.summarisers().items()
        }
        summaries[name] = Summaries(sums)
    runs = [mechanisms(private.queries, privacy.max_rows, s.epsilon, s.delta) for s in spends]
    variances = {name: sum(run[name].variance for run in runs) for name in runs[0]}
    if plan.encoder and (places := columns.places("numbers")).max() >= 0:
        # In narrower bounds, the same error is a larger share of the range.
        stretch = np.append(sketch.encoder.scale, 0)[places] / plan.encoder.scale
        variances |= {name: variances[name] * max(stretch.max(), 1) ** 2 for name in SUMS[1:]}
    fresh = private.measured(summaries, {n: Mechanism(list, own) for n, own in variances.items()})
    # A release has one set of tables for each run. Here the first has all the rows.
    (tables,) = fresh.release.tables
    runs_tables = (tables, *[emptied(tables, groups)] * (len(spends) - 1))
    release = replace(fresh.release, privacy=privacy, tables=runs_tables)
    return replace(fresh, release=release, options=sketch.options)
