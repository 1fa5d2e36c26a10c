"""What sets each cluster apart among the categories, whether or not the model used them."""

from dataclasses import dataclass

import numpy as np

from sketchlearn.base.threads import serial_blas
from sketchlearn.decoding.choosing import choose_source
from sketchlearn.decoding.source import Purpose
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.model import Model
from sketchlearn.sketching.sketch import Sketch
from sketchlearn.tables.batch import Batch

PURPOSE, DRAWN = Purpose("description", products=256), 40_000  # enough for shares to a few points
LEAST_LEAD = 0.15  # how much commoner than in the table a level must be, as a share of the cluster
FEWEST_ROWS = 100  # drawn in a cluster, for its shares to be more than noise


@dataclass(frozen=True)
class DistinctiveLevel:
    column: str
    level: str | None  # None for a missing cell
    share: float  # of the cluster
    overall: float  # of the table


def distinctive_levels(
    sketch: Sketch, model: Model, clusters: int, rng: np.random.Generator
) -> list[list[DistinctiveLevel]]:
    """For each cluster, the most distinctive level of each category, if any, the best first."""
    profile, used = sketch.profile, model.inputs.schema
    others = [n for n in sketch.plan.schema.categories if n not in used.names]
    others = [n for n in others if n in profile.columns and profile.is_paired(n)]
    found: list[list[DistinctiveLevel]] = [[] for _ in range(clusters)]
    if not (others or used.categories) or not all(map(profile.is_paired, used.names)):
        return found
    schema = sketch.plan.schema.select([*used.names, *others])
    with serial_blas():
        rows = choose_source(Subset((sketch,), schema), PURPOSE, rng).draw(DRAWN, rng, 0)
    own = Batch.of_columns(used, rows.columns(schema))
    labels = model.predict(model.inputs.vectors(own))
    large = np.flatnonzero(np.bincount(labels, minlength=clusters) >= FEWEST_ROWS)
    for name, coded in zip(schema.categories, rows.categories, strict=True):
        levels = [None, *coded.levels]
        places = labels * len(levels) + coded.codes + 1
        table = np.bincount(places, rows.weights, clusters * len(levels)).reshape(clusters, -1)
        overall = table.sum(axis=0) / table.sum()
        for k in large:
            shares = table[k] / table[k].sum()
            best = int((shares - overall).argmax())
            if shares[best] - overall[best] > LEAST_LEAD:
                found[k].append(DistinctiveLevel(name, levels[best], shares[best], overall[best]))
    return [sorted(levels, key=lambda one: one.overall - one.share) for levels in found]
